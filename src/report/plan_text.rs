//! A plan for the terminal, by stage and bundle.

use std::fmt::Write;

use console::{Style, style};

use super::escape::{escaped, printable};
use super::plan::{Preview, Row, checked};
use super::plan_lead;
use crate::plan::Action;

/// Only when `verbose` are unchanged objects listed, and those in which just a label or a checksum changes.
pub fn text(preview: &Preview, verbose: bool) -> String {
    let (rows, folded) = if verbose { (preview.objects.iter().collect(), None) } else { plan_lead::fold(preview) };
    let mut text = String::from_iter(plan_lead::lead(preview, verbose).iter().map(|line| one_line(line) + "\n"));
    text += if text.is_empty() { "" } else { "\n" };
    for section in rows.chunk_by(|one, other| heading(one) == heading(other)) {
        let _ = writeln!(text, "{}", style(heading(section[0])).bold());
        for members in section.chunk_by(|one, other| one.bundle == other.bundle) {
            let _ = writeln!(text, "  {}", one_line(&members[0].bundle));
            members.iter().for_each(|row| text += &entry(row));
        }
        text.push('\n');
    }
    text.extend(folded.map(|line| line + " -v lists them.\n"));
    let _ = writeln!(text, "{}", style(preview.summary()).bold());
    text + &preview.validation().map_or_else(String::new, |line| line + "\n")
}

fn heading(row: &Row) -> String {
    match (row.stage, row.action) {
        (Some(stage), _) => format!("stage {stage}"),
        (None, Action::Create) => "delete hooks".into(),
        (None, Action::Delete | Action::Orphan | Action::Keep) => "no longer in the stack".into(),
        (None, _) => "live patches".into(),
    }
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

fn entry(row: &Row) -> String {
    let colour = match row.action {
        Action::Create => Style::new().green(),
        Action::Update | Action::Patch | Action::Orphan => Style::new().yellow(),
        Action::Replace | Action::Delete => Style::new().red(),
        Action::Keep | Action::Unchanged => Style::new().dim(),
    };
    let mut text = format!("    {:7} {}", colour.apply_to(row.action), one_line(&row.id.to_string()));
    if let Some(validation) = row.validation {
        let _ = write!(text, " {}", style(format!("({})", checked(validation))).dim());
    }
    text.push('\n');
    for note in row.notes.iter().filter(|note| !(row.id.is_crd() && row.diff.contains(*note))) {
        let _ = writeln!(text, "            {}", one_line(note));
    }
    for line in escaped(&row.diff).lines() {
        let colour = match line.chars().next() {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('!') => Style::new().yellow(),
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        let _ = writeln!(text, "{}", colour.apply_to(line));
    }
    text
}
