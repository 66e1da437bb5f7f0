//! What a run does with one object, and the first decision on that, which needs only the survey.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::ownership::{self, Owner};
use super::survey::Found;
use crate::api::ApiError;
use crate::diff::Change;
use crate::inventory::{Entry, InventoryRef, State};
use crate::manifest::{Json, Object, hook};
use crate::readiness::{self, Verdict};
use crate::ssa::{self, IgnoredFields, desired, drift};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    /// Delete, then create.
    Replace,
    /// Change someone else's object.
    Patch,
    Delete,
    /// It has left the stack, and stays because it holds data.
    Keep,
    Unchanged,
}

impl Action {
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Keep | Self::Unchanged)
    }

    pub fn past(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Create => ("create", "created"),
            Self::Update => ("update", "updated"),
            Self::Replace => ("replace", "replaced"),
            Self::Patch => ("patch", "patched"),
            Self::Delete => ("delete", "deleted"),
            Self::Keep => ("keep", "kept"),
            Self::Unchanged => ("unchanged", "unchanged"),
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.words().0)
    }
}

/// How far a new or changed object has been checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    /// By a dry run.
    Server,
    /// Against its kind's schema, the incoming one if the CRD is in the stack.
    Schema,
    Unchecked,
}

pub struct Step {
    pub action: Action,
    pub validation: Validation,
    /// Why, where the diff does not say: drift, adoption, an immutable field.
    pub notes: Vec<String>,
    /// For an update or a replacement.
    pub change: Option<Change>,
    pub found: Found,
    pub hash: String,
    pub exceptions: IgnoredFields,
    /// The live values of fields that its chart makes at random, by JSON pointer.
    pub kept_values: Vec<(String, Value)>,
    /// Those of them that keep a setting which the chart has changed, since it cannot be told from the random part.
    pub frozen: Vec<String>,
    pub owner: Owner,
    /// A Namespace that is not the stack's own.
    pub shared: bool,
    /// Nothing in it changes, but it is applied so that its fields are recorded as ours.
    pub reclaims: bool,
    /// An update that destroys something, so that it needs consent as a deletion does.
    pub is_lossy: bool,
    /// What the dry run was refused with.
    pub rejection: Option<ApiError>,
}

impl Step {
    pub fn writes(&self) -> bool {
        self.action.is_change() || self.reclaims
    }

    pub fn adopts(&self) -> bool {
        self.owner != Owner::Us && !self.shared
    }

    /// What to send, without the ApplySet label. `live` is the whole live object, if it stays.
    pub fn desired(&self, object: &Object, live: Option<&Value>) -> Value {
        let mut value: Value = desired::manifest(object);
        for (pointer, kept) in &self.kept_values {
            desired::put(&mut value, pointer, kept.clone());
        }
        if let Some(live) = live {
            self.exceptions.yield_to(&object.id, &mut value, live);
        }
        value
    }

    /// The fields of a live object that are not sent, so that they stay as they are.
    pub fn spared(&self, object: &Object, live: &Value) -> Vec<String> {
        [self.exceptions.pointers().to_vec(), ssa::filled_keys(&object.id, &desired::manifest(object), live)].concat()
    }

    /// What to send, as JSON.
    pub fn body(&self, object: &Object, live: Option<&Value>, home: &InventoryRef) -> Arc<str> {
        let mut value: Value = self.desired(object, live);
        if !self.shared {
            desired::label(&mut value, &home.set_id());
        }
        object.json_of(&value).into()
    }

    /// Whether a live Secret holds the values that would be sent.
    pub fn holds_same_values(&self, object: &Object, live: &Value) -> bool {
        let packed = |value: &Value| value.text().split_whitespace().collect::<String>();
        !object.id.is_secret()
            || self.desired(object, Some(live))["data"]
                .entries()
                .all(|(key, value)| packed(value) == packed(&live["data"][key]))
    }
}

pub fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

/// Whether it runs once and ends, so that running it again means replacing it.
pub fn is_task(object: &Object) -> bool {
    object.id.is_job() || (object.id.is("", "Pod") && hook::is_hook(object))
}

/// What is known of an object besides its live state.
pub struct History<'a> {
    pub home: &'a InventoryRef,
    pub entry: Option<&'a Entry>,
    /// Whether its bundle has changed, so that its hooks run.
    pub hooks_due: bool,
    /// Whether a random value in it is made anew, which its hash cannot show.
    pub regenerates: bool,
    /// What others may change without causing drift.
    pub excused: &'a IgnoredFields,
}

/// Sets the action. `Update` here means "may differ": a comparison with the whole live object settles it.
pub fn decide(step: &mut Step, object: &Object, history: &History<'_>) {
    let History { home, entry, hooks_due, regenerates, excused } = *history;
    let is_hook: bool = hook::is_hook(object);
    let is_same: bool = entry.is_some_and(|entry| entry.hash == step.hash) && !regenerates;
    let takes_back: bool =
        entry.is_some_and(|entry| entry.yielded.iter().any(|pointer| !step.exceptions.pointers().contains(pointer)));
    let is_finished: bool = entry.is_some_and(|entry| entry.state == State::Finished);
    let is_at_rest: bool = if is_hook {
        !hooks_due && (is_task(object) || is_finished || entry.is_none())
    } else {
        is_finished && is_same
    };
    step.action = match &step.found {
        _ if is_at_rest && (is_hook || step.found.live().is_none_or(is_terminating)) => Action::Unchanged,
        Found::Unknown(_) if is_same => Action::Unchanged,
        Found::Unknown(error) => {
            step.notes.push(format!("its live state is unknown: {}", error.message));
            if entry.is_some_and(|entry| !entry.uid.is_empty()) { Action::Update } else { Action::Create }
        }
        Found::Absent => {
            let was_there: bool = entry.is_some_and(|entry| entry.state == State::Applied && !entry.uid.is_empty());
            step.notes.extend((was_there && !is_hook).then(|| "it was deleted".into()));
            Action::Create
        }
        Found::Present(live) if is_terminating(live) => {
            step.notes.push("it is being deleted, and is made again once it is gone".into());
            Action::Create
        }
        Found::Present(live) => {
            step.owner = ownership::owner(&object.id, live, entry.filter(|entry| !entry.shared), &home.set_id());
            step.shared = object.id.is_namespace() && step.owner != Owner::Us;
            let known: Option<&Entry> =
                entry.filter(|entry| entry.uid == live["metadata"]["uid"].text() && entry.shared == step.shared);
            let manager: String = drift::manager(home, step.shared);
            let drifts = known.into_iter().flat_map(|entry| drift::find(&object.id, entry, live, &manager, excused));
            step.notes.extend(drifts.map(|drift| drift.to_string()));
            let has_changed: bool = known.is_some_and(|entry| !entry.hash.is_empty()) && !is_same;
            let has_failed: bool =
                is_task(object) && matches!(readiness::judge(&object.id, live, None), Verdict::Failed(_));
            if is_task(object) && (is_hook || has_changed || has_failed) {
                step.notes.push(if has_failed { "it failed, and runs again" } else { "it runs again" }.into());
                Action::Replace
            } else if (step.shared && sets_nothing(object) && known.is_none_or(|entry| entry.fields.is_empty()))
                || (known.is_some()
                    && is_same
                    && !takes_back
                    && step.notes.is_empty()
                    && step.holds_same_values(object, live))
            {
                Action::Unchanged
            } else {
                Action::Update
            }
        }
    };
}

fn sets_nothing(namespace: &Object) -> bool {
    ["labels", "annotations"].iter().all(|key| namespace.value()["metadata"][key].is_null())
}
