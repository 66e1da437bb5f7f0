//! Finds secret values in text, however they are spelt.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::manifest::Json;

pub const HIDDEN: &str = "(hidden)";
/// A shorter value is removed only where it stands alone: `1` or `on` is part of too many words.
const SHORTEST_ANYWHERE: usize = 6;
/// Only the start of each spelling is indexed, since a Secret can hold a megabyte.
const INDEXED_BYTES: usize = 32;

#[derive(Default)]
pub struct Redactor {
    values: Vec<String>,
    /// Built at the first search. Most runs have nothing to say that needs one.
    index: OnceLock<Option<SearchIndex>>,
}

struct SearchIndex {
    starts: AhoCorasick,
    /// For each pattern of `starts`, the spellings that begin with it.
    spellings: Vec<Vec<String>>,
}

impl Redactor {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        Self { values: values.into_iter().filter(|value| !value.trim().is_empty()).collect(), index: OnceLock::new() }
    }

    /// The text without any of the values: as they are, in base64, quoted as in JSON, or as Go prints bytes.
    pub fn text(&self, text: &str) -> String {
        let (mut shown, mut end) = (String::new(), 0);
        for range in self.find(text) {
            if range.start >= end {
                shown += &text[end..range.start];
                shown += HIDDEN;
            }
            end = end.max(range.end);
        }
        shown + &text[end..]
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// Sorted by their start. They may overlap.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.values.is_empty() || text.is_empty() {
            return Vec::new();
        }
        // With too many values to index, nothing is known to be safe.
        let Some(index) = self.index.get_or_init(|| SearchIndex::of(&self.values)) else {
            return std::iter::once(0..text.len()).collect();
        };
        let stands_alone = |range: &Range<usize>| {
            !text[..range.start].ends_with(char::is_alphanumeric)
                && !text[range.end..].starts_with(char::is_alphanumeric)
        };
        let mut found = Vec::new();
        for start in index.starts.find_overlapping_iter(text) {
            let whole = index.spellings[start.pattern()].iter().filter(|one| text[start.start()..].starts_with(*one));
            let ranges = whole.map(|spelling| start.start()..start.start() + spelling.len());
            found.extend(ranges.filter(|range| range.len() >= SHORTEST_ANYWHERE || stands_alone(range)));
        }
        found.sort_by_key(|range| range.start);
        found
    }
}

impl SearchIndex {
    fn of(values: &[String]) -> Option<Self> {
        let mut by_start = BTreeMap::<_, Vec<_>>::new();
        for spelling in values.iter().flat_map(|value| spellings(value)).collect::<BTreeSet<_>>() {
            by_start.entry(spelling.bytes().take(INDEXED_BYTES).collect::<Vec<_>>()).or_default().push(spelling);
        }
        Some(Self { starts: AhoCorasick::new(by_start.keys()).ok()?, spellings: by_start.into_values().collect() })
    }
}

fn spellings(value: &str) -> Vec<String> {
    let escape = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let quoted = escape(value);
    let by_go = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let bytes = |spell: fn(u8) -> String, gap: &str| value.bytes().map(spell).collect::<Vec<_>>().join(gap);
    let mut all = vec![STANDARD.encode(value), escape(&quoted), escape(&by_go), quoted, by_go, value.trim().into()];
    if value.len() > 1 {
        all.extend([bytes(|byte| byte.to_string(), " "), bytes(|byte| format!("{byte:#x}"), ", ")]);
    }
    all.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_ANYWHERE).map(String::from));
    all
}

/// The values of a Secret, as written and decoded. Any other object has none.
pub fn secret_values(object: &Value) -> Vec<String> {
    let mut values = Vec::new();
    for field in ["data", "stringData"].into_iter().filter(|_| object["kind"] == "Secret") {
        object[field].walk(&mut |_, value| match value {
            Value::String(written) => {
                let decoded = STANDARD.decode(written.replace(['\r', '\n'], "")).ok();
                values.extend(decoded.and_then(|bytes| String::from_utf8(bytes).ok()));
                values.push(written.clone());
            }
            Value::Number(number) => values.push(number.to_string()),
            _ => {}
        });
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_loses_every_spelling_of_a_secret() {
        let redact = |text, object| Redactor::new(secret_values(&object)).text(text);
        let secret =
            json!({"kind": "Secret", "data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "x\"<y>\"z", "c": 42}});
        let message = r#"hunter2 aHVudGVyMg== "x\"\u003cy\u003e\"z" [104 117 110 116 101 114 50] Value:42 code 422"#;
        assert_eq!(redact(message, secret), r#"(hidden) (hidden) "(hidden)" [(hidden)] Value:(hidden) code 422"#);
        assert_eq!(redact("hunter2", json!({"kind": "ConfigMap", "data": {"a": "hunter2"}})), "hunter2");
    }

    #[test]
    fn values_that_overlap_or_begin_alike_are_removed_whole() {
        let long = |end| format!("{}{end}", "é".repeat(40));
        let redactor = Redactor::new(["first-half".into(), "half-second".into(), long("one"), long("two")]);
        assert_eq!(redactor.text("a first-half-second b"), "a (hidden) b");
        assert_eq!(redactor.text(&format!("{} {}", long("two"), long("three"))), format!("(hidden) {}", long("three")));
    }
}
