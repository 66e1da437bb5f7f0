//! How far each bundle is behind.

use serde_json::{Value, json};

use super::lock::held_text;
use super::table;
use crate::workflow::outdated::Standing;

pub fn json(all: &[Standing]) -> Value {
    json!({"bundles": all})
}

pub fn text(all: &[Standing]) -> String {
    if all.is_empty() {
        return "No bundle has a version or a commit.\n".into();
    }
    let row = |one: &Standing| {
        [&*one.bundle, one.locked.as_deref().unwrap_or("none"), &one.available, &one.newest].map(String::from)
    };
    let why = String::from_iter(all.iter().map(|one| held_text(&one.held, one.excluded.as_slice())));
    table::text(["BUNDLE", "LOCKED", "CAN TAKE", "NEWEST"], all.iter().map(row))
        + if why.is_empty() { "" } else { "\n" }
        + &why
}
