//! The stack file as it is written. The JSON Schema is made from these types and their comments.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::range::{KubernetesVersion, Range, TagPattern};
use crate::diagnostic::Place;
use crate::manifest::Gvk;

/// A stack of Kubernetes operators and applications, for lockstep.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "lockstep.yaml")]
pub struct StackFile {
    /// Another stack file, or its folder. This one inherits all its keys but `lockfile` and `context`.
    pub extends: Option<String>,
    /// The name of the install in the cluster.
    pub name: Option<String>,
    /// The lockfile, relative to this file. Default: lockstep.lock, or NAME.lock for a NAME.yaml that has `extends`.
    pub lockfile: Option<String>,
    /// The kubeconfig context to use in place of the current one.
    pub context: Option<String>,
    /// The namespace for the inventory, the Lease and stored renderings. An installed stack keeps its own.
    #[serde(rename = "stateNamespace")]
    pub state_namespace: Option<String>,
    /// The Kubernetes version that offline checks and charts assume, such as "1.34".
    pub kubernetes: Option<Parsed<KubernetesVersion>>,
    /// APIs that the cluster is known to have, as group/version/Kind.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>")]
    pub assumes: Vec<Parsed<Gvk>>,
    /// Replacements for the start of image names, such as {quay.io: registry.example.com/quay}.
    #[serde(default)]
    pub mirrors: BTreeMap<String, String>,
    /// How many revisions the cluster keeps for a rollback. Default: 10.
    pub keep_revisions: Option<std::num::NonZeroU16>,
    /// Checks to waive.
    #[serde(default)]
    pub allow: Vec<Allow>,
    /// What to install. The order does not matter.
    #[serde(default)]
    #[schemars(with = "Option<Vec<Entry>>")]
    pub bundles: Vec<Entry>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allow {
    /// The name of the check, which its findings show in brackets.
    pub check: String,
    /// As Kind.group/namespace/name. Default: every object.
    pub object: Option<String>,
    /// Why, for whoever reads this file.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

/// One bundle: a source, a way to render it, and what it needs.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// A built-in bundle, or the path of a bundle file. The other keys override it.
    #[serde(rename = "use")]
    pub base: Option<String>,
    /// Distinct within the stack: lower-case letters, digits and dashes.
    pub name: Option<String>,
    /// False leaves the bundle out of the stack.
    pub enabled: Option<bool>,
    /// One line on what it is.
    pub description: Option<String>,
    /// A repository, as any URL that git takes.
    pub git: Option<String>,
    /// A semver range over tags or chart versions, such as "^1.4".
    pub version: Option<Parsed<Range>>,
    /// A branch, tag or commit, in place of `version`.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// A commit, or `from-image` for the one that the first image was built from.
    pub commit: Option<String>,
    /// How tags spell versions, such as "v{version}". Default: an optional v.
    pub tag: Option<Parsed<TagPattern>>,
    /// `minor` if it must not skip a minor release. Default: `any`.
    pub upgrade: Option<Upgrade>,
    /// A file, folder, glob or URL, or a list of them. They may hold {version}.
    pub manifests: Option<Paths>,
    /// The folder of a kustomization.
    pub kustomize: Option<String>,
    pub helm: Option<Helm>,
    /// For objects that name none. It is created if nothing defines it.
    pub namespace: Option<String>,
    /// The images that are built from this source, and are paired with its commit.
    pub images: Option<Vec<ImageRule>>,
    /// What must be there for it to work.
    pub requires: Option<Vec<Require>>,
    /// APIs that appear at run time, as group/version/Kind.
    pub provides: Option<Vec<Parsed<Gvk>>>,
    /// For a CNI: it waits for no other bundle's webhook, and all other workloads wait for it.
    pub bootstrap: Option<bool>,
    /// When objects count as ready.
    #[serde(default)]
    pub ready: Vec<ReadyRule>,
    /// Fields that are left to others.
    #[serde(default)]
    pub ignore: Vec<IgnoreRule>,
    /// Changes to rendered objects, or with `live` to someone else's.
    #[serde(default)]
    pub patches: Vec<PatchRule>,
    /// Keys that differ for some versions. Each item has `when`.
    #[serde(default)]
    pub versions: Vec<Entry>,
    /// In `versions` only: the range of versions that the item is for.
    pub when: Option<Parsed<Range>>,
    /// The folder of the file that holds the entry.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// How far one install may move a bundle.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Upgrade {
    #[default]
    Any,
    Minor,
}

/// A Helm chart.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Helm {
    /// A chart repository: https://... or oci://...
    pub repo: Option<String>,
    /// Its name in `repo`, or else a path.
    pub chart: Option<String>,
    /// Default: the bundle's name.
    pub release_name: Option<String>,
    /// They override those in `valuesFiles`.
    pub values: Option<Free>,
    /// Files of values, relative to this file.
    #[serde(default)]
    pub values_files: Vec<String>,
    /// Secret values: each path, as `helm --set` spells it, with the environment variable that holds it. Null drops an inherited one.
    #[serde(default)]
    pub values_from_env: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageRule {
    /// Without a tag, such as quay.io/team/operator.
    pub name: String,
    /// It may hold {version}, {commit} and {shortCommit}. Default: as in the manifests.
    #[schemars(with = "Option<Parsed<Range>>")]
    pub tag: Option<String>,
    /// Another name that the manifests have for it, such as `controller`.
    pub replaces: Option<String>,
    /// False leaves it as written, for a placeholder or an image that is in no registry.
    pub pin: Option<bool>,
}

/// One of `bundle`, `api` and `kubernetes`.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Require {
    /// Another bundle of the stack.
    pub bundle: Option<String>,
    /// The range that `bundle` must be in.
    pub version: Option<Parsed<Range>>,
    /// As group/version/Kind.
    pub api: Option<Parsed<Gvk>>,
    /// A range of Kubernetes versions.
    pub kubernetes: Option<Parsed<Range>>,
    /// The versions of this bundle that have the need. Default: all.
    pub when: Option<Parsed<Range>>,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// Picks objects. A part that is left out matches anything.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// One of `condition`, `field` with `equals`, and `wait: false`.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadyRule {
    pub target: Selection,
    /// The type of a condition that must be True.
    pub condition: Option<String>,
    /// A JSON pointer, such as /status/phase.
    pub field: Option<String>,
    /// The value that `field` must have.
    pub equals: Option<Free>,
    /// False counts the object as ready once it is applied.
    pub wait: Option<bool>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreRule {
    pub target: Selection,
    /// JSON pointers, such as /spec/replicas.
    pub fields: Vec<String>,
}

/// One of `merge`, `json` and `delete: true`.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchRule {
    pub target: Selection,
    /// A JSON merge patch (RFC 7386).
    pub merge: Option<Free>,
    /// A list of JSON patch operations (RFC 6902).
    pub json: Option<Free>,
    /// Leaves the object out.
    #[serde(default)]
    pub delete: bool,
    /// The object is someone else's: it is patched in the cluster, and never pruned.
    #[serde(default)]
    pub live: bool,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// A value that is meant for Kubernetes or Helm. It is filled in afterwards, from their reading of the YAML.
#[derive(Clone, Default, Serialize)]
pub struct Free(pub Value);

impl<'de> Deserialize<'de> for Free {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self::default())
    }
}

/// A scalar with a syntax of its own, and its text.
#[derive(Clone)]
pub struct Parsed<T>(pub T, String);

impl<T> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.1)
    }
}

impl<'de, T: std::str::FromStr<Err = String>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An error has the scalar's line only if it is raised in the visitor.
        struct Parser<T>(std::marker::PhantomData<T>);
        impl<T: std::str::FromStr<Err = String>> Visitor<'_> for Parser<T> {
            type Value = Parsed<T>;

            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
                text.trim().parse().map(|parsed| Parsed(parsed, text.into())).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Parser(std::marker::PhantomData))
    }
}

/// One string, or a list of them.
#[derive(Clone, Serialize)]
pub struct Paths(pub Vec<String>);

impl<'de> Deserialize<'de> for Paths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<String>;

            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("a path or URL, or a list of them")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<String>, E> {
                Ok(vec![text.into()])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<String>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }
        deserializer.deserialize_any(OneOrMany).map(Self)
    }
}

macro_rules! inline_schema {
    ([$($parameter:ident)?] $type:ty, $schema:tt) => {
        impl<$($parameter)?> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

inline_schema!([] Free, {});
inline_schema!([T] Parsed<T>, {"type": ["string", "number"]});
inline_schema!([] Paths, {"type": ["string", "array"], "items": {"type": "string"}});

/// The JSON Schema of the stack file, in the draft that editors know best.
pub fn schema() -> Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<StackFile>().to_value()
}
