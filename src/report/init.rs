//! What `init` wrote.

use serde_json::{Value, json};

use crate::stack::config::{Config, SCHEMA_NAME};

pub fn json(created: &Config) -> Value {
    json!({"stack": created.path.display().to_string(), "name": created.settings.name})
}

pub fn text(created: &Config) -> String {
    format!("Wrote {} and {SCHEMA_NAME}.\nNext: {}\n", created.path.display(), created.command("add cert-manager"))
}
