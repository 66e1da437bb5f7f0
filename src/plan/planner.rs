//! From a draft and the answers to its dry runs, to a plan that every check has passed.

use super::draft::Draft;
use super::options::Purpose;
use super::planned::{Plan, Recording};
use super::removal::Removals;
use super::{findings, patches};
use crate::check;
use crate::diagnostic::{Check, Result};
use crate::manifest::Id;
use crate::snapshot::{self, Asking, Snapshot};

/// Fails with exit 3 and every finding if any check blocks.
pub fn plan(draft: &Draft, snapshot: &Snapshot) -> Asking<Result<Plan>> {
    let Draft { stack, graph, options, autoscalers, .. } = draft;
    let objects = || stack.objects.iter().map(|(_, object)| object);
    let settled = draft.settle(&Vec::from_iter(0..stack.objects.len()), snapshot);
    let others = snapshot::both(patches::plan(stack, snapshot, options), Removals::plan(snapshot, &draft.scope));
    let (settled, ((patches, refused_patches), removals)) = snapshot::both(settled, others)?;
    let is_pruning = options.is_named && options.only.is_empty();
    let left =
        snapshot.stored.inventory.renderings.keys().filter(|name| is_pruning && stack.bundle_named(name).is_none());
    let removals = removals.with_hooks(snapshot, left, &stack.settings.allow, options.purpose == Purpose::Install)?;
    let (steps, losses) = settled.into_iter().unzip::<_, _, Vec<_>, Vec<_>>();
    let is_awaited =
        |name: &&String| snapshot.lacks_namespace(name) && stack.objects.find(&Id::namespace(name)).is_none();
    let plan = Plan {
        stack: stack.clone(),
        graph: graph.clone(),
        autoscaled: autoscalers.scaled(objects().map(|object| &object.id).zip(steps.iter().map(|step| &step.found))),
        awaited_namespaces: objects().map(|object| &object.id.namespace).filter(is_awaited).cloned().collect(),
        steps,
        bundles: draft.bundles.clone(),
        patches,
        removals,
        recording: Recording::default(),
        is_pruning,
        stored: snapshot.stored.clone(),
        is_complete: true,
        warnings: Vec::new(),
    };
    let plan = Plan { recording: Recording::plan(&plan, snapshot, options.purpose)?, ..plan };
    let findings = [findings::all(&plan, draft, snapshot)?, refused_patches, losses.concat()].concat();
    let is_complete = !findings.iter().any(|one| matches!(one.check, Some(Check::Unreadable | Check::NotPruned)));
    Ok(check::verdict(findings, &stack.settings.allow).map(|warnings| Plan { warnings, is_complete, ..plan }))
}
