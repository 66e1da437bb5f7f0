//! What a bundle's own files take from elsewhere: charts, repositories and URLs, each at its pin.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::Sources;
use super::charts::Address;
use super::downloads::query_hash;
use crate::diagnostic::{Check, Finding, Result};
use crate::lockfile::{DependencyPin, FilePin};
use crate::redact;
use crate::stack::definition::Remote;
use crate::stack::{constraint, range, validate};

/// The dependencies of one rendering.
pub struct Dependencies<'a> {
    pub sources: &'a Sources,
    pins: &'a [DependencyPin],
    /// The command that mends a stale lock. With None, one that has no pin is looked up.
    relock: Option<&'a str>,
    used: Mutex<BTreeSet<DependencyPin>>,
}

impl<'a> Dependencies<'a> {
    pub fn new(sources: &'a Sources, pins: &'a [DependencyPin], relock: Option<&'a str>) -> Self {
        Self { sources, pins, relock, used: Mutex::default() }
    }

    pub fn into_used(self) -> Vec<DependencyPin> {
        self.used.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().collect()
    }

    /// Whether the lock may be from before dependencies were pinned.
    pub fn are_unlocked(&self) -> bool {
        self.relock.is_some() && self.pins.is_empty()
    }

    pub fn has_chart(&self, address: Address<'_>) -> bool {
        self.pins.iter().any(|pin| matches!(pin, DependencyPin::Chart { chart, .. } if *chart == address.shown()))
    }

    /// The version and the archive of the newest chart within a constraint of Helm's.
    pub async fn chart(&self, address: Address<'_>, constraint: &str) -> Result<(String, PathBuf)> {
        let (shown, charts) = (address.shown(), &self.sources.charts);
        let pinned = self.pins.iter().filter_map(|pin| match pin {
            DependencyPin::Chart { chart, version, sha256 } if *chart == shown => Some((version, sha256)),
            _ => None,
        });
        let pinned = pinned.filter(|(version, _)| constraint::allows(constraint, version));
        let (version, sha256) = match pinned.max_by_key(|(version, _)| constraint::version(version)) {
            Some((version, sha256)) => (version.clone(), sha256.clone()),
            None => {
                self.require_resolving(&format!("{shown} {constraint}"))?;
                let version = charts.newest(address, constraint).await?;
                let sha256 = charts.sha256(address, &version, None).await?;
                (version, sha256)
            }
        };
        let archive = charts.archive(address, &version, &sha256).await?;
        self.record(DependencyPin::Chart { chart: shown, version: version.clone(), sha256 });
        Ok((version, archive))
    }

    /// The commit of a branch, a tag or a hash.
    pub async fn commit(&self, remote: &Remote, name: &str) -> Result<String> {
        let pinned = self.pins.iter().find_map(|pin| match pin {
            DependencyPin::Git { git, reference, commit } if *git == remote.shown && reference == name => Some(commit),
            _ => None,
        });
        let commit = match pinned {
            Some(commit) => commit.clone(),
            None => {
                self.require_resolving(&format!("{} at {name}", remote.shown))?;
                self.sources.git.commit(remote, name).await?.0
            }
        };
        self.record(DependencyPin::Git { git: remote.shown.clone(), reference: name.into(), commit: commit.clone() });
        Ok(commit)
    }

    /// The content of a URL. None if it is not pinned as a file, and has none that `is_wanted`.
    pub async fn file(&self, address: &str, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Option<Vec<u8>>> {
        let (url, query, downloads) = (redact::url(address), query_hash(address), &self.sources.downloads);
        let pinned = self.pins.iter().find_map(|pin| match pin {
            DependencyPin::File(file) if file.url == url && file.query == query => Some(file.sha256.clone()),
            _ => None,
        });
        let found = if pinned.is_none() && self.relock.is_none() { downloads.fetch(address).await? } else { pinned };
        let Some(sha256) = found else { return Ok(None) };
        let bytes = Some(downloads.pinned(address, &sha256).await?).filter(|bytes| is_wanted(bytes));
        Ok(bytes.inspect(|_| self.record(DependencyPin::File(FilePin { url, query, sha256 }))))
    }

    pub fn has_repository(&self, remote: &Remote) -> bool {
        self.pins.iter().any(|pin| matches!(pin, DependencyPin::Git { git, .. } if *git == remote.shown))
    }

    pub fn require_resolving(&self, what: &str) -> Result<()> {
        let stale = || Finding::blocked(Check::StaleLock, format!("the lock is stale: it lacks {}", what.trim_end()));
        self.relock.map_or(Ok(()), |command| Err(stale().hint(format!("run: {command}")).blocks()))
    }

    fn record(&self, pin: DependencyPin) {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(pin);
    }
}

/// Whether an address or a ref names neither a commit nor a release.
pub fn floats(name: &str) -> bool {
    let is_release = |word: &str| {
        word.matches('.').count() >= 2
            && word.rsplit_once('v').map_or(Some(word), |(_, rest)| Some(rest)).and_then(range::version).is_some()
    };
    !name.split(['/', '?', '&', '=']).any(|word| is_release(word) || (word.len() >= 40 && validate::is_commit(word)))
}

#[cfg(test)]
mod tests {
    use super::floats;

    #[test]
    fn a_base_floats_unless_it_names_a_commit_or_a_release() {
        for fixed in
            ["?ref=v1.2.3", "?ref=api/v0.1.0", &format!("?ref={}", "a".repeat(40)), "/releases/download/1.2.3/all.yaml"]
        {
            assert!(!floats(&format!("https://example.com/team/op{fixed}")), "{fixed}");
        }
        for moving in ["//config", "?ref=main", "?ref=release-1.2", "?ref=v1.2", "/releases/latest/download/all.yaml"] {
            assert!(floats(&format!("http://127.0.0.1/team/op{moving}")), "{moving}");
        }
    }
}
