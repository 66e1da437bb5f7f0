//! Values that a chart makes anew each time, such as passwords and certificates; and the hash that leaves them out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rayon::prelude::*;
use serde_json::Value;

use crate::diagnostic::Finding;
use crate::manifest::{Id, Json, Object, Step, hook, pointer};
use crate::source::cache;
use crate::ssa::desired;

/// The JSON pointers for each object that has any.
pub type Generated = BTreeMap<String, BTreeSet<String>>;

/// Marks in `objects` what differs in `again`, a second rendering, and what is `known` to.
pub fn mark(objects: &mut [Object], again: &[Object], known: &Generated) -> Result<(), Finding> {
    let hint = "set the value that fixes it: an object with a new name each time could never be found again";
    if objects.len() != again.len() {
        return Err(Finding::error("the chart makes a different number of objects each time").hint(hint));
    }
    let again = aligned(objects, again);
    for (object, other) in objects.iter_mut().zip(again) {
        let mut pointers = BTreeSet::new();
        differences(object.value(), other.value(), &mut Vec::new(), &mut pointers);
        if object.id != other.id {
            if !hook::is_hook(object) || object.id.group_kind() != other.id.group_kind() {
                return Err(Finding::error(format!("the chart names {} differently each time", object.id)).hint(hint));
            }
            // A hook's random name only makes it run again, which lockstep decides by itself.
            let mut content = object.full();
            content.set(&["metadata", "name"], steady_name(&object.id.name, &other.id.name).into());
            *object = object.with_content(content)?;
            pointers.remove("/metadata/name");
        }
        let still_there = |pointer: &&String| object.value().pointer(pointer).is_some();
        pointers.extend(known.get(&object.id.to_string()).into_iter().flatten().filter(still_there).cloned());
        object.second_rendering = (!pointers.is_empty()).then(|| other.clone().into());
        object.generated = pointers.into_iter().collect();
    }
    Ok(())
}

/// A chart that walks a map makes its objects in a random order. Those that have no namesake keep theirs.
fn aligned<'a>(objects: &[Object], again: &'a [Object]) -> Vec<&'a Object> {
    let mut by_id = BTreeMap::<_, VecDeque<_>>::new();
    again.iter().enumerate().for_each(|(at, other)| by_id.entry(&other.id).or_default().push_back(at));
    let namesakes = Vec::from_iter(objects.iter().map(|object| by_id.get_mut(&object.id)?.pop_front()));
    let mut others = BTreeSet::from_iter(by_id.into_values().flatten()).into_iter();
    namesakes.into_iter().filter_map(|at| again.get(at.or_else(|| others.next())?)).collect()
}

/// Marks what differs from the rendering with placeholders: whatever the chart has made of a secret, in any encoding.
pub fn mark_secret_fields(objects: &mut [Object], with_placeholders: &[Object]) {
    let by_id = BTreeMap::from_iter(with_placeholders.iter().map(|object| (&object.id, object.value())));
    for object in objects {
        let (real, mut pointers) = (object.value(), BTreeSet::new());
        // An object that only the real values bring is secret throughout.
        let namesake =
            || with_placeholders.iter().find(|other| differ_in_suffix(&object.id, &other.id)).map(Object::value);
        let other = by_id.get(&object.id).copied().or_else(namesake).unwrap_or(&Value::Null);
        for (key, value) in real.entries().filter(|(key, _)| !matches!(*key, "apiVersion" | "kind")) {
            differences(value, &other[key], &mut vec![Step::Key(key)], &mut pointers);
        }
        pointers.remove("/metadata/name");
        object.secret_fields = pointers.into_iter().collect();
    }
}

/// kustomize ends the name of what it generates with a hash of the content.
fn differ_in_suffix(one: &Id, other: &Id) -> bool {
    let [stem, other_stem] =
        [one, other].map(|id| id.name.rsplit_once('-').filter(|(_, hash)| hash.len() == 10).map(|(stem, _)| stem));
    (&one.kind, &one.namespace) == (&other.kind, &other.namespace) && stem.is_some() && stem == other_stem
}

/// Marks the keys of a Secret that its chart made at random in `first`, and has now taken from `live`. There is still
/// no other copy of them.
pub fn mark_recalled(secret: &mut Object, first: &Object, live: &Value) {
    let manifest = desired::manifest(secret);
    let is_recalled = |pointer: &&String| {
        let folded = desired::folded(&secret.id, pointer);
        let value = manifest.pointer(&folded).filter(|_| secret.value().pointer(pointer).is_some());
        folded.starts_with("/data/") && value.is_some() && value == live.pointer(&folded)
    };
    secret.generated = Vec::from_iter(BTreeSet::from_iter(
        first.generated.iter().filter(is_recalled).chain(&secret.generated).cloned(),
    ));
}

/// The words that both names start with, less any date.
fn steady_name(one: &str, other: &str) -> String {
    let shared: Vec<&str> =
        one.split('-').zip(other.split('-')).take_while(|(one, other)| one == other).map(|(word, _)| word).collect();
    let start = shared.join("-");
    format!("{}-hook", start.trim_end_matches(|last: char| last.is_ascii_digit() || last == '-'))
        .trim_start_matches('-')
        .into()
}

fn differences<'a>(one: &'a Value, other: &Value, path: &mut Vec<Step<'a>>, found: &mut BTreeSet<String>) {
    let children: Vec<(Step<'a>, &'a Value, &Value)> = match (one, other) {
        _ if one == other => return,
        (Value::Object(one), Value::Object(other)) if one.keys().eq(other.keys()) => {
            one.iter().zip(other.values()).map(|((key, one), other)| (Step::Key(key), one, other)).collect()
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => one
            .iter()
            .zip(other)
            .enumerate()
            .map(|(position, (one, other))| (Step::Item(position), one, other))
            .collect(),
        _ => return found.extend([pointer(path)]),
    };
    for (step, one, other) in children {
        path.push(step);
        differences(one, other, path, found);
        path.pop();
    }
}

pub fn of(objects: &[Object]) -> Generated {
    let marked = objects.iter().filter(|object| !object.generated.is_empty());
    marked.map(|object| (object.id.to_string(), object.generated.iter().cloned().collect())).collect()
}

/// The content with null for each generated value, and without a CRD's schemas.
pub fn steady(object: &Object) -> Value {
    let mut value = object.value().clone();
    for pointer in &object.generated {
        value.pointer_mut(pointer).map(Value::take);
    }
    value
}

/// It depends on neither the order of the objects nor the way that they are written.
pub fn hash(objects: &[Object]) -> String {
    let mut each: Vec<String> =
        objects.par_iter().map(|object| cache::sha256(object.json_of(&steady(object)).as_bytes())).collect();
    each.sort();
    cache::sha256(each.concat().as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Place;

    #[test]
    fn objects_in_another_order_are_compared_with_their_namesakes() {
        let object = |(name, value): (&str, &str)| {
            let content = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": value});
            Object::new(content, Place::file("")).unwrap()
        };
        let mut objects = [("a", "1"), ("b", "2")].map(object);
        mark(&mut objects, &[("b", "3"), ("a", "1")].map(object), &Generated::new()).unwrap();
        assert_eq!(of(&objects), [("Secret/b".into(), ["/type".into()].into())].into());
        assert!(mark(&mut objects, &[("c", "2"), ("a", "1")].map(object), &Generated::new()).is_err());
    }
}
