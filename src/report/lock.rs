//! What `lock` did.

use serde_json::{Value, json};

use super::printable;
use crate::diagnostic::count;
use crate::lockfile::{ImagePin, Pin, short};
use crate::resolve::changes::Change;
use crate::resolve::update::HeldBack;
use crate::workflow::lock::Locked;

/// For `lock --check`.
pub const CURRENT: &str = "The lock is up to date.\n";

pub fn current_json() -> Value {
    json!({"result": "current"})
}

pub fn json(Locked { config, is_written, changes, held, warnings, .. }: &Locked) -> Value {
    let describe = |HeldBack { bundle, version, reasons }: &HeldBack| json!({"bundle": bundle, "version": version, "reasons": reasons});
    json!({
        "result": if *is_written { "written" } else { "current" },
        "lockfile": config.lockfile.display().to_string(),
        "changes": changes,
        "held": Vec::from_iter(held.iter().map(describe)),
        "findings": warnings,
    })
}

pub fn text(locked: &Locked) -> String {
    let path = locked.config.lockfile.display();
    let mut text = changes_text(&locked.changes, &locked.held);
    text += &if locked.is_written { format!("Wrote {path}.\n") } else { format!("{path} is unchanged.\n") };
    if locked.unpinned > 0 {
        let (images, command) = (count(locked.unpinned, "image"), locked.config.command("lock"));
        text += &format!("It has no digest for {images}: run `{command}` where the registries can be reached.\n");
    }
    text
}

/// `1.4.2 (e7b4714)`
fn source(Pin { source, .. }: &Pin) -> String {
    let hash = source.hash().or(source.files().first().map(|file| file.sha256.as_str()));
    match (source.label(), hash) {
        (Some(label), Some(hash)) if source.version().is_some() => format!("{label} ({})", short(hash)),
        (Some(label), _) => label,
        (None, Some(hash)) => short(hash).into(),
        (None, None) => "local files".into(),
    }
}

/// `v1.4.2@sha256:0123456789ab, matched`
fn image(pin: &ImagePin) -> String {
    let digest = pin.digest.as_ref().map_or_else(|| ", unpinned".into(), |digest| format!("@{}", short(digest)));
    let pairing = pin
        .pairing
        .filter(|_| !pin.unpinned)
        .map_or_else(String::new, |pairing| format!(", pairing {}", pairing.word()));
    format!("{}{digest}{pairing}", pin.tag.as_deref().unwrap_or(""))
}

fn changes_text(changes: &[Change], held: &[HeldBack]) -> String {
    let mut text = String::new();
    for change in changes {
        let name = &change.bundle;
        text += &match (change.before.as_ref().map(source), change.after.as_ref().map(source)) {
            (Some(before), Some(after)) if before == after => format!("updated {name} {after}\n"),
            (Some(before), Some(after)) => format!("updated {name} {before} -> {after}\n"),
            (None, after) => format!("locked {name} {}\n", after.unwrap_or_default()),
            (Some(_), None) => format!("removed {name}\n"),
        };
        for (pins, state) in
            change.dependencies().iter().zip([" is no longer used", ""]).filter(|_| change.after.is_some())
        {
            text.extend(pins.iter().map(|pin| format!("  {} ({}){state}\n", pin.label(), short(pin.hash()))));
        }
        for pair in change.images().into_iter().filter(|_| change.after.is_some()) {
            text += &match pair {
                (Some(before), Some(after)) => format!("  {} {} -> {}\n", after.name, image(before), image(after)),
                (None, Some(after)) => format!("  {} {}\n", after.name, image(after)),
                (before, None) => format!("  {} is no longer used\n", before.map(ImagePin::tagged).unwrap_or_default()),
            };
        }
    }
    let mut hinted = Vec::new();
    for HeldBack { bundle, version, reasons } in held {
        text += &format!("held back {bundle} {version}\n");
        for reason in reasons {
            text += &format!("  {}\n", reason.message);
            text.extend(reason.notes.iter().map(|note| format!("    {note}\n")));
            if let Some(hint) = reason.hint.as_ref().filter(|hint| !hinted.contains(hint)) {
                text += &format!("    hint: {hint}\n");
                hinted.push(hint);
            }
        }
    }
    printable(&text)
}
