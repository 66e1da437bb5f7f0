//! Changes that the server takes only for a new object.

use serde_json::Value;

use crate::api::ApiError;
use crate::manifest::Id;

/// How the API server, and the usual validation rule of a CRD, word it.
const WORDINGS: [&str; 7] = [
    "is immutable",
    "are immutable",
    "cannot change roleRef",
    "may not change once set",
    "may not be changed in an update",
    "pod updates may not change",
    "are forbidden",
];

/// For when there can be no dry run.
const KNOWN: [(&str, &[&str]); 8] = [
    ("Deployment", &["/spec/selector"]),
    ("DaemonSet", &["/spec/selector"]),
    ("StatefulSet", &["/spec/selector", "/spec/serviceName", "/spec/podManagementPolicy"]),
    ("Job", &["/spec/template"]),
    ("RoleBinding", &["/roleRef"]),
    ("ClusterRoleBinding", &["/roleRef"]),
    ("Secret", &["/type"]),
    ("StorageClass", &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
];

/// Whether immutable fields are all that is wrong. Any other fault would be the new object's too.
pub fn refuses(error: &ApiError) -> bool {
    let is_fixed = |(_, cause): &(String, String)| WORDINGS.iter().any(|wording| cause.contains(wording));
    // A Job's old selector cannot match its new template, which is no fault of the template.
    let follows = |(_, cause): &(String, String)| cause.contains("does not match template");
    error.is(422)
        && !error.is_denial()
        && error.causes.iter().any(is_fixed)
        && error.causes.iter().all(|cause| is_fixed(cause) || follows(cause))
}

pub fn fields_in(error: &ApiError) -> Vec<String> {
    let mut fields: Vec<String> = error.causes.iter().map(|(field, _)| field.clone()).collect();
    fields.dedup();
    fields
}

pub fn changed(id: &Id, before: &Value, after: &Value) -> Vec<String> {
    let pointers =
        KNOWN.iter().filter(|(kind, _)| id.kind == *kind && !id.is_custom()).flat_map(|(_, pointers)| *pointers);
    pointers
        .filter(|pointer| before.pointer(pointer) != after.pointer(pointer))
        .map(|pointer| pointer[1..].replace('/', "."))
        .collect()
}
