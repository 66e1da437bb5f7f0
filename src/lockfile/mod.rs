//! The lockfile: what each bundle is pinned to.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Finding, Place, Result};
use crate::manifest::typed::Document;

const FORMAT: u64 = 1;
const HEADER: &str = "# Written by `lockstep lock`. Commit it, and do not edit it.\n";
const RESTORE: &str = "restore it from version control, or delete it and run: lockstep lock";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lockfile {
    /// A bundle of local files with no images has no pin.
    pub bundles: BTreeMap<String, Pin>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wire {
    format: u64,
    bundles: BTreeMap<String, Pin>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Pin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    /// The repository's URL, a slash and the chart's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// How the source spells the version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// The branch, tag or commit that the stack names.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The image and tag that the commit was taken from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of the chart's archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FilePin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renderer: Option<RendererPin>,
    /// A hash of the settings that went into rendering. It spares work and explains a change, and never makes a lock stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
    /// A hash of the objects before patches and image pins, without generated values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<String>,
    /// For each object, the JSON pointers of the values that the chart makes anew each time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub generated: BTreeMap<String, BTreeSet<String>>,
    /// What its CRDs serve, as group/version/Kind, and its APIServices, as group/version.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub apis: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImagePin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilePin {
    pub url: String,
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

impl Lockfile {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let document = Document::new(file, bytes, "take either side whole, then run: lockstep lock")?;
        if let Some(format) = document.tree["format"].as_u64().filter(|format| *format != FORMAT) {
            let finding: Finding =
                Finding::error(format!("the lockfile has format {format}, and this lockstep reads format {FORMAT}"));
            let hint: &str = if format > FORMAT { "a newer lockstep wrote it: upgrade lockstep" } else { RESTORE };
            return Err(finding.at(document.lines().place("/format")).hint(hint).bad_input());
        }
        let Wire { bundles, .. } = document.typed(RESTORE)?;
        if let Some((name, key)) = bundles.iter().find_map(|(name, pin)| Some((name, pin.bad_key()?))) {
            let place: Place = document.lines().place(&format!("/bundles/{name}/{key}"));
            return Err(Finding::error(format!("`{key}` of bundle {name} is missing or damaged"))
                .at(place)
                .hint(RESTORE)
                .bad_input());
        }
        Ok(Self { bundles })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let text = serde_yaml::to_string(&Wire { format: FORMAT, bundles: self.bundles.clone() });
        text.map(|text| format!("{HEADER}{text}"))
            .map_err(|error| Finding::error(format!("cannot write the lock: {error}")).failed())
    }
}

fn is_hash(text: &str, lengths: &[usize]) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A commit as the lock holds it.
pub fn is_whole_commit(text: &str) -> bool {
    is_hash(text, &[40, 64])
}

impl Pin {
    /// These values become paths in the cache, arguments of programs and parts of manifests.
    fn bad_key(&self) -> Option<&'static str> {
        let is_sha256 = |text: &String| is_hash(text, &[64]);
        let is_image = |image: &ImagePin| match image.digest.as_deref().map(|digest| digest.split_once(':')) {
            Some(Some(("sha256" | "sha512", hex))) => is_hash(hex, &[64, 128]) && !image.unpinned,
            Some(_) => false,
            None => image.unpinned,
        };
        let is_api = |api: &String| api.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./-".contains(&byte));
        let is_fetched: bool = self.git.is_some() || self.chart.is_some();
        [
            ("commit", self.commit.as_ref().map_or(self.git.is_none(), |commit| is_whole_commit(commit))),
            ("sha256", self.sha256.as_ref().map_or(self.chart.is_none(), is_sha256)),
            ("files", self.files.iter().all(|file| is_sha256(&file.sha256))),
            ("rendered", self.rendered.as_ref().map_or(!is_fetched, is_sha256)),
            ("apis", self.apis.iter().all(is_api)),
            ("images", self.images.iter().all(is_image)),
        ]
        .into_iter()
        .find_map(|(key, is_good)| (!is_good).then_some(key))
    }

    /// Only what says where the content comes from.
    pub fn source(&self) -> Self {
        let Self { git, chart, version, tag, reference, from_image, commit, sha256, files, .. } = self.clone();
        Self { git, chart, version, tag, reference, from_image, commit, sha256, files, ..Self::default() }
    }

    /// `1.4.2`, `main at 3f753e0` or `3f753e0`. Local files have none.
    pub fn label(&self) -> Option<String> {
        let short: Option<&str> = self.commit.as_deref().map(short);
        let branch: Option<&String> =
            self.reference.as_ref().filter(|name| !self.commit.iter().any(|commit| commit.starts_with(*name)));
        match (&self.version, branch, short) {
            (Some(version), ..) => Some(version.to_string()),
            (None, Some(branch), Some(short)) => Some(format!("{branch} at {short}")),
            (None, _, short) => short.map(String::from),
        }
    }
}

impl ImagePin {
    /// `name:tag`
    pub fn tagged(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.name.clone(), |tag| format!("{}:{tag}", self.name))
    }
}

/// The start of a commit or digest, for messages.
pub fn short(hash: &str) -> &str {
    hash.get(..hash.find(':').map_or(7, |colon| colon + 13)).unwrap_or(hash)
}
