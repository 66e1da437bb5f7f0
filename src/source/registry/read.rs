//! Reads tags, digests, manifests and labels from registries.

use std::sync::OnceLock;

use reqwest::Method;
use reqwest::header::LINK;
use serde_json::Value;

use super::client::{Client, json, refuse};
use super::evidence::{Evidence, in_labels, in_provenance};
use super::progress::Progress;
use crate::diagnostic::Result;
use crate::event::Events;
use crate::manifest::Json;
use crate::source::{Memo, Network, cache};
use crate::stack::image::{self, Mirrors};

const MOST_PAGES: usize = 1000;

pub struct Registry {
    pub progress: Progress,
    /// If it is set, images are looked up at their mirrors.
    pub mirrors: OnceLock<Mirrors>,
    pub(super) client: Client,
    pub(super) events: Events,
    digests: Memo<(String, String), Option<String>>,
    evidence: Memo<(String, String), Vec<Evidence>>,
}

/// Throughout, `name` is an image's full name, and None means that the registry has no such thing.
impl Registry {
    pub(in crate::source) fn new(network: &Network) -> Self {
        Self {
            progress: Progress::default(),
            mirrors: OnceLock::new(),
            client: Client::new(network),
            events: network.events.clone(),
            digests: Memo::default(),
            evidence: Memo::default(),
        }
    }

    fn mirrored(&self, name: &str) -> String {
        self.mirrors.get().map_or_else(|| name.into(), |mirrors| image::full_name(&mirrors.apply(name)))
    }

    /// The digest of an image's index, or of its one manifest, that a tag or a digest names.
    pub async fn digest(&self, name: &str, reference: &str) -> Result<Option<String>> {
        self.digest_at(&self.mirrored(name), reference).await
    }

    /// As [`Registry::digest`], with no regard to mirrors.
    pub(in crate::source) async fn digest_at(&self, name: &str, reference: &str) -> Result<Option<String>> {
        let ask = async {
            let image = format!("{name}:{reference}");
            if let Some(digest) = self.progress.digest(&image) {
                return Ok(Some(digest));
            }
            let _task = self.events.task(format!("resolving {image}"));
            Ok(self.resolve(name, reference).await?.inspect(|digest| self.progress.record(image, digest.clone())))
        };
        self.digests.get((name.into(), reference.into()), ask).await
    }

    pub(super) async fn resolve(&self, name: &str, reference: &str) -> Result<Option<String>> {
        let path = format!("manifests/{reference}");
        // Docker Hub counts a GET against its pull limit, and a HEAD not.
        let Some(answer) = self.client.call(name, Method::HEAD, &path).await? else { return Ok(None) };
        match answer.header("docker-content-digest") {
            digest if image::is_digest(digest) => Ok(Some(digest.into())),
            _ => match self.client.call(name, Method::GET, &path).await? {
                Some(answer) if json(&answer.body)["schemaVersion"].is_null() => {
                    Err(refuse(name, "its answer is no manifest", "check that the host is a registry"))
                }
                answer => Ok(answer.map(|answer| format!("sha256:{}", cache::sha256(&answer.body)))),
            },
        }
    }

    /// `section` is `manifests` or `blobs`. The content is checked against the digest.
    pub(in crate::source) async fn content(&self, name: &str, section: &str, digest: &str) -> Result<Option<Vec<u8>>> {
        if !image::is_digest(digest) {
            return Ok(None);
        }
        let Some(answer) = self.client.call(name, Method::GET, &format!("{section}/{digest}")).await? else {
            return Ok(None);
        };
        let hash = if digest.starts_with("sha512:") { &ring::digest::SHA512 } else { &ring::digest::SHA256 };
        if !digest.ends_with(&hex::encode(ring::digest::digest(hash, &answer.body))) {
            return Err(refuse(
                name,
                format!("what it sent for {digest} has another digest"),
                "check the registry and any proxy before it",
            ));
        }
        Ok(Some(answer.body))
    }

    /// As [`Registry::content`], with null for what is missing or no JSON.
    pub(in crate::source) async fn document(&self, name: &str, section: &str, digest: &str) -> Result<Value> {
        // Manifests are what pull limits count. An image's configuration is not kept, as it may hold secrets.
        let kept = digest.strip_prefix("sha256:").filter(|_| section == "manifests" && image::is_digest(digest));
        if let Some(bytes) = kept.map(cache::file).transpose()?.flatten() {
            return Ok(json(&bytes));
        }
        let Some(bytes) = self.content(name, section, digest).await? else { return Ok(Value::Null) };
        if kept.is_some() {
            let _ = cache::store_file(&bytes);
        }
        Ok(json(&bytes))
    }

    pub(in crate::source) async fn tags(&self, name: &str) -> Result<Option<Vec<String>>> {
        let mut tags = Vec::new();
        let mut query: String = "n=1000".into();
        for _ in 0..MOST_PAGES {
            let Some(answer) = self.client.call(name, Method::GET, &format!("tags/list?{query}")).await? else {
                return Ok(None);
            };
            tags.extend(json(&answer.body)["tags"].texts().filter(|tag| image::is_tag(tag)).map(String::from));
            // Only the link's query is taken, so that it cannot send credentials to another host.
            let next = answer.header(LINK).split(',').find(|link| link.contains("next"));
            match next.and_then(|link| link.split_once('?')?.1.split_once('>')) {
                Some((next, _)) if next != query => query = next.into(),
                _ => return Ok(Some(tags)),
            }
        }
        Err(refuse(name, format!("its list of tags has more than {MOST_PAGES} pages"), "check the registry"))
    }

    /// The most trustworthy first: labels come last, since they are inherited.
    pub async fn evidence(&self, name: &str, digest: &str) -> Result<Vec<Evidence>> {
        self.evidence.get((name.into(), digest.into()), self.gather(&self.mirrored(name), digest)).await
    }

    async fn gather(&self, name: &str, digest: &str) -> Result<Vec<Evidence>> {
        let _task = self.events.task(format!("reading the labels of {name}"));
        let top = self.document(name, "manifests", digest).await?;
        let is_attestation = |entry: &&Value| entry["platform"]["os"] == "unknown";
        let (attestations, platforms): (Vec<&Value>, Vec<&Value>) =
            top["manifests"].items().iter().partition(is_attestation);
        // The same platform on every machine, so that the lock does not depend on who writes it.
        let usual = platforms
            .iter()
            .find(|entry| entry["platform"]["os"] == "linux" && entry["platform"]["architecture"] == "amd64");
        let manifest = match usual.or(platforms.first()) {
            Some(entry) => self.document(name, "manifests", entry["digest"].text()).await?,
            None => top.clone(),
        };
        let mut found = Vec::new();
        if let Some(entry) = attestations.first() {
            let attestation = self.document(name, "manifests", entry["digest"].text()).await?;
            let is_provenance = |layer: &&Value| {
                layer["annotations"]["in-toto.io/predicate-type"].text().contains("slsa.dev/provenance")
            };
            if let Some(layer) = attestation["layers"].items().iter().find(is_provenance) {
                found.extend(in_provenance(&self.document(name, "blobs", layer["digest"].text()).await?));
            }
        }
        found.extend(
            in_labels(&top["annotations"], "annotation").chain(in_labels(&manifest["annotations"], "annotation")),
        );
        let config = self.document(name, "blobs", manifest["config"]["digest"].text()).await?;
        found.extend(in_labels(&config["config"]["Labels"], "label"));
        Ok(found)
    }
}
