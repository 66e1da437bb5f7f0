//! What a stack has installed: identities, uids and hashes, never manifests.

mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use base64::Engine;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diagnostic::{Finding, Result};
use crate::manifest::{Id, Json};
use crate::stack::{Patch, ReadyWhen};
pub use store::{Stored, resource};

/// The label on each member, whose value is [`Home::set_id`].
pub const PART_OF: &str = "applyset.kubernetes.io/part-of";

/// Where a stack's inventory and Lease are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    pub name: String,
    pub namespace: String,
}

impl Home {
    pub fn new(name: &str, namespace: &str) -> Result<Self> {
        let is_label = |text: &str| {
            (1..=63).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
                && !text.starts_with('-')
                && !text.ends_with('-')
        };
        match [(name, "an install"), (namespace, "a namespace")].into_iter().find(|(text, _)| !is_label(text)) {
            Some((text, what)) => {
                let hint: &str = "use at most 63 lower-case letters, digits and inner hyphens";
                Err(Finding::error(format!("`{text}` cannot name {what}")).hint(hint).bad_input())
            }
            None => Ok(Self { name: name.into(), namespace: namespace.into() }),
        }
    }

    pub fn object_name(&self) -> String {
        format!("lockstep-{}", self.name)
    }

    /// The ApplySet's id, as its specification derives it from the parent.
    pub fn set_id(&self) -> String {
        let parent: String = format!("{}.{}.ConfigMap.", self.object_name(), self.namespace);
        let digest: ring::digest::Digest = ring::digest::digest(&ring::digest::SHA256, parent.as_bytes());
        format!("applyset-{}-v1", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(digest))
    }

    pub fn selector(&self) -> String {
        format!("{PART_OF}={}", self.set_id())
    }
}

/// The ApplySet that a live object says it is part of, or "".
pub fn set_of(live: &Value) -> &str {
    live["metadata"]["labels"][PART_OF].text()
}

/// A short, stable hash.
pub fn hash(text: &[u8]) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, text).as_ref()[..16])
}

/// Format 1. Users' clusters hold it, so every later release must read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    #[serde(default)]
    pub bundles: BTreeMap<String, BundleRecord>,
    #[serde(default)]
    pub objects: BTreeMap<Id, Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<PatchRecord>,
}

/// A bundle that has been installed whole at least once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BundleRecord {
    /// Of all its objects. Empty while its hooks are still to run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub bundle: String,
    /// The other bundles that hold an identical copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
    /// The other bundles whose objects cannot do without this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "neededBy")]
    pub needed_by: Vec<String>,
    /// Removal goes from the highest stage down.
    pub stage: usize,
    pub state: State,
    /// Empty while it may be about to be created.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Of what was applied, without a Secret's values. Empty while it may be about to change.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// The names of the fields that the apply owned, as canonical JSON. One that has left this set has drifted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fields: String,
    /// A Namespace that was there before. It is never deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready: Option<ReadyWhen>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The fields that were left to others. Once one no longer is, it is applied again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub yielded: Vec<String>,
    /// A Secret with values that a chart made at random, of which there is no other copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub generated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// A run meant to create it, and has not seen it ready.
    #[default]
    Pending,
    Applied,
    /// A Job that has completed, or a hook that has run. It may be gone, and that is no drift.
    Finished,
    /// No longer in the stack, but left in place because it holds data.
    Kept,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchRecord {
    pub bundle: String,
    pub object: Id,
    /// None for a Secret, whose patch would hold its values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
}
