//! A plan before its dry runs: the order, each object's hash, and a first decision on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use rayon::prelude::*;

use super::action::{Action, Validation};
use super::autoscaling::Autoscalers;
use super::compare::Comparison;
use super::decide::{self, Subject};
use super::hooks::{self, BundleState};
use super::options::{Options, Purpose};
use super::payload::{self, Generated, Payload};
use super::removal::{self, Removals};
use super::step::Step;
use super::{assemble, backup, generated, guards, members, nulls, patches, stranded};
use crate::check;
use crate::diagnostic::{Finding, Result};
use crate::graph::{ClusterContext, Graph};
use crate::loss::Scope;
use crate::manifest::{Index, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::{IgnoredFields, desired};
use crate::stack::Stack;

/// The server takes as long to try a large CRD as to create it, so `install` leaves a new one to the local checks.
const LARGE_CRD_BYTES: usize = 32 << 10;

pub struct Draft {
    pub stack: Arc<Stack>,
    pub graph: Arc<Graph>,
    pub options: Options,
    pub bundles: Vec<BundleState>,
    pub autoscalers: Autoscalers,
    pub scope: Scope,
    steps: Vec<Step>,
}

/// A part of the plan whose queries depend on those of no other.
pub enum Chain {
    /// One object; or a CRD that may change, and then its custom resources.
    Objects(Vec<Index>),
    Patches,
    Removals,
}

impl Draft {
    pub fn new(stack: &Arc<Stack>, snapshot: &Snapshot, options: &Options) -> Asking<Result<Self>> {
        members::list_members(snapshot)?;
        let (mut found, stranded) = snapshot::both(members::find(stack, snapshot), stranded::find(snapshot))?;
        let (inventory, location) = (&snapshot.stored.inventory, &snapshot.stored.location);
        for (index, _) in
            stack.objects.iter().filter(|(_, object)| members::is_in_terminating_namespace(snapshot, &object.id))
        {
            found[index] = Observed::Absent;
        }
        let sources = backup::sources(stack, snapshot, &found)?;
        for (found, source) in found.iter_mut().zip(&sources).filter(|(_, source)| source.error().is_some()) {
            found.clone_from(source);
        }
        let mut scope = assemble::to_prune(stack, inventory, options);
        let existing =
            stack.objects.iter().filter(|(index, _)| found[*index].live().is_some()).map(|(_, object)| &object.id);
        let autoscalers = Autoscalers::read(snapshot, existing)?.after(&stack.objects, &scope.leaving);
        let scaled = autoscalers.scaled(stack.objects.iter().map(|(_, object)| &object.id).zip(&found));
        let nulls = nulls::meant(stack, snapshot)?;
        let payload = |index: Index| {
            let object = &stack.objects[index];
            let task_hash = desired::task_hash(object);
            let is_same_task = match inventory.objects.get(&object.id).filter(|entry| entry.task_hash.is_some()) {
                Some(entry) => entry.task_hash == task_hash && entry.uid.is_some(),
                None => {
                    task_hash.is_some() && found[index].live().is_some_and(|live| desired::is_same_task(object, live))
                }
            };
            let hash = desired::hash(object);
            let own_items = payload::own_items(object, inventory.objects.get(&object.id), &hash);
            Payload {
                hash,
                nulls: nulls[index].clone(),
                ignored: IgnoredFields::new(&object.id, &stack.ignored(index), &scaled).beside(own_items),
                generated: Generated::default(),
                keeps_template: !hook::is_hook(object) && is_same_task,
                task_hash,
            }
        };
        let payloads = (0..stack.objects.len()).into_par_iter().map(payload).collect::<Vec<_>>();
        let has_changed = |index: &Index| {
            let recorded = inventory.objects.get(&stack.objects[*index].id).and_then(|entry| entry.hash.as_ref());
            found[*index].live().is_some() && recorded != Some(&payloads[*index].hash)
        };
        let changed = Vec::from_iter((0..payloads.len()).filter(has_changed));
        let guards = members::guards(stack, snapshot, &changed)?;
        let context = ClusterContext {
            apis: Some(&snapshot.apis),
            namespace_labels: snapshot.namespaces.as_ref(),
            changed: &changed,
            guards: &guards,
        };
        let graph = match Graph::build_in(stack, context) {
            Ok(graph) => Arc::new(graph),
            Err(failure) => return check::beside_cycle(failure, stack, snapshot).map(Err),
        };
        let payloads = generated::with_live_values(stack, inventory, &sources, payloads);
        let bundles = hooks::bundle_states(stack, snapshot, &payloads, &found);
        let steps = stack.objects.iter().zip(payloads).zip(found).map(|(((index, object), payload), found)| {
            let has_schema = stack.objects.resource_of(object).is_some() || snapshot.apis.serves(&object.api());
            let own_items = payload::own_items(object, inventory.objects.get(&object.id), &payload.hash);
            let subject = Subject {
                object,
                payload,
                found,
                entry: inventory.objects.get(&object.id).filter(|_| !hooks::is_undone(snapshot, object)),
                hooks_due: bundles[object.bundle].hooks_due,
                excused: IgnoredFields::new(&object.id, &payload::excused(stack, index), &scaled).beside(own_items),
                validation: if has_schema { Validation::Schema } else { Validation::Unchecked },
                is_stranded: stranded.iter().any(|webhook| webhook.id == object.id),
            };
            decide::decide(subject, location, options)
        });
        let steps = hooks::with_ca_injectors(stack, &graph, steps.collect());
        let changing = stack.objects.iter().filter(|(index, _)| steps[*index].action().is_change());
        scope.changing_namespaces = removal::with_pods(changing.map(|(_, object)| &object.id));
        Ok(Ok(Self { stack: stack.clone(), graph, options: options.clone(), bundles, autoscalers, scope, steps }))
    }

    pub fn chains(&self) -> Vec<Chain> {
        let mut by_first = BTreeMap::<_, Vec<_>>::new();
        for index in (0..self.steps.len()).filter(|index| self.steps[*index].action().is_change()) {
            let crd = self.crd_of(index).filter(|crd| self.steps[*crd].action() == Action::Update);
            by_first.entry(crd.unwrap_or(index)).or_default().push(index);
        }
        by_first.into_values().map(Chain::Objects).chain([Chain::Patches, Chain::Removals]).collect()
    }

    /// What one chain needs next.
    pub fn follow(&self, chain: &Chain, snapshot: &Snapshot) -> Asking<()> {
        match chain {
            Chain::Objects(indexes) => self.settle(indexes, snapshot).map(drop),
            Chain::Patches => patches::plan(&self.stack, snapshot, &self.options).map(drop),
            Chain::Removals => Removals::plan(snapshot, &self.scope).map(drop),
        }
    }

    /// The final steps of these objects, each with the findings that block it. CRDs go first, since a dry run of a
    /// custom resource says nothing if its CRD is about to change.
    pub(super) fn settle(&self, indexes: &[Index], snapshot: &Snapshot) -> Asking<Vec<(Step, Vec<Finding>)>> {
        let crds = BTreeSet::from_iter(indexes.iter().filter_map(|index| self.crd_of(*index)));
        let changes = |crd: Index| match self.steps[crd].action() {
            Action::Update => {
                let step = self.compare(crd, true, snapshot)?;
                let keeps_spec =
                    step.after().zip(step.found.live()).is_some_and(|(new, old)| new["spec"] == old["spec"]);
                Ok((crd, step.action().is_change() && !keeps_spec))
            }
            action => Ok((crd, action.is_change())),
        };
        let changing = HashMap::<_, _>::from_iter(snapshot::all(crds.into_iter().map(changes))?);
        snapshot::all(indexes.iter().map(|index| {
            let step = self.compare(*index, self.crd_of(*index).is_none_or(|crd| !changing[&crd]), snapshot)?;
            guards::guard(snapshot, &self.scope, &self.stack.objects[*index], step)
        }))
    }

    fn compare(&self, index: Index, is_kind_settled: bool, snapshot: &Snapshot) -> Asking<Step> {
        let (object, step) = (&self.stack.objects[index], &self.steps[index]);
        let is_too_slow = self.options.purpose == Purpose::Install
            && step.action() == Action::Create
            && object.schema_bytes() > LARGE_CRD_BYTES;
        let can_dry_run = is_kind_settled && !is_too_slow && !members::has_no_namespace(snapshot, &object.id);
        Comparison { snapshot, object, dry_run_as: snapshot.apis.find(&object.api()).filter(|_| can_dry_run) }
            .settle(step.clone())
    }

    fn crd_of(&self, index: Index) -> Option<Index> {
        let id = &self.stack.objects[index].id;
        self.stack.objects.crd_of(&id.group_kind()).filter(|_| id.is_custom())
    }
}
