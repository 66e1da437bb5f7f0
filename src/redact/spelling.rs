//! The forms in which a secret value turns up in text.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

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

/// What a program may quote of a file or a flag: one line, or what a line assigns.
pub fn parts(value: &str) -> impl Iterator<Item = &str> {
    let assigned = value.lines().filter_map(|line| Some(line.split_once('=')?.1.trim().trim_matches(['"', '\''])));
    value.lines().map(str::trim).chain(assigned).filter(|part| part.len() >= SHORTEST_ANYWHERE)
}
