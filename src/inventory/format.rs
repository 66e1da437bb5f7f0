//! The inventory's content.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::num::NonZeroU16;

use crate::diagnostic::Waiver;
use crate::manifest::{Id, Json};
use crate::stack::{Patch, ReadyWhen};

/// A short, stable hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hash(String);

impl Hash {
    pub fn of(text: &[u8]) -> Self {
        Self(hex::encode(&ring::digest::digest(&ring::digest::SHA256, text).as_ref()[..16]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Tells an object from any other that has had its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uid(String);

impl Uid {
    pub fn of(live: &Value) -> Self {
        Self(live["metadata"]["uid"].text().into())
    }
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
    /// An effect outlives its patch, until it has been undone. Of several for one object, the newest is first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patched: Vec<PatchEffect>,
    /// By bundle: what the last run applied, or set out to apply.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub renderings: BTreeMap<String, RenderingRef>,
    /// The bundles whose pre-delete hooks have run, and whose post-delete hooks have not.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub leaving: BTreeSet<String>,
    /// The oldest is first, and the present one last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<Revision>,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "keepRevisions")]
    pub keep_revisions: Option<NonZeroU16>,
}

impl Inventory {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.patches.is_empty() && self.patched.is_empty() && self.leaving.is_empty()
    }

    /// Whether a bundle's stored rendering may have hooks for a delete or a test.
    pub fn has_hooks(&self, bundle: &str) -> bool {
        self.renderings.get(bundle).is_some_and(|reference| !reference.hookless)
    }

    /// For bundles that are gone, and have no hooks left to run.
    pub fn forget_rendering(&mut self, is_gone: impl Fn(&String) -> bool) {
        self.renderings.retain(|name, _| !is_gone(name));
        self.leaving.retain(|name| !is_gone(name));
    }

    /// The stored renderings that must stay. Any other is deleted.
    pub fn rendering_refs(&self) -> BTreeSet<&RenderingRef> {
        let earlier =
            self.revisions.iter().flat_map(|revision| revision.bundles.values()).flat_map(|one| &one.rendering);
        self.renderings.values().chain(earlier).filter(|_| !self.is_empty()).collect()
    }
}

/// Names a stored rendering.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RenderingRef {
    pub hash: Hash,
    pub parts: u16,
    /// It has no hook for a delete, a rollback or a test, so only a rollback to it has to read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hookless: bool,
}

/// What one run applied, or set out to apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u32,
    pub outcome: RevisionOutcome,
    #[serde(flatten)]
    pub origin: Origin,
    /// `install`, `rollback` or `uninstall`.
    pub command: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u32>,
    /// Those that the run left out are as they were when they were last ready.
    pub bundles: BTreeMap<String, RevisionBundle>,
    /// The bundles that became ready, if the run did not succeed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ready: BTreeSet<String>,
    /// What had to be waived for these objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Waiver>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RevisionOutcome {
    Succeeded,
    Failed,
    /// Its run is under way, or was interrupted.
    #[default]
    #[serde(other)]
    Unfinished,
}

/// Who made a revision, when, and from what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// As in RFC 3339.
    pub time: String,
    pub user: String,
    /// Of the repository that holds the stack file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Whether the stack's folder had changes that were not committed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub modified: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RevisionBundle {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<semver::Version>,
    /// Of its objects and settings, without the values of Secrets. It spares an idle run the read of the rendering.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    /// None if the run left the bundle out, and it had never been ready. A rollback then leaves it as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rendering: Option<RenderingRef>,
}

/// A bundle that has been installed whole at least once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BundleRecord {
    /// The one that was last installed whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<semver::Version>,
    /// Of all its objects. None while its hooks are still to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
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
    /// None while it may be about to be created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<Uid>,
    /// Of what was applied, without a Secret's values. None while it may be about to change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    /// The names of the fields that the apply owned, as canonical JSON. One that has left this set has drifted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<String>,
    /// A Namespace that was there before. It is never deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// It was there before lockstep took it over, so no rollback removes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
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
    /// Which of its keys have such values. If `generated` stands alone, any of them may.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "generatedKeys")]
    pub generated_keys: Vec<String>,
    /// Of a Job's pod template without its labels. While that stays the same, the Job does not run again.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "taskHash")]
    pub task_hash: Option<Hash>,
    /// For each list that a platform may append to: the hashes of the items that were applied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", rename = "ownItems")]
    pub own_items: BTreeMap<String, BTreeSet<Hash>>,
    /// JSON pointers to the fields that a chart filled with a secret or a random value. None if they are not known, as
    /// in what lockstep 0.1.0 wrote.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "secretFields")]
    pub secret_fields: Option<Vec<String>>,
    /// The digests that the last apply left out, since to write them would have restarted pods for nothing.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty", rename = "deferredPins")]
    pub deferred_pins: BTreeSet<String>,
}

impl Entry {
    /// A Namespace that was there before, and on which the stack sets nothing.
    pub fn is_only_needed(&self) -> bool {
        self.shared && self.fields.is_none()
    }

    /// Whether this very object is on record, and not another of its name.
    pub fn records(&self, live: &Value) -> bool {
        self.uid == Some(Uid::of(live))
    }

    /// Whether this key of a Secret may have a value that a chart made at random.
    pub fn has_generated(&self, key: &str) -> bool {
        self.generated && (self.generated_keys.is_empty() || self.generated_keys.iter().any(|one| one == key))
    }

    /// Whether the last apply of a Secret had this key.
    pub fn has_applied(&self, key: &str) -> bool {
        let fields = self.fields.as_deref().and_then(|set| serde_json::from_str::<Value>(set).ok());
        fields.is_some_and(|set| set["f:data"].get(format!("f:{key}")).is_some())
    }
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

/// What the live patches of one bundle have done to one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchEffect {
    pub bundle: String,
    pub object: Id,
    pub uid: Uid,
    /// Of the patches. None for a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    /// The fields that they changed, with null for an absent one. Of a Secret's data and annotations it has only the
    /// keys that were added, and no value.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub before: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub after: Value,
    /// Of each difference between a patch and the object that is only the server's doing, such as a default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defaulted: Vec<Hash>,
}
