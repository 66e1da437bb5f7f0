//! The lines that an update's summary starts with: what needs a person, and what cannot be undone.

use super::lock::message;
use super::plan_markdown::span;
use crate::diagnostic::{abridge, count};
use crate::lockfile::Pin;
use crate::resolve::changes::{Change, Comparison, Objects};
use crate::workflow::lock::Locked;

const MOST_NAMED: usize = 3;

/// At most eight lines, however large the update: one for each kind of concern.
pub fn markdown(Locked { changes, held, excluded, warnings, .. }: &Locked, comparisons: &[Comparison]) -> String {
    let all = || changes.iter().map(|change| &change.bundle).zip(comparisons);
    let compared = || all().filter_map(|(bundle, objects)| Some((bundle, objects.as_ref().ok()?)));
    let counted = |noun: &str, number: fn(&Objects) -> usize| {
        let some = compared().filter(|(_, objects)| number(objects) > 0);
        Vec::from_iter(some.map(|(bundle, objects)| format!("{bundle}: {}", count(number(objects), noun))))
    };
    let irreversible = compared()
        .flat_map(|(bundle, objects)| objects.irreversible.iter().map(move |line| format!("{bundle}: {line}")));
    let unknown =
        all().filter_map(|(bundle, objects)| Some(format!("{bundle} was not compared: {}", objects.as_ref().err()?)));
    let concerns = [
        ("Cannot be undone", irreversible.collect()),
        ("CRDs accept less", counted("risk", |objects| objects.crd_risks.len())),
        ("More access", counted("new permission", |objects| objects.permissions.len())),
        ("Read the release notes", changes.iter().filter_map(breaking).collect()),
        ("To check", unknown.chain(warnings.iter().map(|warning| message(&warning.message))).collect()),
    ];
    // The oldest that is held back is the next in line.
    let next = held.chunk_by(|one, other| one.bundle == other.bundle).filter_map(|run| {
        let next = run.last()?;
        Some(format!("{} {}: {}", next.bundle, next.version, message(&next.reasons.first()?.message)))
    });
    let outside = excluded.iter().map(|one| format!("{} {}", one.bundle, one.version));
    let verdict = match (concerns.iter().any(|(_, items)| !items.is_empty()), changes.len()) {
        (true, _) => "**This needs a person.**".into(),
        (false, 0) => "No pin has moved.".into(),
        (false, moved) => format!("**Nothing here needs a person.** It changes {}.", count(moved, "bundle")),
    };
    let lines = concerns.into_iter().chain([("Held back", next.collect()), ("Outside the range", outside.collect())]);
    let lines = lines.filter(|(_, items)| !items.is_empty());
    let lines = lines
        .map(|(title, items)| format!("- {title}: {}\n", abridge(items.iter().map(|item| span(item)), MOST_NAMED)));
    format!("{verdict}\n{}", lines.collect::<String>())
}

/// A step that semantic versioning allows to break things.
fn breaking(change: &Change) -> Option<String> {
    let version = |pin: &Option<Pin>| pin.as_ref()?.source.version().cloned();
    let (from, to) = (version(&change.before)?, version(&change.after)?);
    let is_breaking = to < from || from.major != to.major || (to.major == 0 && from.minor != to.minor);
    is_breaking.then(|| format!("{} {from} -> {to}", change.bundle))
}
