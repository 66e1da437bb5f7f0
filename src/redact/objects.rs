//! What in an object is secret, and what is public.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::manifest::pod::Pod;
use crate::manifest::{Json, Object};

/// The values of a Secret, and the earlier ones in any copy that a tool such as kubectl keeps in an annotation.
pub fn secret_values(secret: &Value) -> Vec<String> {
    let annotations = secret["metadata"]["annotations"].entries();
    let copies = Vec::from_iter(annotations.filter_map(|(_, text)| serde_json::from_str(text.text()).ok()));
    let mut values = Vec::new();
    for secret in copies.iter().chain([secret]) {
        for written in values_at(secret, ["/data", "/stringData"]) {
            let decoded = STANDARD.decode(written.replace(['\r', '\n'], "")).ok();
            values.extend(decoded.and_then(|bytes| String::from_utf8(bytes).ok()));
            values.push(written);
        }
    }
    values
}

/// Each string and number at or below these JSON pointers.
pub fn values_at(object: &Value, pointers: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut values = Vec::new();
    for field in pointers.into_iter().filter_map(|pointer| object.pointer(pointer.as_ref())) {
        field.walk(&mut |_, value| match value {
            Value::String(text) => values.push(text.clone()),
            Value::Number(number) => values.push(number.to_string()),
            _ => {}
        });
    }
    values
}

/// What any report may say of an object: its identity, its file and its images.
pub fn names_of(object: &Object) -> Vec<String> {
    let private = values_at(object.value(), object.private_fields());
    let images = Pod::of(object).into_iter().flat_map(Pod::containers).map(|container| container["image"].text());
    let images = images.map(String::from).filter(|image| !private.contains(image));
    images.chain([object.id.to_string(), object.place.file.to_string()]).collect()
}
