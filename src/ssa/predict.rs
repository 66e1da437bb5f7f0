//! Server-side apply, approximated, for when no dry run can work. Where it cannot tell, it shows a change.

use serde_json::{Map, Value};

use super::{comparable, defaults, fields, quantity};
use crate::api::MANAGER;
use crate::manifest::{Gvk, Json, builtin};

/// The fields that are quantities, or maps of them.
const QUANTITIES: &[&str] = &[
    "averageValue",
    "capacity",
    "default",
    "defaultRequest",
    "divisor",
    "hard",
    "limits",
    "max",
    "maxLimitRequestRatio",
    "min",
    "overhead",
    "podFixed",
    "requests",
    "sizeLimit",
];

/// Where a merge stands: the field sets at this node, and how the server treats the value.
#[derive(Clone, Copy)]
struct At<'a> {
    ours: &'a Value,
    theirs: &'a Value,
    /// A built-in kind passes through Go types, which drop zero values and rewrite quantities.
    is_typed: bool,
    has_defaults: bool,
    is_first_apply: bool,
    is_quantity: bool,
    /// Within a value that is replaced whole.
    is_atomic: bool,
}

/// The object that applying `desired` would leave. `owned` is lockstep's `fieldsV1` in `live`, or null.
pub fn predict(live: &Value, desired: &Value, owned: &Value) -> Value {
    let mut theirs = Value::Null;
    let mut others: Vec<&Value> = fields::entries(live).iter().map(|entry| &entry["fieldsV1"]).collect();
    if let Some(ours) = others.iter().position(|set| *set == owned) {
        others.remove(ours);
    }
    others.into_iter().for_each(|set| fields::unite(&mut theirs, set));
    let api = Gvk::new(desired["apiVersion"].text(), desired["kind"].text());
    let is_typed = builtin::find(&api.group, &api.kind).is_some();
    let mut desired = desired.clone();
    comparable::fold_string_data(&mut desired);
    let at = At {
        ours: owned,
        theirs: &theirs,
        is_typed,
        has_defaults: is_typed,
        is_first_apply: owned.is_null(),
        is_quantity: false,
        is_atomic: false,
    };
    merge(live, &desired, at)
}

/// The same, for an object whose fields lockstep owns under its usual manager.
pub fn after_apply(live: &Value, desired: &Value) -> Value {
    predict(live, desired, fields::applied_by(live, MANAGER))
}

fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(Map::is_empty)
}

impl<'a> At<'a> {
    fn below(self, key: &str) -> Self {
        let is_quantity = self.is_quantity || key.strip_prefix("f:").is_some_and(|name| QUANTITIES.contains(&name));
        let has_defaults =
            self.is_typed && !key.strip_prefix("f:").is_some_and(|name| defaults::FREE_MAPS.contains(&name));
        Self {
            has_defaults,
            ours: &self.ours[key],
            theirs: &self.theirs[key],
            is_quantity: self.is_typed && is_quantity,
            ..self
        }
    }

    /// Whether the server would drop this value, which the live object lacks. One that was applied before and
    /// is not there has been dropped already.
    fn drops(self, value: &Value) -> bool {
        let was_applied = !self.ours.is_null();
        let is_zero = match value {
            Value::Null => return true,
            Value::Bool(flag) => !flag,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Number(number) => was_applied && number.as_f64() == Some(0.0),
            Value::Object(map) => was_applied && map.values().all(Value::is_null),
        };
        self.is_typed && is_zero && (was_applied || self.is_atomic || self.is_first_apply)
    }
}

fn merge(live: &Value, desired: &Value, at: At<'_>) -> Value {
    match (live, desired) {
        (Value::Object(live), Value::Object(desired)) => merge_map(live, desired, at),
        (Value::Array(live), Value::Array(desired)) => merge_list(live, desired, at),
        _ if at.is_quantity && quantity::same(live, desired) => live.clone(),
        (Value::Number(one), Value::Number(other)) if other.is_f64() && one.as_f64() == other.as_f64() => live.clone(),
        _ => desired.clone(),
    }
}

fn merge_map(live: &Map<String, Value>, desired: &Map<String, Value>, at: At<'_>) -> Value {
    // A set with nothing below it is an atomic map, or an empty one that the server then filled.
    let at = At {
        is_atomic: at.is_atomic || (is_leaf(at.ours) && !desired.is_empty() && at.theirs.entries().next().is_none()),
        ..at
    };
    let mut merged = Map::new();
    for (key, value) in live.iter().filter(|(key, _)| desired.get(*key).is_none_or(Value::is_null)) {
        let kept = match at.is_atomic {
            _ if at.has_defaults && defaults::is_default(key, value) => Some(value.clone()),
            true => None,
            false => release(value, at.below(&format!("f:{key}"))),
        };
        merged.extend(kept.map(|value| (key.clone(), value)));
    }
    for (key, value) in desired.iter().filter(|(_, value)| !value.is_null()) {
        let below = at.below(&format!("f:{key}"));
        match live.get(key) {
            Some(before) => drop(merged.insert(key.clone(), merge(before, value, below))),
            None if below.drops(value) => {}
            None => drop(merged.insert(key.clone(), value.clone())),
        }
    }
    Value::Object(merged)
}

/// What is left of a live value that is no longer applied.
fn release(live: &Value, at: At<'_>) -> Option<Value> {
    if at.ours.is_null() {
        return Some(live.clone());
    }
    let left = match live {
        // A structure takes its defaults with it.
        _ if at.theirs.is_null() && (at.has_defaults || is_leaf(at.ours) || !at.ours["."].is_null()) => return None,
        _ if is_leaf(at.ours) => return Some(live.clone()),
        Value::Object(live) => merge_map(live, &Map::new(), at),
        Value::Array(live) => merge_list(live, &[], at),
        _ => live.clone(),
    };
    (!at.theirs.is_null() || !(is_leaf(&left) || left.as_array().is_some_and(Vec::is_empty))).then_some(left)
}

fn merge_list(live: &[Value], desired: &[Value], at: At<'_>) -> Value {
    let names_item = |key: &&str| key.starts_with("k:") || key.starts_with("v:");
    let keys: Vec<&str> = at.ours.entries().chain(at.theirs.entries()).map(|(key, _)| key).filter(names_item).collect();
    if keys.is_empty() {
        let whole = At { is_atomic: true, ..at.below("") };
        let item = |(position, item): (usize, &Value)| {
            live.get(position).map_or_else(|| item.clone(), |before| merge(before, item, whole))
        };
        return desired.iter().enumerate().map(item).collect();
    }
    let mut merged = desired.to_vec();
    let mut kept = Vec::new();
    let mut key_of = vec![None; live.len()];
    for key in keys {
        fields::position(key, live).into_iter().for_each(|position| key_of[position] = Some(key));
    }
    for (position, (before, key)) in live.iter().zip(key_of).enumerate() {
        match key.map(|key| (at.below(key), fields::position(key, desired))) {
            Some((below, Some(wanted))) => merged[wanted] = merge(before, &desired[wanted], below),
            Some((below, None)) => kept.extend(release(before, below).map(|item| (position, item))),
            None if desired.contains(before) => {}
            // Nobody owns what a default or an admission webhook added.
            None => kept.push((position, before.clone())),
        }
    }
    for (position, item) in kept {
        merged.insert(position.min(merged.len()), item);
    }
    Value::Array(merged)
}
