//! Small valid objects for tests to start from. A workload and a Service of the same name belong together.

use serde_json::{Value, json};

/// The objects as one manifest file.
pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// The object with a merge patch applied.
pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

/// Sets `sandbox.lockstep.dev/CONTROL` on a pod or a Service, or on a workload's pods.
pub fn controlled(object: Value, control: &str, value: &str) -> Value {
    let patch = json!({"metadata": {"annotations": {format!("sandbox.lockstep.dev/{control}"): value}}});
    let is_workload = object["spec"]["template"].is_object();
    with(object, if is_workload { json!({"spec": {"template": patch}}) } else { patch })
}

/// Whether the object has this condition, and it is true.
pub fn has_condition(object: &Value, name: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == name && condition["status"] == "True")
}

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    with(object("v1", "ConfigMap", namespace, name), json!({"data": {"colour": "blue"}}))
}

fn template(name: &str) -> Value {
    let ports = json!([{"name": "https", "containerPort": 8443}]);
    json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": "registry.example/app:1.0", "ports": ports}]},
    })
}

pub fn pod(namespace: &str, name: &str) -> Value {
    with(object("v1", "Pod", namespace, name), template(name))
}

pub fn deployment(namespace: &str, name: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    with(object("apps/v1", "Deployment", namespace, name), json!({"spec": spec}))
}

pub fn job(namespace: &str, name: &str) -> Value {
    let template = with(template(name), json!({"spec": {"restartPolicy": "Never"}}));
    with(object("batch/v1", "Job", namespace, name), json!({"spec": {"template": template}}))
}

/// Port 443, to the pods' port named `https`.
pub fn service(namespace: &str, name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 443, "targetPort": "https"}]});
    with(object("v1", "Service", namespace, name), json!({"spec": spec}))
}

/// A namespaced kind at `v1` that takes any fields. Its plural is the kind in lower case with an `s`.
pub fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// As [`crd`], with a status subresource. An install waits a moment for the status of its objects.
pub fn reporting_crd(group: &str, kind: &str) -> Value {
    let mut crd = crd(group, kind);
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    crd
}

/// A fail-closed validating webhook named `NAMESPACE-SERVICE`, on one resource in that namespace only.
pub fn webhook(namespace: &str, service: &str, group: &str, resource: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": format!("{namespace}-{service}")},
        "webhooks": [{
            "name": format!("{service}.example.com"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": namespace, "name": service}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{
                "apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": ["CREATE", "UPDATE"],
            }],
        }],
    })
}
