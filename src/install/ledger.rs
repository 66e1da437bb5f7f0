//! How a run changes the inventory. It is widened before the first write, so a kill at any moment leaves no
//! object unlisted, and no hash that might be untrue.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::inventory::{BundleRecord, Entry, Inventory, PatchRecord, State};
use crate::manifest::hook::{self, ReleaseAction};
use crate::manifest::{Id, Index, Json, Object};
use crate::plan::{Action, Plan, Removals, Step, step, steps};
use crate::ssa::{desired, drift};

pub fn widened(plan: &Plan) -> Inventory {
    let old: &Inventory = &plan.stored.inventory;
    let mut inventory: Inventory = old.clone();
    for ((index, object), step) in plan.stack.objects.iter().zip(&plan.steps) {
        let known: Option<&Entry> = old.objects.get(&object.id);
        if known.is_some() || step.writes() || !hook::is_hook(object) {
            inventory.objects.insert(object.id.clone(), intent(plan, index, step, known));
        }
    }
    for (position, bundle) in plan.stack.bundles.iter().enumerate().filter(|(_, bundle)| !bundle.is_omitted) {
        if plan.stack.actions[position] == ReleaseAction::Upgrade {
            let state: &steps::BundleState = &plan.bundles[position];
            let hash: String = if state.hooks_due { String::new() } else { state.hash.clone() };
            inventory.bundles.insert(bundle.name.clone(), BundleRecord { hash });
        }
    }
    inventory.patches.retain(|record| is_omitted(plan, &record.bundle));
    inventory.patches.extend(plan.patches.iter().map(|step| PatchRecord {
        bundle: plan.stack.bundles[step.bundle].name.clone(),
        object: step.id.clone(),
        patch: (!step.id.is_secret()).then(|| step.patch.clone()),
    }));
    inventory
}

fn is_omitted(plan: &Plan, name: &str) -> bool {
    plan.stack.bundle_named(name).is_some_and(|position| plan.stack.bundles[position].is_omitted)
}

fn intent(plan: &Plan, index: Index, step: &Step, known: Option<&Entry>) -> Entry {
    let object: &Object = &plan.stack.objects[index];
    let names = |bundles: BTreeSet<usize>| {
        let others = bundles.into_iter().filter(|bundle| *bundle != object.bundle);
        others.map(|bundle| plan.stack.bundles[bundle].name.clone()).collect::<Vec<String>>()
    };
    let needs = plan.graph.users(&plan.stack.objects, index).map(|other| plan.stack.objects[other].bundle);
    let mut needed_by: Vec<String> = names(needs.collect());
    // What needs it from outside the chosen bundles is not in this graph.
    needed_by.extend(known.iter().flat_map(|entry| &entry.needed_by).filter(|name| is_omitted(plan, name)).cloned());
    needed_by.sort();
    needed_by.dedup();
    let mut entry = Entry {
        bundle: plan.stack.bundle_of(index).name.clone(),
        copies: names(object.bundles().collect()),
        needed_by,
        yielded: step.exceptions.pointers().to_vec(),
        generated: object.id.is_secret() && !object.generated.is_empty(),
        // Stages in a part of the graph would not compare with the rest.
        stage: known.filter(|_| !plan.stack.omitted.is_empty()).map_or(plan.graph.stage(index), |entry| entry.stage),
        shared: step.shared,
        ready: plan.stack.ready_when(index).cloned(),
        ignore: steps::ignored(&plan.stack, index),
        ..known.cloned().unwrap_or(Entry { state: State::Applied, ..Entry::default() })
    };
    if entry.state == State::Kept {
        entry.state = State::Applied;
    }
    let uid: &str = step.found.live().map_or("", |live| live["metadata"]["uid"].text());
    match step.action {
        Action::Create | Action::Replace => {
            Entry { state: State::Pending, uid: String::new(), hash: String::new(), fields: String::new(), ..entry }
        }
        // What is being adopted is not ours until the write has happened.
        _ if step.adopts() => Entry { uid: String::new(), hash: String::new(), fields: String::new(), ..entry },
        _ if step.writes() => Entry { uid: uid.into(), hash: String::new(), ..entry },
        _ if step.shared => Entry { uid: uid.into(), hash: step.hash.clone(), ..entry },
        _ => entry,
    }
}

/// `scoped` is the object as it was sent, if its kind's scope was not known beforehand.
pub fn applied(inventory: &mut Inventory, plan: &Plan, index: Index, scoped: Option<&Object>, live: &Value) {
    let step: &Step = &plan.steps[index];
    let id: &Id = &scoped.unwrap_or(&plan.stack.objects[index]).id;
    let hash: String = scoped.map_or_else(|| step.hash.clone(), desired::hash);
    if let Some(entry) = inventory.objects.remove(&plan.stack.objects[index].id) {
        let fields: String = drift::owned(live, &drift::manager(&plan.stored.location, step.shared));
        inventory
            .objects
            .insert(id.clone(), Entry { uid: live["metadata"]["uid"].text().into(), hash, fields, ..entry });
    }
}

/// True if that is news.
pub fn reached(inventory: &mut Inventory, id: &Id, state: State) -> bool {
    let entry: Option<&mut Entry> =
        inventory.objects.get_mut(id).filter(|entry| entry.state != state && entry.state != State::Finished);
    entry.map(|entry| entry.state = state).is_some()
}

pub fn bundle_installed(inventory: &mut Inventory, plan: &Plan, position: usize) {
    let hooks = plan.stack.objects.iter().map(|(_, object)| object);
    for object in hooks.filter(|object| object.bundle == position && hook::is_hook(object)) {
        let Some(entry) = inventory.objects.get_mut(&object.id) else { continue };
        // No run repairs a hook that is still at work, or one that is only for the first install. With no fields on
        // record, what becomes of it is no drift.
        if step::is_task(object) && entry.state != State::Finished {
            entry.fields.clear();
        } else if hook::phase(object, ReleaseAction::Upgrade).is_none() {
            (entry.state, entry.fields) = (State::Finished, String::new());
        }
    }
    inventory
        .bundles
        .insert(plan.stack.bundles[position].name.clone(), BundleRecord { hash: plan.bundles[position].hash.clone() });
}

/// After pruning. The deleted objects have been taken out one by one.
pub fn narrow(inventory: &mut Inventory, removals: &Removals) {
    removals.forgotten.iter().for_each(|id| drop(inventory.objects.remove(id)));
    for kept in removals.list.iter().filter(|removal| removal.action == Action::Keep) {
        if let Some(entry) = inventory.objects.get_mut(&kept.object.id) {
            (entry.copies, entry.needed_by) = (Vec::new(), Vec::new());
            (entry.state, entry.uid) = (State::Kept, kept.object.live["metadata"]["uid"].text().into());
        }
    }
}

/// Forgets the bundles that have left, so that one that comes back is installed anew.
pub fn keep_bundles(inventory: &mut Inventory, plan: &Plan) {
    let listed: BTreeSet<&str> = inventory
        .objects
        .values()
        .filter(|entry| entry.state != State::Kept)
        .map(|entry| entry.bundle.as_str())
        .collect();
    let is_left = |name: &str| {
        plan.stack.bundle_named(name).is_none() && (plan.stack.omitted.is_empty() || !listed.contains(name))
    };
    inventory.bundles.retain(|name, _| !is_left(name));
}
