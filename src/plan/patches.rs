//! Live patches: changes to objects that belong to someone else.

use std::collections::BTreeSet;

use serde_json::Value;

use super::action::{Action, Validation};
use super::options::Options;
pub use super::patch_step::{Judgement, PatchStep, intend};
pub use super::patch_values::PATCH_MANAGER;
use super::reason::Reason;
use super::{patch_step, patch_values};
use crate::api::ApiError;
use crate::diagnostic::{Check, Finding};
use crate::inventory::Inventory;
use crate::manifest::discovery::Discovery;
use crate::manifest::{GroupKind, Id, Json};
use crate::snapshot::{self, Asking, Snapshot};
use crate::ssa::{drift, fields};
use crate::stack::{Bundle, LivePatch, Patch, Stack};

/// A step for each object that a bundle patches or no longer patches, and a finding for each that cannot work.
pub fn plan(stack: &Stack, snapshot: &Snapshot, options: &Options) -> Asking<(Vec<PatchStep>, Vec<Finding>)> {
    let (mut steps, mut findings) = (Vec::<PatchStep>::new(), Vec::new());
    for (bundle, patch) in
        stack.bundles.iter().flat_map(|bundle| bundle.live_patches.iter().map(move |patch| (bundle, patch)))
    {
        match target(stack, &snapshot.apis, bundle, patch) {
            Ok(id) => match steps.iter_mut().find(|step| step.owns(&bundle.name, &id)) {
                Some(step) => step.patches.push(patch.patch.clone()),
                None => steps.push(PatchStep::new(&bundle.name, id, vec![patch.patch.clone()])),
            },
            Err(finding) => findings.push(Finding { place: patch.place.clone(), ..finding }),
        }
    }
    for (name, id) in on_record(&snapshot.stored.inventory) {
        let bundle = stack.bundle_named(name).map(|position| &stack.bundles[position]);
        if bundle.is_some_and(|bundle| bundle.is_omitted) || steps.iter().any(|step| step.owns(name, id)) {
            continue;
        }
        if let Some(successor) = steps.iter_mut().find(|step| step.id == *id) {
            successor.predecessors.push(name.clone());
        } else if stack.objects.find(id).is_some() {
            // The stack now installs it, and so says what its fields are.
            steps.push(PatchStep { action: Action::Unchanged, ..PatchStep::new(name, id.clone(), Vec::new()) });
        } else if options.is_named && (options.only.is_empty() || bundle.is_some()) {
            steps.push(PatchStep::new(name, id.clone(), Vec::new()));
        }
    }
    let (steps, refusals) = settle_all(snapshot, steps, options.delete_data)?;
    Ok((steps, [findings, refusals].concat()))
}

/// As [`plan`], for the bundles that an uninstall `takes`.
pub fn undo(
    snapshot: &Snapshot,
    takes: impl Fn(&String) -> bool,
    delete_data: bool,
) -> Asking<(Vec<PatchStep>, Vec<Finding>)> {
    let mut steps = Vec::<PatchStep>::new();
    for (name, id) in on_record(&snapshot.stored.inventory).into_iter().filter(|(name, _)| takes(name)) {
        match steps.iter_mut().find(|step| step.id == *id) {
            Some(step) => step.predecessors.push(name.clone()),
            None => steps.push(PatchStep::new(name, id.clone(), Vec::new())),
        }
    }
    settle_all(snapshot, steps, delete_data)
}

/// Each bundle with each object that it has patched.
pub(super) fn on_record(inventory: &Inventory) -> BTreeSet<(&String, &Id)> {
    let patches = inventory.patches.iter().map(|record| (&record.bundle, &record.object));
    patches.chain(inventory.patched.iter().map(|effect| (&effect.bundle, &effect.object))).collect()
}

/// Brings the record up to date for the steps that write nothing. The others do so themselves.
pub fn record_unchanged(inventory: &mut Inventory, steps: &[PatchStep]) {
    for step in steps.iter().filter(|step| step.action == Action::Unchanged) {
        step.record(inventory, step.effect.clone());
    }
}

fn target(stack: &Stack, apis: &Discovery, bundle: &Bundle, patch: &LivePatch) -> Result<Id, Finding> {
    let (kind, name) = (patch.target.kind.as_deref().unwrap_or(""), patch.target.name.as_deref().unwrap_or(""));
    let served = apis.all().map(|resource| (resource.api.group_kind(), resource.namespaced));
    let defined = stack.objects.crds().map(|(_, crd)| (crd.group_kind(), crd.namespaced()));
    let provided = stack
        .bundles
        .iter()
        .flat_map(|bundle| &bundle.provides)
        .map(|api| (api.group_kind(), patch.target.namespace.is_some()));
    let fits = |(found, _): &(GroupKind, bool)| {
        found.kind == kind && patch.target.group.as_ref().is_none_or(|group| *group == found.group)
    };
    // Kubernetes' own kind goes before a custom one of the same name.
    let best = served
        .chain(defined)
        .chain(provided)
        .filter(fits)
        .min_by_key(|(found, _)| Id::new(&found.group, kind, "", "").is_custom());
    let Some((found, namespaced)) = best else {
        let finding = Finding::blocked(
            Check::MissingApi,
            format!("a live patch targets the kind {kind}, which the cluster does not serve"),
        );
        return Err(finding.hint("correct the kind, or add the bundle that defines it"));
    };
    let namespace = patch.target.namespace.as_deref().unwrap_or(bundle.default_namespace());
    let id = Id::new(&found.group, kind, if namespaced { namespace } else { "" }, name);
    if stack.objects.find(&id).is_some() {
        let finding = Finding::blocked(
            Check::ConflictingDefinitions,
            format!("a live patch targets {id}, which this stack installs itself"),
        );
        return Err(finding.about(&id).hint("move the patch to that object's bundle, and remove `live: true`"));
    }
    Ok(id)
}

fn settle_all(snapshot: &Snapshot, steps: Vec<PatchStep>, delete_data: bool) -> Asking<(Vec<PatchStep>, Vec<Finding>)> {
    let settled = steps.into_iter().enumerate().map(|(position, step)| settle(snapshot, position, step, delete_data));
    let (steps, findings) = snapshot::all(settled)?.into_iter().unzip::<_, _, Vec<_>, Vec<_>>();
    Ok((steps, findings.into_iter().flatten().collect()))
}

fn settle(
    snapshot: &Snapshot,
    position: usize,
    mut step: PatchStep,
    delete_data: bool,
) -> Asking<(PatchStep, Option<Finding>)> {
    if step.action == Action::Unchanged {
        return Ok((step, None));
    }
    let (effects, id, is_undo) = (&snapshot.stored.inventory.patched, step.id.clone(), step.patches.is_empty());
    let not_undone = |cause: &str| {
        let finding = Finding::warning(Check::NotUndone, format!("the live patch of {id} cannot be undone: {cause}"));
        finding.about(&id).hint("lockstep now forgets it: restore the object yourself, if it matters")
    };
    let mut finding = None;
    match step.judge(snapshot, effects, position)? {
        Judgement::Absent if is_undo => step.action = Action::Unchanged,
        Judgement::Absent => step.reasons.push(Reason::NotThereYet),
        Judgement::Unknown(error) => step.reasons.push(Reason::Unreadable(error)),
        Judgement::Inapplicable(refusal) => finding = Some(refusal),
        Judgement::Holds(live) => {
            let is_unrecorded = step.earlier(effects, &live).iter().all(|effect| effect.after.is_null());
            finding = (is_undo && is_unrecorded && is_patched(&live))
                .then(|| not_undone("the earlier values are not on record"));
            (step.action, step.effect) = (Action::Unchanged, step.effect(effects, &live, &live));
        }
        Judgement::Differs(pending) => {
            match pending.error.as_ref() {
                None => step.validation = Validation::Server,
                // It would block every later run.
                Some(error) if is_undo && error.is(422) && !error.is_denial() => {
                    return Ok((
                        PatchStep { action: Action::Unchanged, ..step },
                        Some(not_undone(quotable(&id, error))),
                    ));
                }
                Some(error) if matches!(error.code, Some(400 | 422)) => {
                    let message = format!("the API server refuses the patch for {id}: {}", quotable(&id, error));
                    finding = Some(Finding::blocked(Check::Rejected, message).about(&id).hint("correct the patch"));
                }
                Some(_) => {}
            }
            let stays = |(key, _): (&str, &Value)| patch_values::is_ours(&pending.live, &["data"], key);
            if is_undo && id.is_secret() && pending.after["data"].entries().any(stays) {
                finding.get_or_insert_with(|| not_undone("the values that it overwrote are not on record"));
            }
            let writer = drift::last_writer(&pending.live, PATCH_MANAGER).filter(|_| !is_undo);
            step.reasons.extend(writer.map(|writer| Reason::LastWrittenBy(writer.into())));
            finding = pending.loss.as_ref().and_then(|loss| loss.refusal(&id, delete_data)).or(finding);
            step.reasons.extend(pending.loss.map(|loss| loss.reason));
            step.change = Some([pending.live, pending.after]);
        }
    }
    Ok((step, finding))
}

/// Whether any field of the object is a live patch's.
pub fn is_patched(live: &Value) -> bool {
    fields::entries(live).iter().any(|entry| entry["manager"] == PATCH_MANAGER)
}

/// The server quotes the whole object when it refuses a patch, and someone else's Secret may have changed unseen.
pub fn quotable<'a>(id: &Id, error: &'a ApiError) -> &'a str {
    if id.is_secret() { "its message is left out, as it may quote the Secret" } else { &error.message }
}

/// Whether the object is as the patch would leave it, as far as that can be told with no dry run.
pub fn holds(inventory: &Inventory, id: &Id, patch: &Patch, live: &Value) -> bool {
    let effects = Vec::from_iter(inventory.patched.iter().filter(|effect| effect.object == *id));
    let object = patch_values::plain(id, live);
    if !effects.is_empty() {
        return patch_step::holds(patch, &object, &effects);
    }
    // With no effect on record, any difference that the server could have made is taken for its doing.
    let missing = patch_values::applied(patch, &object).map(|patched| patch_values::difference(&object, &patched));
    missing.is_ok_and(|missing| missing.is_none_or(|missing| patch_values::contains(&object, &missing)))
}
