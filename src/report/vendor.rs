//! What `vendor` wrote.

use std::path::Path;

use serde_json::{Value, json};

use super::printable;
use crate::diagnostic::count;
use crate::workflow::vendor::Vendored;

pub fn json(folder: &Path, sources: &[Vendored]) -> Value {
    json!({"result": "done", "folder": folder.display().to_string(), "sources": sources})
}

pub fn text(folder: &Path, sources: &[Vendored]) -> String {
    let (folder, new) = (folder.display(), sources.iter().filter(|source| source.written).count());
    let all = count(sources.len(), "locked source");
    printable(&format!(
        "{folder} holds {all}, {new} of them new.\nTo use it: lockstep install --offline --vendor {folder}\n"
    ))
}
