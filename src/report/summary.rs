//! What a new lock changes, as the body of a pull request. All text from upstream is in code spans.

use std::path::PathBuf;

use super::lock::{folded, message};
use super::plan_markdown::span;
use super::verdict;
use crate::diagnostic::{Finding, count};
use crate::lockfile::{GitPin, GitSelector, ImagePin, Pin, SourcePin};
use crate::manifest::Id;
use crate::resolve::changes::{Change, Comparison};
use crate::resolve::update::Excluded;
use crate::workflow::lock::Locked;

/// Hosts refuse a body of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
const MOST_ITEMS: usize = 40;

pub fn markdown(locked: &Locked, objects: &[Comparison]) -> String {
    let Locked { changes, held, excluded, warnings, .. } = locked;
    let promotion = |from: &PathBuf| format!("Promotion from {}", span(&from.display().to_string()));
    let title = locked.from.as_ref().map_or_else(|| "Lockfile update".into(), promotion);
    let mut text = format!("## {title}\n\n{}", verdict::markdown(locked, objects));
    if !changes.is_empty() {
        text += "\n| Bundle | Before | After |\n|---|---|---|\n";
    }
    for Change { bundle, before, after } in changes {
        let [before, after] = [before, after].map(|pin| pin.as_ref().map_or_else(|| "none".into(), source));
        text += &format!("| {} | {before} | {after} |\n", cell(bundle));
    }
    text += &list("### Warnings", warnings.iter().map(finding).collect());
    let reasons = folded(held).flat_map(|(held, newer)| {
        let name = span(&format!("{} {}{newer}", held.bundle, held.version));
        held.reasons.iter().map(move |reason| format!("{name}: {}", finding(reason)))
    });
    text += &list("### Held back", reasons.collect());
    let outside = |one: &Excluded| {
        format!("{} is excluded by {}", span(&format!("{} {}", one.bundle, one.version)), span(&one.by))
    };
    text += &list("### Outside the range", excluded.iter().map(outside).collect());
    for (position, (change, objects)) in changes.iter().zip(objects).enumerate() {
        let section = section(change, objects);
        if text.len() + section.len() > MOST_BYTES {
            let left = count(changes.len() - position, "more bundle");
            return text + &format!("\nThere is no room for {left}. `lockstep diff --from-lock` shows everything.\n");
        }
        text += &section;
    }
    text
}

fn finding(finding: &Finding) -> String {
    let object = finding
        .object
        .iter()
        .filter(|id| !finding.message.contains(*id) && finding.notes.iter().all(|note| !note.contains(*id)));
    let hint = finding.hint.iter().map(|hint| format!("\n  - hint: {}", span(&message(hint))));
    let notes = finding.notes.iter().chain(object).map(|note| format!("\n  - {}", span(&message(note))));
    span(&message(&finding.message)) + &notes.chain(hint).collect::<String>()
}

fn source(Pin { source, .. }: &Pin) -> String {
    let named = match source {
        SourcePin::Git(GitPin { version: None, selected_by: GitSelector::Ref(name), .. }) => Some(name.clone()),
        _ => source.version().map(ToString::to_string),
    };
    let files = source.files().iter().filter(|_| source.commit().is_none()).map(|file| file.sha256.as_str());
    let parts = Vec::from_iter(named.as_deref().into_iter().chain(source.hash()).chain(files).map(cell));
    if parts.is_empty() { "local files".into() } else { parts.join(" ") }
}

fn section(change: &Change, objects: &Comparison) -> String {
    let mut text = format!("\n### {}\n", span(&change.bundle));
    for (position, (before, after)) in change.images().into_iter().enumerate() {
        let side = |image: Option<&ImagePin>| match image {
            Some(image) => {
                image.tag.iter().chain(&image.digest).map(|part| cell(part)).collect::<Vec<String>>().join(" ")
                    + if image.unpinned { " unpinned" } else { "" }
            }
            None => "none".into(),
        };
        let pairing = after.and_then(|image| image.pairing).map_or("", |pairing| pairing.word());
        text += if position == 0 { "\n| Image | Before | After | Pairing |\n|---|---|---|---|\n" } else { "" };
        text += &format!(
            "| {} | {} | {} | {pairing} |\n",
            cell(after.or(before).map_or("", |image| &image.name)),
            side(before),
            side(after)
        );
    }
    for (title, pins) in ["**Dependencies before**", "**Dependencies after**"].into_iter().zip(change.dependencies()) {
        text += &list(title, pins.iter().map(|pin| format!("{} {}", span(&pin.label()), span(pin.hash()))).collect());
    }
    let objects = match objects {
        Ok(objects) => objects,
        Err(why) => return text + &format!("\nIts objects were not compared: {}\n", span(why)),
    };
    text += &format!(
        "\nObjects: {} added, {} changed, {} removed.\n",
        objects.added.len(),
        objects.changed.len(),
        objects.removed.len()
    );
    let item = |id: &Id, line: &str| format!("{}: {}", span(&id.to_string()), span(line));
    let is_new = |(id, risk): &&(Id, String)| {
        objects.crd_fields.iter().all(|(crd, line)| crd != id || !line.text.contains(risk))
    };
    text += &list("**Cannot be undone**", objects.irreversible.iter().map(|line| span(line)).collect());
    text += &list("**CRD risks**", objects.crd_risks.iter().filter(is_new).map(|(id, risk)| item(id, risk)).collect());
    text += &list("**CRD fields**", objects.crd_fields.iter().map(|(id, line)| item(id, &line.text)).collect());
    text += &list("**New permissions**", objects.permissions.iter().map(|(id, line)| item(id, line)).collect());
    for (title, ids) in
        [("**Added**", &objects.added), ("**Changed**", &objects.changed), ("**Removed**", &objects.removed)]
    {
        text += &list(title, ids.iter().map(|id: &Id| span(&id.to_string())).collect());
    }
    text
}

fn list(title: &str, items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    let more = (items.len() > MOST_ITEMS).then(|| format!("and {} more", items.len() - MOST_ITEMS));
    format!(
        "\n{title}\n\n{}",
        items.into_iter().take(MOST_ITEMS).chain(more).map(|item| format!("- {item}\n")).collect::<String>()
    )
}

/// In a table, a bar ends the cell even within a code span.
fn cell(text: &str) -> String {
    span(text).replace('\\', "\\\\").replace('|', "\\|")
}
