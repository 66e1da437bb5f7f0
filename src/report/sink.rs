//! The one way out of the program. It learns secrets and waivers from events, and applies them to all that leaves.

use std::io::{ErrorKind, Write};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;

use crate::check;
use crate::diagnostic::{Finding, Result, Waiver};
use crate::event::Event;
use crate::redact::Redactor;

/// JSON fields that programs match on. They hold an identity or one of lockstep's own words, and never free text.
const IDENTIFIERS: [&str; 16] = [
    "action",
    "bundle",
    "check",
    "file",
    "from",
    "health",
    "id",
    "image",
    "name",
    "object",
    "outcome",
    "result",
    "severity",
    "source",
    "to",
    "validation",
];

/// There is one for the process, as there is one stdout.
static SINK: LazyLock<RwLock<Sink>> = LazyLock::new(RwLock::default);

#[derive(Default)]
struct Sink {
    redactor: Redactor,
    waivers: Vec<Waiver>,
    is_quiet: bool,
}

fn sink() -> RwLockReadGuard<'static, Sink> {
    SINK.read().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn set_quiet(is_quiet: bool) {
    SINK.write().unwrap_or_else(PoisonError::into_inner).is_quiet = is_quiet;
}

/// The event, if it is to be shown.
pub(super) fn admit(event: Event) -> Option<Event> {
    let change = || SINK.write().unwrap_or_else(PoisonError::into_inner);
    match event {
        Event::Secrets(values) => change().redactor.learn(values),
        Event::Names(names) => change().redactor.spare(names),
        Event::Waivers(waivers) => change().waivers = waivers,
        Event::Warning(warning) if is_waived(&warning) => {}
        shown => return Some(shown),
    }
    None
}

/// Whether to leave a warning out. What blocks has met its waivers before, in a verdict.
pub(super) fn is_waived(finding: &Finding) -> bool {
    finding.is_warning() && check::is_covered(finding, &sink().waivers)
}

pub(super) fn with_redactor<T>(work: impl FnOnce(&Redactor) -> T) -> T {
    work(&sink().redactor)
}

/// Writes a result to stdout.
pub fn print(text: &str) -> Result<()> {
    print_verbatim(&with_redactor(|redactor| redactor.document(text)))
}

/// For a result that only says that all went well, and that `-q` leaves out.
pub fn print_success(text: &str) -> Result<()> {
    let is_quiet = sink().is_quiet;
    if is_quiet { Ok(()) } else { print(text) }
}

/// For `render`, and for a result that was redacted part by part. A reader that has gone away is no error.
pub(super) fn print_verbatim(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Finding::error(format!("cannot write to stdout: {error}")).failed())
        }
        _ => Ok(()),
    }
}

/// Writes a JSON document to stdout.
pub fn print_json(body: &impl Serialize) -> Result<()> {
    let text = document(body)?;
    print_verbatim(&with_redactor(|redactor| redact_strings(&text, redactor)))
}

/// The fields of `body`, after `"format": 1`.
pub(super) fn document(body: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        format: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    serde_json::to_string_pretty(&Document { format: 1, body })
        .map(|text| text + "\n")
        .map_err(|error| Finding::error(format!("cannot write JSON: {error}")).failed())
}

/// Redacts within each string of indented JSON, which has at most one a line. Keys and numbers stay.
fn redact_strings(json: &str, redactor: &Redactor) -> String {
    static LINE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"(?m)^( *(?:"([\w-]+)": )?)(".*")"#).ok());
    let redact = |line: &Captures<'_>| {
        let key = line.get(2).map_or("", |key| key.as_str());
        // A key whose value is no string looks like an item of a list, but for the colon after it.
        let is_key = line.get(0).is_some_and(|whole| json[whole.end()..].starts_with(':'));
        match serde_json::from_str::<String>(&line[3]) {
            Ok(text) if !is_key && !IDENTIFIERS.contains(&key) => {
                let shown = if key == "diff" { redactor.document(&text) } else { redactor.message(&text) };
                format!("{}{}", &line[1], Value::from(shown))
            }
            _ => line[0].into(),
        }
    };
    LINE.as_ref().map_or_else(String::new, |line| line.replace_all(json, redact).into())
}

/// Writes a line to stderr. A closed stderr must not stop an install halfway.
pub fn say(text: &str) {
    let text = with_redactor(|redactor| redactor.document(text));
    let _ = writeln!(std::io::stderr().lock(), "{text}");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_keeps_its_keys_numbers_and_identifiers_whatever_the_secrets_are() {
        let mut redactor = Redactor::default();
        redactor.learn(["failed", "notes", "4711", "a\": \"b", "\",\n"].map(String::from));
        let body = |notes: [&str; 3]| json!({"result": "failed", "failed": 4711, "message": notes[0], "notes": notes});
        let text = document(&body(["it failed", "a\": \"b", "pin 4711"])).unwrap();
        let expected = document(&body(["it (hidden)", "(hidden)", "pin (hidden)"])).unwrap();
        assert_eq!(redact_strings(&text, &redactor), expected);
    }
}
