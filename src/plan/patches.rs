//! Live patches: changes to objects that belong to someone else.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use super::step::{Action, Validation};
use super::survey::Found;
use crate::api::{Projection, Write};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::diff::Change;
use crate::manifest::apis::Apis;
use crate::manifest::{GroupKind, Id, Json};
use crate::redact::Redactor;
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
    pub notes: Vec<String>,
    pub change: Option<Change>,
}

pub async fn plan(
    cluster: &Cluster,
    stack: &Stack,
    redactor: &Redactor,
    default_namespace: &str,
) -> (Vec<PatchStep>, Vec<Finding>) {
    let apis: Arc<Apis> = cluster.apis();
    let (mut steps, mut findings): (Vec<PatchStep>, Vec<Finding>) = Default::default();
    for (position, bundle) in stack.bundles.iter().enumerate() {
        for live_patch in &bundle.live_patches {
            match target(stack, &apis, bundle, live_patch, default_namespace) {
                Ok(id) => {
                    let (patch, validation): (Patch, Validation) = (live_patch.patch.clone(), Validation::Unchecked);
                    steps.push(PatchStep {
                        bundle: position,
                        id,
                        patch,
                        action: Action::Patch,
                        validation,
                        notes: Vec::new(),
                        change: None,
                    });
                }
                Err(finding) => findings.push(Finding { place: live_patch.place.clone(), ..finding }),
            }
        }
    }
    findings.extend(
        join_all(steps.iter_mut().map(|step| settle(cluster, &apis, redactor, step))).await.into_iter().flatten(),
    );
    (steps, findings)
}

fn target(
    stack: &Stack,
    apis: &Apis,
    bundle: &Bundle,
    patch: &LivePatch,
    default_namespace: &str,
) -> Result<Id, Finding> {
    let (kind, name): (&str, &str) =
        (patch.target.kind.as_deref().unwrap_or(""), patch.target.name.as_deref().unwrap_or(""));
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
        let finding: Finding = Finding::blocked(
            "missing-api",
            format!("a live patch targets the kind {kind}, which the cluster does not serve"),
        );
        return Err(finding.hint("correct the kind, or add the bundle that defines it"));
    };
    let namespace: &str =
        patch.target.namespace.as_deref().or(bundle.namespace.as_deref()).unwrap_or(default_namespace);
    let id = Id::new(&found.group, kind, if namespaced { namespace } else { "" }, name);
    if stack.objects.find(&id).is_some() {
        let finding: Finding = Finding::blocked(
            "conflicting-definitions",
            format!("a live patch targets {id}, which this stack installs itself"),
        );
        return Err(finding.about(&id).hint("move the patch to that object's bundle, and remove `live: true`"));
    }
    Ok(id)
}

async fn settle(cluster: &Cluster, apis: &Apis, redactor: &Redactor, step: &mut PatchStep) -> Option<Finding> {
    let resource = apis.preferred(&step.id.group_kind());
    let found: Found = match resource {
        Some(resource) => Found::of(cluster.get(resource, &step.id.namespace, &step.id.name, Projection::Full).await),
        None => Found::Absent,
    };
    let live: Value = match found {
        Found::Present(live) => live,
        Found::Absent => return note(step, "it does not exist yet, and is waited for".into()),
        Found::Unknown(error) => return note(step, format!("its live state is unknown: {}", error.message)),
    };
    if holds(&step.id, &step.patch, &live) {
        step.action = Action::Unchanged;
        return None;
    }
    step.notes
        .extend(drift::last_writer(&live, PATCH_MANAGER).map(|writer| format!("it was last written by {writer}")));
    let after: Value = match cluster
        .dry_run(&Write::patch(resource?, &step.id, &step.patch, PATCH_MANAGER))
        .await
        .map(|written| written.object)
    {
        Ok(after) => {
            step.validation = Validation::Server;
            after
        }
        Err(error) if matches!(error.code, Some(400 | 422)) => {
            let message: String =
                format!("the API server refuses the patch for {}: {}", step.id, redact(redactor, step, &error.message));
            return Some(Finding::blocked("rejected", message).about(&step.id).hint("correct the patch"));
        }
        Err(_) => applied(&step.patch, &live)?,
    };
    if ssa::is_equivalent(&live, &after) {
        (step.action, step.notes) = (Action::Unchanged, Vec::new());
    } else {
        step.change = Some(Change { before: Some(live), after: Some(after) });
    }
    None
}

fn note(step: &mut PatchStep, note: String) -> Option<Finding> {
    step.notes.push(note);
    None
}

/// The server quotes the whole object when it refuses a patch, and nothing is known of someone else's Secret.
pub fn redact(redactor: &Redactor, step: &PatchStep, message: &str) -> String {
    if step.id.is_secret() {
        "its message is left out, as it may quote the Secret".into()
    } else {
        redactor.text(message)
    }
}

fn applied(patch: &Patch, live: &Value) -> Option<Value> {
    let mut value: Value = live.clone();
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
            let mut secret: Value = merge.clone();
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
