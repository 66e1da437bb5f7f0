//! Values to text that kubectl and the API server read back unchanged.

use std::fmt::Write;

use serde_json::Value;

use super::Step;
use super::scalar::{self, Scalar};

/// A YAML parser looks only 1024 characters ahead for the colon after a key, unless `?` marks the key.
const LONGEST_PLAIN_KEY: usize = 1000;

/// Canonical JSON: sorted keys, no spaces.
pub fn json(value: &Value) -> String {
    json_with(value, &mut |_| None)
}

/// Canonical JSON in which `fill` may supply the text for a null, given its path.
pub(super) fn json_with<'f>(value: &Value, fill: &mut impl FnMut(&[Step<'_>]) -> Option<&'f str>) -> String {
    let mut out = String::new();
    json_into(&mut out, value, &mut Vec::new(), fill);
    out
}

fn json_into<'v, 'f>(
    out: &mut String,
    value: &'v Value,
    path: &mut Vec<Step<'v>>,
    fill: &mut impl FnMut(&[Step<'_>]) -> Option<&'f str>,
) {
    match value {
        Value::Null => out.push_str(fill(path).unwrap_or("null")),
        Value::String(text) => quoted(out, text),
        Value::Array(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                path.push(Step::Item(position));
                json_into(out, item, path, fill);
                path.pop();
            }
            out.push(']');
        }
        Value::Object(map) => {
            out.push('{');
            for (position, (key, child)) in map.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                quoted(out, key);
                out.push(':');
                path.push(Step::Key(key));
                json_into(out, child, path, fill);
                path.pop();
            }
            out.push('}');
        }
        other => out.push_str(&other.to_string()),
    }
}

/// The server parses an apply body as YAML even when it is JSON, and damages or refuses these when raw.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

/// A string that is both JSON and YAML. Emoji stay raw: YAML refuses surrogate pairs.
fn quoted(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| !(b' '..=b'~').contains(&byte) || byte == b'"' || byte == b'\\') {
        out.push_str(&rest[..at]);
        let mut characters = rest[at..].chars();
        match characters.next().unwrap_or_default() {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            special if needs_escape(special) => write!(out, "\\u{:04x}", u32::from(special)).unwrap_or_default(),
            other => out.push(other),
        }
        rest = characters.as_str();
    }
    out.push_str(rest);
    out.push('"');
}

/// One YAML document with sorted keys, ending in a newline. serde_yaml would leave `yes` and `1_000` unquoted.
pub fn yaml(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out
}

fn is_nested(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty())
}

/// Writes a value whose first line is already indented.
fn block(out: &mut String, value: &Value, indent: usize) {
    let pad = |out: &mut String, width: usize| out.extend(std::iter::repeat_n(' ', width));
    match value {
        Value::Array(items) if is_nested(value) => {
            for (position, item) in items.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::Object(map) if is_nested(value) => {
            for (position, (key, child)) in map.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                let start = out.len();
                inline(out, key);
                if out.len() - start > LONGEST_PLAIN_KEY {
                    out.insert_str(start, "? ");
                    out.push('\n');
                    pad(out, indent);
                }
                out.push_str(if is_nested(child) { ":\n" } else { ": " });
                let inner = if child.is_array() { indent } else { indent + 2 };
                pad(out, if is_nested(child) { inner } else { 0 });
                block(out, child, inner);
            }
        }
        Value::String(text) if indent > 0 && fits_literal(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.push_str(line);
                out.push('\n');
            }
        }
        Value::String(text) => {
            inline(out, text);
            out.push('\n');
        }
        other => writeln!(out, "{other}").unwrap_or_default(),
    }
}

fn fits_literal(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && body.starts_with(|first: char| !first.is_whitespace())
        && body.rsplit('\n').next().is_some_and(|last| !last.trim().is_empty())
        && !text.contains(|character: char| needs_escape(character) && !matches!(character, '\n' | '\t'))
}

fn inline(out: &mut String, text: &str) {
    // Other readers take more for dates and numbers than kubectl does.
    let numeric = text.starts_with(|first: char| first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b":-+._ eETZ".contains(&byte));
    let plain = text.starts_with(|first: char| first.is_ascii_alphanumeric() || matches!(first, '/' | '_'))
        && !text.ends_with(|last: char| last == ':' || last.is_whitespace())
        && !(numeric || text.contains(": ") || text.contains(" #") || text.contains(needs_escape))
        && matches!(scalar::resolve(text), Scalar::Text);
    if plain { out.push_str(text) } else { quoted(out, text) }
}
