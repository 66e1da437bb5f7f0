//! Findings and waivers to a decision.

use strum::VariantNames;

use crate::diagnostic::{Check, Exit, Failure, Finding, Result, nearest};
use crate::manifest::Id;
use crate::stack::{Stack, Waiver};

/// The warnings that are not waived; or, if anything blocks, a failure with all that is not waived, warnings first.
pub fn verdict(findings: Vec<Finding>, allow: &[Waiver]) -> Result<Vec<Finding>> {
    Failure::collect(allow.iter().map(validate))?;
    let mut left: Vec<Finding> = findings.into_iter().filter_map(|finding| waive(finding, allow)).collect();
    left.sort();
    left.dedup();
    if left.iter().all(Finding::is_warning) { Ok(left) } else { Err(Failure::new(Exit::Blocked, left)) }
}

/// For a check that reports many objects in one finding, and so has to leave out the waived ones itself.
pub fn is_waived(stack: &Stack, check: Check, id: &Id) -> bool {
    stack.settings.allow.iter().any(|waiver| covers(waiver, check, Some(id)))
}

/// Whether some waiver names the finding's check and its object.
pub fn is_covered(finding: &Finding, allow: &[Waiver]) -> bool {
    let id = finding.object.as_deref().and_then(|object| object.parse().ok());
    finding.check.is_some_and(|check| allow.iter().any(|waiver| covers(waiver, check, id.as_ref())))
}

fn validate(waiver: &Waiver) -> Result<()> {
    let finding = if waiver.check.parse::<Check>().is_err() {
        let hint = match nearest(&waiver.check, Check::VARIANTS.iter().copied()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "a finding ends with the name of its check, in square brackets".into(),
        };
        Finding::error(format!("no check is named `{}`", waiver.check)).hint(hint)
    } else if let Some(Err(cause)) = waiver.object.as_deref().map(str::parse::<Id>) {
        Finding::error(cause)
    } else {
        return Ok(());
    };
    Err(Finding { place: waiver.place.clone(), ..finding }.bad_input())
}

fn waive(finding: Finding, allow: &[Waiver]) -> Option<Finding> {
    let Some(check) = finding.check.filter(|_| is_covered(&finding, allow)) else { return Some(finding) };
    if finding.is_warning() || !check.is_firm() {
        None
    } else {
        Some(finding.note(format!("`{check}` cannot be waived: going on would fail, or lose data")))
    }
}

fn covers(waiver: &Waiver, check: Check, id: Option<&Id>) -> bool {
    let names = |text: &str, id: &Id| {
        text.parse::<Id>().is_ok_and(|wanted| {
            (&wanted.kind, &wanted.namespace, &wanted.name) == (&id.kind, &id.namespace, &id.name)
                && (wanted.group.is_empty() || wanted.group == id.group)
        })
    };
    waiver.check == check.name() && waiver.object.as_deref().is_none_or(|text| id.is_some_and(|id| names(text, id)))
}
