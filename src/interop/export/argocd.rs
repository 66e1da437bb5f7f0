//! One Application, with the order as sync waves.

use serde_json::{Value, json};

use super::item::{Item, Location};
use crate::interop::engine::OWN_CLUSTER;
use crate::manifest::{Id, Json, hook};
use crate::ssa::desired;
use crate::stack::Stack;

pub const FOLDER: &str = "manifests";
const OPTIONS: &str = "argocd.argoproj.io/sync-options";

pub fn adapt(stack: &Stack, item: &mut Item<'_>) {
    let object = item.object;
    item.make_ordinary();
    item.annotate("argocd.argoproj.io/sync-wave", item.wave.to_string());
    // Argo CD deletes a hook before each sync, so what is no task stays an ordinary object.
    if hook::is_hook(object) && hook::is_task(object) && !item.runs_once() {
        let after = [(true, ",HookSucceeded"), (false, ",HookFailed")].into_iter();
        let after = after.filter(|(succeeded, _)| hook::is_deleted_after(object, *succeeded)).map(|(_, policy)| policy);
        item.annotate("argocd.argoproj.io/hook", "Sync");
        item.annotate(
            "argocd.argoproj.io/hook-delete-policy",
            format!("BeforeHookCreation{}", String::from_iter(after)),
        );
    }
    let kind = object.id.group_kind();
    let appears_late = object.id.is_custom() && stack.objects.crd_of(&kind).is_none();
    let wanted = [
        ("ServerSideApply=true", true),
        ("SkipDryRunOnMissingResource=true", appears_late),
        ("Prune=false", item.is_kept),
        ("Delete=false", item.is_kept),
    ];
    let wanted = Vec::from_iter(wanted.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(option, _)| option));
    let name = |option: &str| option.split('=').next().map(String::from);
    let own = object.annotation(OPTIONS).unwrap_or_default().split(',').map(str::trim);
    let own = own.filter(|option| !option.is_empty() && wanted.iter().all(|other| name(other) != name(option)));
    item.annotate(OPTIONS, Vec::from_iter(own.chain(wanted.iter().copied())).join(","));
}

/// The files besides the objects, which are at `paths`.
pub fn files(
    stack: &Stack,
    name: &str,
    location: &Location,
    items: &[Item<'_>],
    paths: &[String],
) -> Vec<(String, Value)> {
    // Argo CD limits a plain folder to 10 MB, and a kustomization not.
    let resources = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(FOLDER)?.strip_prefix('/')));
    let kustomization =
        json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
    let mut application = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, "namespace": "argocd"},
        "spec": {
            "project": "default",
            "source": {
                "repoURL": location.repository.as_deref().unwrap_or("https://repository.invalid"),
                "targetRevision": location.branch.as_deref().unwrap_or("HEAD"),
                "path": location.path_of(FOLDER),
            },
            "destination": {"server": OWN_CLUSTER},
            "syncPolicy": {
                "automated": {"prune": true, "selfHeal": true},
                "syncOptions": ["ServerSideApply=true", "PruneLast=true", "RespectIgnoreDifferences=true"],
                "retry": {"limit": 10, "backoff": {"duration": "5s", "factor": 2, "maxDuration": "1m"}},
            },
        },
    });
    let ignored = Vec::from_iter(items.iter().filter_map(|item| ignored(stack, item)));
    if !ignored.is_empty() {
        application["spec"]["ignoreDifferences"] = ignored.into();
    }
    vec![("application.yaml".into(), application), (format!("{FOLDER}/kustomization.yaml"), kustomization)]
}

fn ignored(stack: &Stack, item: &Item<'_>) -> Option<Value> {
    let Id { group, kind, namespace, name } = &item.object.id;
    let mut pointers = stack.ignored(item.index);
    pointers.extend(item.is_autoscaled(stack).then(|| "/spec/replicas".into()));
    pointers.extend(item.runs_once().then(|| "/spec".into()));
    // Where the manifest has no CA, a controller injects one.
    let lacks = |pointer: &String| {
        let parent = pointer.rsplit_once('/').and_then(|(parent, _)| item.value.pointer(parent));
        parent.is_some_and(|parent| parent["caBundle"].text().is_empty())
    };
    pointers.extend(desired::ca_pointers(&item.object.id, &item.value).into_iter().filter(lacks));
    let mut rule = json!({"group": group, "kind": kind, "name": name, "jsonPointers": pointers});
    if !namespace.is_empty() {
        rule["namespace"] = namespace.as_str().into();
    }
    (!pointers.is_empty()).then_some(rule)
}
