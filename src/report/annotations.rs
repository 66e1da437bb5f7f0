//! Findings as GitHub Actions annotations. The runner reads commands from stderr too, so stdout stays the result.

use super::escape::{IS_GITHUB_ACTIONS, printable};
use crate::diagnostic::Finding;

/// The workflow command for a finding, ending in a newline. Empty anywhere but under GitHub Actions.
pub fn line(finding: &Finding) -> String {
    if !*IS_GITHUB_ACTIONS {
        return String::new();
    }
    let mut properties = Vec::new();
    if let Some(place) = &finding.place {
        properties.push(format!("file={}", property(place.file.trim_start_matches("./"))));
        properties.extend(place.line.map(|line| format!("line={line}")));
    }
    properties.push(format!("title={}", finding.check.map_or("lockstep".into(), |check| format!("lockstep {check}"))));
    let hint = finding.hint.as_ref().map(|hint| format!("hint: {hint}"));
    let lines: Vec<&str> =
        [&finding.message].into_iter().chain(&finding.notes).chain(&hint).map(String::as_str).collect();
    let level = if finding.is_warning() { "warning" } else { "error" };
    format!("::{level} {}::{}\n", properties.join(","), data(&lines.join("\n")))
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
