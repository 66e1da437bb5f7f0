//! What a live patch makes of an object, and how that is taken back.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::inventory::{Hash, PatchEffect};
use crate::manifest::{Id, Json, write};
use crate::redact;
use crate::ssa::fields::Field;
use crate::ssa::fold_string_data;
use crate::stack::Patch;

/// Not `lockstep`, under which a later apply could remove the patched fields.
pub const PATCH_MANAGER: &str = "lockstep-patch";

/// The maps of a Secret whose values are never recorded. Some tools keep a copy of the whole object in an annotation.
const SECRET_MAPS: [&[&str]; 2] = [&["data"], &["metadata", "annotations"]];

/// A live object without what every write changes.
pub fn plain(id: &Id, live: &Value) -> Value {
    let mut plain = live.clone();
    for key in ["managedFields", "resourceVersion", "generation"] {
        plain.remove_at(&format!("/metadata/{key}"));
    }
    if id.is_secret() {
        json_patch::merge(&mut plain, &json!({"apiVersion": "v1", "kind": "Secret", "data": {}}));
    }
    plain
}

/// The merge patch that turns one value into the other. None if they are equal.
pub fn difference(from: &Value, to: &Value) -> Option<Value> {
    if !from.is_object() || !to.is_object() {
        return (from != to).then(|| to.clone());
    }
    let keys = BTreeSet::from_iter(from.entries().chain(to.entries()).map(|(key, _)| key));
    let changed =
        Map::from_iter(keys.into_iter().filter_map(|key| Some((key.into(), difference(&from[key], &to[key])?))));
    (!changed.is_empty()).then_some(changed.into())
}

/// Names the way in which an object differs from what a patch makes of it. None if it does not.
pub fn gap(object: &Value, patched: &Value) -> Option<Hash> {
    Some(Hash::of(write::json(&json!([difference(object, patched)?, difference(patched, object)])).as_bytes()))
}

/// The object with the patch in effect, or why it cannot be. Applying it to its own result changes nothing.
pub fn applied(patch: &Patch, object: &Value) -> Result<Value, String> {
    let mut patched = match patch {
        Patch::Merge(merge) => {
            let mut merged = object.clone();
            json_patch::merge(&mut merged, merge);
            merged
        }
        Patch::Json(operations) => with_operations(operations.items(), object)?,
    };
    fold_string_data(&mut patched);
    Ok(patched)
}

/// Setting a field twice does no harm, but inserting or removing an item twice does, so those go by their effect.
fn with_operations(operations: &[Value], object: &Value) -> Result<Value, String> {
    let is_setting = |operation: &&Value| {
        operation["op"] == "replace"
            || (matches!(operation["op"].text(), "add" | "copy") && list_of(operation, object).is_none())
    };
    let (settings, others) = operations.iter().partition::<Vec<_>, _>(is_setting);
    let is_removal = |operation: &Value| matches!(operation["op"].text(), "remove" | "move");
    match operations.iter().try_fold(object.clone(), run) {
        Ok(whole) => {
            let set = settings.into_iter().try_fold(object.clone(), run).ok();
            Ok(set.filter(|set| others.iter().all(|operation| is_done(operation, set))).unwrap_or(whole))
        }
        // The `test` before a removal fails once the item is gone.
        Err(failed)
            if failed["op"] == "test" && operations.iter().all(|one| is_removal(one) || is_done(one, object)) =>
        {
            Ok(object.clone())
        }
        Err(_) if operations.iter().all(|operation| is_done(operation, object)) => Ok(object.clone()),
        Err(failed) => Err(format!("its `{}` of {} fails", failed["op"].text(), failed["path"].text())),
    }
}

/// As the API server does it, where a missing key equals null and can be replaced. What is gone needs no removal.
fn run(mut object: Value, operation: &Value) -> Result<Value, &Value> {
    let (path, mut sent) = (operation["path"].text(), operation.clone());
    match (operation["op"].text(), object.pointer(path)) {
        ("test", found) if *found.unwrap_or(&Value::Null) == operation["value"] => return Ok(object),
        ("remove", None) => return Ok(object),
        ("replace", None) if list_of(operation, &object).is_none() => sent.set(&["op"], "add".into()),
        _ => {}
    }
    let parsed = serde_json::from_value(sent).map_err(|_| operation)?;
    json_patch::patch(&mut object, &[parsed]).map(|()| object).map_err(|_| operation)
}

/// The list whose item an operation's path names.
fn list_of<'a>(operation: &Value, object: &'a Value) -> Option<&'a Vec<Value>> {
    object.pointer(operation["path"].text().rsplit_once('/')?.0)?.as_array()
}

fn is_done(operation: &Value, object: &Value) -> bool {
    let at = |key: &str| object.pointer(operation[key].text());
    let wanted = if operation["op"] == "copy" { at("from").unwrap_or(&Value::Null) } else { &operation["value"] };
    match (operation["op"].text(), list_of(operation, object)) {
        ("add" | "copy", Some(list)) => list.iter().any(|item| contains(item, wanted)),
        ("add" | "copy" | "replace", _) => contains(at("path").unwrap_or(&Value::Null), wanted),
        ("remove", _) => at("path").is_none(),
        ("move", _) => at("from").is_none() && (at("path").is_some() || operation["path"].text().ends_with("/-")),
        _ => true,
    }
}

/// Whether `live` may have all that `wanted` says. The server adds defaults, and drops most zero values.
pub fn contains(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(_) => wanted.entries().all(|(key, value)| contains(&live[key], value)),
        Value::Array(items) => {
            items.len() == live.items().len() && items.iter().zip(live.items()).all(|(item, live)| contains(live, item))
        }
        _ => live == wanted || (live.is_null() && (*wanted == false || *wanted == 0 || *wanted == "")),
    }
}

/// Whether a live patch was the last to set this key of a Secret. The server does not see that an apply of `stringData`
/// takes a key of `data` over.
pub fn is_ours(secret: &Value, map: &[&str], key: &str) -> bool {
    let managers =
        |map: &[&str]| Field(map.iter().chain([&key]).map(|name| format!("f:{name}")).collect()).managers(secret);
    managers(map) == [PATCH_MANAGER] && managers(&["stringData"]).is_empty()
}

fn below<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().fold(value, |value, key| &value[key])
}

/// The `before` and `after` of an effect.
pub fn changes(id: &Id, mut before: Value, mut after: Value) -> [Value; 2] {
    for map in SECRET_MAPS.into_iter().filter(|_| id.is_secret()) {
        let added = below(&after, map).entries().filter(|(key, _)| below(&before, map)[key].is_null());
        let added = added.map(|(key, _)| (key, true)).collect();
        after.set(map, added);
        before.set(map, json!({}));
    }
    let [before, after] = [difference(&after, &before), difference(&before, &after)].map(Option::unwrap_or_default);
    // The inventory is no place for it, so this patch cannot be undone.
    if redact::may_hold_credential(&before) { Default::default() } else { [before, after] }
}

/// The [`plain`] object with the earlier value of each field that is still as these effects left it.
pub fn without(effects: &[&PatchEffect], id: &Id, live: &Value) -> Value {
    effects.iter().filter(|effect| effect.after.is_object()).fold(plain(id, live), |object, effect| {
        let mut after = effect.after.clone();
        for map in SECRET_MAPS.into_iter().filter(|_| id.is_secret()) {
            for (key, _) in below(&effect.after, map).entries().filter(|(key, _)| is_ours(live, map, key)) {
                after.set(&[map, &[key]].concat(), below(live, map)[key].clone());
            }
        }
        restored(&effect.before, &after, &object)
    })
}

fn restored(before: &Value, after: &Value, live: &Value) -> Value {
    match (after, live) {
        (Value::Object(_), Value::Object(map)) if before.is_object() || (before.is_null() && live != after) => {
            let mut map = map.clone();
            for (key, after) in after.entries() {
                match restored(&before[key], after, &live[key]) {
                    Value::Null => map.remove(key),
                    value => map.insert(key.into(), value),
                };
            }
            map.into()
        }
        _ if live == after => before.clone(),
        // Items that were only added can be told apart in a list that has changed since.
        (Value::Array(ours), Value::Array(items)) if before.items().iter().all(|item| ours.contains(item)) => {
            items.iter().filter(|item| !ours.contains(item) || before.items().contains(item)).cloned().collect()
        }
        _ => live.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_patch_has_its_effect_once() {
        let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
        let (test, remove) =
            (json!({"op": "test", "path": "/list/0", "value": "a"}), json!({"op": "remove", "path": "/list/0"}));
        for (operations, expected) in [
            (json!([add("/list/-", json!("c"))]), json!({"list": ["a", "b", "c"]})),
            (json!([add("/list/0", json!("c")), add("/list/-", json!("b"))]), json!({"list": ["c", "a", "b", "b"]})),
            (json!([add("/list", json!([])), add("/list/-", json!("c"))]), json!({"list": ["c"]})),
            (json!([test, remove]), json!({"list": ["b"]})),
            (json!([test, {"op": "replace", "path": "/list/0", "value": "c"}]), json!({"list": ["c", "b"]})),
            (json!([{"op": "replace", "path": "/on", "value": false}]), json!({"list": ["a", "b"], "on": false})),
            (json!([{"op": "move", "from": "/list", "path": "/items"}]), json!({"items": ["a", "b"]})),
        ] {
            let patch = Patch::Json(operations);
            assert_eq!(applied(&patch, &json!({"list": ["a", "b"]})).as_ref(), Ok(&expected), "{patch:?}");
            assert_eq!(applied(&patch, &expected).as_ref(), Ok(&expected), "{patch:?}");
        }
        let guarded = Patch::Json(json!([test, add("/on", json!(true))]));
        assert_eq!(applied(&guarded, &json!({"list": ["z"]})), Err("its `test` of /list/0 fails".into()));
    }

    #[test]
    fn only_what_is_still_ours_is_restored() {
        for (before, after, live, expected) in [
            (json!({"a": 1, "b": 1}), json!({"a": 2, "b": 2}), json!({"a": 2, "b": 3}), json!({"a": 1, "b": 3})),
            (json!({"a": {"b": 1}}), json!({}), json!({"c": 1}), json!({"a": {"b": 1}, "c": 1})),
            (json!({}), json!({"a": {"b": 1}}), json!({"a": {"b": 1}}), json!({})),
            (json!({}), json!({"a": {"b": 1}}), json!({"a": {"b": 1, "c": 1}}), json!({"a": {"c": 1}})),
            (json!({"a": [1]}), json!({"a": [1, 2]}), json!({"a": [1, 2, 3]}), json!({"a": [1, 3]})),
            (json!({"a": [1]}), json!({"a": [2]}), json!({"a": [2, 3]}), json!({"a": [2, 3]})),
        ] {
            let [before, after] = changes(&Id::core("ConfigMap", "shop", "theirs"), before, after);
            assert_eq!(restored(&before, &after, &live), expected);
        }
    }
}
