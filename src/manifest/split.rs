//! Cuts a file into documents before any is parsed, as kubectl does, so that they can be parsed in parallel.

use serde::de::IgnoredAny;

use super::text::newlines;

pub struct Document<'a> {
    pub text: &'a str,
    /// The number of lines before it.
    pub offset: usize,
    pub is_json: bool,
}

/// The documents, or the line of a `---` that is followed by content.
pub fn documents(text: &str) -> Result<Vec<Document<'_>>, usize> {
    json_stream(text).map_or_else(|| yaml_stream(text), Ok)
}

/// JSON objects one after another. Anything less is left to the YAML parser, which reads flow mappings.
fn json_stream(text: &str) -> Option<Vec<Document<'_>>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut documents = Vec::new();
    let (mut start, mut offset): (usize, usize) = (0, 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        let text = text.get(start..stream.byte_offset())?;
        documents.push(Document { text, offset, is_json: true });
        start += text.len();
        offset += newlines(text.as_bytes());
    }
    Some(documents)
}

fn yaml_stream(text: &str) -> Result<Vec<Document<'_>>, usize> {
    let mut documents = Vec::new();
    let mut push = |text, offset: usize| {
        let text = str::trim_start_matches(text, '\u{FEFF}');
        if !text.is_empty() {
            documents.push(Document { text, offset, is_json: false });
        }
    };
    let (mut start, mut offset, mut position): (usize, usize, usize) = (0, 0, 0);
    for (before, line) in text.split_inclusive('\n').enumerate() {
        // Joining files with `cat` leaves each one's byte order mark at the start of a line.
        if let Some(rest) = line.strip_prefix('\u{FEFF}').unwrap_or(line).strip_prefix("---") {
            if !(rest.trim().is_empty() || rest.trim().starts_with('#')) {
                return Err(before + 1);
            }
            push(&text[start..position], offset);
            (start, offset) = (position + line.len(), before + 1);
        }
        position += line.len();
    }
    push(&text[start..], offset);
    Ok(documents)
}
