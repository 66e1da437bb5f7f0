//! The status of a stack.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};

use super::printable;
use crate::diagnostic::count;
use crate::plan::status::{Condition, Report};
use crate::readiness::Basis;

fn words(condition: Condition) -> &'static str {
    match condition {
        Condition::Ready => "ready",
        Condition::Applied => "applied",
        Condition::Kept => "kept",
        Condition::NotReady => "not ready",
        Condition::Missing => "missing",
        Condition::Unknown => "unreadable",
    }
}

pub(super) fn rule_words(basis: Basis) -> &'static str {
    match basis {
        Basis::Bundle => "its bundle's `ready`",
        Basis::BuiltIn => "the built-in rule for its kind",
        Basis::Known => "the table of known kinds",
        Basis::Inferred => "inference from its status",
    }
}

/// A line for each bundle, and below it each object that is not well.
pub fn text(name: &str, reports: &[Report]) -> String {
    let mut bundles: BTreeMap<&str, Vec<&Report>> = BTreeMap::new();
    reports.iter().for_each(|report| bundles.entry(&report.bundle).or_default().push(report));
    let width = bundles.keys().map(|bundle| bundle.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for (bundle, members) in bundles {
        let mut counts: BTreeMap<Condition, usize> = BTreeMap::new();
        members.iter().for_each(|report| *counts.entry(report.health).or_default() += 1);
        let part = |(condition, number)| {
            let is_inferred = |report: &&&Report| report.health == condition && report.rule == Some(Basis::Inferred);
            match members.iter().filter(is_inferred).count() {
                0 => format!("{number} {}", words(condition)),
                inferred => format!("{number} {} ({inferred} inferred)", words(condition)),
            }
        };
        let parts = Vec::from_iter(counts.into_iter().map(part));
        let _ = writeln!(text, "{bundle:width$}  {}", parts.join(", "));
        for report in members.into_iter().filter(|report| !report.is_well()) {
            let _ = writeln!(text, "  {}", report.id);
            if let Some(reason) = &report.reason {
                let _ = writeln!(text, "    {}: {reason}", words(report.health));
            }
            if let Some(basis) = report.rule.filter(|_| report.health == Condition::NotReady) {
                let _ = writeln!(text, "    judged by {}", rule_words(basis));
            }
            report.drift.iter().for_each(|drift| text += &format!("    drift: {drift}\n"));
        }
    }
    let unhealthy = reports.iter().filter(|report| report.health > Condition::Kept).count();
    let verdict = match (unhealthy, reports.iter().filter(|report| !report.drift.is_empty()).count()) {
        (0, 0) if reports.iter().all(|report| report.health == Condition::Kept) => {
            "is uninstalled, and its data is kept.".into()
        }
        (0, 0) => "is healthy, with no drift.".into(),
        (_, 0) => format!("has {} not ready, and no drift.", count(unhealthy, "object")),
        (_, drifted) => format!(
            "has {} not ready and {drifted} drifted. `lockstep install` repairs drift.",
            count(unhealthy, "object")
        ),
    };
    printable(&format!("{text}\n{name} {verdict}\n"))
}

pub fn json(name: &str, reports: &[Report]) -> Value {
    json!({"result": if reports.iter().all(Report::is_well) { "healthy" } else { "out-of-date" }, "name": name, "objects": reports})
}
