//! The closing summary of `install`, `rollback`, `uninstall` and `test`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::printable;
use super::{finding, html, print, print_json, print_success, say, sink};
use crate::apply::{Line, Outcome, Stop, Summary};
use crate::diagnostic::{Exit, Finding, Place, Result, count};
use crate::plan::{Action, Item};
use crate::workflow::Installed;

/// How many objects each list names. `-o json` has them all.
const MOST_LISTED: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Install,
    Rollback,
    Uninstall,
    Test,
}

/// The failures on stderr, and then the summary on stdout.
pub fn show(summary: &Summary, verb: Verb, as_json: bool) -> Result<()> {
    let document = say_errors(summary);
    let print = if summary.exit() == Exit::Done { print_success } else { print };
    if as_json { print_json(&document) } else { print(&printable(&text(summary, verb))) }
}

/// As [`show`], and then the same for any rollback. In JSON that is a field of the one document.
pub fn show_install(Installed { summary, rollback, .. }: &Installed, as_json: bool) -> Result<()> {
    let Some(rollback) = rollback else { return show(summary, Verb::Install, as_json) };
    let mut document = say_errors(summary);
    let mut lines = text(summary, Verb::Install);
    document["rollback"] = match rollback {
        Ok(summary) => {
            lines += &text(summary, Verb::Rollback);
            say_errors(summary)
        }
        Err(failure) => {
            say("The rollback could not begin:");
            failure.findings.iter().for_each(|error| say(&finding::text(error)));
            lines += "It was not rolled back.\n";
            json!({"result": if failure.exit == Exit::Blocked { "blocked" } else { "failed" }, "findings": failure.findings})
        }
    };
    if as_json { print_json(&document) } else { print(&printable(&lines)) }
}

/// It gives the summary as JSON.
fn say_errors(summary: &Summary) -> Value {
    let is_interrupted = matches!(summary.stop, Some(Stop::Signal(_)));
    let failures = summary.lines.iter().filter(|_| !is_interrupted).filter_map(|line| match &line.outcome {
        Outcome::Failed(failure) => {
            Some(Finding { message: format!("{}: {}", line.id, failure.message), ..(**failure).clone() })
        }
        _ => None,
    });
    let others = summary.findings.iter().filter(|finding| !finding.is_warning()).cloned();
    let errors: Vec<Finding> = failures.chain(others).chain(summary.stop_finding()).collect();
    errors.iter().for_each(|error| say(&finding::text(error)));
    let warnings = summary.findings.iter().filter(|finding| finding.is_warning() && !sink::is_waived(finding));
    document(summary, warnings.chain(&errors).collect())
}

/// The graph page, with a timeline of the run. If it cannot be written, the summary says so.
pub fn write_page(path: &Path, Installed { plan, timeline, summary, .. }: &mut Installed) {
    if let Err(error) = std::fs::write(path, html::page(&plan.stack, &plan.graph, Some(timeline))) {
        let finding = Finding::error(format!("cannot write the report: {error}"));
        summary.findings.push(finding.at(Place::file(path.display().to_string())));
    }
}

fn document(summary: &Summary, findings: Vec<&Finding>) -> Value {
    let object = |line: &Line| json!({"id": line.id, "bundle": line.bundle, "action": line.action, "outcome": line.outcome.name(), "reason": line.outcome.reason()});
    let [done, failed, not_started] = tally(summary);
    let mut document = json!({
        "result": match summary.exit() { Exit::Done => "done", Exit::Passed(_) => "interrupted", _ => "failed" },
        "name": summary.name,
        "seconds": summary.took.as_millis() as f64 / 1000.0,
        "counts": {"done": done, "failed": failed, "notStarted": not_started},
        "objects": summary.lines.iter().map(object).collect::<Vec<Value>>(),
        "criticalPath": summary.critical_path.iter().map(|(id, _)| id).collect::<Vec<_>>(),
        "findings": findings,
    });
    if let Some(revision) = summary.revision {
        document["revision"] = revision.into();
    }
    if !summary.notes.is_empty() {
        document["notes"] = json!(summary.notes);
    }
    document
}

/// Done, failed, not started.
fn tally(summary: &Summary) -> [usize; 3] {
    let failed = summary.lines.iter().filter(|line| matches!(line.outcome, Outcome::Failed(_))).count();
    let done = summary.lines.iter().filter(|line| line.outcome.is_good()).count();
    [done, failed, summary.lines.len() - done - failed]
}

fn text(summary: &Summary, verb: Verb) -> String {
    let mut actions: BTreeMap<Action, usize> = BTreeMap::new();
    summary
        .lines
        .iter()
        .filter(|line| line.outcome.is_good())
        .for_each(|line| *actions.entry(line.action).or_default() += 1);
    let parts: Vec<String> = actions.iter().map(|(action, number)| format!("{number} {}", action.past())).collect();
    let detail =
        if parts.is_empty() || verb == Verb::Test { String::new() } else { format!(" ({})", parts.join(", ")) };
    let opening = match (summary.exit(), verb) {
        (Exit::Done, Verb::Install) => format!("Installed {} in", summary.name),
        (Exit::Done, Verb::Rollback) => format!("Rolled back {} in", summary.name),
        (Exit::Done, Verb::Uninstall) => format!("Uninstalled {} in", summary.name),
        (Exit::Done, Verb::Test) => format!("Tested {} in", summary.name),
        (_, Verb::Test) => format!("The tests of {} stopped after", summary.name),
        (_, Verb::Install) => format!("The install of {} stopped after", summary.name),
        (_, Verb::Rollback) => format!("The rollback of {} stopped after", summary.name),
        (_, Verb::Uninstall) => format!("The uninstall of {} stopped after", summary.name),
    };
    let [done, failed, not_started] = tally(summary);
    let mut text = format!(
        "{opening} {:.1}s: {done} done{detail}, {failed} failed, {not_started} not started.\n",
        summary.took.as_secs_f64()
    );
    for (title, name) in
        [("Failed", "failed"), ("Not started", "not-started"), ("Kept", "kept"), ("Not rehearsed", "not-rehearsed")]
    {
        list(&mut text, title, summary.lines.iter().filter(|line| line.outcome.name() == name).collect());
    }
    let is_taken_over = |line: &&Line| matches!(line.outcome, Outcome::Orphaned(Some(_)));
    list(&mut text, "Orphaned", summary.lines.iter().filter(is_taken_over).collect());
    let unknown =
        summary.lines.iter().filter(|line| matches!(line.outcome, Outcome::Applied) && line.action.is_change()).count();
    if unknown > 0 {
        let _ = writeln!(
            text,
            "Applied, readiness unknown: {}, with no rule and no status that tells.",
            count(unknown, "object")
        );
    }
    if summary.exit() == Exit::Done
        && summary.lines.iter().any(|line| line.action.is_change())
        && !summary.critical_path.is_empty()
    {
        // Most links of a long chain take no time to speak of.
        let total: Duration = summary.critical_path.iter().map(|(_, share)| *share).sum();
        let notable = summary.critical_path.iter().filter(|(_, share)| *share * 25 >= total);
        let links: Vec<String> =
            notable.map(|(id, share)| format!("{}/{} {:.1}s", id.kind, id.name, share.as_secs_f64())).collect();
        let _ = writeln!(text, "Critical path: {}", links.join(" > "));
    }
    for (bundle, notes) in &summary.notes {
        let _ = writeln!(text, "\nNotes of {bundle}:\n{}", notes.trim_matches('\n').trim_end());
    }
    text
}

/// Objects grouped by their reason.
fn list(text: &mut String, title: &str, lines: Vec<&Line>) {
    let mut reasons: BTreeMap<&str, Vec<&Line>> = BTreeMap::new();
    lines.into_iter().for_each(|line| reasons.entry(line.outcome.reason().unwrap_or("")).or_default().push(line));
    if !reasons.is_empty() {
        let _ = writeln!(text, "{title}:");
    }
    for (reason, lines) in reasons {
        if let [only] = lines[..] {
            let _ = writeln!(text, "  {}: {reason}", only.id);
            continue;
        }
        let _ = writeln!(text, "  each because {reason}");
        lines.iter().take(MOST_LISTED).for_each(|line| *text += &format!("    {}\n", line.id));
        if lines.len() > MOST_LISTED {
            let _ = writeln!(text, "    and {} more", lines.len() - MOST_LISTED);
        }
    }
}

/// What a run would delete or replace. Whatever has a note, such as what goes with it, is never left out.
pub fn losses(items: &[Item<'_>]) -> Vec<String> {
    const MOST: usize = 40;
    let (noted, plain): (Vec<&Item<'_>>, Vec<&Item<'_>>) =
        items.iter().partition(|item| !item.notes.is_empty() || crate::loss::is_data(item.id));
    let line = |item: &&Item<'_>| {
        format!("{} {}{}{}", item.action, item.id, if item.notes.is_empty() { "" } else { ": " }, item.notes.join("; "))
    };
    let more = plain
        .len()
        .checked_sub(MOST)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more, none of which holds data"));
    noted.iter().chain(plain.iter().take(MOST)).map(line).chain(more).collect()
}
