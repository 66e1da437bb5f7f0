//! Which objects hold data, and what they contain.

use serde_json::Value;

use super::secrets;
use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::diagnostic::abridge;
use crate::inventory::Inventory;
use crate::manifest::builtin::RBAC;
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Snapshot};

pub const DATA: [(&str, &str); 4] = [
    ("", "PersistentVolumeClaim"),
    ("", "PersistentVolume"),
    ("", "Namespace"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

pub fn is_data(id: &Id) -> bool {
    DATA.iter().any(|(group, kind)| id.is(group, kind))
}

/// The annotations with which Helm, Argo CD, Flux, cli-utils and kapp are told to leave an object in place: each with
/// the word that says so, and how it is shown.
pub const KEEP_MARKS: [(&str, &str, &str); 7] = [
    ("helm.sh/resource-policy", "keep", "helm.sh/resource-policy: keep"),
    ("argocd.argoproj.io/sync-options", "Prune=false", "argocd.argoproj.io/sync-options: Prune=false"),
    ("argocd.argoproj.io/sync-options", "Delete=false", "argocd.argoproj.io/sync-options: Delete=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled", "kustomize.toolkit.fluxcd.io/prune: disabled"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep", "cli-utils.sigs.k8s.io/on-remove: keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach", "client.lifecycle.config.k8s.io/deletion: detach"),
    ("kapp.k14s.io/delete-strategy", "orphan", "kapp.k14s.io/delete-strategy: orphan"),
];

/// Custom resources that only configure an operator, or copy what is kept elsewhere. An empty kind is the whole group.
const HARMLESS: [(&str, &str); 7] = [
    ("gateway.networking.k8s.io", ""),
    ("keda.sh", ""),
    ("external-secrets.io", "ExternalSecret"),
    ("bitnami.com", "SealedSecret"),
    ("cert-manager.io", "Certificate"),
    ("cert-manager.io", "CertificateRequest"),
    ("acme.cert-manager.io", ""),
];

/// Flux takes its mark as a label too.
pub fn keep_mark(live: &Value) -> Option<&'static str> {
    let says = |key: &str, word: &str| {
        let mut words =
            ["annotations", "labels"].into_iter().flat_map(|place| live["metadata"][place][key].text().split(','));
        words.any(|one| one.trim().eq_ignore_ascii_case(word))
    };
    KEEP_MARKS.iter().find(|(key, word, _)| says(key, word)).map(|(.., shown)| *shown)
}

pub fn is_harmless(id: &Id) -> bool {
    HARMLESS.iter().any(|(group, kind)| id.group == *group && ["", &id.kind].contains(kind))
}

/// An operator's own account and permissions do not count, whatever finalizers they have.
pub fn has_operator_finalizer(LiveObject { id, live, .. }: &LiveObject) -> bool {
    let is_builtin = |finalizer: &str| {
        !id.is_custom() && finalizer.split('/').next().is_some_and(|domain| domain.ends_with("kubernetes.io"))
    };
    let is_operators = |finalizer: &str| {
        !is_builtin(finalizer) && !matches!(finalizer, "kubernetes" | "orphan" | "foregroundDeletion")
    };
    !(id.group == RBAC || id.is("", "ServiceAccount") || is_data(id))
        && live["metadata"]["finalizers"].texts().any(is_operators)
}

/// Why an object is data in itself, if it is. A Secret of which only the metadata is known counts.
pub fn reason(object: &LiveObject, inventory: &Inventory) -> Option<String> {
    let LiveObject { id, live, .. } = object;
    if is_data(id) {
        (!is_scratch_volume(object)).then(|| "it holds data".into())
    } else if id.is_secret() && is_derived(live) {
        None
    } else if id.is_secret() {
        let keys = secrets::irreplaceable(live, inventory.objects.get(id));
        match live.get("type") {
            None => Some("it holds values that the input does not give".into()),
            Some(_) => (!keys.is_empty()).then(|| format!("it holds the only copy of {}", abridge(keys, 5))),
        }
    } else if id.is("apps", "StatefulSet") {
        (live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete")
            .then(|| "it deletes its claims".into())
    } else {
        let is_managed = id.is_custom() && !is_harmless(id) && has_operator_finalizer(object);
        is_managed.then(|| "its operator's finalizer may delete what it stands for".into())
    }
}

/// Whether a Secret's operator would make it again from the object that owns it.
fn is_derived(secret: &Value) -> bool {
    let id_of = |owner: &Value| Id::new(&Gvk::new(owner["apiVersion"].text(), "").group, owner["kind"].text(), "", "");
    secret["metadata"]["ownerReferences"].items().iter().any(|owner| is_harmless(&id_of(owner)))
}

/// The claim of a generic ephemeral volume, which lasts no longer than its pod anyway.
fn is_scratch_volume(LiveObject { id, live, .. }: &LiveObject) -> bool {
    let is_its_pod = |owner: &Value| {
        owner["kind"] == "Pod"
            && owner["controller"] == true
            && id.name.starts_with(&format!("{}-", owner["name"].text()))
    };
    id.is("", "PersistentVolumeClaim") && live["metadata"]["ownerReferences"].items().iter().any(is_its_pod)
}

/// The objects of a kind in a namespace, or with "" in all, by their metadata.
pub fn objects_of(snapshot: &Snapshot, resource: &Resource, namespace: &str) -> Asking<ApiResult<Vec<LiveObject>>> {
    Ok(match snapshot.list(resource, Selector::within(namespace), Projection::Metadata)? {
        // Its CRD has been deleted since discovery.
        Err(error) if error.is(404) => Ok(Vec::new()),
        listed => listed.map(|all| all.iter().map(|live| LiveObject::new(resource, live.clone())).collect()),
    })
}

/// The objects of a CRD, or in a Namespace.
pub fn contents(snapshot: &Snapshot, id: &Id) -> Asking<ApiResult<Vec<LiveObject>>> {
    let may_be_inside =
        |group: &&String| id.is_namespace() || id.name.split_once('.').is_some_and(|(_, own)| own == *group);
    if let Some(group) = snapshot.apis.stale.iter().find(may_be_inside) {
        return Ok(Err(ApiError::stale(group)));
    }
    let is_inside = |resource: &&Resource| match id {
        _ if id.is_crd() => id.name == format!("{}.{}", resource.plural, resource.api.group),
        _ => id.is_namespace() && resource.namespaced && resource.api.kind != "Event",
    };
    let namespace = if id.is_namespace() { &id.name } else { "" };
    let lists = snapshot.apis.stored().filter(is_inside).map(|resource| objects_of(snapshot, resource, namespace));
    Ok(snapshot::all(lists)?.into_iter().collect::<ApiResult<Vec<_>>>().map(|lists| lists.concat()))
}
