//! A finding as text.

use console::Style;

use super::printable;
use crate::diagnostic::{Finding, Severity};

/// A line of a log can be very long. It is cut after redaction, when no cut can leave half of a secret.
const MOST_COLUMNS: usize = 2000;

/// The finding for stderr, ending in a newline.
pub fn text(finding: &Finding) -> String {
    let (word, style) = match finding.severity {
        Severity::Warning => ("warning", Style::new().yellow()),
        Severity::Blocked => ("blocked", Style::new().red()),
        Severity::Error => ("error", Style::new().red()),
    };
    let word = style.bold().for_stderr().apply_to(word);
    let mut text = format!("{word}: {}", indented(&finding.message));
    if let Some(check) = finding.check {
        text += &format!(" {}", console::style(format!("[{check}]")).dim().for_stderr());
    }
    text.push('\n');
    if let Some(place) = &finding.place {
        text += &format!("  --> {}\n", indented(&place.to_string()));
    }
    for note in &finding.notes {
        text += &format!("  {}\n", indented(note));
    }
    if let Some(hint) = &finding.hint {
        text += &format!("  {}: {}\n", console::style("hint").cyan().for_stderr(), indented(hint));
    }
    text + &super::annotations::line(finding)
}

fn indented(text: &str) -> String {
    let shown = printable(text.trim_end());
    let lines = shown.lines().map(|line| console::truncate_str(line, MOST_COLUMNS, "..."));
    Vec::from_iter(lines).join("\n    ")
}
