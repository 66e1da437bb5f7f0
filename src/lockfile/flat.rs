//! A pin as it is written, in the lockfile and in JSON: one map, with the keys that apply.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Serialize, Serializer};

use super::hash::{is_hash, is_whole_commit};
use super::pin::{
    ChartPin, DependencyPin, FilePin, GitPin, GitSelector, ImagePin, LocalPin, OutputPin, Pin, RendererPin, SourcePin,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct FlatPin {
    #[serde(skip_serializing_if = "Option::is_none")]
    git: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_minor: Option<Version>,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from_image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<FilePin>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<DependencyPin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    renderer: Option<RendererPin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendered: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    generated: BTreeMap<String, BTreeSet<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    apis: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<ImagePin>,
}

impl Serialize for Pin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FlatPin::from(self.clone()).serialize(serializer)
    }
}

impl From<Pin> for FlatPin {
    fn from(Pin { source, output, images, dependencies, previous_minor }: Pin) -> Self {
        let mut flat = Self {
            version: source.version().cloned(),
            files: source.files().into(),
            previous_minor,
            dependencies,
            images,
            ..Self::default()
        };
        match source {
            SourcePin::Git(GitPin { repository, selected_by, commit, .. }) => {
                (flat.git, flat.commit) = (Some(repository), Some(commit));
                match selected_by {
                    GitSelector::Tag(tag) => flat.tag = Some(tag),
                    GitSelector::Ref(name) => flat.reference = Some(name),
                    GitSelector::FromImage(image) => flat.from_image = Some(image),
                }
            }
            SourcePin::Chart(ChartPin { chart, tag, sha256, .. }) => {
                (flat.chart, flat.tag, flat.sha256) = (Some(chart), Some(tag), Some(sha256));
            }
            SourcePin::Local(_) => {}
        }
        match output {
            Some(OutputPin { renderer, inputs, rendered, generated, apis }) => {
                Self { renderer, inputs, rendered: Some(rendered), generated, apis, ..flat }
            }
            None => flat,
        }
    }
}

impl TryFrom<FlatPin> for Pin {
    /// The key that is missing or damaged.
    type Error = &'static str;

    fn try_from(flat: FlatPin) -> Result<Self, Self::Error> {
        flat.damaged_key().map_or(Ok(()), Err)?;
        let FlatPin {
            version,
            tag,
            files,
            renderer,
            inputs,
            generated,
            apis,
            images,
            dependencies,
            previous_minor,
            ..
        } = flat;
        let source = match (flat.git, flat.chart) {
            (Some(_), Some(_)) => return Err("chart"),
            (Some(repository), None) => {
                let named = flat.reference.map(GitSelector::Ref).or(flat.from_image.map(GitSelector::FromImage));
                let selected_by = named.or(tag.map(GitSelector::Tag)).ok_or("tag")?;
                SourcePin::Git(GitPin { repository, selected_by, version, commit: flat.commit.ok_or("commit")?, files })
            }
            (None, Some(chart)) => {
                let (version, tag, sha256) =
                    (version.ok_or("version")?, tag.ok_or("tag")?, flat.sha256.ok_or("sha256")?);
                SourcePin::Chart(ChartPin { chart, version, tag, sha256, files })
            }
            (None, None) => SourcePin::Local(LocalPin { version, files }),
        };
        let output = flat.rendered.map(|rendered| OutputPin { renderer, inputs, rendered, generated, apis });
        if output.is_none() && source.address().is_some() {
            Err("rendered")
        } else {
            Ok(Self { source, output, images, dependencies, previous_minor })
        }
    }
}

impl FlatPin {
    /// These values become paths in the cache, arguments of programs and parts of manifests.
    fn damaged_key(&self) -> Option<&'static str> {
        let is_sha256 = |text: &String| is_hash(text, &[64]);
        let is_image = |image: &ImagePin| match image.digest.as_deref().map(|digest| digest.split_once(':')) {
            Some(Some(("sha256" | "sha512", hex))) => is_hash(hex, &[64, 128]) && !image.unpinned,
            Some(_) => false,
            None => image.unpinned,
        };
        let is_dependency = |dependency: &DependencyPin| match dependency {
            DependencyPin::Git { commit, .. } => is_whole_commit(commit),
            DependencyPin::Chart { version, sha256, .. } => is_sha256(sha256) && !version.contains('/'),
            DependencyPin::File(file) => is_sha256(&file.sha256),
        };
        let is_api = |api: &String| api.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./-".contains(&byte));
        [
            ("commit", self.commit.as_deref().is_none_or(is_whole_commit)),
            ("sha256", self.sha256.as_ref().is_none_or(is_sha256)),
            ("files", self.files.iter().all(|file| is_sha256(&file.sha256))),
            ("dependencies", self.dependencies.iter().all(is_dependency)),
            ("rendered", self.rendered.as_ref().is_none_or(is_sha256)),
            ("apis", self.apis.iter().all(is_api)),
            ("images", self.images.iter().all(is_image)),
        ]
        .into_iter()
        .find_map(|(key, is_good)| (!is_good).then_some(key))
    }
}
