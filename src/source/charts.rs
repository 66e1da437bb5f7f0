//! Chart repositories, over HTTP and in registries.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use url::Url;

use super::downloads::{Downloads, changed};
use super::registry::Registry;
use super::{Memo, Network, blocking, cache, credentials};
use crate::diagnostic::{Failure, Finding, Result, abridge, nearest};
use crate::manifest::Json;
use crate::redact;
use crate::stack::image::{self, Image};
use crate::stack::range;
use crate::tools::http;

#[derive(Deserialize)]
struct Index {
    entries: BTreeMap<String, Vec<Listing>>,
}

/// One version of a chart.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Listing {
    version: String,
    urls: Vec<String>,
    digest: Option<String>,
}

/// A chart in a repository.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub repo: &'a str,
    pub chart: &'a str,
}

impl Address<'_> {
    pub fn shown(self) -> String {
        format!("{}/{}", redact::url(self.repo), self.chart)
    }

    /// Its name in a registry, if it is in one.
    fn image(self) -> Result<Option<String>> {
        let Some(name) = self.shown().strip_prefix("oci://").map(String::from) else { return Ok(None) };
        let is_bare = Image::parse(&name).is_some_and(|image| image.tag.is_none() && image.digest.is_none());
        let hint = "write it like oci://ghcr.io/team/charts and `chart: web`, and the version under `version`";
        is_bare.then(|| Some(image::full_name(&name))).ok_or_else(|| self.refuse("is no name in a registry", hint))
    }

    fn base(self) -> Result<Url> {
        let base = Url::parse(&format!("{}/", self.repo));
        base.map(credentials::for_charts)
            .map_err(|error| self.refuse(&format!("has no valid URL: {error}"), "correct `repo`"))
    }

    fn refuse(self, cause: &str, hint: &str) -> Failure {
        Finding::error(format!("the chart {} {cause}", self.shown())).hint(hint).bad_input()
    }

    fn lacks(self, version: &str) -> Failure {
        self.refuse(
            &format!("has no archive for version {version}"),
            "if it was withdrawn, move the pin: lockstep lock update",
        )
    }
}

/// The URL of a repository that a chart names as `@name` or `alias:name`, and any other as it is.
pub fn repository_url(written: &str) -> Result<String> {
    let Some(name) = written.strip_prefix('@').or(written.strip_prefix("alias:")) else {
        return Ok(written.trim_end_matches('/').into());
    };
    let known = credentials::chart_repositories().into_iter().find(|known| known["name"] == name);
    known.map(|known| known["url"].text().trim_end_matches('/').into()).ok_or_else(|| {
        let finding = Finding::error(format!("helm knows no repository by the name `{name}`"));
        finding.hint(format!("run `helm repo add {name} URL`, or write the URL in its place")).bad_input()
    })
}

pub struct Charts {
    network: Network,
    downloads: Arc<Downloads>,
    registry: Arc<Registry>,
    /// By repository.
    indexes: Memo<String, Arc<BTreeMap<String, Vec<Listing>>>>,
}

impl Charts {
    pub(super) fn new(network: &Network, downloads: &Arc<Downloads>, registry: &Arc<Registry>) -> Self {
        Self {
            network: network.clone(),
            downloads: downloads.clone(),
            registry: registry.clone(),
            indexes: Memo::default(),
        }
    }

    /// The versions as the repository spells them.
    pub async fn versions(&self, address: Address<'_>) -> Result<Vec<String>> {
        let Some(name) = address.image()? else {
            return Ok(self.listings(address).await?.into_iter().map(|listing| listing.version).collect());
        };
        let _task = self.network.events.task(format!("asking {}", address.shown()));
        let tags = self
            .registry
            .tags(&name)
            .await?
            .ok_or_else(|| address.refuse("does not exist", "check `repo` and `chart`"))?;
        // Helm pushes the plus of a version as an underscore.
        Ok(tags.iter().map(|tag| tag.replace('_', "+")).collect())
    }

    /// The newest version within a constraint of Helm's.
    pub async fn newest(&self, address: Address<'_>, constraint: &str) -> Result<String> {
        let mut versions = self.versions(address).await?;
        versions.sort_by_cached_key(|spelt| std::cmp::Reverse(range::version(spelt)));
        versions.iter().find(|version| range::helm_allows(constraint, version)).cloned().ok_or_else(|| {
            let hint = format!("name one that it has: {}", abridge(&versions, 6));
            address.refuse(&format!("has no version that meets `{constraint}`"), &hint)
        })
    }

    /// The sha256 of a version's archive. It is not downloaded if the repository says that it is still `known`.
    pub async fn sha256(&self, address: Address<'_>, version: &str, known: Option<&str>) -> Result<String> {
        if let Some(name) = address.image()? {
            return self.layer(address, &name, version).await;
        }
        let listing = self.listings(address).await?.into_iter().find(|listing| listing.version == version);
        let listing = listing.ok_or_else(|| address.lacks(version))?;
        if let Some(known) = known.filter(|known| listing.digest.as_deref() == Some(known)) {
            return Ok(known.into());
        }
        let base = address.base()?;
        let mut url = listing.urls.first().and_then(|url| base.join(url).ok()).ok_or_else(|| address.lacks(version))?;
        if let Some(Image { name, tag, .. }) = url.as_str().strip_prefix("oci://").and_then(Image::parse) {
            let name = image::full_name(&name);
            let sha256 = self.layer(address, &name, tag.as_deref().unwrap_or(version)).await?;
            return self.pull(address, &name, version, &sha256).await;
        }
        // The index could name any host, and only its own gets the credentials.
        if url.origin() == base.origin() {
            let _ = (url.set_username(base.username()), url.set_password(base.password()));
        }
        self.downloads.fetch(url.as_str()).await?.ok_or_else(|| address.lacks(version))
    }

    /// A pinned archive, in the cache.
    pub async fn archive(&self, address: Address<'_>, version: &str, sha256: &str) -> Result<PathBuf> {
        if cache::file(sha256)?.is_none() {
            self.network.require_online(&format!("{} {version}", address.shown()))?;
            let found = match address.image()? {
                Some(name) => self.pull(address, &name, version, sha256).await?,
                None => self.sha256(address, version, None).await?,
            };
            if found != sha256 {
                return Err(changed(&format!("{} {version}", address.shown()), sha256, &found));
            }
        }
        cache::path("files", sha256)
    }

    /// The sha256 of the archive under a tag in a registry.
    async fn layer(&self, address: Address<'_>, name: &str, version: &str) -> Result<String> {
        let digest =
            self.registry.digest(name, &version.replace('+', "_")).await?.ok_or_else(|| address.lacks(version))?;
        let manifest = self.registry.document(name, "manifests", &digest).await?;
        let layer =
            manifest["layers"].items().iter().find(|layer| layer["mediaType"].text().contains("helm.chart.content"));
        let digest = layer.map(|layer| layer["digest"].text()).filter(|digest| image::is_digest(digest));
        let sha256 = digest.and_then(|digest| digest.strip_prefix("sha256:"));
        sha256.map(String::from).ok_or_else(|| address.refuse("is no Helm chart", "check `repo` and `chart`"))
    }

    /// Brings an archive from a registry into the cache.
    async fn pull(&self, address: Address<'_>, name: &str, version: &str, sha256: &str) -> Result<String> {
        let _task = self.network.events.task(format!("downloading {} {version}", address.shown()));
        let archive = self.registry.content(name, "blobs", &format!("sha256:{sha256}")).await?;
        cache::store_file(&archive.ok_or_else(|| address.lacks(version))?)
    }

    async fn listings(&self, address: Address<'_>) -> Result<Vec<Listing>> {
        let read = async {
            let url = format!("{}index.yaml", address.base()?);
            let shown = redact::url(&url);
            self.network.require_online(&shown)?;
            let bytes = http::get(&url, &self.network.events).await?;
            blocking(move || {
                serde_yaml::from_slice(&bytes).map(|index: Index| Arc::new(index.entries)).map_err(|_| {
                    let finding = Finding::error(format!("{shown} is no index of charts"));
                    finding.hint("`repo` takes the URL that `helm repo add` takes").bad_input()
                })
            })
            .await
        };
        let index = self.indexes.get(address.repo.into(), read).await?;
        index.get(address.chart).cloned().ok_or_else(|| {
            let near = nearest(address.chart, index.keys().map(String::as_str));
            address.refuse(
                "does not exist",
                &near.map_or_else(|| "check `repo` and `chart`".into(), |near| format!("did you mean `{near}`?")),
            )
        })
    }
}
