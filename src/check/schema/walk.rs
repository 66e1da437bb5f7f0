//! A value against a structural schema, as server-side apply reads one. CEL rules, formats, and `oneOf` and its
//! like are left to the server.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::scalar::{self, Patterns};
use crate::diagnostic::nearest;
use crate::manifest::{Json, Step, pointer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A field that the server refuses.
    Unknown,
    /// A field that the server prunes: one below a part of the schema that keeps unknown fields.
    Dropped,
    Type,
    Missing,
    /// Out of bounds, which is judged after mutating webhooks have run.
    Invalid,
    /// It cannot even be decoded.
    Malformed,
    Duplicate,
}

/// Its message names fields and bounds, and no value but a list's key.
#[derive(Debug)]
pub struct Problem {
    pub fault: Fault,
    pub pointer: String,
    pub message: String,
    pub hint: String,
}

pub struct Validator<'s> {
    definitions: &'s Map<String, Value>,
    patterns: Patterns,
    problems: Vec<Problem>,
}

#[derive(Clone, Copy)]
struct Mode {
    /// Whether `required` and the bounds count. For built-in kinds they do not say what the server enforces.
    bounds: bool,
    below_open: bool,
}

const BUILTIN: Mode = Mode { bounds: false, below_open: false };

/// `spec.ports[0].name`
fn dotted(path: &[Step<'_>]) -> String {
    let step = |(depth, step): (usize, &Step<'_>)| match step {
        Step::Key(key) if depth == 0 => (*key).into(),
        Step::Key(key) => format!(".{key}"),
        Step::Item(at) => format!("[{at}]"),
    };
    path.iter().enumerate().map(step).collect()
}

impl<'s> Validator<'s> {
    pub fn new(definitions: &'s Map<String, Value>) -> Self {
        Self { definitions, patterns: Patterns::new(), problems: Vec::new() }
    }

    pub fn builtin(&mut self, schema: &Value, object: &Value) -> Vec<Problem> {
        self.visit(schema, object, &mut Vec::new(), BUILTIN);
        std::mem::take(&mut self.problems)
    }

    /// A custom resource's metadata is Kubernetes' own, so it is checked even with no schema for the rest.
    pub fn custom(&mut self, schema: Option<&Value>, metadata: &Value, object: &Value) -> Vec<Problem> {
        self.visit(metadata, &object["metadata"], &mut vec![Step::Key("metadata")], BUILTIN);
        if let Some(schema) = schema {
            self.visit(schema, object, &mut Vec::new(), Mode { bounds: true, below_open: false });
        }
        std::mem::take(&mut self.problems)
    }

    fn report(&mut self, fault: Fault, path: &[Step<'_>], what: &str, hint: impl Into<String>) {
        let message = format!("`{}` {what}", dotted(path));
        self.problems.push(Problem { fault, pointer: pointer(path), message, hint: hint.into() });
    }

    fn resolve<'a>(&self, schema: &'a Value) -> &'a Value
    where
        's: 'a,
    {
        let name = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next());
        name.map_or(schema, |name| self.definitions.get(name).unwrap_or(&Value::Null))
    }

    fn visit<'v>(&mut self, schema: &Value, value: &'v Value, path: &mut Vec<Step<'v>>, mode: Mode) {
        // The server drops a null, or puts the default in its place.
        if value.is_null() {
            return;
        }
        if schema["$ref"].text().ends_with(".Quantity") {
            if !value.is_number() && !value.as_str().is_some_and(scalar::is_quantity) {
                self.report(Fault::Malformed, path, "is no quantity", "write it like 100m, 2, 512Mi or 1G");
            }
            return;
        }
        let schema = self.resolve(schema);
        if !self.has_type(schema, value, path) {
            return;
        }
        if mode.bounds
            && let Some(bound) = scalar::broken_bound(schema, value, &mut self.patterns)
        {
            self.report(Fault::Invalid, path, &bound, "change it to what the CRD allows");
        }
        let mode =
            Mode { below_open: mode.below_open || schema["x-kubernetes-preserve-unknown-fields"] == true, ..mode };
        match value {
            Value::Object(map) => self.visit_map(schema, map, path, mode),
            Value::Array(items) => self.visit_list(schema, items, path, mode),
            // A placeholder for an injected CA is never sent.
            Value::String(_) if matches!(path.last(), Some(Step::Key("caBundle"))) => {}
            Value::String(text) if schema["format"] == "byte" && !mode.bounds && !scalar::is_base64(text) => {
                let hint = "encode it; a Secret takes plain text under `stringData`";
                self.report(Fault::Malformed, path, "is not base64", hint);
            }
            _ => {}
        }
    }

    fn has_type(&mut self, schema: &Value, value: &Value, path: &[Step<'_>]) -> bool {
        let (wanted, found) = (schema["type"].text(), scalar::type_of(value));
        let expected = match (wanted, found) {
            (_, "integer" | "string") if schema["x-kubernetes-int-or-string"] == true => return true,
            _ if schema["x-kubernetes-int-or-string"] == true => "a whole number or a string",
            ("", _) | ("number", "integer") => return true,
            _ if wanted == found => return true,
            _ => scalar::spoken(wanted),
        };
        let hint = match (wanted, found) {
            ("string", "boolean" | "integer" | "number") => "put it in quotes",
            ("boolean" | "integer" | "number", "string") => "write it without quotes",
            ("array", _) => "start each item with `- `",
            _ => "compare its indentation and shape with the kind's reference",
        };
        self.report(Fault::Type, path, &format!("must be {expected}, not {}", scalar::spoken(found)), hint);
        false
    }

    fn visit_map<'v>(&mut self, schema: &Value, map: &'v Map<String, Value>, path: &mut Vec<Step<'v>>, mode: Mode) {
        let (properties, additional) = (&schema["properties"], &schema["additionalProperties"]);
        let is_root = path.is_empty() && mode.bounds;
        let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
        let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
            || *additional == true
            || properties.entries().next().is_none();
        for (key, child) in map {
            if is_resource && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") {
                continue;
            }
            path.push(Step::Key(key));
            match properties.get(key).or(additional.is_object().then_some(additional)) {
                // With a status subresource, the server discards it before it looks at the bounds.
                Some(known) => self.visit(
                    known,
                    child,
                    path,
                    Mode { bounds: mode.bounds && !(is_root && key == "status"), ..mode },
                ),
                None if is_open => {}
                None => {
                    let hint = match nearest(key, properties.entries().map(|(name, _)| name)) {
                        Some(name) => format!("did you mean `{name}`?"),
                        None => "remove it, or see whether it belongs at another depth or to another version".into(),
                    };
                    let fault = if mode.below_open { Fault::Dropped } else { Fault::Unknown };
                    self.report(fault, path, "is not a known field", hint);
                }
            }
            path.pop();
        }
        for name in schema["required"].texts().filter(|_| mode.bounds) {
            let is_given = map.get(name).is_some_and(|value| !value.is_null() || properties[name]["nullable"] == true);
            if !is_given && properties[name]["default"].is_null() {
                let field: Vec<Step<'_>> = path.iter().copied().chain([Step::Key(name)]).collect();
                self.report(Fault::Missing, &field, "is required", "add it");
            }
        }
    }

    fn visit_list<'v>(&mut self, schema: &Value, items: &'v [Value], path: &mut Vec<Step<'v>>, mode: Mode) {
        let keys: Vec<&str> = schema["x-kubernetes-list-map-keys"].texts().collect();
        let is_set = schema["x-kubernetes-list-type"] == "set";
        let properties = &self.resolve(&schema["items"])["properties"];
        let mut seen = HashMap::new();
        for (at, item) in items.iter().enumerate() {
            path.push(Step::Item(at));
            self.visit(&schema["items"], item, path, mode);
            let part = |key: &&str| format!("{key} {}", item.get(key).unwrap_or(&properties[key]["default"]));
            let identity =
                if is_set { item.to_string() } else { keys.iter().map(part).collect::<Vec<String>>().join(", ") };
            if !identity.is_empty() {
                let first = *seen.entry(identity.clone()).or_insert(at);
                if first != at {
                    let what =
                        format!("repeats item {first}{}", if is_set { String::new() } else { format!(": {identity}") });
                    let hint = "server-side apply refuses that: remove one, with a patch if the file is upstream's";
                    self.report(Fault::Duplicate, path, &what, hint);
                }
            }
            path.pop();
        }
    }
}
