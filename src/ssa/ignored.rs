//! The fields of an object that others rightly own.

use std::collections::BTreeSet;

use serde_json::Value;

use super::adoption::is_helm;
use super::appended::{self, OwnItems};
use super::desired::{ca_pointers, folded, put};
use super::fields::{self, Field};
use super::tracking;
use crate::api::MANAGER;
use crate::manifest::{Id, Json, webhook};

/// The fields of a webhook that operators rewrite along with its CA.
const REWRITTEN: [&str; 5] = ["rules", "namespaceSelector", "objectSelector", "failurePolicy", "clientConfig"];

/// What `kubectl rollout restart` sets. A manifest that was saved from a cluster may have it too.
const RESTARTED_AT: &str = "/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";

/// The fields of one object that are left to others once it exists.
#[derive(Clone, Default)]
pub struct IgnoredFields {
    /// JSON pointers: the bundle's `ignore`, and the replicas of an autoscaled workload.
    pointers: Vec<String>,
    own_items: OwnItems,
}

impl IgnoredFields {
    pub fn new(id: &Id, ignored: &[String], autoscaled: &BTreeSet<Id>) -> Self {
        let replicas = autoscaled.contains(id).then(|| "/spec/replicas".into());
        Self {
            pointers: ignored.iter().map(|pointer| folded(id, pointer)).chain(replicas).collect(),
            ..Self::default()
        }
    }

    /// With what a platform has appended beside the items of the last apply.
    pub fn beside(self, own_items: OwnItems) -> Self {
        Self { own_items, ..self }
    }

    pub fn pointers(&self) -> &[String] {
        &self.pointers
    }

    /// Whether what is sent depends on the live object, which must then be read just before.
    pub fn need_live(&self, id: &Id) -> bool {
        !self.pointers.is_empty()
            || !self.own_items.is_empty()
            || id.is_webhook_configuration()
            || id.is_api_service()
            || id.is_secret()
    }

    /// Whether the loss of this field to someone else is no drift.
    pub fn excuse(&self, id: &Id, field: &Field, live: &Value) -> bool {
        let pointer = field.pointer_in(live).unwrap_or_else(|| field.plain_pointer());
        let is_below = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        // A list that is owned as a whole is lost as a whole when an ignored part of it changes.
        let is_whole_list = live.pointer(&pointer).is_some_and(Value::is_array);
        self.pointers
            .iter()
            .any(|ignored| is_below(&pointer, ignored) || (is_whole_list && is_below(ignored, &pointer)))
            || (ca_pointers(id, live).contains(&pointer) && live.pointer(&pointer).is_some_and(webhook::is_ca))
            || (id.is_webhook_configuration() && is_rewritten(field, live))
            || appended::is_only_added_to(id, field, live, &self.own_items)
            || is_filled_map(field, live)
            || (pointer.ends_with(RESTARTED_AT) && live.pointer(&pointer).is_some())
    }

    /// Edits `desired` so that applying it leaves the excepted fields of `live` as they are.
    pub fn yield_to(&self, id: &Id, desired: &mut Value, live: &Value) {
        appended::keep_additions(id, desired, live, &self.own_items);
        let owned = fields::extract(live, fields::applied_by(live, MANAGER));
        for pointer in &self.pointers {
            let Some(current) = live.pointer(pointer) else { continue };
            // To leave out a field that only we own would remove it, so that one is sent as it is.
            let in_list = pointer.split('/').any(|segment| segment.parse::<usize>().is_ok());
            match if in_list { Some(current) } else { owned.pointer(pointer) } {
                Some(kept) => put(desired, pointer, kept.clone()),
                None => drop(desired.remove_at(pointer)),
            }
        }
        for pointer in filled_keys(id, desired, live) {
            desired.remove_at(&pointer);
        }
        for field in if id.is_webhook_configuration() { rewritten_fields(live) } else { Vec::new() } {
            field.pointer_in(desired).map(|pointer| desired.remove_at(&pointer));
        }
        for field in injected_cas(id, live) {
            field.pointer_in(desired).map(|pointer| desired.remove_at(&pointer));
        }
    }
}

/// An empty map that was applied as such goes to whoever adds a key to it. One that is owned whole has no keys on record.
fn is_filled_map(field: &Field, live: &Value) -> bool {
    let mut sets = fields::entries(live).iter().filter_map(|entry| field.within(&entry["fieldsV1"]));
    sets.any(|set| set.entries().any(|(key, _)| key != "."))
}

/// Whether a manager is a tool that people install and edit with, as opposed to a controller.
fn is_tool(manager: &str) -> bool {
    manager.starts_with("kubectl")
        || manager.starts_with(MANAGER)
        || is_helm(manager)
        || tracking::is_engine(manager)
        || manager == "before-first-apply"
}

/// A webhook's operator is known by the CA that it has injected.
fn is_rewritten(field: &Field, live: &Value) -> bool {
    let [list, webhook, name, ..] = field.0.as_slice() else { return false };
    let ca = Field(vec![list.clone(), webhook.clone(), "f:clientConfig".into(), "f:caBundle".into()]);
    let operators = ca.managers(live);
    name.strip_prefix("f:").is_some_and(|name| REWRITTEN.contains(&name))
        && field.managers(live).iter().any(|manager| !is_tool(manager) && operators.contains(manager))
}

pub fn has_injected_ca(id: &Id, live: &Value) -> bool {
    !injected_cas(id, live).is_empty()
}

/// The CAs that a controller has written. What a manifest ships there is a dummy, however well formed.
fn injected_cas(id: &Id, live: &Value) -> Vec<Field> {
    let pointers = ca_pointers(id, live);
    let sets = fields::entries(live).iter().filter(|entry| !pointers.is_empty() && !is_tool(entry["manager"].text()));
    let is_ca = |pointer: String| pointers.contains(&pointer) && live.pointer(&pointer).is_some_and(webhook::is_ca);
    let is_injected = |field: &Field| {
        field.pointer_in(live).is_some_and(is_ca) && field.within(fields::applied_by(live, MANAGER)).is_none()
    };
    sets.flat_map(|entry| fields::leaves(&entry["fieldsV1"])).filter(is_injected).collect()
}

fn rewritten_fields(live: &Value) -> Vec<Field> {
    let theirs = fields::entries(live).iter().flat_map(|entry| fields::leaves(&entry["fieldsV1"]));
    // A webhook cannot do without its Service.
    let is_yielded = |field: &Field| {
        field.0.get(2).is_some_and(|name| name != "f:clientConfig")
            || field.0.last().is_some_and(|last| last == "f:path")
    };
    theirs.filter(|field| is_yielded(field) && is_rewritten(field, live)).collect()
}

/// The keys that a Secret ships empty and that someone else has filled, as JSON pointers.
pub fn filled_keys(id: &Id, desired: &Value, live: &Value) -> Vec<String> {
    let is_filled = |(key, value): &(&str, &Value)| {
        id.is_secret() && value.text().is_empty() && !live["data"][key].text().is_empty()
    };
    let keys =
        desired["data"].entries().filter(is_filled).map(|(key, _)| Field(vec!["f:data".into(), format!("f:{key}")]));
    keys.filter(|key| key.within(fields::applied_by(live, MANAGER)).is_none()).map(|key| key.plain_pointer()).collect()
}
