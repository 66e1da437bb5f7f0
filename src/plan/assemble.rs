//! From rendered bundles to the stack for one cluster, and to what has left it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::options::Options;
use super::{hooks, members, placement, rollback};
use crate::diagnostic::{Check, Finding, Result, Severity, abridge};
use crate::inventory::{Entry, Inventory, State, StoredInventory};
use crate::loss::Scope;
use crate::manifest::hook::ReleaseAction;
use crate::manifest::{Id, Object, hook};
use crate::snapshot::{Asking, Snapshot};
use crate::ssa::desired;
use crate::stack::{self, AssembleContext, Bundle, Rendered, Stack};
use crate::{check, graph};

pub fn assemble(rendered: &Rendered, snapshot: &Snapshot, options: &Options) -> Asking<Result<Stack>> {
    let names = Vec::from_iter(rendered.bundles.iter().map(|(bundle, _)| bundle.name.clone()));
    let given = members::out_of_reach(rendered, snapshot)?;
    let build = |from_helm: HashSet<&Id>| {
        let is_installed = |bundle: &Bundle, objects: &[Object]| {
            // What Helm installed has had its install hooks.
            let is_adopted =
                |object: &Object| !hook::is_hook(object) && !object.id.is_namespace() && from_helm.contains(&object.id);
            hooks::record_of(&snapshot.stored.inventory, &bundle.name, &names, objects).is_some()
                || objects.iter().any(is_adopted)
        };
        let placed = placement::placed(rendered, &snapshot.stored.inventory, &snapshot.default_namespace);
        let mut stack = stack::assemble(
            placed,
            &AssembleContext { apis: Some(&snapshot.apis), is_installed: &is_installed, given: &given },
        );
        stack.findings.extend(placement::warnings(rendered, &stack, &snapshot.default_namespace));
        block_on_empty_files(&mut stack, &snapshot.stored.inventory, options);
        stack
    };
    let selected = |from_helm| graph::select(build(from_helm), &options.only);
    match selected(HashSet::new()) {
        Ok(stack) if stack.settings.rollback_to.is_some() => rollback::spare(stack, snapshot).map(Ok),
        Ok(stack) if options.adopt => {
            let is_helms = |live: &Value| live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string();
            let pairs = stack.objects.iter().zip(members::find(&stack, snapshot)?);
            let from_helm = pairs.filter(|(_, found)| found.live().is_some_and(is_helms));
            Ok(selected(from_helm.map(|((_, object), _)| &object.id).collect()))
        }
        Ok(stack) => Ok(Ok(stack)),
        Err(failure) => check::beside_cycle(failure, &build(HashSet::new()), snapshot).map(Err),
    }
}

/// The inventory does not say which file an object came from, so any that leaves may have been in an empty one.
fn block_on_empty_files(stack: &mut Stack, inventory: &Inventory, options: &Options) {
    let is_empty_file = |finding: &Finding| finding.check == Some(Check::EmptyFile);
    if !stack.findings.iter().any(is_empty_file) {
        return;
    }
    let mut leaving = to_prune(stack, inventory, options).leaving;
    leaving.retain(|id| inventory.objects.get(id).is_some_and(|entry| entry.state != State::Kept));
    for finding in stack.findings.iter_mut().filter(|finding| is_empty_file(finding) && !leaving.is_empty()) {
        finding.severity = Severity::Blocked;
        finding.notes.push(format!("that may be why this run would prune {}", abridge(&leaving, 3)));
    }
}

pub fn to_prune(stack: &Stack, inventory: &Inventory, options: &Options) -> Scope {
    let of_rollbacks =
        stack.on_demand_hooks.iter().filter(|object| hook::phase(object, ReleaseAction::Rollback).is_some());
    // A hook that a failed run left would go on showing as a failure.
    let is_left = |hook: &Object| {
        let is_open =
            |entry: &Entry| entry.state == State::Pending || (hook::is_task(hook) && entry.state != State::Finished);
        (stack.settings.rollback_to.is_some() || hook::runs_only_on_demand(hook))
            && inventory.objects.get(&hook.id).is_some_and(is_open)
    };
    let hooks = stack.idle_hooks.iter().chain(of_rollbacks).filter(|hook| !is_left(hook));
    let held = stack.objects.iter().map(|(_, object)| object).chain(hooks).chain(&stack.omitted);
    let staying = HashSet::<_>::from_iter(held.map(|object| &object.id).chain(&stack.implied).cloned());
    let is_pruned =
        |entry: &Entry| options.is_named && (options.only.is_empty() || options.only.contains(&entry.bundle));
    let leaving = inventory.objects.iter().filter(|(id, entry)| !staying.contains(*id) && is_pruned(entry));
    let callers =
        stack.objects.iter().filter(|(_, object)| object.id.is_webhook_configuration() || object.id.is_api_service());
    Scope {
        leaving: leaving.map(|(id, _)| id.clone()).collect(),
        staying: Arc::new(staying),
        callers: Arc::new(callers.map(|(_, object)| (object.id.clone(), desired::manifest(object))).collect()),
        charts: stack.bundles.iter().filter(|bundle| bundle.is_chart).map(|bundle| bundle.name.clone()).collect(),
        delete_data: options.delete_data,
        is_rollback: stack.settings.rollback_to.is_some(),
        ..Scope::default()
    }
}

/// The installed stack that holds most of these objects, if any holds one.
pub fn likeliest_stack(
    stacks: impl Iterator<Item = StoredInventory>,
    rendered: &Rendered,
    default_namespace: &str,
) -> Option<StoredInventory> {
    let overlap = |stored: &StoredInventory| {
        let holds = |(bundle, object): &(&Bundle, &Object)| {
            let namespaces = [&object.id.namespace, bundle.namespace.as_deref().unwrap_or(default_namespace), ""];
            let ids = namespaces.map(|namespace| Id { namespace: namespace.into(), ..object.id.clone() });
            ids.iter().any(|id| stored.inventory.objects.get(id).is_some_and(|entry| !entry.shared))
        };
        rendered
            .bundles
            .iter()
            .flat_map(|(bundle, objects)| objects.iter().map(move |object| (bundle, object)))
            .filter(holds)
            .count()
    };
    let overlapping = stacks.map(|stored| (overlap(&stored), stored)).filter(|(shared, _)| *shared > 0);
    overlapping.max_by_key(|(shared, _)| *shared).map(|(_, stored)| stored)
}
