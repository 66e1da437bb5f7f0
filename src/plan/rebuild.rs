//! An inventory for a stack that has lost its own. The objects still carry the stack's label and field manager.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::ownership::{self, Owner};
use super::planned::Plan;
use super::{hooks, members, step};
use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding, abridge};
use crate::inventory::{BundleRecord, Entry, Inventory, State, StoredInventory, Uid};
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Object, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::{self, desired};
use crate::stack::Stack;
use crate::{loss, readiness};

/// None if the inventory is there, or if none of these objects is the stack's. What is no longer in the input is not
/// found, and so is never pruned.
pub fn rebuild(stack: &Stack, snapshot: &Snapshot) -> Asking<Option<StoredInventory>> {
    let stored = &snapshot.stored;
    if stored.exists() || !stored.inventory.is_empty() || snapshot.is_inventory_forbidden {
        return Ok(None);
    }
    members::list_members(snapshot)?;
    let is_ours = |id: &Id, live: &Value| ownership::owner(id, live, None, &stored.location.set_id()) == Owner::Us;
    let omitted = snapshot::all(
        stack.omitted.iter().map(|object| Ok(snapshot.object(&object.id, "", Projection::Metadata)?.map(Arc::clone))),
    );
    let (chosen, omitted) = snapshot::both(members::find(stack, snapshot), omitted)?;
    let found = stack.objects.iter().map(|(_, object)| object).zip(chosen).chain(stack.omitted.iter().zip(omitted));
    let installed = found.filter(|(object, found)| {
        found.live().is_some_and(|live| is_ours(&object.id, live)) && !object.id.is_namespace()
    });
    let bundles = BTreeSet::from_iter(installed.map(|(object, _)| object.bundle));
    // Of an idle hook and an object of its name, the later one gets the entry.
    let all = stack.idle_hooks.iter().chain(stack.objects.iter().map(|(_, object)| object)).chain(&stack.omitted);
    let objects = Vec::from_iter(all.filter(|object| bundles.contains(&object.bundle)));
    let found =
        snapshot::all(objects.iter().map(|object| snapshot.object(&object.id, &object.version, Projection::Full)))?;

    let (mut inventory, mut changed) = (Inventory::default(), BTreeSet::new());
    for (object, found) in objects.iter().zip(found) {
        let generated_keys = unexplained_keys(object, &found);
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
                (
                    Some(Entry { uid: Some(Uid::of(live)), state, ..entry }),
                    is_hook || is_as_applied(object, &object.generated, live),
                )
            }
            // It may have run and deleted itself, so it runs only with consent.
            Observed::Absent if object.id.is_job() && !is_hook => {
                (Some(Entry { state: State::Finished, ..entry }), true)
            }
            // It had values of which there was no other copy.
            Observed::Absent if entry.generated && !is_hook => {
                let keys = Value::from_iter(entry.generated_keys.iter().map(|key| (format!("f:{key}"), json!({}))));
                let fields = Some(json!({"f:data": keys}).to_string());
                (Some(Entry { uid: Some(Uid::of(&Value::Null)), state: State::Applied, fields, ..entry }), false)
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

/// Whether the input is what was applied, but for the `random` fields.
pub fn is_as_applied(object: &Object, random: &[String], live: &Value) -> bool {
    let mut manifest = object.with_schemas(desired::manifest(object));
    for pointer in random.iter().map(|pointer| desired::folded(&object.id, pointer)) {
        live.pointer(&pointer).into_iter().for_each(|value| desired::put(&mut manifest, &pointer, value.clone()));
    }
    ssa::is_equivalent(live, &ssa::after_apply(live, &manifest))
}

/// The keys of a Secret that may have been made at random: all whose values the input does not give.
fn unexplained_keys(object: &Object, found: &Observed<&Arc<Value>>) -> Vec<String> {
    let mut keys = BTreeSet::from_iter(desired::generated_keys(object));
    if let (true, Observed::Present(live)) = (object.id.is_secret(), found) {
        keys.extend(loss::lost_keys(live, &desired::manifest(object)).map(String::from));
    }
    Vec::from_iter(keys)
}

/// What lockstep has applied for this stack, as far as it can be listed. It takes a request for each kind.
pub fn labelled(snapshot: &Snapshot) -> Asking<BTreeSet<Id>> {
    let location = &snapshot.stored.location;
    let list = |resource: &Resource| {
        let listed =
            snapshot.list(resource, Selector::default().labelled(location.selector()), Projection::Metadata)?;
        let found = listed.unwrap_or_default().iter().filter(|live| !snapshot::is_terminating(live));
        let ids = found.map(|live| (Id::of(&resource.api.group_kind(), live), live));
        Ok(Vec::from_iter(
            ids.filter(|(id, live)| ownership::owner(id, live, None, &location.set_id()) == Owner::Us)
                .map(|(id, _)| id),
        ))
    };
    Ok(BTreeSet::from_iter(snapshot::all(snapshot.apis.stored().map(list))?.concat()))
}

/// For a rebuilt inventory: the stack's objects that the input no longer has.
pub fn strays(snapshot: &Snapshot) -> Asking<Option<Finding>> {
    let StoredInventory { inventory, .. } = &*snapshot.stored;
    if snapshot.stored.exists() || inventory.is_empty() {
        return Ok(None);
    }
    let strays = Vec::from_iter(
        labelled(snapshot)?.into_iter().filter(|id| !inventory.objects.contains_key(id) && !id.is_namespace()),
    );
    let message = format!("the input no longer has {}, and no run will prune them", abridge(&strays, 20));
    let hint = "they left the stack while it had no inventory: delete them yourself";
    Ok((!strays.is_empty()).then(|| Finding::warning(Check::NotPruned, message).hint(hint)))
}

/// With no inventory, only a bundle's objects show whether its install hooks have run.
pub fn doubts(plan: &Plan) -> Vec<Finding> {
    let is_unread =
        |bundle: usize| plan.objects().any(|(object, step)| object.bundle == bundle && step.found.error().is_some());
    let is_first = |object: &Object| {
        !plan.stored.exists() && !plan.stored.inventory.bundles.contains_key(&plan.stack.bundles[object.bundle].name)
    };
    let hooks = plan
        .objects()
        .filter(|(object, step)| hook::is_hook(object) && step::is_task(object) && step.writes() && is_first(object));
    let finding = |(object, _): (&Object, _)| {
        let message =
            format!("{} may have run before: there is no inventory, and some of its bundle cannot be read", object.id);
        object.blame(
            Finding::blocked(Check::Unreadable, message)
                .hint("run again once it can be read; for a first install, pass --allow unreadable"),
        )
    };
    hooks.filter(|(object, _)| is_unread(object.bundle)).map(finding).collect()
}
