//! What `remove` took out.

use serde_json::{Value, json};

use super::printable;
use crate::workflow::remove::Removed;

pub fn json(Removed { config, bundles, disabled }: &Removed) -> Value {
    json!({"stack": config.path.display().to_string(), "removed": bundles, "disabled": disabled})
}

pub fn text(Removed { config, bundles, disabled }: &Removed) -> String {
    let mut text = format!("Removed {} from {}.\n", bundles.join(", "), config.path.display());
    text.extend(disabled.iter().map(|name| format!("{name} is inherited, so it now has `enabled: false`.\n")));
    let (lock, plan) = (config.command("lock"), config.command("plan"));
    printable(&format!("{text}Next: {lock}, then {plan} shows what an install would delete\n"))
}
