//! A plan for a pull request. Whatever comes from a manifest or a server stands inside code, where it can be no
//! markup, link or mention.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::escape::{escaped, printable};
use super::plan::{Preview, Row, checked};
use super::plan_lead;
use crate::diagnostic::{Finding, count};
use crate::plan::Action;

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
const MOST_LIST_BYTES: usize = 25_000;
const MOST_DIFF_BYTES: usize = 8_000;
const MOST_FINDING_BYTES: usize = 10_000;

pub fn markdown(preview: &Preview) -> String {
    let name = preview.name.as_deref().map_or_else(String::new, |name| format!(" for {}", span(name)));
    let mut text = format!("### lockstep plan{name}\n\n**{}**\n", preview.summary());
    text += &preview.validation().map_or_else(String::new, |line| line + "\n");
    let line_of = |line: &String| {
        let line = line.replace('\n', " ");
        if line.starts_with("Restarts") { line.replace(", ", ",\n  ") + "\n" } else { line + "\n" }
    };
    let lead = String::from_iter(plan_lead::lead(preview, false).iter().map(line_of));
    if !lead.is_empty() {
        text += &format!("\n{}", fence("text", &shortened(&printable(&lead), MOST_FINDING_BYTES)));
    }
    text += &findings(&preview.findings);
    let (mut rows, bumps) = plan_lead::fold(preview);
    text += &bundles(&Vec::from_iter(preview.objects.iter().filter(|row| row.action != Action::Unchanged)));
    text.extend(bumps.map(|line| format!("\n{line}\n")));
    // What destroys comes first, and then what restarts, so that neither is what a limit cuts.
    rows.sort_by_key(|row| {
        (row.action == Action::Create, !matches!(row.action, Action::Delete | Action::Replace), !row.restarts)
    });
    if rows.is_empty() {
        return text;
    }
    let list = shortened(&printable(&rows.iter().map(|row| line(row)).collect::<String>()), MOST_LIST_BYTES);
    text += &folded(&count(rows.len(), "object"), &fence("text", &list));
    let mut left_out: usize = 0;
    for row in rows.iter().filter(|row| !row.diff.is_empty()) {
        let title = format!("{} <code>{}</code>", row.action, html(&row.id.to_string()));
        let section = folded(&title, &fence("diff", &shortened(&escaped(&row.diff), MOST_DIFF_BYTES)));
        if text.len() + section.len() <= MOST_BYTES { text += &section } else { left_out += 1 }
    }
    if left_out > 0 {
        let _ = writeln!(text, "\n{} did not fit here; `lockstep diff` shows all.", count(left_out, "more diff"));
    }
    text
}

/// For a run that ended before there was a plan.
pub fn blocked(found: &[Finding]) -> String {
    let mut found = found.to_vec();
    found.sort_by_key(Finding::is_warning);
    format!("### lockstep plan\n\n**Blocked.**\n{}", findings(&found))
}

fn findings(findings: &[Finding]) -> String {
    let one = |finding: &Finding| {
        let level = if finding.is_warning() { "warning" } else { "blocked" };
        let check = finding.check.map_or_else(String::new, |check| format!(" [{check}]"));
        let details = (finding.place.iter().map(|place| format!("--> {place}")))
            .chain(finding.notes.iter().cloned())
            .chain(finding.hint.iter().map(|hint| format!("hint: {hint}")));
        format!(
            "{level}: {}{check}\n{}",
            finding.message,
            details.map(|line| format!("  {line}\n")).collect::<String>()
        )
    };
    match findings {
        [] => String::new(),
        _ => format!(
            "\n{}",
            fence("text", &shortened(&printable(&findings.iter().map(one).collect::<String>()), MOST_FINDING_BYTES))
        ),
    }
}

fn bundles(rows: &[&Row]) -> String {
    let mut bundles: BTreeMap<&str, BTreeMap<Action, usize>> = BTreeMap::new();
    for row in rows {
        *bundles.entry(&row.bundle).or_default().entry(row.action).or_default() += 1;
    }
    let line = |(name, actions): (&&str, &BTreeMap<Action, usize>)| {
        let parts: Vec<String> = actions.iter().map(|(action, number)| format!("{number} to {action}")).collect();
        format!("- {}: {}\n", span(name), parts.join(", "))
    };
    let list = shortened(&bundles.iter().map(line).collect::<String>(), MOST_FINDING_BYTES);
    if list.is_empty() { list } else { format!("\n{list}") }
}

fn line(row: &Row) -> String {
    let stage = row.stage.map(|stage| format!("stage {stage}"));
    let facts: Vec<&str> =
        [Some(row.bundle.as_str()), stage.as_deref(), row.validation.map(checked)].into_iter().flatten().collect();
    let notes: String = row.notes.iter().map(|note| format!("        {note}\n")).collect();
    format!("{:7} {} ({})\n{notes}", row.action, row.id, facts.join(", "))
}

/// The first whole lines that fit.
fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.into();
    }
    let end = text.as_bytes()[..most].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    format!("{}... and {}\n", &text[..end], count(text[end..].lines().count(), "more line"))
}

fn folded(title: &str, body: &str) -> String {
    format!("\n<details><summary>{title}</summary>\n\n{body}\n</details>\n")
}

/// More backticks than the text has in a row, and at least `least`.
fn ticks(text: &str, least: usize) -> String {
    let longest = text.split(|mark| mark != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// `text` is printable already.
fn fence(language: &str, text: &str) -> String {
    let ticks = ticks(text, 3);
    format!("{ticks}{language}\n{}\n{ticks}\n", text.trim_end_matches('\n'))
}

pub fn span(text: &str) -> String {
    let (ticks, pad) = (ticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", printable(text).replace('\n', " "))
}

fn html(text: &str) -> String {
    printable(text).replace('\n', " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
