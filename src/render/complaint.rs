//! What helm says when a chart does not render, as a finding.

use regex::Regex;

use crate::diagnostic::{Failure, Finding};

/// A shorter start of a message could be in the templates by chance.
const SHORTEST_QUOTE: usize = 8;

/// Without helm's log and its advice.
fn cause(said: &str) -> String {
    let is_noise = |line: &&str| {
        ["level=", "Use --debug flag", "WARNING:", "walk.go:"].iter().any(|start| line.starts_with(start))
    };
    let lines = Vec::from_iter(said.lines().filter(|line| !is_noise(line))).join("\n");
    if lines.is_empty() { said.into() } else { lines.replacen("Error: ", "", 1) }
}

/// Whether only the values at these JSON pointers fail the chart's schema. Helm names each from its own subchart on, as
/// `- at '/a/b': ...` or as `- a.b: ...`.
pub fn is_only_about(said: &str, pointers: &[&String]) -> bool {
    let faults =
        said.lines().filter_map(|line| line.trim_start().strip_prefix("- ")).filter(|fault| !fault.ends_with("failed"));
    let path = |fault: &str| match fault.strip_prefix("at '") {
        Some(rest) => rest.split('\'').next().unwrap_or("").to_owned(),
        None => format!("/{}", fault.split(':').next().unwrap_or("").replace('.', "/")),
    };
    let paths = Vec::from_iter(faults.map(path));
    said.contains("specifications of the schema")
        && !paths.is_empty()
        && paths.iter().all(|path| !path.is_empty() && pointers.iter().any(|pointer| pointer.ends_with(path)))
}

/// For a rendering that was given nothing secret.
pub fn open(bundle: &str, said: &str) -> Failure {
    let hint = if said.contains("missing in charts/") {
        "run `helm dependency build` on a chart of your own; for someone else's, use the published chart"
    } else if said.contains("specifications of the schema") {
        "correct the bundle's values, so that they meet the chart's values.schema.json"
    } else if said.contains("execution error at") {
        "give the chart what it asks for, under the bundle's `values`, `valuesFiles` or `valuesFromEnv`"
    } else {
        "check the bundle's values, and the stack's `kubernetes` and `assumes`"
    };
    Finding::error(format!("cannot render the chart of bundle {bundle}")).note(cause(said)).hint(hint).bad_input()
}

/// The cause could quote any part of a secret, in any encoding. So only its place is shown, and as much of a chart's
/// own message as stands in `templates`.
pub fn guarded(bundle: &str, said: &str, templates: &str, given: &str) -> Failure {
    let mut finding = Finding::error(format!("cannot render the chart of bundle {bundle} with {given}"));
    let pattern = Regex::new(
        r"(?s)^(?:execution error at \(|template: |YAML parse error on )?([\w./-]+/templates/[\w./-]+(?::\d+)*)(?:\): (.*))?",
    );
    let (cause, mut is_whole) = (cause(said), false);
    if let Some(found) = pattern.ok().and_then(|pattern| pattern.captures(&cause)) {
        let message = found.get(2).map_or("", |message| message.as_str().trim());
        let ends = message.match_indices(char::is_whitespace).map(|(at, _)| at).chain([message.len()]);
        let end =
            ends.take_while(|end| templates.contains(&message[..*end])).last().filter(|end| *end >= SHORTEST_QUOTE);
        is_whole = end == Some(message.len());
        finding = finding.note(match end {
            Some(end) => format!("{}: {}{}", &found[1], &message[..end], if is_whole { "" } else { " ..." }),
            None => format!("it fails in {}", &found[1]),
        });
    } else if said.contains("specifications of the schema") {
        finding = finding.note("they do not meet the chart's values.schema.json");
    }
    if !is_whole {
        finding = finding.note("the cause is not shown in full, since it could quote a secret");
    }
    finding.hint("look in them for what is missing, a line break, a quote or a form that the chart refuses").bad_input()
}

#[cfg(test)]
mod tests {
    use super::guarded;

    #[test]
    fn only_the_charts_own_words_are_quoted() {
        let templates = r#"{{ required "give the old password" .x }} {{ fail (printf "a weak password: %s" .y) }}"#;
        let first_note = |said: &str| guarded("shop", said, templates, "secrets").findings[0].notes[0].clone();
        let at = "Error: execution error at (shop/templates/a.yaml:3:4):";
        assert_eq!(
            first_note(&format!("{at} give the old password")),
            "shop/templates/a.yaml:3:4: give the old password"
        );
        assert_eq!(
            first_note(&format!("{at} a weak password: SESAME")),
            "shop/templates/a.yaml:3:4: a weak password: ..."
        );
        assert_eq!(
            first_note("Error: YAML parse error on shop/templates/a.yaml: sesame"),
            "it fails in shop/templates/a.yaml"
        );
    }
}
