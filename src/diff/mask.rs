//! Keeps secret values out of diffs and messages.

use std::cmp::Reverse;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::manifest::Json;

const HIDDEN: &str = "(hidden)";
/// What differs must still differ once it is masked, or the change would not show.
const CHANGED: [&str; 2] = ["(hidden, before)", "(hidden, after)"];
/// A shorter value is removed only where it stands alone: `1` or `on` is part of too many words.
const SHORTEST_ANYWHERE: usize = 6;

fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// The server stores a Secret's `stringData` under `data`.
pub fn fold_string_data(object: &mut Value) {
    if is_secret(object) && object["stringData"].is_object() {
        for (key, value) in object.remove_at("/stringData").unwrap_or_default().entries() {
            object
                .set(&["data", key], value.as_str().map_or_else(|| value.clone(), |text| STANDARD.encode(text).into()));
        }
    }
}

pub fn mask([before, after]: &mut [Option<Value>; 2], secrets: &[String]) {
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
    if !secrets.is_empty() {
        let forms: Vec<String> = forms(secrets.iter().cloned());
        let holds_one = |value: &Value| match value {
            Value::String(text) => forms.iter().any(|form| find(text, form, 0).is_some()),
            Value::Number(number) => forms.contains(&number.to_string()),
            _ => false,
        };
        hide_where(before.as_mut(), after.as_mut(), &holds_one);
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
        let differs: bool = before.is_some() && after.is_some() && before != after;
        for (side, changed) in [before, after].into_iter().zip(CHANGED) {
            side.into_iter().for_each(|value| *value = if differs { changed } else { HIDDEN }.into());
        }
        return;
    }
    let sides = || [before.as_deref(), after.as_deref()].into_iter().flatten();
    let mut keys: Vec<String> = sides().flat_map(Json::entries).map(|(key, _)| key.into()).collect();
    keys.sort();
    keys.dedup();
    let pairs: Vec<(Option<usize>, Option<usize>)> =
        pair_items(before.as_deref().map_or(&[], Json::items), after.as_deref().map_or(&[], Json::items));
    for key in keys {
        hide_where(child(before.as_deref_mut(), &key), child(after.as_deref_mut(), &key), is_private);
    }
    for (one, other) in pairs {
        let one: Option<&mut Value> = before.as_deref_mut().zip(one).and_then(|(list, at)| list.get_mut(at));
        let other: Option<&mut Value> = after.as_deref_mut().zip(other).and_then(|(list, at)| list.get_mut(at));
        hide_where(one, other, is_private);
    }
}

/// Pairs the items of two lists by `name` or `--flag=`, and the rest in order.
fn pair_items(before: &[Value], after: &[Value]) -> Vec<(Option<usize>, Option<usize>)> {
    fn name(item: &Value) -> Option<&str> {
        item["name"].as_str().or(item.text().split('=').next().filter(|flag| flag.starts_with('-')))
    }
    let mut left: Vec<usize> = (0..before.len()).collect();
    let mut named: Vec<Option<usize>> = Vec::new();
    for item in after {
        let found: Option<usize> =
            name(item).and_then(|wanted| left.iter().position(|at| name(&before[*at]) == Some(wanted)));
        named.push(found.map(|position| left.remove(position)));
    }
    let mut left = left.into_iter();
    let mut pairs: Vec<(Option<usize>, Option<usize>)> =
        named.into_iter().enumerate().map(|(at, found)| (found.or_else(|| left.next()), Some(at))).collect();
    pairs.extend(left.map(|at| (Some(at), None)));
    pairs
}

/// The text without the values of any of these Secrets.
pub fn redact_all(text: &str, secrets: &[Value]) -> String {
    secrets.iter().fold(text.into(), |text, secret| redact(&text, secret))
}

/// A server's message about `secret` without its values, plain or in base64. Any other object leaves it as it is.
pub fn redact(text: &str, secret: &Value) -> String {
    let mut values: Vec<String> = Vec::new();
    for field in ["data", "stringData"].into_iter().filter(|_| secret["kind"] == "Secret") {
        secret[field].walk(&mut |_, value| match value {
            Value::String(written) => {
                let decoded: Option<Vec<u8>> = STANDARD.decode(written.replace(['\r', '\n'], "")).ok();
                values.extend(decoded.and_then(|bytes| String::from_utf8(bytes).ok()));
                values.push(written.clone());
            }
            Value::Number(number) => values.push(number.to_string()),
            _ => {}
        });
    }
    redact_values(text, &values)
}

/// The text without any of the values: as they are, in base64, quoted as in JSON, or as Go prints bytes.
pub fn redact_values(text: &str, values: &[String]) -> String {
    let mut text: String = text.into();
    for form in forms(values.iter().cloned()) {
        let mut from: usize = 0;
        while let Some(start) = find(&text, &form, from) {
            text.replace_range(start..start + form.len(), HIDDEN);
            from = start + HIDDEN.len();
        }
    }
    text
}

/// Every way in which the values may be spelt, longest first, so that none is left half removed.
fn forms(values: impl Iterator<Item = String>) -> Vec<String> {
    let escape = |text: &str| {
        let quoted: String = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let mut forms: Vec<String> = Vec::new();
    for value in values.filter(|value| !value.trim().is_empty()) {
        let quoted: String = escape(&value);
        let by_go: String = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
        let bytes = |spell: fn(u8) -> String, gap: &str| value.bytes().map(spell).collect::<Vec<String>>().join(gap);
        forms.extend([STANDARD.encode(&value), escape(&quoted), escape(&by_go), quoted, by_go, value.trim().into()]);
        if value.len() > 1 {
            forms.extend([bytes(|byte| byte.to_string(), " "), bytes(|byte| format!("{byte:#x}"), ", ")]);
        }
        forms.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_ANYWHERE).map(String::from));
    }
    forms.sort_by(|one, other| (Reverse(one.len()), one).cmp(&(Reverse(other.len()), other)));
    forms.dedup();
    forms
}

fn find(text: &str, form: &str, from: usize) -> Option<usize> {
    let stands_alone = |start: &usize| {
        !text[..*start].ends_with(char::is_alphanumeric)
            && !text[start + form.len()..].starts_with(char::is_alphanumeric)
    };
    let mut starts = text.get(from..)?.match_indices(form).map(|(start, _)| from + start);
    starts.find(|start| form.len() >= SHORTEST_ANYWHERE || stands_alone(start))
}
