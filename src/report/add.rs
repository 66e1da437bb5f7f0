//! What `add` wrote.

use serde_json::{Value, json};

use super::printable;
use crate::workflow::add::Added;

pub const CREDENTIALS: &str =
    "The URL's credentials are now in the stack file. Move them to git's or helm's own settings before you commit it.";

pub fn json(added: &Added) -> Value {
    let lacking = Vec::from_iter(added.lacking.iter().map(|(_, name)| name));
    json!({"stack": added.config.path.display().to_string(), "added": added.bundles, "lacking": lacking})
}

pub fn text(Added { config, lines, lacking, .. }: &Added) -> String {
    let mut text = format!("Added to {}:\n", config.path.display());
    text.extend(lines.lines().map(|line| format!("  {line}\n")));
    for (asker, name) in lacking {
        text += &format!("{asker} requires {name}: {}\n", config.command(&format!("add {name}")));
    }
    printable(&format!("{text}Next: {}\n", config.command("lock")))
}
