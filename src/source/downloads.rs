//! Files at URLs, which are pinned and cached by their sha256.

use super::{Memo, Network, blocking, cache};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::redact;
use crate::tools::http;

pub struct Downloads {
    network: Network,
    hashes: Memo<(String, http::Options), Option<String>>,
}

impl Downloads {
    pub(super) fn new(network: &Network) -> Self {
        Self { network: network.clone(), hashes: Memo::default() }
    }

    /// Downloads a file into the cache and gives its sha256, or None if the server has no such file.
    pub async fn fetch(&self, url: &str) -> Result<Option<String>> {
        self.fetch_with(url, &http::Options::default()).await
    }

    pub(super) async fn fetch_with(&self, url: &str, options: &http::Options) -> Result<Option<String>> {
        let fetch = async {
            self.network.require_online(&redact::url(url))?;
            let Some(bytes) = http::find(url, options, &self.network.events, http::body).await? else {
                return Ok(None);
            };
            blocking(move || cache::store_file(&bytes)).await.map(Some)
        };
        self.hashes.get((url.into(), options.clone()), fetch).await
    }

    /// The content of a pinned URL.
    pub async fn pinned(&self, url: &str, sha256: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = self.network.file(sha256)? {
            return Ok(bytes);
        }
        let found = self.fetch(url).await?.ok_or_else(|| http::missing(url).bad_input())?;
        cache::file(sha256)?.ok_or_else(|| changed(&redact::url(url), sha256, &found))
    }
}

/// What a pin has in place of the query that it may not show.
pub fn query_hash(url: &str) -> Option<String> {
    let others = redact::other_parameters(url);
    (!others.is_empty()).then(|| cache::sha256(others.join("&").as_bytes()))
}

pub(super) fn changed(what: &str, locked: &str, found: &str) -> Failure {
    Finding::blocked(Check::SourceChanged, format!("{what} is not what was locked"))
        .note(format!("locked sha256 {locked}"))
        .note(format!("served sha256 {found}"))
        .hint("find out why it was replaced; to accept the new content, name its bundle: lockstep lock update BUNDLE")
        .blocks()
}
