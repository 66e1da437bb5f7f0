//! One YAML document to a JSON value, from the parser's events.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::pasted;
use super::scalar::{self, Scalar};

pub const MOST_NESTING: usize = 100;
/// What anchors and aliases may add to one document, counting a node as [`NODE`] bytes plus its text.
const MOST_COPIED: usize = 8 << 20;
const NODE: usize = 32;

/// Something wrong, at a line of the document.
#[derive(Debug)]
pub struct Problem {
    pub line: usize,
    pub cause: String,
    pub hint: &'static str,
    pub is_duplicate: bool,
}

pub struct Parsed {
    pub value: Value,
    /// The line of its first content.
    pub line: usize,
    pub warnings: Vec<Problem>,
    /// The bytes that aliases added.
    pub copied: usize,
}

pub fn parse(text: &str) -> Result<Parsed, Problem> {
    // kubectl ends every line, so a block scalar on an unfinished last line keeps its newline.
    let text: Cow<'_, str> = if text.ends_with('\n') { text.into() } else { format!("{text}\n").into() };
    let mut reader =
        Reader { text: &text, parser: parser(&text), anchors: HashMap::new(), warnings: Vec::new(), copied: 0 };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => break,
            (event, _) if !event.is_node() => {}
            (event, line) if root.is_none() => root = Some((reader.node(event, line, 0)?, line)),
            (_, line) => {
                return Err(problem(
                    line,
                    "kubectl would silently drop this document, which follows `...`",
                    "put `---` before it",
                ));
            }
        }
    }
    let (value, line) = root.unwrap_or((Value::Null, 1));
    Ok(Parsed { value, line, warnings: reader.warnings, copied: reader.copied })
}

fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

fn problem(line: usize, cause: impl Into<String>, hint: &'static str) -> Problem {
    Problem { line, cause: cause.into(), hint, is_duplicate: false }
}

fn malformed(text: &str, error: ScanError) -> Problem {
    let line = error.marker().line();
    let hint =
        pasted::hint(text, line).unwrap_or("check the indentation and the quotes on this line and the one above");
    problem(line, format!("invalid YAML: {}", error.info()), hint)
}

struct Anchored {
    value: Value,
    weight: usize,
    depth: usize,
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    warnings: Vec<Problem>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => Err(malformed(self.text, error)),
            None => Ok((Event::StreamEnd, 1)),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Value, Problem> {
        within_nesting(depth, line)?;
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => (scalar(text, style, tag.as_deref(), line)?, anchor),
            Event::SequenceStart(_, anchor, _) => (self.sequence(depth)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(depth)?, anchor),
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            _ => return Err(problem(line, "invalid YAML: a value is missing", "check the lines above")),
        };
        if anchor != 0 {
            let (weight, depth) = measure(&value);
            self.copy(weight, line)?;
            self.anchors.insert(anchor, Anchored { value: value.clone(), weight, depth });
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Value, Problem> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            return Err(problem(line, "this alias stands inside its own anchor", "write the value out"));
        };
        within_nesting(depth + anchored.depth, line)?;
        let (value, weight) = (anchored.value.clone(), anchored.weight);
        self.copy(weight, line).map(|()| value)
    }

    fn copy(&mut self, weight: usize, line: usize) -> Result<(), Problem> {
        self.copied += weight;
        if self.copied > MOST_COPIED {
            let cause = format!("aliases expand this document by more than {} MiB", MOST_COPIED >> 20);
            return Err(problem(line, cause, "look for aliases that repeat other aliases"));
        }
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::Array(items)),
                (event, line) => items.push(self.node(event, line, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut map = Map::new();
        // What `<<` brought in is there to be overridden.
        let mut merged = Vec::new();
        loop {
            let (event, line) = self.next()?;
            let merges = match &event {
                Event::MappingEnd => return Ok(Value::Object(map)),
                Event::Scalar(text, ScalarStyle::Plain, _, None) => text == "<<",
                Event::Scalar(text, _, _, Some(tag)) => {
                    text == "<<" && tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| name == "merge")
                }
                _ => false,
            };
            let key = key(self.node(event, line, depth + 1)?, line)?;
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth + 1)?;
            if merges {
                for source in merge_sources(value, line)? {
                    merged.extend(source.keys().cloned());
                    map.extend(source);
                }
                continue;
            }
            match map.entry(key) {
                serde_json::map::Entry::Vacant(entry) => drop(entry.insert(value)),
                serde_json::map::Entry::Occupied(mut entry) => {
                    if *entry.get() != value && !merged.contains(entry.key()) {
                        self.warnings.push(duplicate(entry.key(), line, depth)?);
                    }
                    entry.insert(value);
                }
            }
        }
    }
}

/// A key with two values: a warning, except at the top, where a whole object would be lost.
fn duplicate(key: &str, line: usize, depth: usize) -> Result<Problem, Problem> {
    if depth == 0 {
        let hint = "if a new object starts here or just above, put `---` before it";
        let cause = format!("`{key}` is given twice, and kubectl would silently drop the first");
        return Err(Problem { line, cause, hint, is_duplicate: true });
    }
    Ok(problem(
        line,
        format!("`{key}` is given twice, with different values; the last one counts"),
        "remove one of them",
    ))
}

fn within_nesting(depth: usize, line: usize) -> Result<(), Problem> {
    if depth > MOST_NESTING {
        return Err(problem(line, format!("values are nested more than {MOST_NESTING} deep"), "flatten the document"));
    }
    Ok(())
}

/// The maps to merge, the one that wins last.
fn merge_sources(value: Value, line: usize) -> Result<Vec<Map<String, Value>>, Problem> {
    let sources = if let Value::Array(items) = value { items } else { vec![value] };
    let map = |source: Value| match source {
        Value::Object(map) => Ok(map),
        _ => Err(problem(line, "`<<` needs a map, or a list of maps", "quote it if it is an ordinary key")),
    };
    sources.into_iter().rev().map(map).collect()
}

fn key(value: Value, line: usize) -> Result<String, Problem> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        Value::Null => Err(problem(line, "a key is empty or null", "give the key a name, or quote it")),
        _ => Err(problem(
            line,
            "a key is a map or a list",
            "if this is a `{{ template }}`, render it first; else quote it",
        )),
    }
}

fn scalar(text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Value, Problem> {
    let tag = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
    let misfit = || problem(line, "the value does not fit its `!!` tag", "correct the value, or remove the tag");
    let fits: fn(&Value) -> bool = match tag.as_deref() {
        None if style == ScalarStyle::Plain => |_| true,
        Some("int" | "float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        Some("binary") => {
            let packed: String = text.split_whitespace().collect();
            let bytes = base64::prelude::BASE64_STANDARD.decode(packed).map_err(|_| misfit())?;
            return String::from_utf8(bytes).map(Value::String).map_err(|_| {
                problem(
                    line,
                    "this `!!binary` value is not text, and kubectl would damage it",
                    "remove the tag to send the base64",
                )
            });
        }
        _ => return Ok(Value::String(text.into_owned())),
    };
    let value = match scalar::resolve(&text) {
        Scalar::Text => Value::String(text.into_owned()),
        Scalar::Value(value) => value,
        Scalar::NotFinite => return Err(problem(line, "JSON has no infinity and no NaN", "quote the value")),
    };
    if fits(&value) { Ok(value) } else { Err(misfit()) }
}

/// A value's weight and depth.
pub fn measure(value: &Value) -> (usize, usize) {
    let add = |(weight, depth): (usize, usize), (key, child): (usize, &Value)| {
        let (more, below) = measure(child);
        (weight + key + more, depth.max(below + 1))
    };
    match value {
        Value::String(text) => (NODE + text.len(), 0),
        Value::Array(items) => items.iter().map(|item| (0, item)).fold((NODE, 0), add),
        Value::Object(map) => map.iter().map(|(key, child)| (NODE + key.len(), child)).fold((NODE, 0), add),
        _ => (NODE, 0),
    }
}

/// Calls `visit` with the JSON pointer and the line of each key and item, down to `most_depth`.
pub fn lines(text: &str, most_depth: usize, visit: &mut impl FnMut(&str, usize)) {
    enum Open {
        /// With whether a key comes next.
        Map(bool),
        List(usize),
    }
    let mut open = Vec::new();
    let mut path = String::new();
    for (event, span) in parser(text).map_while(Result::ok) {
        let shown = open.len() <= most_depth;
        match open.last_mut() {
            Some((Open::Map(key_next), length)) if event.is_node() => {
                if *key_next && shown {
                    path.truncate(*length);
                    path += &super::pointer(&[super::Step::Key(event.scalar().map_or("", |(key, _)| key))]);
                    visit(&path, span.start.line());
                }
                *key_next = !*key_next;
            }
            Some((Open::List(position), length)) if event.is_node() && shown => {
                path.truncate(*length);
                path += &format!("/{position}");
                visit(&path, span.start.line());
                *position += 1;
            }
            _ => {}
        }
        match event {
            Event::MappingStart(..) => open.push((Open::Map(true), path.len())),
            Event::SequenceStart(..) => open.push((Open::List(0), path.len())),
            Event::MappingEnd | Event::SequenceEnd => drop(open.pop()),
            _ => {}
        }
    }
}
