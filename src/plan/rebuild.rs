//! An inventory for a stack that has lost its own. The objects still carry the stack's label and field manager.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ownership::{self, Owner};
use super::{hooks, members};
use crate::api::{MANAGER, Projection};
use crate::inventory::{BundleRecord, Entry, Inventory, State, StoredInventory, Uid};
use crate::manifest::{Id, Object, hook};
use crate::readiness;
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::{self, desired, fields};
use crate::stack::Stack;

/// None if the inventory is there, or if none of these objects is the stack's. What is no longer in the input is not
/// found, and so is never pruned.
pub fn rebuild(stack: &Stack, snapshot: &Snapshot) -> Asking<Option<StoredInventory>> {
    let stored = &snapshot.stored;
    if stored.exists() || !stored.inventory.is_empty() || snapshot.is_inventory_forbidden {
        return Ok(None);
    }
    members::list_members(snapshot)?;
    let is_ours = |id: &Id, live: &Value| ownership::owner(id, live, None, &stored.location.set_id()) == Owner::Us;
    let found = stack.objects.iter().zip(members::find(stack, snapshot)?);
    let installed = found.filter(|((_, object), found)| {
        found.live().is_some_and(|live| is_ours(&object.id, live)) && !object.id.is_namespace()
    });
    let bundles = BTreeSet::from_iter(installed.map(|((_, object), _)| object.bundle));
    // Of an idle hook and an object of its name, the later one gets the entry.
    let all = stack.idle_hooks.iter().chain(stack.objects.iter().map(|(_, object)| object)).chain(&stack.omitted);
    let objects = Vec::from_iter(all.filter(|object| bundles.contains(&object.bundle)));
    let found =
        snapshot::all(objects.iter().map(|object| snapshot.object(&object.id, &object.version, Projection::Full)))?;

    let (mut inventory, mut changed) = (Inventory::default(), BTreeSet::new());
    for (object, found) in objects.iter().zip(found) {
        let generated_keys = desired::generated_keys(object);
        let entry = Entry {
            bundle: stack.bundles[object.bundle].name.clone(),
            generated: !generated_keys.is_empty(),
            generated_keys,
            ..Entry::default()
        };
        let is_hook = hook::is_hook(object);
        let (entry, is_current) = match found {
            Observed::Present(live) if is_ours(&object.id, live) => {
                let state = if is_hook || readiness::has_completed(&object.id, live) {
                    State::Finished
                } else {
                    State::Applied
                };
                (Some(Entry { uid: Some(Uid::of(live)), state, ..entry }), is_hook || is_as_applied(object, live))
            }
            // It may have run and deleted itself, so it runs only with consent.
            Observed::Absent if object.id.is_job() && !is_hook => {
                (Some(Entry { state: State::Finished, ..entry }), true)
            }
            _ => (None, is_hook || object.id.is_namespace()),
        };
        inventory.objects.extend(entry.map(|entry| (object.id.clone(), entry)));
        changed.extend((!is_current).then_some(object.bundle));
    }
    for bundle in &bundles {
        let members = objects.iter().filter(|object| object.bundle == *bundle && !stack.implied.contains(&object.id));
        let hash = hooks::bundle_hash(&Vec::from_iter(members.map(|object| (desired::hash(object), *object))));
        inventory.bundles.insert(
            stack.bundles[*bundle].name.clone(),
            BundleRecord { hash: (!changed.contains(bundle)).then_some(hash), ..BundleRecord::default() },
        );
    }
    Ok((!bundles.is_empty()).then(|| StoredInventory { inventory, ..StoredInventory::clone(stored) }))
}

/// Whether the input is what was applied, but for its random values. If not, the bundle's upgrade hooks are due.
fn is_as_applied(object: &Object, live: &Value) -> bool {
    let mut manifest = object.with_schemas(desired::manifest(object));
    for pointer in object.generated.iter().map(|pointer| desired::folded(&object.id, pointer)) {
        live.pointer(&pointer).into_iter().for_each(|value| desired::put(&mut manifest, &pointer, value.clone()));
    }
    ssa::is_equivalent(live, &ssa::predict(live, &manifest, fields::applied_by(live, MANAGER)))
}
