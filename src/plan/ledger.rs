//! How a run changes the inventory. It is widened before the first write, so a kill at any moment leaves no
//! object unlisted, and no hash that might be untrue.

use std::collections::BTreeSet;

use serde_json::Value;

use super::planned::Plan;
use super::removal::Removals;
use super::step::{self, Operation, Step};
use super::{patches, payload};
use crate::inventory::{BundleRecord, Entry, Inventory, InventoryRef, PatchRecord, RevisionOutcome, State, Uid};
use crate::manifest::hook::{self, ReleaseAction};
use crate::manifest::{Id, Index, Json, Object};
use crate::readiness;
use crate::ssa::{appended, desired, drift};
use crate::stack::ReadyWhen;

pub fn widened(plan: &Plan) -> Inventory {
    let old = &plan.stored.inventory;
    let mut inventory = old.clone();
    // Stages in a part of the graph would not compare with the rest.
    let keeps_stages = !plan.stack.omitted.is_empty() || has_same_order(plan);
    for ((index, object), step) in plan.stack.objects.iter().zip(&plan.steps) {
        let known = old.objects.get(&object.id);
        let stage = known.filter(|_| keeps_stages).map_or(plan.graph.lasting().stage(index), |entry| entry.stage);
        if known.is_some() || step.writes() || !hook::is_hook(object) {
            inventory.objects.insert(object.id.clone(), Entry { stage, ..intent(plan, index, step, known) });
        }
    }
    // An object may have moved to a bundle that this run leaves out.
    for object in &plan.stack.omitted {
        if let Some(entry) = inventory.objects.get_mut(&object.id).filter(|entry| entry.state != State::Kept) {
            let mut names = object.bundles().map(|bundle| plan.stack.bundles[bundle].name.clone());
            (entry.bundle, entry.copies) = (names.next().unwrap_or_default(), names.collect());
        }
    }
    for (position, bundle) in plan.stack.bundles.iter().enumerate().filter(|(_, bundle)| !bundle.is_omitted) {
        if plan.stack.actions[position] != ReleaseAction::Install {
            let state = &plan.bundles[position];
            let hash = (!state.hooks_due).then(|| state.hash.clone());
            inventory.bundles.entry(bundle.name.clone()).or_default().hash = hash;
        }
    }
    if plan.stack.settings.rollback_to.is_none() {
        inventory.keep_revisions = plan.stack.settings.keep_revisions;
    }
    if let Some(revision) = &plan.recording.revision {
        let chosen = revision
            .bundles
            .iter()
            .filter(|(name, _)| plan.stack.bundle_named(name).is_some() && !is_omitted(plan, name));
        inventory.renderings.extend(chosen.filter_map(|(name, entry)| Some((name.clone(), entry.rendering.clone()?))));
        inventory.begin(revision.clone());
    }
    inventory.leaving.retain(|name| plan.stack.bundle_named(name).is_none() || is_omitted(plan, name));
    inventory.patches.retain(|record| is_omitted(plan, &record.bundle));
    for step in &plan.patches {
        inventory.patches.extend(step.patches.iter().map(|patch| PatchRecord {
            bundle: step.bundle.clone(),
            object: step.id.clone(),
            patch: (!step.id.is_secret()).then(|| patch.clone()),
        }));
    }
    patches::record_unchanged(&mut inventory, &plan.patches);
    inventory
}

/// Whether the run changes nothing, and the stages on record still fit. The hooks of an upgrade take the place of those
/// of an install in the graph, and that alone is not worth a write.
fn has_same_order(plan: &Plan) -> bool {
    let stage = |index: Index| Some(plan.stored.inventory.objects.get(&plan.stack.objects[index].id)?.stage);
    let fits = |from, to| stage(from).zip(stage(to)).is_none_or(|(from, to)| from < to);
    !plan.changes_anything()
        && plan
            .objects()
            .all(|(object, _)| hook::is_hook(object) || plan.stored.inventory.objects.contains_key(&object.id))
        && plan.graph.lasting().edges().all(|edge| fits(edge.from, edge.to))
}

fn is_omitted(plan: &Plan, name: &str) -> bool {
    plan.stack.bundle_named(name).is_some_and(|position| plan.stack.bundles[position].is_omitted)
}

fn intent(plan: &Plan, index: Index, step: &Step, known: Option<&Entry>) -> Entry {
    let object = &plan.stack.objects[index];
    let names = |bundles: BTreeSet<usize>| {
        let others = bundles.into_iter().filter(|bundle| *bundle != object.bundle);
        others.map(|bundle| plan.stack.bundles[bundle].name.clone()).collect::<Vec<String>>()
    };
    let needs = plan.graph.lasting().users(&plan.stack.objects, index).map(|other| plan.stack.objects[other].bundle);
    let mut needed_by: Vec<String> = names(needs.collect());
    // What needs it from outside the chosen bundles is not in this graph.
    needed_by.extend(known.iter().flat_map(|entry| &entry.needed_by).filter(|name| is_omitted(plan, name)).cloned());
    needed_by.sort();
    needed_by.dedup();
    let mut entry = Entry {
        bundle: plan.stack.bundle_of(index).name.clone(),
        copies: names(object.bundles().collect()),
        needed_by,
        yielded: step.payload.ignored.pointers().to_vec(),
        secret_fields: secret_fields(object, known.filter(|_| step.writes())),
        shared: step.is_shared,
        ready: plan.stack.ready_when(index).cloned(),
        ignore: payload::excused(&plan.stack, index),
        ..known.cloned().unwrap_or(Entry { state: State::Applied, ..Entry::default() })
    };
    if entry.state == State::Kept {
        entry.state = State::Applied;
    }
    // Until the write has happened, the live object may have the old generated values or the new.
    let keys = desired::generated_keys(object);
    if !step.writes() && step.found.error().is_none() {
        entry = described(entry, object, step);
    } else if !entry.generated || !entry.generated_keys.is_empty() {
        entry.generated_keys = Vec::from_iter(BTreeSet::from_iter(entry.generated_keys.into_iter().chain(keys)));
        entry.generated = !entry.generated_keys.is_empty();
    }
    // So may its lists have the old items or the new.
    for (field, items) in appended::own_items(&object.id, object.value()) {
        entry.own_items.entry(field).and_modify(|recorded| recorded.extend(items));
    }
    let uid = step.found.live().map(Uid::of);
    match step.operation {
        Operation::Create | Operation::Replace(_) => {
            let adopted = entry.adopted && uid.is_some();
            Entry { state: State::Pending, uid: None, hash: None, fields: None, adopted, ..entry }
        }
        // What is being adopted is not ours until the write has happened.
        Operation::Adopt(_) => Entry { uid: None, hash: None, fields: None, adopted: true, ..entry },
        Operation::Update(_) | Operation::Reclaim => Entry { uid: uid.or(entry.uid), hash: None, ..entry },
        Operation::Unchanged if step.is_shared => Entry { uid, hash: Some(step.payload.hash.clone()), ..entry },
        // A finished Job that is gone stands for the new manifest as it did for the old.
        Operation::Unchanged if step.payload.keeps_template => Entry { hash: Some(step.payload.hash.clone()), ..entry },
        Operation::Unchanged => entry,
    }
}

/// With what is known of the object once it is as the input says.
fn described(entry: Entry, object: &Object, step: &Step) -> Entry {
    let mut generated_keys = desired::generated_keys(object);
    // A chart that finds its password again no longer makes it, and still there is no other copy.
    if let Some(live) = step.found.live().filter(|_| entry.generated && object.id.is_secret()) {
        let (sent, is_whole) = (step.payload.desired(object, None), generated_keys.is_empty());
        let stays = |(key, value): &(&str, &Value)| {
            let was_generated = entry.has_generated(key) && (is_whole || !entry.generated_keys.is_empty());
            was_generated && live["data"][key] == **value && !object.chosen_keys.iter().any(|chosen| chosen == key)
        };
        generated_keys.extend(sent["data"].entries().filter(stays).map(|(key, _)| key.to_owned()));
        generated_keys.sort();
        generated_keys.dedup();
    }
    Entry {
        generated: !generated_keys.is_empty(),
        generated_keys,
        task_hash: step.payload.task_hash.clone(),
        own_items: appended::own_items(&object.id, object.value()),
        ..entry
    }
}

/// Until it is overwritten, the live object holds the secrets of the `earlier` entry.
fn secret_fields(object: &Object, earlier: Option<&Entry>) -> Option<Vec<String>> {
    let earlier = earlier.map_or(Some(&[][..]), |entry| entry.secret_fields.as_deref())?;
    Some(Vec::from_iter(BTreeSet::from_iter(earlier.iter().chain(object.private_fields()).cloned())))
}

/// `sent` is the object with the scope of its kind, which may not have been known for the plan.
pub fn applied(
    inventory: &mut Inventory,
    location: &InventoryRef,
    planned: &Id,
    sent: &Object,
    step: &Step,
    live: &Value,
) {
    if let Some(entry) = inventory.objects.remove(planned) {
        let entry = Entry {
            uid: Some(Uid::of(live)),
            hash: Some(if sent.id == *planned { step.payload.hash.clone() } else { desired::hash(sent) }),
            fields: drift::owned(live, &drift::manager(location, step.is_shared)),
            shared: step.is_shared,
            secret_fields: secret_fields(sent, None),
            deferred_pins: step.deferred_pins.digests.clone(),
            ..described(entry, sent, step)
        };
        inventory.objects.insert(sent.id.clone(), entry);
    }
}

/// For an object whose wait has ended with `live`. A rule of the user's may end it before a Job has completed.
pub fn state_when_ready(object: &Object, rule: Option<&ReadyWhen>, live: &Value) -> State {
    let has_completed = rule.is_none() || readiness::has_completed(&object.id, live);
    if step::is_task(object) && object.spec()["suspend"] != true && has_completed {
        State::Finished
    } else {
        State::Applied
    }
}

/// True if that is news.
pub fn reached(inventory: &mut Inventory, id: &Id, state: State) -> bool {
    let entry = inventory.objects.get_mut(id).filter(|entry| entry.state != state && entry.state != State::Finished);
    entry.map(|entry| entry.state = state).is_some()
}

pub fn bundle_installed(inventory: &mut Inventory, plan: &Plan, position: usize) {
    let hooks = plan.stack.objects.iter().map(|(_, object)| object);
    for object in hooks.filter(|object| object.bundle == position && hook::is_hook(object)) {
        let Some(entry) = inventory.objects.get_mut(&object.id) else { continue };
        // No run repairs a hook that is still at work, or one that is only for the first install. With no fields on
        // record, what becomes of it is no drift.
        if step::is_task(object) && entry.state != State::Finished {
            entry.fields = None;
        } else if !hook::is_applied_by(object, ReleaseAction::Upgrade) {
            (entry.state, entry.fields) = (State::Finished, None);
        }
    }
    inventory.bundles.insert(
        plan.stack.bundles[position].name.clone(),
        BundleRecord {
            version: plan.stack.bundles[position].version.clone(),
            hash: Some(plan.bundles[position].hash.clone()),
        },
    );
}

/// For a run that did not succeed. `is_whole` is by bundle.
pub fn became_ready(inventory: &mut Inventory, plan: &Plan, is_whole: &[bool]) {
    if let Some(present) = inventory.revisions.last_mut().filter(|_| plan.recording.revision.is_some()) {
        let whole = plan.stack.bundles.iter().zip(is_whole).filter(|(_, is_whole)| **is_whole);
        present.ready.extend(whole.map(|(bundle, _)| bundle.name.clone()));
    }
}

/// After pruning. The deleted objects have been taken out one by one.
pub fn narrow(inventory: &mut Inventory, removals: &Removals) {
    removals.forgotten.iter().for_each(|id| drop(inventory.objects.remove(id)));
    for kept in removals.kept().filter(|kept| !kept.is_unseen()) {
        if let Some(entry) = inventory.objects.get_mut(&kept.object.id) {
            (entry.copies, entry.needed_by) = (Vec::new(), Vec::new());
            (entry.state, entry.uid) = (State::Kept, Some(Uid::of(&kept.object.live)));
        }
    }
}

/// Forgets the bundles that have left, so that one that comes back is installed anew.
pub fn keep_bundles(inventory: &mut Inventory, plan: &Plan) {
    let listed: BTreeSet<String> = inventory
        .objects
        .values()
        .filter(|entry| entry.state != State::Kept)
        .map(|entry| entry.bundle.clone())
        .collect();
    let is_left = |name: &str| {
        plan.stack.bundle_named(name).is_none() && (plan.stack.omitted.is_empty() || !listed.contains(name))
    };
    inventory.bundles.retain(|name, _| !is_left(name));
    inventory.forget_rendering(|name| is_left(name));
}

/// `bundles` are those that were to go.
pub fn after_uninstall(inventory: &mut Inventory, bundles: &[String], is_whole: bool, is_done: bool) {
    inventory.forget_rendering(|bundle| is_done && bundles.contains(bundle));
    if !is_whole {
        inventory.conclude(if is_done { RevisionOutcome::Succeeded } else { RevisionOutcome::Failed });
    } else if is_done {
        inventory.revisions.clear();
    }
}
