//! Reads another tool's settings, and notes which were read. So whatever no importer knows is named, and not dropped.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::candidate::{Candidate, Found};
use crate::diagnostic::{Check, Finding, Place};
use crate::manifest::{self, Json, Object, Step};

/// An object of Argo CD or Flux, from a file or from the cluster.
pub struct Input {
    pub object: Object,
    /// Null in a file.
    pub status: Value,
}

pub struct Reader<'a> {
    value: &'a Value,
    pub label: String,
    place_of: Box<dyn Fn(&str) -> Place + 'a>,
    read: RefCell<BTreeSet<String>>,
    warnings: RefCell<Vec<Finding>>,
}

impl<'a> Reader<'a> {
    pub fn new(value: &'a Value, label: String, place_of: impl Fn(&str) -> Place + 'a) -> Self {
        Self { value, label, place_of: Box::new(place_of), read: RefCell::default(), warnings: RefCell::default() }
    }

    pub fn of(object: &'a Object) -> Self {
        let label = format!(
            "{} {}",
            object.id.kind,
            [&*object.id.namespace, &object.id.name].join("/").trim_start_matches('/')
        );
        let reader = Self::new(object.value(), label, |pointer| object.place_of(pointer));
        reader.skip("", &["apiVersion", "kind", "metadata", "status"]);
        reader
    }

    /// Without marking it as read.
    pub fn peek(&self, pointer: &str) -> &'a Value {
        self.value.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub fn take(&self, pointer: &str) -> &'a Value {
        self.read.borrow_mut().insert(pointer.into());
        self.peek(pointer)
    }

    pub fn text(&self, pointer: &str) -> &'a str {
        self.take(pointer).text()
    }

    /// A pointer to each item of a list.
    pub fn items(&self, pointer: &str) -> Vec<String> {
        (0..self.peek(pointer).items().len()).map(|item| format!("{pointer}/{item}")).collect()
    }

    /// For keys that say nothing.
    pub fn skip(&self, below: &str, keys: &[&str]) {
        keys.iter().for_each(|key| _ = self.take(&format!("{below}/{key}")));
    }

    pub fn warn(&self, pointer: &str, message: impl std::fmt::Display, hint: &str) {
        let finding = Finding::warning(Check::NotImported, format!("{}: {message}", self.label));
        self.warnings.borrow_mut().push(finding.at((self.place_of)(pointer)).hint(hint));
    }

    pub fn refuse(&self, pointer: &str, cause: impl std::fmt::Display, hint: &str) -> Finding {
        Finding::error(format!("{} is not imported: {cause}", self.label)).at((self.place_of)(pointer)).hint(hint)
    }

    /// Adds the result to `found`, with a warning for each setting that was not read. Those whose key is among `tool_settings`
    /// are only listed.
    pub fn finish(self, result: Result<Vec<Candidate>, Finding>, tool_settings: &[&str], found: &mut Found) {
        let mut candidates = match result {
            Ok(candidates) => candidates,
            Err(failure) => return found.failures.push(failure),
        };
        self.name_the_rest(self.value, &mut Vec::new(), tool_settings, found);
        candidates.iter_mut().for_each(|candidate| candidate.place = Some((self.place_of)("")));
        candidates.first_mut().into_iter().for_each(|first| first.warnings.append(&mut self.warnings.borrow_mut()));
        found.candidates.extend(candidates);
    }

    fn name_the_rest(&self, value: &'a Value, path: &mut Vec<Step<'a>>, tool_settings: &[&str], found: &mut Found) {
        let pointer = manifest::pointer(path);
        let is_empty = value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty);
        let is_opened = self.read.borrow().iter().any(|read| read.starts_with(&format!("{pointer}/")));
        match path.last() {
            _ if is_empty || self.read.borrow().contains(&pointer) => {}
            Some(Step::Key(key)) if tool_settings.contains(key) => _ = found.tool_settings.insert(key.to_string()),
            _ if is_opened => {
                let items = value.items().iter().enumerate().map(|(position, item)| (Step::Item(position), item));
                for (step, child) in value.entries().map(|(key, child)| (Step::Key(key), child)).chain(items) {
                    path.push(step);
                    self.name_the_rest(child, path, tool_settings, found);
                    path.pop();
                }
            }
            _ => {
                let hint = "if it changes the objects, `lockstep diff --adopt` shows how; do the same with values or `patches`";
                self.warn(&pointer, format!("{} is not carried over", super::values::spelt(path)), hint);
            }
        }
    }
}
