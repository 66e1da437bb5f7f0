//! Keeps secret values out of diffs.

use serde_json::Value;

use super::places::SecretFields;
use crate::manifest::Json;
use crate::redact::{HIDDEN, Redactor};

/// What differs must still differ once it is masked, or the change would not show.
const CHANGED: [&str; 2] = ["(hidden, before)", "(hidden, after)"];

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

pub fn mask(sides: &mut [Option<Value>; 2], secrets: &Redactor, fields: &SecretFields) {
    let placed = fields.values(sides);
    let holds_one = |text: &str| placed.contains(text) || secrets.is_in(text);
    let strays = fields.strays(sides);
    let [before, after] = sides;
    if [&*before, &*after].into_iter().flatten().any(is_secret) {
        // A misspelt `data` holds the same values, so everything is hidden but what is known to be harmless.
        let is_private = |key: &&str| !matches!(*key, "apiVersion" | "kind" | "metadata" | "type" | "immutable");
        let all = [&*before, &*after].into_iter().flatten().flat_map(Json::entries);
        let mut keys: Vec<String> = all.map(|(key, _)| key).filter(is_private).map(String::from).collect();
        keys.sort();
        keys.dedup();
        for key in keys {
            hide(child(before.as_mut(), &key), child(after.as_mut(), &key));
        }
        // Other tools keep a copy of the whole object in an annotation, as kubectl does.
        let copies = |value: &Value| ["\"data\"", "\"stringData\""].iter().any(|key| value.text().contains(key));
        let [before, after] = [before.as_mut(), after.as_mut()].map(|side| side?.pointer_mut("/metadata/annotations"));
        hide_where(before, after, &copies);
    }
    let is_private = |value: &Value| match value {
        Value::String(text) => holds_one(text),
        Value::Number(number) => holds_one(&number.to_string()),
        _ => false,
    };
    hide_where(before.as_mut(), after.as_mut(), &is_private);
    for stray in strays {
        let value = before.as_mut().and_then(|before| before.pointer_mut(&stray));
        value.filter(|value| **value != CHANGED[0]).into_iter().for_each(|value| *value = HIDDEN.into());
    }
}

fn child<'a>(parent: Option<&'a mut Value>, key: &str) -> Option<&'a mut Value> {
    parent?.get_mut(key)
}

/// Hides every value at or below here. The keys of a map stay.
fn hide(before: Option<&mut Value>, after: Option<&mut Value>) {
    hide_where(before, after, &|value| !value.is_object());
}

/// Hides whole values, and on both sides at once: the field that holds a secret now held its forerunner before.
fn hide_where(mut before: Option<&mut Value>, mut after: Option<&mut Value>, is_private: &dyn Fn(&Value) -> bool) {
    if [before.as_deref(), after.as_deref()].into_iter().flatten().any(is_private) {
        let differs = before.is_some() && after.is_some() && before != after;
        for (side, changed) in [before, after].into_iter().zip(CHANGED) {
            side.into_iter().for_each(|value| *value = if differs { changed } else { HIDDEN }.into());
        }
        return;
    }
    let sides = || [before.as_deref(), after.as_deref()].into_iter().flatten();
    let mut keys: Vec<String> = sides().flat_map(Json::entries).map(|(key, _)| key.into()).collect();
    keys.sort();
    keys.dedup();
    let pairs = pair_items(before.as_deref().map_or(&[], Json::items), after.as_deref().map_or(&[], Json::items));
    for key in keys {
        hide_where(child(before.as_deref_mut(), &key), child(after.as_deref_mut(), &key), is_private);
    }
    for (one, other) in pairs {
        let one = before.as_deref_mut().zip(one).and_then(|(list, at)| list.get_mut(at));
        let other = after.as_deref_mut().zip(other).and_then(|(list, at)| list.get_mut(at));
        hide_where(one, other, is_private);
    }
}

/// Pairs the items of two lists by `name`, by `--flag=` or as the same text, and the rest in order.
fn pair_items(before: &[Value], after: &[Value]) -> Vec<(Option<usize>, Option<usize>)> {
    fn name(item: &Value) -> Option<&str> {
        item["name"].as_str().or(item.text().split('=').next().filter(|flag| flag.starts_with('-'))).or(item.as_str())
    }
    let mut left: Vec<usize> = (0..before.len()).collect();
    let mut named = Vec::new();
    for item in after {
        let found = name(item).and_then(|wanted| left.iter().position(|at| name(&before[*at]) == Some(wanted)));
        named.push(found.map(|position| left.remove(position)));
    }
    let mut left = left.into_iter();
    let mut pairs: Vec<(Option<usize>, Option<usize>)> =
        named.into_iter().enumerate().map(|(at, found)| (found.or_else(|| left.next()), Some(at))).collect();
    pairs.extend(left.map(|at| (Some(at), None)));
    pairs
}
