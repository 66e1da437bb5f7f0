//! A merged stack as YAML, with a comment on each line that names the value's file.

use serde_json::Value;

use super::printable;
use crate::manifest::{Json, write};
use crate::stack::merged::Merged;

/// A longer line does not move the other lines' comments.
const WIDEST: usize = 64;

pub fn text(Merged { stack, files }: &Merged) -> String {
    let all = lines(stack, files);
    let width = all.iter().map(|(line, _)| line.chars().count()).filter(|width| *width <= WIDEST).max().unwrap_or(0);
    let commented = |(line, file): &(String, &str)| match *file {
        "" => format!("{line}\n"),
        file => format!("{line:width$}  # {file}\n"),
    };
    printable(&String::from_iter(all.iter().map(commented)))
}

fn is_nested(value: &Value) -> bool {
    value.entries().next().is_some() || !value.items().is_empty()
}

fn scalar(value: &Value) -> String {
    Some(write::yaml(value).trim_end().to_owned())
        .filter(|text| !text.contains('\n'))
        .unwrap_or_else(|| write::json(value))
}

fn lines<'a>(value: &Value, files: &'a Value) -> Vec<(String, &'a str)> {
    if !is_nested(value) {
        return vec![(scalar(value), files.text())];
    }
    let mut all = Vec::new();
    for (position, item) in value.items().iter().enumerate() {
        let marks = ["- "].into_iter().chain(std::iter::repeat("  "));
        all.extend(
            marks.zip(lines(item, &files[position])).map(|(mark, (line, file))| (format!("{mark}{line}"), file)),
        );
    }
    let mut entries = Vec::from_iter(value.entries());
    entries.sort_by_key(|(key, _)| (*key != "name", *key == "bundles"));
    for (key, child) in entries {
        let (name, inner) = (scalar(&key.into()), lines(child, &files[key]).into_iter());
        if is_nested(child) {
            all.push((format!("{name}:"), ""));
            all.extend(inner.map(|(line, file)| (format!("  {line}"), file)));
        } else {
            all.extend(inner.map(|(line, file)| (format!("{name}: {line}"), file)));
        }
    }
    all
}
