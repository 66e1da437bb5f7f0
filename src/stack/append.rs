//! Adds an entry to the text of a stack file or takes one out, and leaves every other line as it is.

use serde_json::Value;

use crate::manifest::{self, Json, write};

/// The keys of an entry, in the order to write them.
pub type Keys = Vec<(&'static str, Value)>;

/// The entry as an item of a list, with no indentation.
pub fn item(keys: &Keys) -> String {
    let yaml: String =
        keys.iter().map(|(key, value)| write::yaml(&Value::from_iter([(*key, value.clone())]))).collect();
    yaml.lines()
        .enumerate()
        .map(|(position, line)| format!("{} {line}\n", if position == 0 { '-' } else { ' ' }))
        .collect()
}

/// None if `bundles` is not written as a block list, or if its last value would change.
/// The caller reads the result again, to be sure of it.
pub fn append(text: &str, keys: &Keys) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let start = lines.iter().position(|line| after_key(line).is_some()).unwrap_or_else(|| {
        lines.push("bundles:".into());
        lines.len() - 1
    });
    match after_key(&lines[start])? {
        rest if is_empty(&rest) => {}
        rest => lines[start] = format!("bundles:{}", rest.strip_prefix("[]").filter(|comment| is_empty(comment))?),
    }
    let block: Vec<&String> = lines[start + 1..].iter().take_while(|line| is_inside(line)).collect();
    let first = block.iter().find(|line| !is_empty(line));
    let indent: String = first.map_or("  ", |line| &line[..line.len() - line.trim_start().len()]).into();
    // A comment at the margin belongs to whatever comes next.
    let length =
        block.iter().rposition(|line| !line.trim().is_empty() && !line.starts_with('#')).map_or(0, |last| last + 1);
    let blank = block[length..].iter().take_while(|line| line.trim().is_empty()).count();
    let insert = |end: usize| {
        let mut lines = lines.clone();
        lines.splice(end..end, item(keys).lines().map(|line| format!("{indent}{line}")));
        lines.join(newline) + newline
    };
    // After a `|+` scalar, blank lines are part of its value.
    let before = bundles(text);
    [length, length + blank]
        .into_iter()
        .map(|length| insert(start + 1 + length))
        .find(|longer| bundles(longer).starts_with(&before))
}

/// Comments around the entry stay. None if `bundles` is not written as a block list, or if another entry would change.
pub fn remove(text: &str, position: usize) -> Option<String> {
    let mut lines = Vec::from_iter(text.split_inclusive('\n').map(String::from));
    let start = lines.iter().position(|line| after_key(line).is_some())?;
    let depth = |line: &str| line.len() - line.trim_start().len();
    let block = lines.iter().enumerate().skip(start + 1).take_while(|(_, line)| is_inside(line.trim_end()));
    let block = Vec::from_iter(block.filter(|(_, line)| !line.trim().is_empty()));
    let margin = depth(block.iter().find(|(_, line)| !is_empty(line))?.1);
    let is_item = |line: &str| depth(line) == margin && !is_empty(line);
    let (first, _) = *block.iter().filter(|(_, line)| is_item(line)).nth(position)?;
    let rest = block.iter().filter(|(at, _)| *at > first).take_while(|(_, line)| !is_item(line));
    let last = rest.filter(|(_, line)| depth(line) > margin).last().map_or(first, |(at, _)| *at);
    lines.drain(first..=last);
    let mut expected = bundles(text);
    (position < expected.len()).then(|| expected.remove(position))?;
    if expected.is_empty() {
        lines[start] = lines[start].replacen(':', ": []", 1);
    }
    Some(lines.concat())
        .filter(|shorter| manifest::read_values("", shorter.as_bytes()).is_ok() && bundles(shorter) == expected)
}

fn after_key(line: &str) -> Option<String> {
    Some(line.strip_prefix("bundles")?.trim_start().strip_prefix(':')?.trim_start().into())
}

fn is_empty(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

fn is_inside(line: &str) -> bool {
    is_empty(line) || line.starts_with(' ') || line.starts_with("- ") || line == "-"
}

fn bundles(text: &str) -> Vec<Value> {
    let documents = manifest::read_values("", text.as_bytes()).unwrap_or_default();
    documents.first().map_or_else(Vec::new, |document| document["bundles"].items().to_vec())
}

#[cfg(test)]
mod tests {
    fn append(text: &str) -> Option<String> {
        super::append(text, &vec![("use", "b".into()), ("version", "1.10".into())])
    }

    #[test]
    fn follows_the_layout_of_the_file() {
        let added = "  - use: b\n    version: \"1.10\"\n";
        assert_eq!(append("name: a").unwrap(), format!("name: a\nbundles:\n{added}"));
        assert_eq!(append("bundles: [] # none\nname: a\n").unwrap(), format!("bundles: # none\n{added}name: a\n"));
        assert_eq!(
            append("bundles:\r\n- use: a # first\r\n\r\n# why\r\nname: a\r\n").unwrap(),
            "bundles:\r\n- use: a # first\r\n- use: b\r\n  version: \"1.10\"\r\n\r\n# why\r\nname: a\r\n"
        );
        assert_eq!(append("bundles: [{use: a}]\n"), None);
    }

    #[test]
    fn removing_undoes_adding_and_keeps_the_comments_around_an_entry() {
        for (text, position) in
            [("bundles: [] # none\nname: a\n", 0), ("bundles:\r\n- use: a # first\r\n\r\n# why\r\nname: a\r\n", 1)]
        {
            assert_eq!(super::remove(&append(text).unwrap(), position).unwrap(), text);
        }
        let text = "bundles:\n  # a\n  - use: a\n    # its own\n\n    name: x\n\n  # b\n  - use: b";
        assert_eq!(super::remove(text, 0).unwrap(), "bundles:\n  # a\n\n  # b\n  - use: b");
        assert_eq!(super::remove("bundles: [{use: a}]\n", 0), None);
        assert_eq!(super::remove("bundles:\n- {use: a, namespace: &n x}\n- {use: b, namespace: *n}\n", 0), None);
    }

    #[test]
    fn leaves_a_last_block_scalar_as_it_is() {
        let (start, added) = ("bundles:\n- use: a\n  description: ", "- use: b\n  version: \"1.10\"\n");
        assert_eq!(
            append(&format!("{start}|+\n    text\n\n\n# why\nname: a\n")).unwrap(),
            format!("{start}|+\n    text\n\n\n{added}# why\nname: a\n")
        );
        assert_eq!(append(&format!("{start}|\n    text\n\n")).unwrap(), format!("{start}|\n    text\n{added}\n"));
    }
}
