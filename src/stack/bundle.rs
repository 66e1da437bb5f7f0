//! A stack once its sources are fetched and rendered: what every later step needs to know of it.

use std::num::NonZeroU16;

use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::Upgrade;
use super::fingerprint::{Fingerprint, Novelty};
use crate::diagnostic::{Finding, Place, Waiver};
use crate::manifest::{Gvk, Id, Object};

/// The input of a command, from a stack file and its lock or from `-f`.
#[derive(Clone, Default)]
pub struct Rendered {
    pub settings: Settings,
    /// Each bundle with its objects: patched, and with their images pinned.
    pub bundles: Vec<(Bundle, Vec<Object>)>,
    /// What reading and rendering found. The checks report these with their own.
    pub findings: Vec<Finding>,
}

impl Rendered {
    /// A sandbox lacks the APIs that the stack `assumes`. As if an operator provided them, their objects are listed as
    /// not rehearsed and do not block.
    pub fn stand_in_for_assumed_apis(&mut self) {
        if !self.settings.assumes.is_empty() {
            let provides = self.settings.assumes.clone();
            self.bundles.push((Bundle { name: "(assumed)".into(), provides, ..Bundle::default() }, Vec::new()));
        }
    }
}

/// What holds for the whole stack.
#[derive(Clone, Default)]
pub struct Settings {
    pub name: Option<String>,
    /// Whether it comes from a stack file, not from `-f`.
    pub has_file: bool,
    pub kubernetes: Option<Version>,
    pub assumes: Vec<Gvk>,
    pub allow: Vec<Waiver>,
    /// The values of `valuesFromEnv`, which only `render` may show.
    pub secrets: Vec<String>,
    pub keep_revisions: Option<NonZeroU16>,
    /// The revision that the bundles come from, in a rollback.
    pub rollback_to: Option<u32>,
}

/// A stored rendering holds what a rollback needs of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bundle {
    /// Distinct within the stack.
    pub name: String,
    /// Its entry in the stack file.
    #[serde(skip)]
    pub place: Option<Place>,
    pub version: Option<Version>,
    #[serde(skip)]
    pub upgrade: Upgrade,
    /// A release of the minor before its own, where the numbers do not tell which that is.
    #[serde(skip)]
    pub previous_minor: Option<Version>,
    /// For objects that name none; created if nothing defines it.
    pub namespace: Option<String>,
    /// In place of `namespace` on one cluster, if that is None. It is not created.
    #[serde(skip)]
    pub implicit_namespace: Option<String>,
    /// Those that hold for this version.
    pub requires: Vec<Requirement>,
    pub provides: Vec<Gvk>,
    pub bootstrap: bool,
    /// Whether helm has rendered it.
    pub is_chart: bool,
    /// Of a chart that has been rendered for a cluster.
    #[serde(skip)]
    pub fingerprint: Option<Fingerprint>,
    #[serde(skip)]
    pub novelty: Novelty,
    /// What a chart was given, and may have salted.
    #[serde(skip)]
    pub passwords: Vec<String>,
    /// `--only` has left it out, wholly or in part.
    #[serde(skip)]
    pub is_omitted: bool,
    pub ready: Vec<Ready>,
    pub ignore: Vec<Ignore>,
    pub live_patches: Vec<LivePatch>,
}

impl Bundle {
    /// Whether coming from that version would skip a minor release, and it must not.
    pub fn skips_minor(&self, from: &Version) -> bool {
        let Some(to) = self.version.as_ref().filter(|_| self.upgrade == Upgrade::Minor) else { return false };
        let oldest = match (&self.previous_minor, to.minor.checked_sub(1)) {
            (Some(previous), _) => (previous.major, previous.minor),
            (None, Some(minor)) => (to.major, minor),
            (None, None) => (to.major.saturating_sub(1), 0),
        };
        (from.major, from.minor) < oldest
    }

    /// For its objects and live patches that name none.
    pub fn default_namespace(&self) -> &str {
        self.namespace.as_deref().or(self.implicit_namespace.as_deref()).unwrap_or("default")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Requirement {
    pub need: Need,
    #[serde(skip)]
    pub place: Option<Place>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Need {
    Bundle { name: String, version: Option<VersionReq> },
    Api(Gvk),
    Kubernetes(VersionReq),
}

/// Picks objects. A part that is left out matches anything. The inventory stores this type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Target {
    pub fn matches(&self, id: &Id) -> bool {
        [(&self.group, &id.group), (&self.kind, &id.kind), (&self.namespace, &id.namespace), (&self.name, &id.name)]
            .into_iter()
            .all(|(wanted, actual)| wanted.as_ref().is_none_or(|wanted| wanted == actual))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ready {
    pub target: Target,
    pub when: ReadyWhen,
}

/// The inventory stores this type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReadyWhen {
    /// The condition of this type is True.
    Condition(String),
    /// The value at a JSON pointer equals this one.
    Field { pointer: String, equals: Value },
    /// `wait: false`
    Applied,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ignore {
    pub target: Target,
    /// JSON pointers.
    pub fields: Vec<String>,
}

/// A change to someone else's object. Its target has a kind and a name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LivePatch {
    pub target: Target,
    pub patch: Patch,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// The inventory stores this type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Patch {
    /// RFC 7386
    Merge(Value),
    /// RFC 6902: a list of operations.
    Json(Value),
}
