//! What `remove` took out.

use serde_json::{Value, json};

use super::printable;
use crate::workflow::remove::Removed;

pub fn json(Removed { config, bundles, disabled }: &Removed) -> Value {
    json!({"stack": config.path.display().to_string(), "removed": bundles, "disabled": disabled})
}

pub fn text(Removed { config, bundles, disabled }: &Removed) -> String {
    let mut text = format!("Removed {} from {}.\n", bundles.join(", "), config.path.display());
    text.extend(disabled.iter().map(|name| format!("{name} is inherited, so it has `enabled: false`.\n")));
    let next = match config.bundles.is_empty() {
        true => format!("{} removes what is installed", config.command("uninstall")),
        false => {
            format!("{}, then {} shows what an install would delete", config.command("lock"), config.command("plan"))
        }
    };
    printable(&format!("{text}Next: {next}\n"))
}
