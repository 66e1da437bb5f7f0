//! Copies an image from one registry to another, byte for byte, so that it keeps its digest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::TryStreamExt;
use futures::future::try_join_all;
use reqwest::{Body, Method};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};

use super::client::{Payload, json, refuse};
use super::read::Registry;
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::event::Event;
use crate::manifest::Json;
use crate::source::Memo;
use crate::stack::image;
use crate::tools::retry::{Fault, retry};

const MOST_TRANSFERS: usize = 4;
const MOST_MANIFESTS: usize = 1000;

#[derive(Serialize)]
pub struct Copied {
    /// False if the mirror had it already.
    pub copied: bool,
    /// The tag that it has at the mirror.
    pub tag: String,
}

struct Manifest {
    digest: String,
    bytes: Vec<u8>,
    content: Value,
}

/// Throughout, `from` and `to` are images' full names.
pub struct Copier<'a> {
    registry: &'a Registry,
    transfers: Semaphore,
    /// By name and digest. Images share their base layers.
    blobs: Memo<(String, String), ()>,
    tagging: Mutex<()>,
}

/// The client speaks of reading.
fn of_writing(to: &str, mut failure: Failure) -> Failure {
    failure.findings.iter_mut().for_each(|finding| finding.message = format!("cannot write {to} to its registry"));
    failure
}

fn missing(name: &str, digest: &str) -> Failure {
    Finding::blocked(Check::ImageMissing, format!("its registry has no {name}@{digest}"))
        .hint("a mirror needs every platform of an image; if it is gone, move the pin: lockstep lock update")
        .failed()
}

fn no_repository(to: &str) -> Failure {
    of_writing(to, refuse(to, "the registry has no such repository", "create it there, or correct `mirrors`"))
}

impl<'a> Copier<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, transfers: Semaphore::new(MOST_TRANSFERS), blobs: Memo::default(), tagging: Mutex::new(()) }
    }

    /// A manifest is written after all that it names, so what the mirror has is whole, and a later run skips it.
    pub async fn copy(&self, from: &str, to: &str, digest: &str, tag: Option<&str>) -> Result<Copied> {
        let missing = self.missing_manifests(from, to, digest).await?;
        let parts =
            missing.iter().flat_map(|one| one.content["layers"].items().iter().chain(one.content.get("config")));
        // Such as the base of a Windows image, which nodes fetch from its maker.
        let is_foreign = |part: &&Value| !part["urls"].items().is_empty();
        let sizes = parts
            .filter(|part| !is_foreign(part))
            .map(|part| (part["digest"].text(), part["size"].as_u64().unwrap_or(0)));
        let blobs = BTreeMap::from_iter(sizes);
        let (key, events) = (
            format!("copying {}", tag.map_or_else(|| from.into(), |tag| format!("{from}:{tag}"))),
            &self.registry.events,
        );
        let _task = (!missing.is_empty()).then(|| events.task(&key));
        let (total, sent) =
            (blobs.values().fold(0, |total: u64, size| total.saturating_add(*size)), Arc::new(AtomicU64::new(0)));
        let events = events.clone();
        let advance = move |bytes: u64| {
            let done = sent.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes).min(total);
            events.emit(Event::Transferred { key: key.clone(), done, total });
        };
        let blob = |(digest, size): (&&'_ str, &u64)| {
            let (digest, size, advance) = (digest.to_string(), *size, advance.clone());
            self.blobs
                .get((to.into(), digest.clone()), async move { self.copy_blob(from, to, &digest, size, advance).await })
        };
        try_join_all(blobs.iter().map(blob)).await?;
        for manifest in missing.iter().rev() {
            self.put(to, &manifest.digest, manifest).await?;
        }
        Ok(Copied { copied: !missing.is_empty(), tag: self.tag(to, digest, tag).await? })
    }

    /// Each before those that it names.
    async fn missing_manifests(&self, from: &str, to: &str, digest: &str) -> Result<Vec<Manifest>> {
        let (mut pending, mut missing, mut seen) = (vec![digest.to_owned()], Vec::new(), 0);
        while !pending.is_empty() {
            seen += pending.len();
            if seen > MOST_MANIFESTS {
                return Err(refuse(from, format!("it has more than {MOST_MANIFESTS} manifests"), "check the image"));
            }
            let fetch = async |digest: &String| match image::is_digest(digest)
                && self.registry.resolve(to, digest).await?.is_some()
            {
                true => Ok(None),
                false => self.manifest(from, digest).await.map(Some),
            };
            let found = Vec::from_iter(try_join_all(pending.iter().map(fetch)).await?.into_iter().flatten());
            let inner = found.iter().flat_map(|one| one.content["manifests"].items());
            pending = inner.map(|entry| entry["digest"].text().into()).collect();
            missing.extend(found);
        }
        Ok(missing)
    }

    async fn manifest(&self, name: &str, digest: &str) -> Result<Manifest> {
        let bytes = self.registry.content(name, "manifests", digest).await?.ok_or_else(|| missing(name, digest))?;
        Ok(Manifest { digest: digest.into(), content: json(&bytes), bytes })
    }

    async fn put(&self, to: &str, reference: &str, Manifest { bytes, content, .. }: &Manifest) -> Result<()> {
        let usual = format!(
            "application/vnd.oci.image.{}.v1+json",
            if content["manifests"].is_array() { "index" } else { "manifest" }
        );
        let (path, payload) =
            (format!("manifests/{reference}"), Payload::Sent(content["mediaType"].text_or(&usual), bytes));
        let answer = self.registry.client.call_with(to, Method::PUT, &path, payload).await;
        answer.map_err(|failure| of_writing(to, failure))?.map(drop).ok_or_else(|| no_repository(to))
    }

    /// The blob passes through in pieces, and the mirror checks it against its digest.
    async fn copy_blob(
        &self,
        from: &str,
        to: &str,
        digest: &str,
        size: u64,
        advance: impl Fn(u64) + Clone + Send + 'static,
    ) -> Result<()> {
        let (client, path) = (&self.registry.client, format!("blobs/{digest}"));
        if !image::is_digest(digest) {
            return Err(missing(from, digest));
        }
        if client.call(to, Method::HEAD, &path).await?.is_some() {
            advance(size);
            return Ok(());
        }
        let _turn = self.transfers.acquire().await;
        let open = async || -> Result<_> {
            let started = client
                .call_with(to, Method::POST, "blobs/uploads/", Payload::Sent("application/octet-stream", &[]))
                .await;
            let started = started.map_err(|failure| of_writing(to, failure))?.ok_or_else(|| no_repository(to))?;
            let source = client.call_with(from, Method::GET, &path, Payload::Streamed).await?;
            Ok((started, source.and_then(|answer| answer.stream).ok_or_else(|| missing(from, digest))?))
        };
        let once = || async {
            let (started, source) = match open().await {
                Ok(both) => both,
                Err(failure) => return Ok(Err(failure)),
            };
            let advance = advance.clone();
            let content = source.bytes_stream().inspect_ok(move |piece| advance(piece.len() as u64));
            client.upload(to, &started, digest, size, Body::wrap_stream(content)).await.map(Ok)
        };
        let failed = |fault: Fault| fault.failure(format!("cannot copy {from}@{digest} to {to}"));
        retry(to, &self.registry.events, once).await.map_err(failed)?
    }

    /// A registry may clean up what has no tag. One that is taken stays, since another lock may depend on its image.
    async fn tag(&self, to: &str, digest: &str, wanted: Option<&str>) -> Result<String> {
        let spare = format!("{:.100}.lockstep", digest.replace(':', "-"));
        let _turn = self.tagging.lock().await;
        for tag in wanted.into_iter().chain([&*spare]) {
            match self.registry.resolve(to, tag).await? {
                Some(tagged) if tagged == digest => {}
                Some(_) if tag != spare => continue,
                _ => self.put(to, tag, &self.manifest(to, digest).await?).await?,
            }
            return Ok(tag.into());
        }
        Ok(spare)
    }
}
