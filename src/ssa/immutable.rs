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

/// Whether immutable fields are all that is wrong. Any other fault may be the new object's too.
pub fn refuses(error: &ApiError) -> bool {
    // A Job's old selector cannot match its new template, which is no fault of the template.
    let follows = |(_, cause): &(String, String)| cause.contains("does not match template");
    is_among(error) && error.causes.iter().all(|cause| is_fixed(cause) || follows(cause))
}

/// Whether an immutable field is one of the faults.
pub fn is_among(error: &ApiError) -> bool {
    error.is(422) && !error.is_denial() && error.causes.iter().any(is_fixed)
}

fn is_fixed((_, cause): &(String, String)) -> bool {
    WORDINGS.iter().any(|wording| cause.contains(wording))
}

/// The server keeps `clusterIP: None` through an update that leaves it out, so only a new Service gets an address.
pub fn stops_being_headless(id: &Id, live: &Value, desired: &Value) -> bool {
    let is_headless =
        |service: &Value| service["spec"]["clusterIP"] == "None" || service["spec"]["clusterIPs"][0] == "None";
    id.is("", "Service") && is_headless(live) && !is_headless(desired) && desired["spec"]["type"] != "ExternalName"
}

pub fn fields_in(error: &ApiError) -> Vec<String> {
    let mut fields: Vec<String> =
        error.causes.iter().filter(|cause| is_fixed(cause)).map(|(field, _)| field.clone()).collect();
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
