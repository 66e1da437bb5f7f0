//! What `render --output-dir` wrote, and what it could not.

use std::path::Path;

use serde_json::{Value, json};

use super::printable;
use crate::diagnostic::count;
use crate::workflow::export::Exported;

pub fn json(Exported { written, unchanged, removed, left_out, kept }: &Exported) -> Value {
    json!({"written": written, "unchanged": unchanged, "removed": removed, "leftOut": left_out, "kept": kept})
}

pub fn text(Exported { written, unchanged, removed, left_out, kept }: &Exported, folder: &Path) -> String {
    let mut text = String::new();
    if !left_out.is_empty() {
        text += "Left out, for you to supply:\n";
    }
    for one in left_out {
        let fields = String::from_iter(one.fields.iter().map(|field| format!(" {field}")));
        text += &format!("  {}{fields}: {}\n", one.id, one.reason);
    }
    if !kept.is_empty() {
        text += "These have left, and may hold data, so the engine will not delete them:\n";
    }
    text.extend(kept.iter().map(|id| format!("  {id}\n")));
    let (written, removed) = (count(written.len(), "file"), removed.len());
    printable(&format!("{text}{}: {written} written, {removed} removed, {unchanged} unchanged.\n", folder.display()))
}
