//! The forms in which a secret value turns up in text.

use std::fmt::Write;

use crate::manifest::Json;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

use super::url;

/// Anything shorter is part of too many words.
pub const SHORTEST_ANYWHERE: usize = 6;

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// As it is, in base64, quoted as in JSON or a URL, and as Go prints bytes.
pub fn whole(value: &str) -> Vec<String> {
    let escape = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let quoted = escape(value);
    let by_go = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let (mut decimal, mut hexadecimal) = (String::new(), String::new());
    for byte in value.bytes() {
        let _ = (write!(decimal, " {byte}"), write!(hexadecimal, ", {byte:#x}"));
    }
    let mut all = vec![STANDARD.encode(value), escape(&quoted), escape(&by_go), quoted, by_go, value.trim().into()];
    all.extend([decimal.trim_start().into(), hexadecimal.trim_start_matches([',', ' ']).into()]);
    all.push(utf8_percent_encode(value, ESCAPED_IN_URLS).to_string());
    all.extend((0..3).filter(|_| value.len() >= SHORTEST_ANYWHERE).map(|offset| within_base64(value, offset)));
    all.extend(url::passwords(value).map(|range| value[range].into()));
    all.sort_unstable();
    all.dedup();
    all
}

/// The characters that the value alone decides, where it starts `offset` bytes into a group of three.
fn within_base64(value: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode(" ".repeat(offset) + value);
    encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].into()
}

/// What a program may quote of a file or a flag: one line, or what a line or a word assigns.
pub fn parts(value: &str) -> impl Iterator<Item = &str> {
    let assigned = value
        .lines()
        .chain(value.split_whitespace())
        .filter_map(|line| Some(line.split_once('=')?.1.trim().trim_matches(['"', '\''])));
    value
        .lines()
        .map(str::trim)
        .chain(assigned)
        .chain(credentials(value))
        .filter(|part| part.len() >= SHORTEST_ANYWHERE)
}

const CREDENTIAL: &str =
    r"(?i:passw|passphrase|pwd|secret|token|credential|(?:api|access|private|signing|encryption)[-_.]?key)";

/// What a text in YAML, JSON, INI or a connection string gives to keys that are named like credentials.
fn credentials(text: &str) -> impl Iterator<Item = &str> {
    static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(&format!(r#"{CREDENTIAL}[\w.-]*["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,;&}}]+))"#))
            .ok()
    });
    let found = ASSIGNMENT.iter().flat_map(move |pattern| pattern.captures_iter(text));
    found.filter_map(|groups| groups.iter().skip(1).flatten().next().map(|value| value.as_str()))
}

/// Whether someone's object may hold a credential here: in a variable or under a key that is named like one, or in a text.
pub fn may_hold_credential(value: &Value) -> bool {
    let assigns = |text: &str| credentials(text).next().is_some() || url::passwords(text).next().is_some();
    let is_named_so = |key: &str, text: &Value| {
        !key.ends_with("Name") && text.as_str().is_some_and(|text| assigns(&format!("{key}={text}")))
    };
    let mut is_found = false;
    value.walk(&mut |_, part| {
        is_found |= assigns(part.text())
            || is_named_so(part["name"].text(), &part["value"])
            || part.entries().any(|(key, text)| is_named_so(key, text));
    });
    is_found
}
