//! The lines that an update's summary starts with: what needs a person, and what cannot be undone.

use super::lock::message;
use super::plan_markdown::span;
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::lockfile::Pin;
use crate::resolve::changes::{Change, Comparison, Objects};
use crate::resolve::update::HeldBack;
use crate::stack::range;
use crate::workflow::lock::Locked;

const MOST_NAMED: usize = 3;
const MOST_CONCERNS: usize = 7;

/// At most eight lines, however large the update: one for each kind of concern.
pub fn markdown(Locked { changes, held, excluded, warnings, .. }: &Locked, comparisons: &[Comparison]) -> String {
    let all = || changes.iter().map(|change| &change.bundle).zip(comparisons);
    let compared = || all().filter_map(|(bundle, objects)| Some((bundle, objects.as_ref().ok()?)));
    let counted = |noun: &str, number: fn(&Objects) -> usize| {
        let some = compared().filter(|(_, objects)| number(objects) > 0);
        Vec::from_iter(some.map(|(bundle, objects)| format!("{bundle}: {}", count(number(objects), noun))))
    };
    let listed = |lines: fn(&Objects) -> &[String]| {
        let each =
            compared().flat_map(|(bundle, objects)| lines(objects).iter().map(move |line| format!("{bundle}: {line}")));
        Vec::from_iter(each)
    };
    let unknown =
        all().filter_map(|(bundle, objects)| Some(format!("{bundle} was not compared: {}", objects.as_ref().err()?)));
    let concerns = [
        ("Cannot be undone", listed(|objects| &objects.irreversible)),
        ("May be replaced", listed(|objects| &objects.replaced)),
        ("CRDs accept less", counted("risk", |objects| objects.crd_risks.len())),
        ("More access", counted("new permission", |objects| objects.permissions.len())),
        ("Read the release notes", changes.iter().filter_map(breaking).collect()),
        ("To check", unknown.chain(warnings.iter().map(|warning| message(&warning.message))).collect()),
    ];
    // The oldest that is held back is the next in line.
    let next = || {
        held.chunk_by(|one, other| one.bundle == other.bundle)
            .filter_map(|run| Some((run.last()?, run.last()?.reasons.first()?)))
    };
    // One that has taken a step takes the next by itself.
    let is_stuck = |(next, why): (&HeldBack, &Finding)| {
        !matches!(why.check, Some(Check::SkippedMinor | Check::CrdStoredVersion))
            || changes.iter().all(|change| change.bundle != next.bundle)
    };
    let is_any_stuck = next().any(is_stuck);
    let next = next().map(|(next, why)| format!("{} {}: {}", next.bundle, next.version, message(&why.message)));
    let outside = excluded.iter().map(|one| format!("{} {}", one.bundle, one.version));
    let verdict = match (is_any_stuck || concerns.iter().any(|(_, items)| !items.is_empty()), changes.len()) {
        (true, _) => "**This needs a person.**".into(),
        (false, 0) => "No pin has moved.".into(),
        (false, moved) => format!("**Nothing here needs a person.** It changes {}.", count(moved, "bundle")),
    };
    let lines = concerns.into_iter().chain([("Held back", next.collect()), ("Outside the range", outside.collect())]);
    let lines = lines.filter(|(_, items)| !items.is_empty()).take(MOST_CONCERNS);
    let lines = lines
        .map(|(title, items)| format!("- {title}: {}\n", abridge(items.iter().map(|item| span(item)), MOST_NAMED)));
    format!("{verdict}\n{}", lines.collect::<String>())
}

/// A step that semantic versioning allows to break things.
fn breaking(change: &Change) -> Option<String> {
    let version = |pin: &Option<Pin>| pin.as_ref()?.source.version().cloned();
    let (from, to) = (version(&change.before)?, version(&change.after)?);
    let is_breaking =
        range::compare(&to, &from).is_lt() || from.major != to.major || (to.major == 0 && from.minor != to.minor);
    is_breaking.then(|| format!("{} {from} -> {to}", change.bundle))
}
