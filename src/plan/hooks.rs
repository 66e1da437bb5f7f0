//! When hooks and Jobs run again.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::action::Action;
use super::members;
use super::payload::Payload;
use super::reason::Reason;
use super::step::{Operation, Step, is_task};
use crate::api::MANAGER;
use crate::graph::Graph;
use crate::inventory::{BundleRecord, Entry, Hash, Inventory, State};
use crate::manifest::{Id, Index, Object, hook};
use crate::snapshot::{Observed, Snapshot};
use crate::ssa::{desired, drift};
use crate::stack::{Novelty, Stack};

/// What has become of one bundle since it was last installed.
#[derive(Clone)]
pub struct BundleState {
    pub hash: Hash,
    pub hooks_due: bool,
}

/// The record of a bundle, under its own name or the one that it had before. `current` are the stack's bundles.
pub fn record_of<'a, 'o>(
    inventory: &'a Inventory,
    name: &str,
    current: &[String],
    objects: impl IntoIterator<Item = &'o Object>,
) -> Option<&'a BundleRecord> {
    let mut former = objects
        .into_iter()
        .filter(|object| !object.id.is_namespace() && !object.id.is_crd())
        .filter_map(|object| inventory.objects.get(&object.id))
        .filter(|entry| !current.contains(&entry.bundle));
    inventory.bundles.get(name).or_else(|| {
        former.find_map(|entry| inventory.bundles.get(&entry.bundle).filter(|_| entry.state != State::Kept))
    })
}

/// What a finished Job did has gone with its Namespace.
pub fn is_undone(snapshot: &Snapshot, object: &Object) -> bool {
    is_task(object) && members::has_no_namespace(snapshot, &object.id)
}

/// From the hashes of its objects, idle hooks included, and implied Namespaces and rollback hooks aside.
pub fn bundle_hash(members: &[(Hash, &Object)]) -> Hash {
    let originals = members.iter().filter(|(_, object)| !hook::is_copy(object) && !hook::runs_only_on_demand(object));
    let mut hashes = Vec::from_iter(originals.map(|(hash, _)| hash.as_str()));
    hashes.sort_unstable();
    Hash::of(hashes.concat().as_bytes())
}

pub fn bundle_states(
    stack: &Stack,
    snapshot: &Snapshot,
    payloads: &[Payload],
    found: &[Observed<Arc<Value>>],
) -> Vec<BundleState> {
    let inventory = &snapshot.stored.inventory;
    let mut members = vec![Vec::new(); stack.bundles.len()];
    let mut is_due = vec![false; stack.bundles.len()];
    for (index, object) in stack.objects.iter().filter(|(_, object)| !stack.implied.contains(&object.id)) {
        let payload = &payloads[index];
        members[object.bundle].push((payload.hash.clone(), object));
        // No hash covers a Secret's values. If they differ although nobody has touched it, the input has changed.
        let is_new_secret = |(live, entry): (&Value, &Entry)| {
            !payload.holds_same_values(object, live)
                && drift::find(&object.id, entry, live, MANAGER, &payload.ignored).is_empty()
        };
        is_due[object.bundle] |= found[index].live().zip(inventory.objects.get(&object.id)).is_some_and(is_new_secret)
            || (!payload.generated.changed.is_empty() && stack.bundles[object.bundle].novelty == Novelty::New)
            || (hook::is_hook(object) && is_undone(snapshot, object));
    }
    stack.idle_hooks.iter().for_each(|object| members[object.bundle].push((desired::hash(object), object)));
    let names = Vec::from_iter(stack.bundles.iter().map(|bundle| bundle.name.clone()));
    let state = |bundle: usize| {
        let (name, members, is_due) = (&names[bundle], &members[bundle], is_due[bundle]);
        let hash = bundle_hash(members);
        let record = record_of(inventory, name, &names, members.iter().map(|(_, object)| *object));
        let has_changed = record.is_none_or(|record| record.hash.as_ref() != Some(&hash));
        BundleState {
            hooks_due: members.iter().any(|(_, object)| hook::is_hook(object)) && (is_due || has_changed),
            hash,
        }
    };
    (0..names.len()).map(state).collect()
}

/// A webhook configuration that is made again gets its CA only if the Job that injects it runs again too.
pub fn with_ca_injectors(stack: &Stack, graph: &Graph, steps: Vec<Step>) -> Vec<Step> {
    let mut needed_by = HashMap::new();
    for (index, configuration) in stack
        .objects
        .webhook_configurations()
        .filter(|(index, _)| matches!(steps[*index].action(), Action::Create | Action::Replace))
    {
        for job in graph.relies_on(index).iter().copied().filter(|other| stack.objects[*other].id.is_job()) {
            // A hook's account and roles may have been cleared away with it.
            let is_cleared = |other: &Index| {
                hook::is_hook(&stack.objects[*other])
                    && !is_task(&stack.objects[*other])
                    && steps[*other].found.live().is_none()
            };
            for needed in graph.prerequisites(job).map(|edge| edge.from).filter(is_cleared).chain([job]) {
                needed_by.entry(needed).or_insert(&configuration.id);
            }
        }
    }
    let again = |(index, step): (Index, Step)| match needed_by.get(&index) {
        Some(configuration) if step.action() == Action::Unchanged => {
            let operation = if step.found.live().is_some() { Operation::Replace(None) } else { Operation::Create };
            Step { operation, ..step }.because([Reason::InjectsCa(Id::clone(configuration))])
        }
        _ => step,
    };
    steps.into_iter().enumerate().map(again).collect()
}
