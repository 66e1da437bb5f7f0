//! Chart repositories, over HTTP and in registries.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::chart_index::{self, Index, Listing};
use super::chart_repository::Repository;
use super::downloads::{Downloads, changed};
use super::registry::Registry;
use super::{Memo, Network, blocking, cache, credentials};
use crate::diagnostic::{Failure, Finding, Result, abridge, nearest};
use crate::manifest::{Json, MOST_BYTES};
use crate::redact;
use crate::stack::constraint;
use crate::stack::image::{self, Image};
use crate::tools::http;

/// Without it, some hosts answer with a description of the file.
const ARCHIVE_TYPES: &str = "application/gzip,application/octet-stream";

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

    pub fn is_in_registry(self) -> bool {
        self.repo.starts_with("oci://")
    }

    /// Its name in a registry, if it is in one.
    fn image(self) -> Result<Option<String>> {
        let Some(name) = self.shown().strip_prefix("oci://").map(String::from) else { return Ok(None) };
        let is_bare = Image::parse(&name).is_some_and(|image| image.tag.is_none() && image.digest.is_none());
        let hint = "write it like oci://ghcr.io/team/charts and `chart: web`, and the version under `version`";
        is_bare.then(|| Some(image::full_name(&name))).ok_or_else(|| self.refuse("is no name in a registry", hint))
    }

    fn repository(self) -> Result<Repository> {
        Repository::new(self.repo, &credentials::chart_repositories())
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

/// What `helm repo add` has stored.
pub fn repositories() -> Vec<Value> {
    credentials::chart_repositories()
}

/// The URL of each of those, once.
pub fn repository_urls() -> BTreeSet<String> {
    repositories().iter().map(|known| known["url"].text().trim_end_matches('/').into()).collect()
}

pub struct Charts {
    network: Network,
    downloads: Arc<Downloads>,
    registry: Arc<Registry>,
    /// By repository.
    indexes: Memo<String, Arc<Index>>,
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

    /// The versions as the repository spells and orders them.
    pub async fn versions(&self, address: Address<'_>) -> Result<Vec<String>> {
        let Some(name) = address.image()? else {
            let mut listings = self.listings(address).await?;
            // Where Helm would find none at all, the others are better than nothing.
            if listings.iter().any(|listing| listing.is_valid) {
                listings.retain(|listing| listing.is_valid);
            }
            return Ok(listings.into_iter().map(|listing| listing.version).collect());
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

    /// The version that Helm takes for a constraint.
    pub async fn newest(&self, address: Address<'_>, constraint: &str) -> Result<String> {
        let versions = self.versions(address).await?;
        let listed = Vec::from_iter(versions.iter().map(String::as_str));
        let choices = |constraint| constraint::choices(constraint, &listed, address.is_in_registry());
        choices(constraint).first().map(ToString::to_string).ok_or_else(|| {
            let hint = format!("name one that it has: {}", abridge(choices(">=0.0.0-0"), 6));
            address.refuse(&format!("has no version that meets `{constraint}`"), &hint)
        })
    }

    /// The sha256 of a version's archive. It is not downloaded if the repository says that it is still `known`.
    pub async fn sha256(&self, address: Address<'_>, version: &str, known: Option<&str>) -> Result<String> {
        if let Some(name) = address.image()? {
            return self.layer(address, &name, version).await;
        }
        let listings = self.listings(address).await?.into_iter().filter(|listing| listing.version == version);
        let listing = listings.min_by_key(|listing| !listing.is_valid).ok_or_else(|| address.lacks(version))?;
        if let Some(known) = known.filter(|known| listing.digest.as_deref() == Some(known)) {
            return Ok(known.into());
        }
        let lost = || {
            let cause = format!("lists version {version}, and has no archive for it");
            address.refuse(&cause, "ask its owner to put it back, or take another with `version`")
        };
        let repository = address.repository()?;
        let url = listing.url.and_then(|link| repository.resolve(&link)).ok_or_else(lost)?;
        if let Some(Image { name, tag, digest }) = url.as_str().strip_prefix("oci://").and_then(Image::parse) {
            let name = image::full_name(&name);
            let sha256 = self.layer(address, &name, digest.or(tag).as_deref().unwrap_or(version)).await?;
            return self.pull(address, &name, version, &sha256).await;
        }
        let options = http::Options { tls: repository.tls, accept: Some(ARCHIVE_TYPES), keeps_tls: false };
        self.downloads.fetch_with(url.as_str(), &options).await?.ok_or_else(lost)
    }

    /// A pinned archive, in the cache.
    pub async fn archive(&self, address: Address<'_>, version: &str, sha256: &str) -> Result<PathBuf> {
        if self.network.file(sha256)?.is_none() {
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
            self.registry.digest_at(name, &version.replace('+', "_")).await?.ok_or_else(|| address.lacks(version))?;
        let manifest = self.registry.document(name, "manifests", &digest).await?;
        let mut found = archive_in(&manifest);
        for entry in manifest["manifests"].items() {
            if found.is_none() {
                found = archive_in(&self.registry.document(name, "manifests", entry["digest"].text()).await?);
            }
        }
        found.ok_or_else(|| address.refuse("is no Helm chart", "check `repo` and `chart`"))
    }

    /// Brings an archive from a registry into the cache.
    async fn pull(&self, address: Address<'_>, name: &str, version: &str, sha256: &str) -> Result<String> {
        let _task = self.network.events.task(format!("downloading {} {version}", address.shown()));
        let archive = self.registry.content(name, "blobs", &format!("sha256:{sha256}")).await?;
        cache::store_file(&archive.ok_or_else(|| address.lacks(version))?)
    }

    /// Whether a repository's index lists this version of the chart.
    pub async fn offers(&self, address: Address<'_>, version: &str) -> Result<bool> {
        Ok(self
            .index(address)
            .await?
            .get(address.chart)
            .into_iter()
            .flatten()
            .any(|listing| listing.version == version))
    }

    async fn index(&self, address: Address<'_>) -> Result<Arc<Index>> {
        let read = async {
            let repository = address.repository()?;
            let url = repository.resolve("index.yaml").map(String::from).unwrap_or_default();
            let shown = redact::url(&url);
            self.network.require_online(&shown)?;
            let (options, scratch) =
                (http::Options { tls: repository.tls, ..http::Options::default() }, cache::scratch()?);
            let spool = |response| http::spool(response, MOST_BYTES, scratch.path());
            let file = http::find(&url, &options, &self.network.events, spool).await?;
            let file = file.ok_or_else(|| http::missing(&url).bad_input())?;
            blocking(move || {
                chart_index::read(file).map(Arc::new).map_err(|cause| {
                    let finding = Finding::error(format!("{shown} is no index of charts")).note(cause);
                    finding.hint("`repo` takes the URL that `helm repo add` takes").bad_input()
                })
            })
            .await
        };
        self.indexes.get(address.repo.into(), read).await
    }

    async fn listings(&self, address: Address<'_>) -> Result<Vec<Listing>> {
        let index = self.index(address).await?;
        index.get(address.chart).filter(|listings| !listings.is_empty()).cloned().ok_or_else(|| {
            let near = nearest(address.chart, index.keys().map(String::as_str).filter(|name| *name != address.chart));
            address.refuse(
                "does not exist",
                &near.map_or_else(|| "check `repo` and `chart`".into(), |near| format!("did you mean `{near}`?")),
            )
        })
    }
}

/// The sha256 of the chart that a manifest holds. Before 3.7, Helm pushed it as a plain archive.
fn archive_in(manifest: &Value) -> Option<String> {
    let is_of_helm = manifest["config"]["mediaType"].text().contains("cncf.helm.config");
    let is_chart = |kind: &str| kind.contains("helm.chart.content") || (is_of_helm && kind == "application/tar+gzip");
    let digest = manifest["layers"].items().iter().find(|layer| is_chart(layer["mediaType"].text()))?["digest"].text();
    digest.strip_prefix("sha256:").filter(|_| image::is_digest(digest)).map(String::from)
}
