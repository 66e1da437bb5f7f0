//! What `init` wrote.

use serde_json::{Value, json};

use crate::stack::config::{Config, SCHEMA_NAME};

pub fn json(created: &Config) -> Value {
    json!({"stack": created.path.display().to_string(), "name": created.settings.name})
}

pub fn text(created: &Config) -> String {
    let [add, import] = ["add cert-manager", "import helm -A"].map(|words| created.command(words));
    format!(
        "Wrote {} and {SCHEMA_NAME}.\nNext: {add}\nOr, for what is installed already: {import}\n",
        created.path.display()
    )
}
