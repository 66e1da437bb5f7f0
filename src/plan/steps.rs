//! A step for every object of the stack.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use rayon::prelude::*;
use serde_json::Value;

use super::Purpose;
use super::compare::Comparer;
use super::generated::{self, Kept};
use super::ownership::Owner;
use super::step::{self, Action, History, Step, Validation};
use super::survey::{self, Found, Survey, Wanted};
use crate::api::{MANAGER, Projection};
use crate::cluster::Cluster;
use crate::graph::Graph;
use crate::inventory::{self, BundleRecord, Entry, Inventory, StoredInventory};
use crate::manifest::apis::Apis;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Object, hook};
use crate::ssa::{IgnoredFields, desired, drift};
use crate::stack::{Bundle, Stack};

/// The server takes as long to try a large CRD as to create it, so `install` leaves a new one to the local checks.
const LARGE_CRD_BYTES: usize = 32 << 10;

/// What has become of one bundle since it was last installed.
pub struct BundleState {
    pub hash: String,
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
        former.find_map(|entry| inventory.bundles.get(&entry.bundle).filter(|_| entry.state != inventory::State::Kept))
    })
}

pub fn wanted(stack: &Stack) -> Vec<Wanted> {
    let one = |(index, object): (Index, &Object)| {
        let projection: Projection = if object.generated.is_empty() {
            survey::projection_of(&object.id, stack.ready_when(index))
        } else {
            Projection::Full
        };
        Wanted { id: object.id.clone(), version: object.version.clone(), projection }
    };
    stack.objects.iter().map(one).collect()
}

/// The JSON pointers of an object that others may change.
pub fn ignored(stack: &Stack, index: Index) -> Vec<String> {
    [stack.ignored(index), desired::placeholders(&stack.objects[index])].concat()
}

/// The first decision on each object, from the survey alone.
pub fn decide(
    stack: &Stack,
    graph: &Graph,
    apis: &Apis,
    stored: &StoredInventory,
    survey: &Survey,
) -> (Vec<Step>, Vec<BundleState>) {
    let mut steps: Vec<Step> =
        (0..stack.objects.len()).into_par_iter().map(|index| undecided(stack, apis, survey, index)).collect();
    let regenerated: HashSet<Index> = keep_generated(stack, &stored.inventory, &mut steps);
    let mut bundles: Vec<BundleState> = bundle_states(stack, stored, &steps);
    // What a finished Job did has gone with its Namespace.
    let is_undone = |object: &Object| step::is_task(object) && has_no_home(survey, object);
    for (_, hook) in stack.objects.iter().filter(|(_, object)| hook::is_hook(object) && is_undone(object)) {
        bundles[hook.bundle].hooks_due = true;
    }
    for ((index, object), step) in stack.objects.iter().zip(&mut steps) {
        let history = History {
            home: &stored.location,
            entry: stored.inventory.objects.get(&object.id).filter(|_| !is_undone(object)),
            hooks_due: bundles[object.bundle].hooks_due,
            regenerates: regenerated.contains(&index),
            excused: &IgnoredFields::new(&object.id, &ignored(stack, index), &survey.autoscaled),
        };
        step::decide(step, object, &history);
    }
    inject_again(stack, graph, &mut steps);
    (steps, bundles)
}

fn has_no_home(survey: &Survey, object: &Object) -> bool {
    let is_there: bool =
        survey.get(&Id::namespace(&object.id.namespace)).live().is_some_and(|live| !step::is_terminating(live));
    !object.id.namespace.is_empty() && survey.namespaces.is_some() && !is_there
}

/// A webhook configuration that is made again gets its CA only if the Job that injects it runs again too.
fn inject_again(stack: &Stack, graph: &Graph, steps: &mut [Step]) {
    for (index, configuration) in stack.objects.webhook_configurations() {
        let jobs = graph
            .relies_on(index)
            .iter()
            .filter(|other| stack.objects[**other].id.is_job() && steps[index].action == Action::Create);
        for job in jobs.copied().collect::<Vec<Index>>() {
            // A hook's account and roles may have been cleared away with it.
            let hooks = graph
                .prerequisites(job)
                .map(|edge| edge.from)
                .filter(|other| hook::is_hook(&stack.objects[*other]) && !step::is_task(&stack.objects[*other]));
            for needed in hooks.chain([job]) {
                let step: &mut Step = &mut steps[needed];
                if step.action == Action::Unchanged && (needed == job || step.found.live().is_none()) {
                    step.action = if step.found.live().is_some() { Action::Replace } else { Action::Create };
                    step.notes.push(format!("it is needed again, to give {} its CA", configuration.id));
                }
            }
        }
    }
}

fn undecided(stack: &Stack, apis: &Apis, survey: &Survey, index: Index) -> Step {
    let object: &Object = &stack.objects[index];
    let is_doomed: bool = survey.get(&Id::namespace(&object.id.namespace)).live().is_some_and(step::is_terminating);
    let has_schema: bool = stack.objects.resource_of(object).is_some() || apis.serves(&object.api());
    Step {
        action: Action::Unchanged,
        validation: if has_schema { Validation::Schema } else { Validation::Unchecked },
        notes: Vec::new(),
        change: None,
        // Whatever is still in a Namespace that is being deleted will go with it.
        found: if is_doomed { Found::Absent } else { survey.get(&object.id).clone() },
        hash: desired::hash(object),
        exceptions: IgnoredFields::new(&object.id, &stack.ignored(index), &survey.autoscaled),
        kept_values: Vec::new(),
        frozen: Vec::new(),
        owner: Owner::Us,
        shared: false,
        reclaims: false,
        is_lossy: false,
        rejection: None,
    }
}

/// Returns the objects in which a field with a random value changes.
fn keep_generated(stack: &Stack, inventory: &Inventory, steps: &mut [Step]) -> HashSet<Index> {
    let mut by_bundle: BTreeMap<usize, Vec<Index>> = BTreeMap::new();
    for (index, object) in
        stack.objects.iter().filter(|(_, object)| !object.generated.is_empty() && !step::is_task(object))
    {
        by_bundle.entry(object.bundle).or_default().push(index);
    }
    let installed = |object: &Object| inventory.objects.get(&object.id).filter(|entry| !entry.uid.is_empty());
    let mut regenerated: HashSet<Index> = HashSet::new();
    for indexes in by_bundle.values() {
        let members: Vec<(&Object, Option<&Value>)> =
            indexes.iter().map(|index| (&stack.objects[*index], steps[*index].found.live())).collect();
        let is_unknown: bool = indexes.iter().any(|index| matches!(steps[*index].found, Found::Unknown(_)));
        let mut kept: Vec<Kept> = generated::keep(&members);
        let mut reconfigured: HashSet<&Id> = HashSet::new();
        for (index, kept) in indexes.iter().zip(&mut kept) {
            let (object, step): (&Object, &mut Step) = (&stack.objects[*index], &mut steps[*index]);
            kept.changed.retain(|pointer| !step.exceptions.pointers().contains(pointer));
            kept.frozen.retain(|pointer| !step.exceptions.pointers().contains(pointer));
            step.kept_values = kept.values.clone();
            let differs = |(entry, live): (&Entry, &Value)| {
                !kept.changed.is_empty() || entry.hash != step.hash || !step.holds_same_values(object, live)
            };
            reconfigured.extend(installed(object).zip(step.found.live()).is_some_and(differs).then_some(&object.id));
        }
        for (index, mut kept) in indexes.iter().zip(kept) {
            let (object, step): (&Object, &mut Step) = (&stack.objects[*index], &mut steps[*index]);
            let uses_one = |pod: Pod<'_>| pod.references().iter().any(|named| reconfigured.contains(&named.id));
            // A run that was cut short may have changed the configuration already.
            if Pod::of(object).is_some_and(uses_one) || installed(object).is_some_and(|entry| entry.hash.is_empty()) {
                kept.restart();
            }
            if kept.loses_key && !is_unknown {
                step.is_lossy = true;
                step.notes.push("its private key is made anew, since a certificate of its chart is missing".into());
            }
            regenerated.extend((!kept.changed.is_empty() && !is_unknown).then_some(*index));
            (step.kept_values, step.frozen) = (kept.values, kept.frozen);
        }
    }
    regenerated
}

/// Objects with their hashes.
type Hashed<'a> = Vec<(&'a Object, String)>;

fn bundle_states(stack: &Stack, stored: &StoredInventory, steps: &[Step]) -> Vec<BundleState> {
    let mut members: Vec<Hashed<'_>> = vec![Vec::new(); stack.bundles.len()];
    let mut has_new_secret: Vec<bool> = vec![false; stack.bundles.len()];
    for ((_, object), step) in
        stack.objects.iter().zip(steps).filter(|((_, object), _)| !stack.implied.contains(&object.id))
    {
        members[object.bundle].push((object, step.hash.clone()));
        // No hash covers a Secret's values. If they differ although nobody has touched it, the input has changed.
        if let (true, Some(live), Some(entry)) =
            (object.id.is_secret(), step.found.live(), stored.inventory.objects.get(&object.id))
        {
            let is_untouched: bool = drift::find(&object.id, entry, live, MANAGER, &step.exceptions).is_empty();
            has_new_secret[object.bundle] |= is_untouched && !step.holds_same_values(object, live);
        }
    }
    stack.idle_hooks.iter().for_each(|object| members[object.bundle].push((object, desired::hash(object))));
    let names: Vec<String> = stack.bundles.iter().map(|bundle| bundle.name.clone()).collect();
    let state = |((bundle, mut members), has_new_secret): ((&Bundle, Hashed<'_>), bool)| {
        members.sort_by(|one, other| one.1.cmp(&other.1));
        let hash: String =
            inventory::hash(members.iter().map(|(_, hash)| hash.as_str()).collect::<String>().as_bytes());
        let record: Option<&BundleRecord> =
            record_of(&stored.inventory, &bundle.name, &names, members.iter().map(|(object, _)| *object));
        let has_hooks: bool = members.iter().any(|(object, _)| hook::is_hook(object));
        BundleState {
            hooks_due: has_hooks && (has_new_secret || record.is_none_or(|record| record.hash != hash)),
            hash,
        }
    };
    stack.bundles.iter().zip(members).zip(has_new_secret).map(state).collect()
}

/// Compares each object that may differ, and tries each new one. CRDs go first, since a dry run of a custom resource
/// says nothing if its CRD is about to change.
pub async fn settle(
    cluster: &Cluster,
    stack: &Stack,
    stored: &StoredInventory,
    survey: &Survey,
    steps: &mut [Step],
    purpose: Purpose,
) {
    let apis: Arc<Apis> = cluster.apis();
    let comparer = Comparer { cluster, apis: &apis, home: &stored.location };
    for custom in [false, true] {
        let changing: Vec<bool> = steps.iter().map(|step| step.action.is_change()).collect();
        let open = stack
            .objects
            .iter()
            .zip(steps.iter_mut())
            .filter(|((_, object), step)| step.action.is_change() && object.id.is_custom() == custom);
        join_all(open.map(|((_, object), step)| {
            let is_too_slow: bool =
                purpose == Purpose::Install && step.action == Action::Create && object.schema_bytes() > LARGE_CRD_BYTES;
            let is_kind_settled: bool = stack.objects.crd_of(&object.id.group_kind()).is_none_or(|crd| !changing[crd]);
            comparer.settle(object, step, !has_no_home(survey, object) && is_kind_settled && !is_too_slow)
        }))
        .await;
    }
}
