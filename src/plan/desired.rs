//! What is sent for an object: its manifest, less the fields that others rightly own.

use std::collections::BTreeSet;

use base64::Engine;
use serde_json::Value;

use crate::api::MANAGER;
use crate::inventory::{self, PART_OF};
use crate::manifest::fields::{self, Field};
use crate::manifest::{Id, Json, Object, webhook};

/// The fields of a webhook that operators rewrite along with its CA.
const REWRITTEN: [&str; 5] = ["rules", "namespaceSelector", "objectSelector", "failurePolicy", "clientConfig"];

/// The manifest as it is applied to a cluster that lacks the object.
pub fn manifest(object: &Object) -> Value {
    let mut value: Value = object.value().clone();
    let injected: bool = value["metadata"]["annotations"]
        .entries()
        .any(|(key, _)| key.contains("/inject-ca") || key.ends_with("/inject-apiserver-ca"));
    for pointer in ca_pointers(&object.id, &value) {
        // A placeholder would overwrite the real CA, and keeps a CRD from being established.
        if value.pointer(&pointer).is_some_and(|bundle| injected || !webhook::is_ca(bundle)) {
            value.remove_at(&pointer);
        }
    }
    if object.id.kind == "ClusterRole" && value["aggregationRule"].is_object() {
        value.remove_at("/rules");
    }
    // The server turns `stringData` into `data` without recording an owner, so a dropped key would stay for ever.
    if object.id.is_secret() && value["stringData"].entries().all(|(_, text)| text.is_string()) {
        for (key, text) in value.remove_at("/stringData").filter(Value::is_object).unwrap_or_default().entries() {
            value.set(&["data", key], base64::prelude::BASE64_STANDARD.encode(text.text()).into());
        }
    }
    // To kubectl a null `spec` is no `spec`, while server-side apply refuses it.
    if let Some(map) = value.as_object_mut() {
        map.retain(|_, field| !field.is_null());
    }
    value
}

fn ca_pointers(id: &Id, value: &Value) -> Vec<String> {
    if id.is_webhook_configuration() {
        (0..value["webhooks"].items().len())
            .map(|position| format!("/webhooks/{position}/clientConfig/caBundle"))
            .collect()
    } else if id.is_crd() {
        vec!["/spec/conversion/webhook/clientConfig/caBundle".into()]
    } else if id.is_api_service() {
        vec!["/spec/caBundle".into()]
    } else {
        Vec::new()
    }
}

/// Where a manifest's field is in [`manifest`].
pub fn folded(id: &Id, pointer: &str) -> String {
    match pointer.strip_prefix("/stringData") {
        Some(rest) if id.is_secret() => format!("/data{rest}"),
        _ => pointer.into(),
    }
}

/// Tells whether the input has changed. It leaves out what a chart makes at random, and a Secret's values, which
/// could be guessed from a hash; those are compared with the live Secret instead.
pub fn hash(object: &Object) -> String {
    let mut value: Value = manifest(object);
    for pointer in &object.generated {
        value.pointer_mut(&folded(&object.id, pointer)).map(Value::take);
    }
    if object.id.is_secret() {
        value.remove_at("/stringData");
        value
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|data| data.values_mut())
            .for_each(|entry| *entry = Value::Null);
    }
    inventory::hash(object.json_of(&value).as_bytes())
}

pub fn label(value: &mut Value, set_id: &str) {
    value.set(&["metadata", "labels", PART_OF], set_id.into());
}

/// Whether a manager is a tool that people install and edit with, as opposed to a controller.
pub fn is_tool(manager: &str) -> bool {
    manager.starts_with("kubectl") || manager.starts_with(MANAGER) || matches!(manager, "helm" | "before-first-apply")
}

/// The fields of one object that are left to others once it exists.
#[derive(Clone, Default)]
pub struct Exceptions {
    /// JSON pointers: the bundle's `ignore`, and the replicas of an autoscaled workload.
    pointers: Vec<String>,
}

impl Exceptions {
    pub fn new(id: &Id, ignored: &[String], autoscaled: &BTreeSet<Id>) -> Self {
        let replicas = autoscaled.contains(id).then(|| "/spec/replicas".into());
        Self { pointers: ignored.iter().map(|pointer| folded(id, pointer)).chain(replicas).collect() }
    }

    pub fn pointers(&self) -> &[String] {
        &self.pointers
    }

    /// Whether what is sent depends on the live object, which must then be read just before.
    pub fn need_live(&self, id: &Id) -> bool {
        !self.pointers.is_empty() || id.is_webhook_configuration() || id.is_secret()
    }

    /// Whether the loss of this field to someone else is no drift.
    pub fn excuse(&self, id: &Id, field: &Field, live: &Value) -> bool {
        let pointer: String = field.pointer_in(live).unwrap_or_else(|| field.plain_pointer());
        let is_below = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        // A list that is owned as a whole is lost as a whole when an ignored part of it changes.
        let is_whole_list: bool = live.pointer(&pointer).is_some_and(Value::is_array);
        self.pointers
            .iter()
            .any(|ignored| is_below(&pointer, ignored) || (is_whole_list && is_below(ignored, &pointer)))
            || (ca_pointers(id, live).contains(&pointer) && live.pointer(&pointer).is_some_and(webhook::is_ca))
            || (id.is_webhook_configuration() && is_rewritten(field, live))
    }

    /// Edits `desired` so that applying it leaves the excepted fields of `live` as they are.
    pub fn yield_to(&self, id: &Id, desired: &mut Value, live: &Value) {
        let owned: Value = fields::extract(live, fields::applied_by(live, MANAGER));
        for pointer in &self.pointers {
            let Some(current) = live.pointer(pointer) else { continue };
            // To leave out a field that only we own would remove it, so that one is sent as it is.
            let in_list: bool = pointer.split('/').any(|segment| segment.parse::<usize>().is_ok());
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
    }
}

/// Sets a field whose parent exists.
pub fn put(value: &mut Value, pointer: &str, field: Value) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    if let Some(slot) = value.pointer_mut(pointer) {
        *slot = field;
    } else if let Some(Value::Object(map)) = value.pointer_mut(parent) {
        map.insert(last.replace("~1", "/").replace("~0", "~"), field);
    }
}

/// A webhook's operator is known by the CA that it has injected.
fn is_rewritten(field: &Field, live: &Value) -> bool {
    let [list, webhook, name, ..] = field.0.as_slice() else { return false };
    let ca = Field(vec![list.clone(), webhook.clone(), "f:clientConfig".into(), "f:caBundle".into()]);
    let operators: Vec<&str> = ca.managers(live);
    name.strip_prefix("f:").is_some_and(|name| REWRITTEN.contains(&name))
        && field.managers(live).iter().any(|manager| !is_tool(manager) && operators.contains(manager))
}

fn rewritten_fields(live: &Value) -> Vec<Field> {
    let theirs = fields::entries(live).iter().flat_map(|entry| fields::leaves(&entry["fieldsV1"]));
    // A real CA in the manifest is the stack's to change, and a webhook cannot do without its Service.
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

/// The keys that a Secret ships empty, as JSON pointers. The inventory lists them with the ignored fields.
pub fn placeholders(object: &Object) -> Vec<String> {
    let secret: Value = if object.id.is_secret() { manifest(object) } else { Value::Null };
    secret["data"]
        .entries()
        .filter(|(_, value)| value.text().is_empty())
        .map(|(key, _)| format!("/data/{key}"))
        .collect()
}
