//! The records that Helm keeps of a release: one Secret for each revision.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::manifest::{self, Json, Object};

/// Finds them.
pub const SELECTOR: &str = "owner=helm";

/// By the namespace of the records and the name of the release, each with its oldest revision first.
pub fn histories<'a>(
    secrets: impl IntoIterator<Item = &'a Arc<Value>>,
) -> BTreeMap<(&'a str, &'a str), Vec<&'a Value>> {
    let mut histories = BTreeMap::<_, Vec<&Value>>::new();
    for secret in secrets {
        histories.entry((secret["metadata"]["namespace"].text(), label(secret, "name"))).or_default().push(secret);
    }
    histories.values_mut().for_each(|records| records.sort_by_key(|one| label(one, "version").parse::<u64>().ok()));
    histories
}

/// `name`, `version` or `status`.
pub fn label<'a>(record: &'a Value, key: &str) -> &'a str {
    record["metadata"]["labels"][key].text()
}

/// The release that a record holds.
pub fn decode(record: &Value) -> Option<Value> {
    let packed = STANDARD.decode(STANDARD.decode(record["data"]["release"].text()).ok()?).ok()?;
    let json = flate2::read::GzDecoder::new(packed.as_slice()).take(manifest::MOST_BYTES as u64);
    serde_json::from_reader(BufReader::new(json)).ok()
}

/// Those of a release, or of one of its hooks.
pub fn objects(holder: &Value) -> Option<Vec<Object>> {
    Some(manifest::read("release", holder["manifest"].text().as_bytes()).ok()?.objects)
}
