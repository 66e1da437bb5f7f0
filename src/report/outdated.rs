//! How far each bundle is behind.

use serde_json::{Value, json};

use super::lock::held_text;
use super::printable;
use crate::workflow::outdated::Standing;

pub fn json(all: &[Standing]) -> Value {
    json!({"bundles": all})
}

pub fn text(all: &[Standing]) -> String {
    if all.is_empty() {
        return "No bundle has a version or a commit.\n".into();
    }
    let rows =
        all.iter().map(|one| [&*one.bundle, one.locked.as_deref().unwrap_or("none"), &one.available, &one.newest]);
    let rows = Vec::from_iter([["BUNDLE", "LOCKED", "CAN TAKE", "NEWEST"]].into_iter().chain(rows));
    let [first, second, third] = [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |[bundle, locked, available, newest]: &[&str; 4]| {
        format!("{bundle:first$}  {locked:second$}  {available:third$}  {newest}\n")
    };
    let why = String::from_iter(all.iter().map(|one| held_text(&one.held, one.excluded.as_slice())));
    printable(&String::from_iter(rows.iter().map(line))) + if why.is_empty() { "" } else { "\n" } + &why
}
