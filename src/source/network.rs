//! What all sources of a run share: whether they may fetch, how much at once, and where else to look.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{cache, files};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::event::Events;
use crate::stack::definition::Remote;

const MOST_REQUESTS: usize = 48;

#[derive(Clone)]
pub struct Network {
    pub offline: bool,
    pub events: Events,
    requests: Arc<Semaphore>,
    /// A folder that `lockstep vendor` wrote.
    vendor: Option<PathBuf>,
    /// The pinned sources that have been read: each commit with its repository, and each sha256 with none.
    used: Arc<Mutex<BTreeMap<String, Option<Remote>>>>,
}

/// Where a commit or a file is in a vendor folder.
pub(super) fn vendored_name(hash: &str, is_commit: bool) -> String {
    if is_commit { format!("git/{hash}.pack") } else { format!("files/{hash}") }
}

pub(super) fn not_as_locked(file: &std::path::Path) -> Failure {
    Finding::blocked(Check::SourceChanged, format!("{} is not what was locked", file.display()))
        .hint("run `lockstep vendor` again where the sources can be reached, and bring the folder over whole")
        .blocks()
}

impl Network {
    pub(super) fn new(offline: bool, vendor: Option<PathBuf>, events: &Events) -> Self {
        let requests = Arc::new(Semaphore::new(MOST_REQUESTS));
        Self { offline, events: events.clone(), requests, vendor, used: Arc::default() }
    }

    pub(super) fn used(&self) -> MutexGuard<'_, BTreeMap<String, Option<Remote>>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn vendored(&self, hash: &str, is_commit: bool) -> Option<PathBuf> {
        Some(self.vendor.as_ref()?.join(vendored_name(hash, is_commit))).filter(|path| path.is_file())
    }

    /// A pinned file, if it needs no download. It is then in the cache.
    pub(super) fn file(&self, sha256: &str) -> Result<Option<Vec<u8>>> {
        self.used().insert(sha256.into(), None);
        let cached = cache::file(sha256)?;
        let Some(path) = self.vendored(sha256, false).filter(|_| cached.is_none()) else { return Ok(cached) };
        let bytes = Some(files::read(&path)?).filter(|bytes| cache::sha256(bytes) == sha256);
        let bytes = bytes.ok_or_else(|| not_as_locked(&path))?;
        cache::store_file(&bytes).map(|_| Some(bytes))
    }

    /// Refuses under `--offline`. `what` is the thing that would be fetched.
    pub fn require_online(&self, what: &str) -> Result<()> {
        if !self.offline {
            return Ok(());
        }
        let hint = match &self.vendor {
            Some(folder) if !folder.is_dir() => format!("there is no folder {}: correct --vendor", folder.display()),
            Some(folder) => {
                format!("{} lacks it: run `lockstep vendor` for this stack and this lock", folder.display())
            }
            None => "run once without --offline, which keeps what the lock pins in the cache; or name a folder that \
                `lockstep vendor` wrote, with --vendor"
                .into(),
        };
        Err(Finding::error(format!("--offline forbids fetching {what}")).hint(hint).outage())
    }

    /// A turn for one run of git. Requests over HTTP have their own.
    pub(super) async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.requests.acquire().await.ok()
    }
}
