//! Where manifests and images come from: files, git, HTTP, registries, the renderers, and the cache of them all.

pub mod cache;
mod challenge;
pub mod chart;
pub mod charts;
mod credentials;
pub mod evidence;
pub mod files;
pub mod git;
pub mod helm;
pub mod kustomize;
mod memo;
mod program;
pub mod refs;
mod registry;
mod unpack;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::diagnostic::{Failure, Finding, Result};
use crate::event::Events;
use crate::stack::redact;
use crate::tools::{Tool, http};
use memo::Memo;

const MOST_REQUESTS: usize = 48;

/// One run's access to sources. It asks each question once, so a run sees one answer even if a tag moves meanwhile.
pub struct Sources {
    pub offline: bool,
    pub events: Events,
    /// For what waits on a network, and for what keeps a processor busy.
    requests: Semaphore,
    processors: Semaphore,
    refs: Memo<(String, &'static str), Arc<refs::Refs>>,
    trees: Memo<(String, String), Option<git::Tree>>,
    downloads: Memo<String, Option<String>>,
    indexes: Memo<String, Arc<BTreeMap<String, Vec<charts::Listing>>>>,
    authorizations: Memo<(String, u32), String>,
    sessions: std::sync::Mutex<BTreeMap<String, registry::Session>>,
    digests: Memo<(String, String), Option<String>>,
    evidence: Memo<(String, String), Vec<evidence::Evidence>>,
    tools: Memo<&'static str, PathBuf>,
    versions: Memo<&'static str, String>,
}

impl Sources {
    pub fn new(offline: bool, events: &Events) -> Self {
        Self {
            offline,
            events: events.clone(),
            requests: Semaphore::new(MOST_REQUESTS),
            processors: Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| cores.get() + 1)),
            refs: Memo::default(),
            trees: Memo::default(),
            downloads: Memo::default(),
            indexes: Memo::default(),
            authorizations: Memo::default(),
            sessions: Default::default(),
            digests: Memo::default(),
            evidence: Memo::default(),
            tools: Memo::default(),
            versions: Memo::default(),
        }
    }

    /// Refuses under `--offline`. `what` is the thing that would be fetched.
    fn online(&self, what: &str) -> Result<()> {
        if !self.offline {
            return Ok(());
        }
        let finding: Finding = Finding::error(format!("--offline forbids fetching {what}"));
        Err(finding.hint("run once without --offline: what the lock pins is then kept in the cache").bad_input())
    }

    /// Downloads a file into the cache and gives its sha256, or None if the server has no such file.
    pub async fn download(&self, url: &str) -> Result<Option<String>> {
        let fetch = async {
            self.online(&redact::url(url))?;
            let Some(bytes) = http::find(url, &self.events).await? else { return Ok(None) };
            blocking(move || cache::store_file(&bytes)).await.map(Some)
        };
        self.downloads.get(url.into(), fetch).await
    }

    /// The content of a pinned URL.
    pub async fn pinned_file(&self, url: &str, sha256: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = cache::file(sha256)? {
            return Ok(bytes);
        }
        let found: String = self.download(url).await?.ok_or_else(|| http::missing(url).bad_input())?;
        cache::file(sha256)?.ok_or_else(|| changed(&redact::url(url), sha256, &found))
    }

    async fn tool(&self, tool: Tool) -> Result<PathBuf> {
        self.tools.get(tool.name(), crate::tools::find(tool, self.offline, &self.events)).await
    }
}

fn changed(what: &str, locked: &str, found: &str) -> Failure {
    Finding::blocked("source-changed", format!("{what} is not what was locked"))
        .note(format!("locked sha256 {locked}"))
        .note(format!("served sha256 {found}"))
        .hint("find out why it was replaced; to accept the new content, run: lockstep lock update")
        .blocks()
}

/// Runs work that would hold up other tasks on a thread of its own.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.unwrap_or_else(|error| Err(Finding::error(format!("a task ended early: {error}")).failed()))
}
