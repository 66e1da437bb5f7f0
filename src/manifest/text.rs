//! Bytes to text, however an editor saved them.

use std::borrow::Cow;
use std::sync::Arc;

use crate::diagnostic::{Finding, Place};

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub fn decode<'a>(file: &Arc<str>, bytes: &'a [u8]) -> Result<Cow<'a, str>, Finding> {
    let text: Cow<'a, str> = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(file, rest, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, rest @ ..] => utf16(file, rest, u16::from_be_bytes)?.into(),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => std::str::from_utf8(rest)
            .map_err(|error| refusal(file, &rest[..error.valid_up_to()], "this line is not UTF-8 text"))?
            .into(),
    };
    // With CR alone ending its lines, a file would be one line to all that count them or look for `---`.
    let is_one_line: bool = !text.trim_end().contains('\n') && text.contains('\r');
    let text: Cow<'a, str> = if is_one_line { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text };
    match text.find('\0') {
        Some(at) => {
            Err(refusal(file, &text.as_bytes()[..at], "this is binary data, or UTF-16 with no byte order mark"))
        }
        None => Ok(text),
    }
}

fn utf16(file: &Arc<str>, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Finding> {
    let (pairs, odd): (&[[u8; 2]], &[u8]) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| refusal(file, text.as_bytes(), "this line is not valid UTF-16"))?);
    }
    if odd.is_empty() {
        Ok(text)
    } else {
        Err(refusal(file, text.as_bytes(), "the UTF-16 text ends inside a character"))
    }
}

fn refusal(file: &Arc<str>, before: &[u8], cause: &str) -> Finding {
    Finding::error(cause).at(Place::line(file.clone(), 1 + newlines(before))).hint("save the file as UTF-8")
}

pub(super) fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
