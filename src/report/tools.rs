//! Where the programs are.

use std::path::PathBuf;

use serde_json::{Value, json};

pub fn json(found: &[(&str, PathBuf)]) -> Value {
    json!({"tools": Value::from_iter(found.iter().map(|(name, path)| (*name, path.display().to_string())))})
}

pub fn text(found: &[(&str, PathBuf)]) -> String {
    found.iter().map(|(_, path)| format!("{}\n", path.display())).collect()
}
