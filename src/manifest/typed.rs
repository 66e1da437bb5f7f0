//! Reads lockstep's own YAML files into typed fields, with messages that name the line and the next step.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{read_values, text, yaml};
use crate::diagnostic::{Finding, Place, Result, nearest};

const MOST_BYTES: usize = 16 << 20;
/// As deep as the keys of lockstep's formats go.
const DEEPEST_KEY: usize = 7;

/// One YAML document.
pub struct Document {
    file: Arc<str>,
    text: String,
    /// As kubectl and Helm would read it. Parts that are meant for them are taken from here.
    pub tree: Value,
}

/// The line of each key and list item.
pub struct Lines {
    file: Arc<str>,
    lines: HashMap<String, usize>,
}

impl Document {
    /// `on_conflict` is the hint for a file with merge conflict markers.
    pub fn new(file: &str, bytes: &[u8], on_conflict: &str) -> Result<Self> {
        let file: Arc<str> = file.into();
        let refuse =
            |cause: &str, hint: &str| Finding::error(cause).at(Place::file(file.clone())).hint(hint).bad_input();
        if bytes.len() > MOST_BYTES {
            return Err(refuse("the file is larger than 16 MiB", "check that this is the right file"));
        }
        let text = text::decode(&file, bytes).map_err(Finding::bad_input)?;
        if let Some(line) = text.lines().position(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")) {
            let finding = Finding::error("the file holds merge conflict markers");
            return Err(finding.at(Place::line(file, line + 1)).hint(on_conflict).bad_input());
        }
        match <[Value; 1]>::try_from(read_values(&file, text.as_bytes())?) {
            Ok([tree]) if tree.is_object() => Ok(Self { text: only_document(&text), file, tree }),
            Ok(_) => Err(refuse("the file is not a map of keys", "check that this is the right file")),
            Err(all) if all.is_empty() => Err(refuse("the file is empty", "restore it, or delete it and start again")),
            Err(_) => Err(refuse("the file holds more than one YAML document", "join them; manifests go after -f")),
        }
    }

    /// A string field gets the text as written, so `1.10` and `12345e7` do not become numbers.
    pub fn typed<T: DeserializeOwned>(&self, hint: &str) -> Result<T> {
        serde_yaml::from_str(&self.text).map_err(|error| {
            let place = match error.location() {
                Some(location) => Place::line(self.file.clone(), location.line()),
                None => Place::file(self.file.clone()),
            };
            let message = error.to_string();
            explain(message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause), hint).at(place).bad_input()
        })
    }

    pub fn lines(&self) -> Lines {
        let mut lines = HashMap::new();
        yaml::lines(&self.text, DEEPEST_KEY, &mut |path, line| lines.extend([(path.into(), line)]));
        Lines { file: self.file.clone(), lines }
    }
}

/// Blanks the markers, since an empty document before or after the one that counts would be refused.
fn only_document(text: &str) -> String {
    let is_marker = |line: &str| {
        line.strip_prefix("---").is_some_and(|rest| matches!(rest.trim().chars().next(), None | Some('#')))
    };
    text.split_inclusive('\n').map(|line| if is_marker(line) { "\n" } else { line }).collect()
}

impl Lines {
    /// Where the JSON pointer leads, or else the nearest thing above it.
    pub fn place(&self, pointer: &str) -> Place {
        match (self.lines.get(pointer), pointer.rsplit_once('/')) {
            (Some(line), _) => Place::line(self.file.clone(), *line),
            (None, Some((parent, _))) => self.place(parent),
            (None, None) => Place::file(self.file.clone()),
        }
    }
}

fn explain(cause: &str, hint: &str) -> Finding {
    if let Some((_, rest)) = cause.split_once("unknown field `") {
        let (key, expected) = rest.split_once("`, ").unwrap_or((rest, ""));
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        return Finding::error(format!("unknown key `{key}`")).hint(match nearest(key, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the keys here are {}", known.join(", ")),
        });
    }
    // serde quotes a value of the wrong type, and it could be a URL with a password.
    if let Some((path, rest)) = cause.split_once("invalid type: ") {
        let expected = rest.rsplit_once(", expected ").map_or("something else", |(_, expected)| expected);
        let expected = if expected.starts_with("struct ") { "a map" } else { expected };
        return Finding::error(format!("{path}expected {}", expected.replace("sequence", "list"))).hint(hint);
    }
    match cause.split_once("; ") {
        Some((cause, hint)) => Finding::error(cause).hint(hint),
        None => Finding::error(cause.replace("missing field", "missing key")).hint(hint),
    }
}
