//! The random values of a whole stack, and the pods that restart when their configuration changes.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::fields::{self, Member};
use crate::inventory::{Entry, Hash, Inventory};
use crate::loss;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Json, Object};
use crate::plan::payload::{Generated, Payload};
use crate::plan::step::is_task;
use crate::snapshot::Observed;
use crate::ssa::desired;
use crate::stack::{Bundle, Stack};

fn installed<'a>(inventory: &'a Inventory, object: &Object) -> Option<&'a Entry> {
    inventory.objects.get(&object.id).filter(|entry| entry.uid.is_some())
}

fn is_interrupted(inventory: &Inventory, object: &Object) -> bool {
    installed(inventory, object).is_some_and(|entry| entry.hash.is_none())
}

/// For a rollback: the live object with the revision's own random values where a later one has put a given value.
/// None if there is no such field.
fn with_own_values(object: &Object, entry: &Entry, live: &Value) -> Option<Value> {
    let (manifest, mut restored) = (desired::manifest(object), None);
    for written in &object.generated {
        let pointer = desired::folded(&object.id, written);
        let is_given = match pointer.strip_prefix("/data/").filter(|_| object.id.is_secret()) {
            Some(key) => loss::was_given(entry, key),
            None => entry.secret_fields.as_ref().is_some_and(|fields| !fields.contains(written)),
        };
        if let Some(own) = manifest.pointer(&pointer).filter(|_| is_given)
            && let Some(slot) = restored.get_or_insert_with(|| live.clone()).pointer_mut(&pointer)
        {
            *slot = own.clone();
        }
    }
    restored
}

pub fn with_live_values(
    stack: &Stack,
    inventory: &Inventory,
    found: &[Observed<Arc<Value>>],
    mut payloads: Vec<Payload>,
) -> Vec<Payload> {
    for (position, bundle) in stack.bundles.iter().enumerate() {
        let objects = Vec::from_iter(stack.objects.iter().filter(|(_, object)| object.bundle == position));
        if objects.iter().all(|(_, object)| object.generated.is_empty()) {
            continue;
        }
        let restored = |(index, object): &(usize, &Object)| {
            with_own_values(object, inventory.objects.get(&object.id)?, Observed::live(&found[*index])?)
        };
        let mut restored =
            Vec::from_iter(objects.iter().filter(|_| stack.settings.rollback_to.is_some()).map(restored));
        if !objects.iter().zip(&restored).any(|((_, object), restored)| object.id.is_secret() && restored.is_some()) {
            restored = vec![None; objects.len()];
        }
        let members = Vec::from_iter(objects.iter().zip(&restored).map(|((index, object), restored)| Member {
            object,
            live: restored.as_ref().or(found[*index].live()),
            is_interrupted: is_interrupted(inventory, object),
        }));
        let is_unknown =
            objects.iter().any(|(index, object)| !object.generated.is_empty() && found[*index].error().is_some());
        for ((index, object), mut generated) in objects.iter().zip(fields::keep(bundle, &members)) {
            let payload = &mut payloads[*index];
            for pointers in [&mut generated.changed, &mut generated.frozen, &mut generated.stamps] {
                pointers.retain(|pointer| !payload.ignored.pointers().contains(pointer));
            }
            // What could not be read is not known to be missing, so it is no reason to make anything anew.
            if is_unknown {
                (generated.changed, generated.loses_key) = (Vec::new(), false);
            }
            if is_unknown || !inventory.bundles.contains_key(&bundle.name) {
                generated.own.clear();
            }
            payload.keeps_template &= !is_task(object) || generated.changed.is_empty();
            payload.generated = generated;
        }
    }
    restart(stack, inventory, found, &mut payloads);
    payloads
}

/// A pod with a random annotation restarts with the configuration that it names, and with any of its bundle that no pod
/// names, since it may read that through the API.
fn restart(stack: &Stack, inventory: &Inventory, found: &[Observed<Arc<Value>>], payloads: &mut [Payload]) {
    let stamped = stack
        .objects
        .iter()
        .filter(|(index, object)| !payloads[*index].generated.stamps.is_empty() && !is_task(object));
    let stamped = Vec::from_iter(stamped);
    if stamped.is_empty() {
        return;
    }
    let named = |object: &Object| {
        HashSet::<Id>::from_iter(Pod::of(object).into_iter().flat_map(|pod| pod.references()).map(|named| named.id))
    };
    let all_named = HashSet::<Id>::from_iter(stack.objects.iter().flat_map(|(_, object)| named(object)));
    let configuration =
        stack.objects.iter().filter(|(_, object)| object.id.is_secret() || object.id.is("", "ConfigMap"));
    let changing = Vec::from_iter(configuration.filter(|(index, object)| {
        let payload = &payloads[*index];
        installed(inventory, object).is_some_and(|entry| match &found[*index] {
            Observed::Present(live) => {
                !payload.generated.changed.is_empty()
                    || entry.hash.as_ref() != Some(&payload.hash)
                    || !payload.holds_same_values(object, live)
            }
            Observed::Absent => !payload.generated.own.is_empty(),
            Observed::Unknown(_) => false,
        })
    }));
    for (index, object) in stamped {
        let own = named(object);
        let is_used = |other: &Object| {
            own.contains(&other.id) || (other.bundle == object.bundle && !all_named.contains(&other.id))
        };
        // A run that was cut short may have changed the configuration already.
        let is_interrupted = is_interrupted(inventory, object);
        if !is_interrupted && !changing.iter().any(|(_, other)| is_used(other)) {
            continue;
        }
        let (manifest, Generated { values, changed, stamps, .. }) =
            (desired::manifest(object), &mut payloads[index].generated);
        for (pointer, kept) in values.iter_mut().filter(|(pointer, _)| stamps.contains(pointer)) {
            match manifest.pointer(pointer) {
                Some(fresh) if fresh != kept => *kept = fresh.clone(),
                _ if is_interrupted || found[index].live().is_none() => continue,
                // A stored rendering has no other value to offer.
                _ => *kept = Hash::of(kept.text().as_bytes()).as_str().into(),
            }
            changed.push(pointer.clone());
        }
    }
}

/// Each object of a bundle with the random values of those in `live`, and whether that changes any of the latter.
pub fn following(bundle: &Bundle, objects: &[(&Object, Option<&Value>)]) -> (Vec<Object>, bool) {
    let members = Vec::from_iter(objects.iter().map(|&(object, live)| Member { object, live, is_interrupted: false }));
    let kept = fields::keep(bundle, &members);
    let changes = kept.iter().any(|one| !one.changed.is_empty() || !one.frozen.is_empty());
    (objects.iter().zip(kept).map(|((object, _), kept)| kept.put_into(object)).collect(), changes)
}
