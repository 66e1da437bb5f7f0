//! What `lock` did.

use serde_json::{Value, json};

use super::{printable, sink};
use crate::diagnostic::count;
use crate::lockfile::{ImagePin, Pin, short};
use crate::resolve::changes::Change;
use crate::resolve::update::{Excluded, HeldBack};
use crate::workflow::lock::Locked;

/// For `lock --check`.
pub const CURRENT: &str = "The lock is up to date.\n";

pub fn current_json() -> Value {
    json!({"result": "current"})
}

pub fn json(Locked { config, has_changed, is_check, changes, held, excluded, warnings, .. }: &Locked) -> Value {
    let changed = if *is_check { "out-of-date" } else { "written" };
    json!({
        "result": if *has_changed { changed } else { "current" },
        "lockfile": config.lockfile.display().to_string(),
        "changes": changes,
        "held": held,
        "excluded": excluded,
        "findings": warnings,
    })
}

pub fn text(locked: &Locked) -> String {
    let path = locked.config.lockfile.display();
    let mut text = changes_text(&locked.changes) + &held_text(&locked.held, &locked.excluded);
    text += &match (locked.has_changed, locked.is_check) {
        (true, false) => format!("Wrote {path}.\n"),
        (true, true) => format!("That is what would change in {path}. Nothing was written.\n"),
        (false, _) => format!("{path} is unchanged.\n"),
    };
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

/// A part of a finding, as the sink would say it on stderr.
pub(super) fn message(text: &str) -> String {
    sink::with_redactor(|redactor| redactor.message(text))
}

/// Of each run of versions that are held back for the same reasons, the oldest, with words for the others.
pub(super) fn folded(held: &[HeldBack]) -> impl Iterator<Item = (&HeldBack, String)> {
    let causes =
        |held: &HeldBack| Vec::from_iter(held.reasons.iter().map(|why| why.message.replace(&held.version, "")));
    held.chunk_by(move |one, other| one.bundle == other.bundle && causes(one) == causes(other)).filter_map(|run| {
        let (oldest, newer) = run.split_last()?;
        Some((
            oldest,
            newer.first().map_or_else(String::new, |newest| format!(", and likewise up to {}", newest.version)),
        ))
    })
}

fn changes_text(changes: &[Change]) -> String {
    let mut text = String::new();
    for change in changes {
        let name = &change.bundle;
        text += &match (change.before.as_ref().map(source), change.after.as_ref().map(source)) {
            (Some(before), Some(after)) if before == after => match change.new_address() {
                Some(address) => format!("updated {name} {after}, now from {address}\n"),
                None => format!("updated {name} {after}\n"),
            },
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
    printable(&text)
}

/// Why newer versions were not taken.
pub(super) fn held_text(held: &[HeldBack], excluded: &[Excluded]) -> String {
    let (mut text, mut hinted) = (String::new(), Vec::new());
    for (HeldBack { bundle, version, reasons }, newer) in folded(held) {
        text += &format!("held back {bundle} {version}{newer}\n");
        for reason in reasons {
            text += &format!("  {}\n", message(&reason.message));
            text.extend(
                reason
                    .place
                    .iter()
                    .filter(|_| reason.object.is_some() || reason.check.is_none())
                    .map(|place| format!("    --> {place}\n")),
            );
            text.extend(reason.notes.iter().map(|note| format!("    {}\n", message(note))));
            if let Some(hint) = reason.hint.as_ref().filter(|hint| !hinted.contains(hint)) {
                text += &format!("    hint: {hint}\n");
                hinted.push(hint);
            }
        }
    }
    for Excluded { bundle, version, by } in excluded {
        text += &format!("{bundle} {version} is out, and `{by}` excludes it\n");
    }
    printable(&text)
}
