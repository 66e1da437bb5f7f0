//! What is sent for an object, and the hash that tells whether that has changed.

use base64::Engine;
use serde_json::{Value, json};

use super::nulls::{self, Meant};
use crate::inventory::{Hash, PART_OF};
use crate::manifest::{self, Id, Json, Object, webhook, write};
use crate::stack::image;

/// The manifest as it is applied to a cluster that lacks the object. Of its nulls, only the `meant` ones are left.
pub fn body(object: &Object, meant: &Meant) -> Value {
    let mut value = object.value().clone();
    nulls::drop_all(&mut value);
    meant.iter().for_each(|(pointer, sent)| put(&mut value, pointer, sent.clone()));
    shaped(object, value)
}

/// As [`body`], but with the nulls as they were written. Hashes are of this form.
pub fn manifest(object: &Object) -> Value {
    shaped(object, object.value().clone())
}

fn shaped(object: &Object, mut value: Value) -> Value {
    let injected = value["metadata"]["annotations"]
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

pub fn ca_pointers(id: &Id, value: &Value) -> Vec<String> {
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
pub fn hash(object: &Object) -> Hash {
    let mut value = manifest(object);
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
    Hash::of(object.json_of(&value).as_bytes())
}

/// Of what a Job runs: its pod template, less its labels. None for anything else.
pub fn task_hash(object: &Object) -> Option<Hash> {
    let mut value = object.id.is_job().then(|| manifest(object))?;
    for pointer in &object.generated {
        value.pointer_mut(pointer).map(Value::take);
    }
    let template = &value["spec"]["template"];
    Some(Hash::of(write::json(&json!([template["metadata"]["annotations"], template["spec"]])).as_bytes()))
}

/// The keys of a Secret that its chart makes at random.
pub fn generated_keys(object: &Object) -> Vec<String> {
    let pointers = Vec::from_iter(object.generated.iter().map(|pointer| folded(&object.id, pointer)));
    let secret = if object.id.is_secret() && !pointers.is_empty() { manifest(object) } else { Value::Null };
    let is_generated =
        |key: &&str| pointers.iter().any(|pointer| pointer == "/data" || *pointer == format!("/data/{key}"));
    secret["data"].entries().map(|(key, _)| key).filter(is_generated).map(String::from).collect()
}

pub fn label(value: &mut Value, set_id: &str) {
    value.set(&["metadata", "labels", PART_OF], set_id.into());
}

/// The keys that a Secret ships empty, as JSON pointers. The inventory lists them with the ignored fields.
pub fn placeholders(object: &Object) -> Vec<String> {
    let secret = if object.id.is_secret() { manifest(object) } else { Value::Null };
    secret["data"]
        .entries()
        .filter(|(_, value)| value.text().is_empty())
        .map(|(key, _)| format!("/data/{key}"))
        .collect()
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

/// For a Job with no [`task_hash`] on record: whether the live one does what the manifest says. That it was made
/// before its images were pinned is no reason to run it again.
pub fn is_same_task(object: &Object, live: &Value) -> bool {
    let after = super::predict::after_apply(live, &manifest(object));
    let mut with_new_task = live.clone();
    for part in [&["spec", "template", "spec"][..], &["spec", "template", "metadata", "annotations"]] {
        let new = part.iter().fold(&after, |value, key| &value[key]);
        if !new.is_null() {
            with_new_task.set(part, new.clone());
        }
    }
    let mut only_pinned = Vec::new();
    with_new_task.walk(&mut |path, new| {
        let pointer = new.text().contains('@').then(|| manifest::pointer(path));
        let old = pointer.as_ref().and_then(|pointer| live.pointer(pointer)).filter(|old| !old.text().contains('@'));
        only_pinned.extend(pointer.zip(old.filter(|old| image::unpinned(old.text()) == image::unpinned(new.text()))));
    });
    only_pinned.into_iter().for_each(|(pointer, old)| put(&mut with_new_task, &pointer, old.clone()));
    super::comparable::is_equivalent(live, &with_new_task)
}
