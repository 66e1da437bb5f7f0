//! Lenient access to JSON. Manifests and server replies can hold anything, so nothing here can fail.

use json_patch::jsonptr::{PointerBuf, Token};
use serde_json::{Map, Value};

/// One step of a path into a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    Key(&'a str),
    Item(usize),
}

impl<'a> Step<'a> {
    pub fn key(&self) -> Option<&'a str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }

    /// The key nearest to the end of a path.
    pub fn last_key(path: &[Self]) -> Option<&'a str> {
        path.iter().rev().find_map(Self::key)
    }
}

/// The path as a JSON pointer (RFC 6901).
pub fn pointer<'a>(path: &[Step<'a>]) -> String {
    let token = |step: &Step<'a>| match *step {
        Step::Key(key) => Token::new(key),
        Step::Item(position) => position.into(),
    };
    PointerBuf::from_tokens(path.iter().map(token)).to_string()
}

pub trait Json {
    /// The string, or "" for anything else.
    fn text(&self) -> &str;
    /// The string, or `default` if it is empty or no string.
    fn text_or<'a>(&'a self, default: &'a str) -> &'a str;
    /// The items of a list, or none for anything else.
    fn items(&self) -> &[Value];
    /// The strings in a list.
    fn texts(&self) -> impl Iterator<Item = &str> + Clone;
    /// The entries of a map, or none for anything else.
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;
    /// Visits this value and everything in it, parents first.
    fn walk<'a>(&'a self, visit: &mut impl FnMut(&[Step<'a>], &'a Value));
    /// Sets a nested key, making maps on the way in place of anything else.
    fn set(&mut self, keys: &[&str], value: Value);
    /// Takes out what a JSON pointer names. As in `Value::pointer`, and unlike in `jsonptr`, a lone `~` stands for itself.
    fn remove_at(&mut self, pointer: &str) -> Option<Value>;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or("")
    }

    fn text_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.as_str().filter(|text| !text.is_empty()).unwrap_or(default)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.items().iter().filter_map(Value::as_str)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    fn walk<'a>(&'a self, visit: &mut impl FnMut(&[Step<'a>], &'a Value)) {
        walk(self, &mut Vec::new(), visit);
    }

    fn set(&mut self, keys: &[&str], value: Value) {
        let Some((key, rest)) = keys.split_first() else { return *self = value };
        if !self.is_object() {
            *self = Value::Object(Map::new());
        }
        self[*key].set(rest, value);
    }

    fn remove_at(&mut self, pointer: &str) -> Option<Value> {
        let (parent, last) = pointer.rsplit_once('/')?;
        match self.pointer_mut(parent)? {
            Value::Object(map) => map.remove(&last.replace("~1", "/").replace("~0", "~")),
            Value::Array(items) => last.parse().ok().filter(|at| *at < items.len()).map(|at| items.remove(at)),
            _ => None,
        }
    }
}

fn walk<'a>(value: &'a Value, path: &mut Vec<Step<'a>>, visit: &mut impl FnMut(&[Step<'a>], &'a Value)) {
    visit(path, value);
    let keys = value.entries().map(|(key, child)| (Step::Key(key), child));
    let items = value.items().iter().enumerate().map(|(position, child)| (Step::Item(position), child));
    for (step, child) in keys.chain(items) {
        path.push(step);
        walk(child, path, visit);
        path.pop();
    }
}
