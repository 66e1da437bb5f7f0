//! Bytes to text, however an editor saved them.

use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::UTF_8;

use crate::diagnostic::{Finding, Place};

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub fn decode<'a>(file: &Arc<str>, bytes: &'a [u8]) -> Result<Cow<'a, str>, Finding> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if is_malformed {
        let cause = match (encoding == UTF_8, bytes.len() % 2) {
            (true, _) => "this line is not UTF-8 text",
            (false, 0) => "this line is not valid UTF-16",
            (false, _) => "the UTF-16 text ends inside a character",
        };
        return Err(refusal(file, text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or("").as_bytes(), cause));
    }
    // With CR alone ending its lines, a file would be one line to all that count them or look for `---`.
    let is_one_line = !text.trim_end().contains('\n') && text.contains('\r');
    let text = if is_one_line { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text };
    match text.find('\0') {
        Some(at) => {
            Err(refusal(file, &text.as_bytes()[..at], "this is binary data, or UTF-16 with no byte order mark"))
        }
        None => Ok(text),
    }
}

fn refusal(file: &Arc<str>, before: &[u8], cause: &str) -> Finding {
    Finding::error(cause).at(Place::line(file.clone(), 1 + newlines(before))).hint("save the file as UTF-8")
}

pub(super) fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
