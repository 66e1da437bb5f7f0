//! Live patches: changes to objects that belong to someone else.

use std::sync::Arc;

use serde_json::Value;

use super::action::{Action, Validation};
use super::reason::Reason;
use crate::api::{ApiError, Projection, Write};
use crate::diagnostic::{Check, Finding};
use crate::manifest::discovery::Discovery;
use crate::manifest::{GroupKind, Id, Json};
use crate::snapshot::{self, Asking, DryRun, Observed, Snapshot};
use crate::ssa::{self, drift};
use crate::stack::{Bundle, LivePatch, Patch, Stack};

/// Not `lockstep`, under which a later apply could remove the patched fields.
pub const PATCH_MANAGER: &str = "lockstep-patch";

pub struct PatchStep {
    pub bundle: usize,
    pub id: Id,
    pub patch: Patch,
    /// `Patch` or `Unchanged`.
    pub action: Action,
    pub validation: Validation,
    pub reasons: Vec<Reason>,
    /// The target before and after, if it could be read and would change.
    pub change: Option<[Arc<Value>; 2]>,
}

/// A step for each live patch, and a finding for each that cannot work.
pub fn plan(stack: &Stack, snapshot: &Snapshot) -> Asking<(Vec<PatchStep>, Vec<Finding>)> {
    let all = stack
        .bundles
        .iter()
        .enumerate()
        .flat_map(|(bundle, one)| one.live_patches.iter().map(move |patch| (bundle, patch)));
    let settled = snapshot::all(all.enumerate().map(|(position, (bundle, patch))| {
        match target(stack, &snapshot.apis, &stack.bundles[bundle], patch) {
            Ok(id) => {
                let (action, validation, patch) = (Action::Patch, Validation::Unchecked, patch.patch.clone());
                settle(
                    snapshot,
                    position,
                    PatchStep { bundle, id, patch, action, validation, reasons: Vec::new(), change: None },
                )
            }
            Err(finding) => Ok((None, Some(Finding { place: patch.place.clone(), ..finding }))),
        }
    }))?;
    let (steps, findings) = settled.into_iter().unzip::<_, _, Vec<_>, Vec<_>>();
    Ok((steps.into_iter().flatten().collect(), findings.into_iter().flatten().collect()))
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

fn settle(snapshot: &Snapshot, position: usize, step: PatchStep) -> Asking<(Option<PatchStep>, Option<Finding>)> {
    let (live, resource) = match (snapshot.object(&step.id, "", Projection::Full)?, snapshot.resource(&step.id, "")) {
        (Observed::Present(live), Some(resource)) => (live, resource),
        (Observed::Unknown(error), _) => {
            return Ok((Some(PatchStep { reasons: vec![Reason::Unreadable(error)], ..step }), None));
        }
        _ => return Ok((Some(PatchStep { reasons: vec![Reason::NotThereYet], ..step }), None)),
    };
    if holds(&step.id, &step.patch, live) {
        return Ok((Some(PatchStep { action: Action::Unchanged, ..step }), None));
    }
    let write = || Write::patch(resource, &step.id, &step.patch, PATCH_MANAGER);
    let (after, validation, finding) = match snapshot.dry_run(DryRun::Patch(position), write)? {
        Ok(after) => (Some(after), Validation::Server, None),
        Err(error) if matches!(error.code, Some(400 | 422)) => {
            let message = format!("the API server refuses the patch for {}: {}", step.id, quotable(&step.id, &error));
            (
                None,
                step.validation,
                Some(Finding::blocked(Check::Rejected, message).about(&step.id).hint("correct the patch")),
            )
        }
        Err(_) => (applied(&step.patch, live).map(Arc::new), step.validation, None),
    };
    if after.as_ref().is_some_and(|after| ssa::is_equivalent(live, after)) {
        return Ok((Some(PatchStep { action: Action::Unchanged, validation, ..step }), None));
    }
    let reasons =
        Vec::from_iter(drift::last_writer(live, PATCH_MANAGER).map(|writer| Reason::LastWrittenBy(writer.into())));
    Ok((Some(PatchStep { validation, reasons, change: after.map(|after| [live.clone(), after]), ..step }), finding))
}

/// The server quotes the whole object when it refuses a patch, and someone else's Secret may have changed unseen.
pub fn quotable<'a>(id: &Id, error: &'a ApiError) -> &'a str {
    if id.is_secret() { "its message is left out, as it may quote the Secret" } else { &error.message }
}

fn applied(patch: &Patch, live: &Value) -> Option<Value> {
    let mut value = live.clone();
    match patch {
        Patch::Merge(merge) => json_patch::merge(&mut value, merge),
        Patch::Json(operations) => {
            json_patch::patch(&mut value, &serde_json::from_value::<json_patch::Patch>(operations.clone()).ok()?)
                .ok()?
        }
    }
    Some(value)
}

/// Whether the object is as the patch would leave it. A JSON patch is judged by its effect, since running one twice
/// could add an item twice; and one whose `test` fails does not apply, so it holds too.
pub fn holds(id: &Id, patch: &Patch, live: &Value) -> bool {
    match patch {
        Patch::Merge(merge) if id.is_secret() => {
            let mut secret = merge.clone();
            secret.set(&["apiVersion"], "v1".into());
            secret.set(&["kind"], "Secret".into());
            contains(live, &ssa::comparable(&secret))
        }
        Patch::Merge(merge) => contains(live, merge),
        Patch::Json(operations) => {
            let at = |operation: &Value, key: &str| live.pointer(operation[key].text());
            let is_guarded_off = |operation: &Value| {
                operation["op"] == "test" && at(operation, "path").unwrap_or(&Value::Null) != &operation["value"]
            };
            let is_done =
                |operation: &Value| match (operation["op"].text(), operation["path"].text().strip_suffix("/-")) {
                    ("add", Some(list)) => live
                        .pointer(list)
                        .is_some_and(|list| list.items().iter().any(|item| contains(item, &operation["value"]))),
                    ("add" | "replace", _) => {
                        contains(at(operation, "path").unwrap_or(&Value::Null), &operation["value"])
                    }
                    ("remove", _) => at(operation, "path").is_none(),
                    ("move", _) => at(operation, "from").is_none(),
                    ("copy", _) => at(operation, "from") == at(operation, "path"),
                    _ => true,
                };
            operations.items().iter().any(is_guarded_off) || operations.items().iter().all(is_done)
        }
    }
}

/// Whether `live` has all that `wanted` says. The server adds defaults, and drops zero values.
fn contains(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(_) => wanted.entries().all(|(key, value)| contains(&live[key], value)),
        Value::Array(items) => {
            items.len() == live.items().len() && items.iter().zip(live.items()).all(|(item, live)| contains(live, item))
        }
        _ => live == wanted || (live.is_null() && (*wanted == false || *wanted == 0 || *wanted == "")),
    }
}
