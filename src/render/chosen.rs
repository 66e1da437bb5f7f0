//! Tells a password that the user chose from one that a chart ships. Only the first may replace a generated one.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::manifest::{Json, Object};
use crate::ssa::desired;

/// `values` are the user's for the chart, and `secrets` those that their placeholders stand for.
pub fn mark(objects: &mut [Object], values: &Value, secrets: &[String]) {
    let mut given = HashSet::<_>::from_iter(secrets.iter().cloned());
    values.walk(&mut |_, value| {
        given.extend(value.as_str().map(String::from).or(value.as_number().map(ToString::to_string)))
    });
    let encoded = Vec::from_iter(given.iter().map(|text| BASE64_STANDARD.encode(text)));
    given.extend(encoded);
    given.remove("");
    for secret in objects.iter_mut().filter(|object| object.id.is_secret()) {
        let manifest = desired::manifest(secret);
        let chosen = manifest["data"].entries().filter(|(_, value)| given.contains(value.text()));
        secret.chosen_keys = chosen.map(|(key, _)| key.into()).collect();
    }
}
