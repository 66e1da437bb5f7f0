//! What is sent for an object: its manifest, with the live values that must stay.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::api::MANAGER;
use crate::inventory::{Entry, Hash};
use crate::loss::KEEP_MARKS;
use crate::manifest::{self, Index, Json, Object};
use crate::ssa::appended::{self, OwnItems};
use crate::ssa::nulls::Meant;
use crate::ssa::{self, IgnoredFields, desired, fields, repeats};
use crate::stack::Stack;

pub struct Payload {
    pub hash: Hash,
    pub nulls: Meant,
    pub ignored: IgnoredFields,
    pub generated: Generated,
    /// Of a Job: see [`desired::task_hash`].
    pub task_hash: Option<Hash>,
    /// A Job that would do nothing new. Its pod template cannot change, so the live one is sent.
    pub keeps_template: bool,
}

/// What becomes of the fields that an object's chart makes at random, each named by its JSON pointer.
#[derive(Clone, Default)]
pub struct Generated {
    /// To send in place of the rendered ones.
    pub values: Vec<(String, Value)>,
    /// Those that will differ from what the cluster has, which the object's hash cannot show.
    pub changed: Vec<String>,
    /// Those in which the chart has changed something that cannot be told from the random part.
    pub frozen: Vec<String>,
    /// Whether a live private key is overwritten.
    pub loses_key: bool,
    /// Those with a random value that the cluster has in no form yet.
    pub own: Vec<String>,
    /// The annotations of pods whose only use is that a new value restarts them.
    pub stamps: Vec<String>,
}

impl Generated {
    /// The object with the values that are sent.
    pub fn put_into(&self, object: &Object) -> Object {
        let mut applied = object.clone();
        for pointer in &object.generated {
            let folded = desired::folded(&object.id, pointer);
            let Some((_, kept)) = self.values.iter().find(|(at, _)| *at == folded) else { continue };
            let plain = || String::from_utf8(BASE64_STANDARD.decode(kept.as_str()?).ok()?).ok().map(Value::from);
            let kept = if folded == *pointer { Some(kept.clone()) } else { plain() };
            kept.into_iter().for_each(|kept| applied.edit(|value| desired::put(value, pointer, kept)));
        }
        applied
    }
}

impl Payload {
    /// Without the ApplySet label. `live` is the whole live object, if it stays.
    pub fn desired(&self, object: &Object, live: Option<&Value>) -> Value {
        let mut value = desired::body(object, &self.nulls);
        for (pointer, kept) in &self.generated.values {
            desired::put(&mut value, pointer, kept.clone());
        }
        repeats::needless(&object.id, &value).iter().for_each(|pointer| drop(value.remove_at(pointer)));
        if let Some(live) = live {
            for key in blank_bonds(object) {
                let owned = fields::extract(live, fields::applied_by(live, MANAGER));
                owned["spec"].get(key).into_iter().for_each(|bond| value.set(&["spec", key], bond.clone()));
            }
            self.ignored.yield_to(&object.id, &mut value, live);
            if self.keeps_template {
                // Before an adoption none of it is ours.
                let ours = fields::extract(live, fields::applied_by(live, MANAGER))["spec"]["template"].take();
                value.set(&["spec", "template"], if ours.is_null() { live["spec"]["template"].clone() } else { ours });
            }
        }
        value
    }

    /// Whether what is sent depends on the live object, which must then be read just before.
    pub fn needs_live(&self, object: &Object) -> bool {
        self.keeps_template || self.ignored.need_live(&object.id) || blank_bonds(object).next().is_some()
    }

    /// The fields of a live object that adoption leaves as they are: those that are not sent, and those that protect it
    /// or bind it to its data.
    pub fn spared(&self, object: &Object, live: &Value) -> Vec<String> {
        let marks = KEEP_MARKS.iter().flat_map(|(key, ..)| {
            ["annotations", "labels"].map(|place| manifest::pointer(&["metadata", place, key].map(manifest::Step::Key)))
        });
        let bonds = ["/metadata/finalizers", "/metadata/ownerReferences", "/spec/claimRef", "/spec/volumeName"]
            .map(String::from);
        let filled = ssa::filled_keys(&object.id, &desired::manifest(object), live);
        let protecting = marks.chain(bonds).filter(|pointer| live.pointer(pointer).is_some());
        self.ignored.pointers().iter().cloned().chain(filled).chain(protecting).collect()
    }

    /// The keys of a Secret that get a new random value, certificates aside.
    pub fn fresh_keys(&self, object: &Object) -> Vec<String> {
        let keys = desired::generated_keys(object);
        let is_fresh = |key: &String| {
            let pointer = format!("/data/{key}");
            !self.generated.changed.contains(&pointer)
                && self.desired(object, None).pointer(&pointer) == desired::manifest(object).pointer(&pointer)
        };
        keys.into_iter().filter(is_fresh).collect()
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

/// The keys of a claim that have no value, so that the cluster fills them. If they are on record as ours, to leave them
/// out would remove them.
fn blank_bonds(object: &Object) -> impl Iterator<Item = &'static str> {
    let is_blank =
        |key: &&str| object.id.is("", "PersistentVolumeClaim") && object.spec().get(key) == Some(&Value::Null);
    ["storageClassName", "volumeName"].into_iter().filter(is_blank)
}

/// The list items of the last apply. An entry that has no record of them goes by the input, if that is still the same.
pub fn own_items(object: &Object, entry: Option<&Entry>, hash: &Hash) -> OwnItems {
    match entry {
        Some(entry) if entry.own_items.is_empty() && entry.hash.as_ref() == Some(hash) => {
            appended::own_items(&object.id, object.value())
        }
        _ => entry.map(|entry| entry.own_items.clone()).unwrap_or_default(),
    }
}

/// The JSON pointers of an object that others may change without causing drift.
pub fn excused(stack: &Stack, index: Index) -> Vec<String> {
    [stack.ignored(index), desired::placeholders(&stack.objects[index])].concat()
}
