//! The values of a Secret that the input cannot give again.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::api::MANAGER;
use crate::inventory::Entry;
use crate::manifest::Json;
use crate::ssa::fields::{self, Field};
use crate::ssa::{self};

fn field(key: &str) -> Field {
    Field(vec!["f:data".into(), format!("f:{key}")])
}

/// The keys with a value that a chart made at random, or that lockstep did not write. Kubernetes issues an account's
/// token anew.
pub fn irreplaceable<'a>(live: &'a Value, entry: Option<&Entry>) -> Vec<&'a str> {
    let is_ours = |key: &str| field(key).within(fields::applied_by(live, MANAGER)).is_some();
    let filled = live["data"].entries().filter(|(_, value)| !value.text().is_empty()).map(|(key, _)| key);
    let keys = filled.filter(|key| !is_ours(key) || entry.is_some_and(|entry| entry.has_generated(key)));
    keys.filter(|_| live["type"] != "kubernetes.io/service-account-token").collect()
}

/// Whether the stack gave this key a value of its own, so that another value there is drift.
pub fn was_given(entry: &Entry, key: &str) -> bool {
    entry.has_applied(key) && !entry.has_generated(key) && !entry.ignore.contains(&format!("/data/{key}"))
}

/// Whether a value is still somewhere in a Secret, under any key and perhaps within a longer text.
pub fn holds(secret: &Value, value: &Value) -> bool {
    let decoded =
        |value: &Value| BASE64_STANDARD.decode(value.text()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let text = decoded(value).filter(|text| text.len() >= 8);
    let is_within = |other: &Value| text.as_ref().zip(decoded(other)).is_some_and(|(text, other)| other.contains(text));
    ssa::comparable(secret)["data"].entries().any(|(_, other)| other == value || is_within(other))
}

/// The keys whose values are nowhere in `after`.
pub fn lost_keys<'a>(live: &'a Value, after: &Value) -> impl Iterator<Item = &'a str> {
    live["data"].entries().filter(|(_, value)| !value.text().is_empty() && !holds(after, value)).map(|(key, _)| key)
}
