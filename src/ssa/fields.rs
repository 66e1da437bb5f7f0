//! Field ownership, as the API server records it in `managedFields`.
//!
//! A field set is a tree whose keys are `f:name` for a field, `k:{...}` for a list item by its keys,
//! `v:value` for an item of a set, and `.` for the node itself.

use serde_json::{Map, Value};

use crate::manifest::{Json, Step, pointer};

/// The keys from the root of a field set to one field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field(pub Vec<String>);

/// The field set that `manager` owns through server-side apply, or null.
pub fn applied_by<'a>(object: &'a Value, manager: &str) -> &'a Value {
    let is_ours =
        |entry: &&Value| entry["manager"] == manager && entry["operation"] == "Apply" && entry["subresource"].is_null();
    entries(object).iter().find(is_ours).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

pub fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].items()
}

/// Every field of a set that has none below it.
pub fn leaves(set: &Value) -> Vec<Field> {
    difference(set, &Value::Null).into_iter().flat_map(|field| leaves_below(set, field)).collect()
}

/// The leaves of a set at or below one field.
pub fn leaves_below(set: &Value, field: Field) -> Vec<Field> {
    let below: Vec<Field> = field
        .within(set)
        .into_iter()
        .flat_map(Json::entries)
        .filter(|(key, _)| *key != ".")
        .map(|(key, _)| field.child(key))
        .collect();
    if below.is_empty() { vec![field] } else { below.into_iter().flat_map(|child| leaves_below(set, child)).collect() }
}

/// The topmost fields of `set` that `other` lacks.
pub fn difference(set: &Value, other: &Value) -> Vec<Field> {
    fn visit(set: &Value, other: &Value, at: &Field, found: &mut Vec<Field>) {
        for (key, below) in set.entries().filter(|(key, _)| *key != ".") {
            match other.get(key) {
                Some(shared) => visit(below, shared, &at.child(key), found),
                None => found.push(at.child(key)),
            }
        }
    }
    let mut found = Vec::new();
    visit(set, other, &Field(Vec::new()), &mut found);
    found
}

/// The part of an object that a field set names.
pub fn extract(object: &Value, set: &Value) -> Value {
    let below = || set.entries().filter(|(key, _)| *key != ".");
    let part =
        |value: &Value, set: &Value| if set.entries().next().is_none() { value.clone() } else { extract(value, set) };
    match object {
        Value::Object(map) => {
            let owned =
                below().filter_map(|(key, set)| map.get_key_value(key.strip_prefix("f:")?).map(|found| (found, set)));
            Value::Object(owned.map(|((name, value), set)| (name.clone(), part(value, set))).collect())
        }
        Value::Array(items) => {
            let mut owned: Vec<(usize, &Value)> =
                below().filter_map(|(key, set)| Some((position(key, items)?, set))).collect();
            owned.sort_by_key(|(at, _)| *at);
            Value::Array(owned.into_iter().map(|(at, set)| part(&items[at], set)).collect())
        }
        other => other.clone(),
    }
}

/// Adds the fields of `other` to `set`.
pub fn unite(set: &mut Value, other: &Value) {
    if !set.is_object() {
        *set = Value::Object(Map::new());
    }
    for (key, below) in other.entries() {
        unite(&mut set[key], below);
    }
}

/// The position of the list item that a `k:` or `v:` key names.
pub fn position(key: &str, items: &[Value]) -> Option<usize> {
    let wanted: Value = serde_json::from_str(key.get(2..)?).ok()?;
    if !key.starts_with("k:") {
        return items.iter().position(|item| *item == wanted);
    }
    // A manifest may leave out a key that has a default, as a port does its protocol.
    let exact = |item: &Value| wanted.entries().all(|(name, value)| item[name] == *value);
    let defaulted = |item: &Value| {
        wanted.entries().any(|(name, value)| item[name] == *value)
            && wanted.entries().all(|(name, value)| {
                item[name] == *value || (item[name].is_null() && (name != "protocol" || value == "TCP"))
            })
    };
    items.iter().position(exact).or_else(|| items.iter().position(defaulted))
}

impl Field {
    pub fn child(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([key.into()]).collect())
    }

    /// The part of a field set at this field.
    pub fn within<'a>(&self, set: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(set, |node, key| node.get(key))
    }

    /// Where the field is in an object, as a JSON pointer, if it is there.
    pub fn pointer_in(&self, object: &Value) -> Option<String> {
        let mut path = Vec::new();
        let mut node = object;
        for key in &self.0 {
            let step = key.strip_prefix("f:").map(Step::Key).or_else(|| position(key, node.items()).map(Step::Item))?;
            node = match step {
                Step::Key(name) => node.get(name)?,
                Step::Item(at) => node.get(at)?,
            };
            path.push(step);
        }
        Some(pointer(&path))
    }

    pub fn value_in<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        object.pointer(&self.pointer_in(object)?)
    }

    /// As much of its JSON pointer as can be told without the object: up to the first list item.
    pub fn plain_pointer(&self) -> String {
        pointer(&self.0.iter().map_while(|key| key.strip_prefix("f:")).map(Step::Key).collect::<Vec<Step<'_>>>())
    }

    /// The managers that own it, or anything below it, in a live object.
    pub fn managers<'a>(&self, object: &'a Value) -> Vec<&'a str> {
        let owners = entries(object).iter().filter(|entry| self.within(&entry["fieldsV1"]).is_some());
        owners.map(|entry| entry["manager"].text()).collect()
    }
}

/// `spec.containers[name=web].image`
impl std::fmt::Display for Field {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        for (depth, key) in self.0.iter().enumerate() {
            let rest = key.get(2..).unwrap_or("");
            let item: Value = serde_json::from_str(rest).unwrap_or_default();
            match key.get(..2) {
                Some("f:") => write!(out, "{}{rest}", if depth == 0 { "" } else { "." })?,
                Some("k:") => {
                    let keys: Vec<String> =
                        item.entries().map(|(name, value)| format!("{name}={}", bare(value))).collect();
                    write!(out, "[{}]", keys.join(","))?;
                }
                _ => write!(out, "[{}]", bare(&item))?,
            }
        }
        Ok(())
    }
}

/// The `managedFields` with each entry of a version that `is_gone` moved to `api_version`. None if there is no such
/// entry. The server refuses every apply to an object that has one.
pub fn moved_to(object: &Value, api_version: &str, is_gone: impl Fn(&str) -> bool) -> Option<Vec<Value>> {
    let is_stale = |entry: &Value| is_gone(entry["apiVersion"].text().rsplit('/').next().unwrap_or_default());
    entries(object).iter().any(is_stale).then_some(())?;
    let mut moved = Vec::<Value>::new();
    for mut entry in entries(object).iter().cloned() {
        if is_stale(&entry) {
            entry["apiVersion"] = api_version.into();
        }
        // Of two entries for one manager, the server would keep only the last.
        let is_twin = |other: &&mut Value| {
            ["manager", "operation", "apiVersion", "subresource"].iter().all(|key| other[key] == entry[key])
        };
        match moved.iter_mut().find(is_twin) {
            Some(twin) => unite(&mut twin["fieldsV1"], &entry["fieldsV1"]),
            None => moved.push(entry),
        }
    }
    Some(moved)
}
