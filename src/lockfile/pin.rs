//! What one bundle is pinned to.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::hash::short;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pin {
    pub source: SourcePin,
    /// None for files beside the stack, which are the user's to change, and for a source that is not rendered yet.
    pub output: Option<OutputPin>,
    pub images: Vec<ImagePin>,
    /// What the source's own files take from elsewhere. Sorted.
    pub dependencies: Vec<DependencyPin>,
    /// For `upgrade: minor`: a release of the minor before this one, where the numbers do not tell which that is.
    pub previous_minor: Option<Version>,
}

/// A dependency of a chart, or a remote base, file or chart of a kustomization. Addresses have no credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum DependencyPin {
    Chart {
        /// The repository's URL, a slash and the chart's name.
        chart: String,
        /// As the repository spells it.
        version: String,
        sha256: String,
    },
    Git {
        git: String,
        #[serde(rename = "ref")]
        reference: String,
        commit: String,
    },
    File(FilePin),
}

/// Where the content comes from. Nothing in it depends on the stack's values.
#[derive(Clone, Debug, PartialEq)]
pub enum SourcePin {
    Git(GitPin),
    Chart(ChartPin),
    Local(LocalPin),
}

#[derive(Clone, Debug, PartialEq)]
pub struct GitPin {
    /// Without credentials.
    pub repository: String,
    pub selected_by: GitSelector,
    pub version: Option<Version>,
    pub commit: String,
    pub files: Vec<FilePin>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GitSelector {
    /// The tag of a version in the stack's range.
    Tag(String),
    /// The branch, tag or commit that the stack names.
    Ref(String),
    /// The image and tag that the commit was taken from.
    FromImage(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChartPin {
    /// The repository's URL, a slash and the chart's name.
    pub chart: String,
    pub version: Version,
    /// How the repository spells the version.
    pub tag: String,
    /// Of the archive.
    pub sha256: String,
    /// For a version whose item under `versions` names URLs in place of the chart.
    pub files: Vec<FilePin>,
}

/// Files beside the stack, and URLs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalPin {
    /// The one that was put into the URLs.
    pub version: Option<Version>,
    pub files: Vec<FilePin>,
}

/// What the source renders with the stack's settings.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputPin {
    pub renderer: Option<RendererPin>,
    /// A hash of the settings that went into rendering. It spares work and explains a change, and never makes a lock stale.
    pub inputs: Option<String>,
    /// A hash of the objects before patches and image pins, without generated values.
    pub rendered: String,
    /// For each object, the JSON pointers of the values that the chart makes anew each time.
    pub generated: BTreeMap<String, BTreeSet<String>>,
    /// What its CRDs serve, as group/version/Kind, and its APIServices, as group/version.
    pub apis: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilePin {
    pub url: String,
    /// A hash of the query parameters that `url` leaves out, other than credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RendererPin {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ImagePin {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Of the index, which covers every platform.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// It was locked with `--skip-images`, and has no digest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpinned: bool,
    /// The manifests name this digest themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_written: bool,
    /// It is also written in where a variable, an argument or a ConfigMap holds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_text: bool,
    /// Only an image that the bundle lists has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairing: Option<Pairing>,
    /// The commit that a compatible image was built from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pairing {
    Matched,
    Compatible,
    Unknown,
    /// It has a digest, but `--skip-images` kept its registry from being asked.
    Unchecked,
}

impl Pairing {
    pub fn word(self) -> &'static str {
        match self {
            Self::Matched => "matched",
            Self::Compatible => "compatible",
            Self::Unknown => "unknown",
            Self::Unchecked => "unchecked",
        }
    }
}

impl Pin {
    /// Of a source that is not rendered yet.
    pub fn of(source: SourcePin) -> Self {
        Self { source, ..Self::default() }
    }

    /// The oldest format of the lockfile that can hold it.
    pub(super) fn format(&self) -> u64 {
        let is_first = self.dependencies.is_empty()
            && self.previous_minor.is_none()
            && self.source.files().iter().all(|file| file.query.is_none())
            && self.images.iter().all(|image| !image.in_text && !image.is_bare());
        if is_first { 1 } else { 2 }
    }

    pub fn rendered(&self) -> Option<&str> {
        Some(&self.output.as_ref()?.rendered)
    }

    pub fn inputs(&self) -> Option<&str> {
        self.output.as_ref()?.inputs.as_deref()
    }

    pub fn apis(&self) -> BTreeSet<String> {
        self.output.as_ref().map(|output| output.apis.clone()).unwrap_or_default()
    }
}

impl Default for SourcePin {
    fn default() -> Self {
        Self::Local(LocalPin::default())
    }
}

impl SourcePin {
    /// The repository or the chart.
    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Git(git) => Some(&git.repository),
            Self::Chart(chart) => Some(&chart.chart),
            Self::Local(_) => None,
        }
    }

    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Git(GitPin { version, .. }) | Self::Local(LocalPin { version, .. }) => version.as_ref(),
            Self::Chart(chart) => Some(&chart.version),
        }
    }

    pub fn commit(&self) -> Option<&str> {
        if let Self::Git(git) = self { Some(&git.commit) } else { None }
    }

    /// The commit, or the sha256 of the chart's archive.
    pub fn hash(&self) -> Option<&str> {
        if let Self::Chart(chart) = self { Some(&chart.sha256) } else { self.commit() }
    }

    /// The URLs under `manifests`.
    pub fn files(&self) -> &[FilePin] {
        let (Self::Git(GitPin { files, .. })
        | Self::Chart(ChartPin { files, .. })
        | Self::Local(LocalPin { files, .. })) = self;
        files
    }

    pub fn files_mut(&mut self) -> &mut Vec<FilePin> {
        let (Self::Git(GitPin { files, .. })
        | Self::Chart(ChartPin { files, .. })
        | Self::Local(LocalPin { files, .. })) = self;
        files
    }

    /// `1.4.2`, `main at 3f753e0` or `3f753e0`. Local files have none.
    pub fn label(&self) -> Option<String> {
        if let Self::Git(git) = self { Some(git.label()) } else { self.version().map(Version::to_string) }
    }
}

impl GitPin {
    pub fn label(&self) -> String {
        match (&self.version, &self.selected_by) {
            (Some(version), _) => version.to_string(),
            (None, GitSelector::Ref(name)) if !self.commit.starts_with(name) => {
                format!("{name} at {}", short(&self.commit))
            }
            (None, _) => short(&self.commit).into(),
        }
    }
}

impl DependencyPin {
    /// Its address, with the version or the ref.
    pub fn label(&self) -> String {
        match self {
            Self::Chart { chart: address, version: name, .. } | Self::Git { git: address, reference: name, .. } => {
                format!("{address} {name}")
            }
            Self::File(file) => file.url.clone(),
        }
    }

    /// The commit, or the sha256.
    pub fn hash(&self) -> &str {
        let (Self::Chart { sha256: hash, .. }
        | Self::Git { commit: hash, .. }
        | Self::File(FilePin { sha256: hash, .. })) = self;
        hash
    }
}

impl ImagePin {
    /// One word that no registry was asked about. It may be a placeholder, so it gets no `latest`.
    pub fn is_bare(&self) -> bool {
        self.tag.is_none() && self.digest.is_none()
    }

    /// `name:tag`
    pub fn tagged(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.name.clone(), |tag| format!("{}:{tag}", self.name))
    }
}
