//! Drops what a server wrote into an object, so that the output of `kubectl get -o yaml` can be installed.

use serde_json::Value;

use super::{Id, Json};

const SERVER_FIELDS: &[&str] = &[
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/managedFields",
    "/metadata/selfLink",
    "/metadata/labels/applyset.kubernetes.io~1part-of",
    // It repeats the whole object, a Secret's values included.
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// What holds only in the cluster that the object was saved from.
const SAVED_FIELDS: &[&str] = &[
    // The garbage collector deletes an object whose owner's uid does not exist.
    "/metadata/ownerReferences",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/deprecated.daemonset.template.generation",
    "/metadata/annotations/pv.kubernetes.io~1bind-completed",
    "/metadata/annotations/pv.kubernetes.io~1bound-by-controller",
];

const JOB_FIELDS: &[&str] = &[
    "/spec/selector",
    "/metadata/labels/controller-uid",
    "/metadata/labels/batch.kubernetes.io~1controller-uid",
    "/spec/template/metadata/labels/controller-uid",
    "/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid",
];

pub fn clean(id: &Id, value: &mut Value) {
    let saved = !value["metadata"]["uid"].text().is_empty();
    // A custom kind with no status subresource keeps user data under `status`.
    if saved || !id.is_custom() {
        value.remove_at("/status");
    }
    let of_kind = match (id.group.as_str(), id.kind.as_str()) {
        ("", "Service") if !has_chosen_address(value) => &["/spec/clusterIP", "/spec/clusterIPs"],
        ("", "PersistentVolume") => &["/spec/claimRef/uid", "/spec/claimRef/resourceVersion"],
        ("batch", "Job") if value["spec"]["manualSelector"] != true => JOB_FIELDS,
        _ => &[],
    };
    for pointer in SERVER_FIELDS.iter().chain(SAVED_FIELDS.iter().chain(of_kind).filter(|_| saved)) {
        value.remove_at(pointer);
    }
    for key in ["labels", "annotations"] {
        let map = &value["metadata"][key];
        if map.is_null() || map.as_object().is_some_and(serde_json::Map::is_empty) {
            value.remove_at(&format!("/metadata/{key}"));
        }
    }
}

/// Whether a person gave a Service its `clusterIP`. One that the server allocated has no manager.
fn has_chosen_address(service: &Value) -> bool {
    let (metadata, address) = (&service["metadata"], &service["spec"]["clusterIP"]);
    let applied = metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].text();
    let is_chooser = |entry: &Value| {
        entry["manager"] != "before-first-apply" && entry["fieldsV1"]["f:spec"]["f:clusterIP"].is_object()
    };
    address == "None"
        || serde_json::from_str::<Value>(applied).is_ok_and(|applied| applied["spec"]["clusterIP"] == *address)
        || metadata["managedFields"].items().iter().any(is_chooser)
}
