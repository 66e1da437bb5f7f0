//! The random values of a whole bundle, and the pods that restart when one of them changes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::fields;
use crate::inventory::{Entry, Inventory};
use crate::manifest::Object;
use crate::manifest::pod::Pod;
use crate::plan::payload::{Generated, Payload};
use crate::plan::step::is_task;
use crate::snapshot::Observed;
use crate::stack::Stack;

pub fn with_live_values(
    stack: &Stack,
    inventory: &Inventory,
    found: &[Observed<Arc<Value>>],
    mut payloads: Vec<Payload>,
) -> Vec<Payload> {
    let mut by_bundle = BTreeMap::<_, Vec<_>>::new();
    for (index, object) in stack.objects.iter().filter(|(_, object)| !object.generated.is_empty() && !is_task(object)) {
        by_bundle.entry(object.bundle).or_default().push((index, object));
    }
    let installed = |object: &Object| inventory.objects.get(&object.id).filter(|entry| entry.uid.is_some());
    for members in by_bundle.values() {
        let with_live = Vec::from_iter(members.iter().map(|(index, object)| (*object, found[*index].live())));
        let mut reconfigured = HashSet::new();
        for ((index, object), mut generated) in members.iter().zip(fields::keep(&with_live)) {
            let payload = &mut payloads[*index];
            generated.changed.retain(|pointer| !payload.ignored.pointers().contains(pointer));
            generated.frozen.retain(|pointer| !payload.ignored.pointers().contains(pointer));
            payload.generated = generated;
            let differs = |(entry, live): (&Entry, &Value)| {
                !payload.generated.changed.is_empty()
                    || entry.hash.as_ref() != Some(&payload.hash)
                    || !payload.holds_same_values(object, live)
            };
            reconfigured.extend(installed(object).zip(found[*index].live()).is_some_and(differs).then_some(&object.id));
        }
        let is_unknown = members.iter().any(|(index, _)| found[*index].error().is_some());
        for (index, object) in members {
            let generated = &mut payloads[*index].generated;
            let uses_one = |pod: Pod<'_>| pod.references().iter().any(|named| reconfigured.contains(&named.id));
            // A run that was cut short may have changed the configuration already.
            if Pod::of(object).is_some_and(uses_one) || installed(object).is_some_and(|entry| entry.hash.is_none()) {
                restart(generated);
            }
            // What could not be read is not known to be missing, so it is no reason to make anything anew.
            if is_unknown {
                (generated.changed, generated.loses_key) = (Vec::new(), false);
            }
        }
    }
    payloads
}

/// A pod template's random annotation is a checksum of its configuration, so that a change to that restarts it.
fn restart(generated: &mut Generated) {
    let checksums = generated.values.extract_if(.., |(pointer, _)| pointer.contains("/template/metadata/annotations/"));
    generated.changed.extend(checksums.map(|(pointer, _)| pointer));
}
