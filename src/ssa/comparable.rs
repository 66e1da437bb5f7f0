//! An object without what changes by itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::manifest::Json;

/// What the server, a controller or lockstep's own bookkeeping writes.
const NOISE: &[&str] = &[
    "/status",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/uid",
    "/metadata/selfLink",
    "/metadata/creationTimestamp",
    "/metadata/labels/applyset.kubernetes.io~1part-of",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/deprecated.daemonset.template.generation",
    // It repeats the whole object, a Secret's values included.
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// The object without what changes by itself.
pub fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    for pointer in NOISE {
        object.remove_at(pointer);
    }
    for key in ["labels", "annotations"] {
        if object["metadata"][key].entries().next().is_none() {
            object.remove_at(&format!("/metadata/{key}"));
        }
    }
    fold_string_data(&mut object);
    object
}

/// Whether two states are equal in their [`comparable`] form, so that no write is needed. It copies no `spec`, which
/// in a CRD can take megabytes.
pub fn is_equivalent(one: &Value, other: &Value) -> bool {
    let rest = |object: &Value| {
        comparable(
            &object.entries().filter(|(key, _)| *key != "spec").map(|(key, value)| (key, value.clone())).collect(),
        )
    };
    one["spec"] == other["spec"] && rest(one) == rest(other)
}

/// The server stores a Secret's `stringData` under `data`.
pub fn fold_string_data(object: &mut Value) {
    if object["kind"] == "Secret" && object["apiVersion"] == "v1" && object["stringData"].is_object() {
        for (key, value) in object.remove_at("/stringData").unwrap_or_default().entries() {
            object
                .set(&["data", key], value.as_str().map_or_else(|| value.clone(), |text| STANDARD.encode(text).into()));
        }
    }
}
