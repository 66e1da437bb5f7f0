//! The digests that a `lock` had resolved when a registry's limit stopped it. The next one goes on from there, as it
//! might otherwise never get further.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::source::cache;
use crate::stack::image;

const SECTION: &str = "unfinished";
/// A tag may move, so an older digest is asked for again.
const LASTS_SECONDS: i64 = 3600;

#[derive(Serialize, Deserialize)]
struct Resolved {
    /// `name:tag`
    image: String,
    digest: String,
    at: i64,
}

#[derive(Default)]
pub struct Progress(Mutex<Vec<Resolved>>);

impl Progress {
    fn all(&self) -> MutexGuard<'_, Vec<Resolved>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn digest(&self, image: &str) -> Option<String> {
        self.all().iter().find(|one| one.image == image).map(|one| one.digest.clone())
    }

    pub(super) fn record(&self, image: String, digest: String) {
        self.all().push(Resolved { image, digest, at: Timestamp::now().as_second() });
    }

    /// Takes over what the last run for this lockfile left, which is then gone. It gives the number of digests.
    pub fn resume(&self, lockfile: &Path) -> usize {
        let left = || {
            let path = cache::path(SECTION, &entry(lockfile)).ok()?;
            let bytes = std::fs::read(&path).ok()?;
            std::fs::remove_file(path).ok()?;
            serde_json::from_slice::<Vec<Resolved>>(&bytes).ok()
        };
        let now = Timestamp::now().as_second();
        let is_usable = |one: &Resolved| (now - LASTS_SECONDS..=now).contains(&one.at) && image::is_digest(&one.digest);
        self.all().extend(left().into_iter().flatten().filter(is_usable));
        self.all().len()
    }

    /// It only saves requests, so a cache that cannot be written is no error.
    pub fn keep(&self, lockfile: &Path) {
        let _ = cache::store(SECTION, &entry(lockfile), &serde_json::to_vec(&*self.all()).unwrap_or_default());
    }
}

fn entry(lockfile: &Path) -> String {
    cache::sha256(std::path::absolute(lockfile).unwrap_or_default().as_os_str().as_encoded_bytes())
}
