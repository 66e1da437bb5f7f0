//! Valid objects from a few words. `Kind/name` is in the namespace `shop`, if its kind has namespaces.

use serde_json::{Value, json};

use crate::diagnostic::Place;
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json, Object};

pub const NAMESPACE: &str = "shop";

/// `apiVersion`, kind, plural, and whether it has namespaces. `Widget` is served once its CRD exists.
const KINDS: &[(&str, &str, &str, bool)] = &[
    ("v1", "ConfigMap", "configmaps", true),
    ("v1", "Secret", "secrets", true),
    ("v1", "Service", "services", true),
    ("v1", "ServiceAccount", "serviceaccounts", true),
    ("v1", "Pod", "pods", true),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("v1", "PersistentVolume", "persistentvolumes", false),
    ("v1", "Namespace", "namespaces", false),
    ("apps/v1", "Deployment", "deployments", true),
    ("apps/v1", "StatefulSet", "statefulsets", true),
    ("batch/v1", "Job", "jobs", true),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", false),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false),
    ("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", false),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", false),
    ("storage.k8s.io/v1", "StorageClass", "storageclasses", false),
    ("cloud.example/v1", "Instance", "instances", true),
    ("cert-manager.io/v1", "Certificate", "certificates", true),
    ("argoproj.io/v1alpha1", "Application", "applications", true),
    ("argoproj.io/v1alpha1", "ApplicationSet", "applicationsets", true),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases", true),
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations", true),
    ("example.com/v1", "Widget", "widgets", true),
];

pub fn resources() -> impl Iterator<Item = Resource> {
    KINDS.iter().map(|&(version, kind, plural, namespaced)| Resource {
        api: Gvk::new(version, kind),
        plural: plural.into(),
        namespaced,
    })
}

fn resource(key: &str) -> (Resource, &str) {
    let (kind, name) = match key {
        "CRD" => ("CustomResourceDefinition", "widgets.example.com"),
        _ => key.split_once('/').unwrap(),
    };
    let kind = match kind {
        "Claim" => "PersistentVolumeClaim",
        "Autoscaler" => "HorizontalPodAutoscaler",
        "Webhook" => "ValidatingWebhookConfiguration",
        other => other,
    };
    (resources().find(|resource| resource.api.kind == kind).unwrap(), name)
}

pub fn id(key: &str) -> Id {
    let (Resource { api, namespaced, .. }, name) = resource(key);
    Id::new(&api.group, &api.kind, if namespaced { NAMESPACE } else { "" }, name)
}

/// The least that its kind needs, with `fields` merged in. `keep`, `hook` and `owner` are short for what they add, and
/// `task` changes what a Job does.
pub fn build(key: &str, fields: &Value) -> Value {
    let (Resource { api, namespaced, .. }, name) = resource(key);
    let containers = json!([{"name": "main", "image": format!("registry.example/app@sha256:{}", "0".repeat(64))}]);
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}});
    let workload = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut object = match api.kind.as_str() {
        "Deployment" => json!({"spec": workload}),
        "StatefulSet" => merged(
            json!({"spec": workload}),
            &json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}}),
        ),
        "Job" => json!({"spec": {"template": merged(template, &json!({"spec": {"restartPolicy": "Never"}}))}}),
        "Pod" => template,
        "Service" => json!({"spec": {"selector": {"app": name}, "ports": [{"port": 443}]}}),
        "PersistentVolumeClaim" => json!({"spec": claim}),
        "HorizontalPodAutoscaler" => {
            json!({"spec": {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}}})
        }
        "ValidatingWebhookConfiguration" => json!({"webhooks": [{
            "name": "check.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": NAMESPACE, "name": name}},
            "rules": [{"apiGroups": ["example.com"], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["CREATE"]}],
        }]}),
        "CustomResourceDefinition" => {
            let properties =
                fields["fields"].texts().map(|field| (field, json!({"type": "integer"}))).collect::<Value>();
            let schema =
                json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
            let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
            json!({"spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]}})
        }
        _ => json!({}),
    };
    let metadata = json!({"name": name, "namespace": namespaced.then_some(NAMESPACE)});
    json_patch::merge(&mut object, &json!({"apiVersion": api.api_version(), "kind": api.kind, "metadata": metadata}));
    merged(object, &expanded(fields))
}

pub fn expanded(fields: &Value) -> Value {
    let mut patch = fields.clone();
    for (key, value) in fields.entries() {
        let annotation = |name: &str, value: &Value| json!({"metadata": {"annotations": {name: value}}});
        let part = match key {
            "keep" => annotation("helm.sh/resource-policy", &"keep".into()),
            "hook" => annotation("helm.sh/hook", value),
            "owner" => {
                let (Resource { api, .. }, name) = resource(value.text());
                let reference =
                    json!({"apiVersion": api.api_version(), "kind": api.kind, "name": name, "uid": id(value.text())});
                json!({"metadata": {"ownerReferences": [reference]}})
            }
            "task" => json!({"spec": {"template": {"spec": {"hostname": value}}}}),
            "fields" | "bundle" | "by" => json!({}),
            _ => continue,
        };
        patch.remove_at(&format!("/{key}"));
        json_patch::merge(&mut patch, &part);
    }
    patch
}

fn merged(mut value: Value, patch: &Value) -> Value {
    json_patch::merge(&mut value, patch);
    value
}

/// As a chart renders it, where the text `RANDOM` differs with each `seed`.
pub fn rendered(key: &str, fields: &Value, seed: &str) -> Object {
    let written = build(key, fields);
    let with = |random: &str| {
        let value = serde_json::from_str(&written.to_string().replace("RANDOM", random)).unwrap();
        Object::new(value, Place::file("stack.yaml")).unwrap()
    };
    let mut object = with(crate::inventory::Hash::of(seed.as_bytes()).as_str());
    written.walk(&mut |path, value| {
        object.generated.extend(value.text().contains("RANDOM").then(|| crate::manifest::pointer(path)))
    });
    object.second_rendering = (!object.generated.is_empty()).then(|| with("w7nr2ch9sue4gfak3jdp0qlm8zxt5vby").into());
    object
}
