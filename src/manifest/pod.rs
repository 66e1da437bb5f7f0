//! A view of the pods that a workload makes.

use serde_json::Value;

use super::discovery::Resource;
use super::{Gvk, Id, Json, Object};

#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub namespace: &'a str,
    pub metadata: &'a Value,
    pub spec: &'a Value,
    /// Where the template is in its object, as a JSON pointer.
    pub pointer: &'static str,
}

/// Something that a pod names.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub id: Id,
    /// Whether the pod cannot start without it.
    pub required: bool,
}

pub fn resource() -> Resource {
    Resource { api: Gvk::new("v1", "Pod"), plural: "pods".into(), namespaced: true }
}

impl<'a> Pod<'a> {
    /// The pod template of a built-in workload, or a Pod itself.
    pub fn of(object: &'a Object) -> Option<Self> {
        Self::of_value(&object.id, object.value())
    }

    pub fn of_value(id: &'a Id, value: &'a Value) -> Option<Self> {
        let pointer = match (id.group.as_str(), id.kind.as_str()) {
            ("", "Pod") => "",
            ("", "ReplicationController") | ("batch", "Job") => "/spec/template",
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") => "/spec/template",
            ("batch", "CronJob") => "/spec/jobTemplate/spec/template",
            _ => return None,
        };
        let template = value.pointer(pointer)?;
        Some(Self { namespace: &id.namespace, metadata: &template["metadata"], spec: &template["spec"], pointer })
    }

    pub fn labels(self) -> &'a Value {
        &self.metadata["labels"]
    }

    pub fn service_account(self) -> Id {
        let name = self.spec["serviceAccountName"].text_or(self.spec["serviceAccount"].text_or("default"));
        Id::core("ServiceAccount", self.namespace, name)
    }

    /// Init containers, then the others.
    pub fn containers(self) -> impl Iterator<Item = &'a Value> {
        self.spec["initContainers"].items().iter().chain(self.spec["containers"].items())
    }

    /// Every word of every container's command and arguments.
    pub fn arguments(self) -> impl Iterator<Item = &'a str> {
        self.containers().flat_map(|container| container["command"].texts().chain(container["args"].texts()))
    }

    /// Its ServiceAccount, ConfigMaps, Secrets, claims and classes, sorted.
    pub fn references(self) -> Vec<Reference> {
        let mut found = vec![Reference { id: self.service_account(), required: true }];
        let mut add = |group: &str, kind: &str, namespace: &str, name: &Value, optional: bool| {
            if !name.text().is_empty() {
                found.push(Reference { id: Id::new(group, kind, namespace, name.text()), required: !optional });
            }
        };
        add("scheduling.k8s.io", "PriorityClass", "", &self.spec["priorityClassName"], false);
        add("node.k8s.io", "RuntimeClass", "", &self.spec["runtimeClassName"], false);
        for secret in self.spec["imagePullSecrets"].items() {
            add("", "Secret", self.namespace, &secret["name"], true);
        }
        for claim in self.spec["resourceClaims"].items() {
            add("resource.k8s.io", "ResourceClaim", self.namespace, &claim["resourceClaimName"], false);
            add("resource.k8s.io", "ResourceClaimTemplate", self.namespace, &claim["resourceClaimTemplateName"], false);
        }
        let mut sources = Vec::new();
        for volume in self.spec["volumes"].items() {
            sources.push(volume);
            sources.extend(volume["projected"]["sources"].items());
            add("", "PersistentVolumeClaim", self.namespace, &volume["persistentVolumeClaim"]["claimName"], false);
            add("storage.k8s.io", "CSIDriver", "", &volume["csi"]["driver"], true);
            let template = &volume["ephemeral"]["volumeClaimTemplate"];
            add("storage.k8s.io", "StorageClass", "", &template["spec"]["storageClassName"], false);
        }
        for container in self.containers() {
            sources.extend(container["envFrom"].items());
            sources.extend(container["env"].items().iter().map(|variable| &variable["valueFrom"]));
        }
        for (key, reference) in sources.into_iter().flat_map(Json::entries) {
            let kind = match key {
                "secret" | "secretRef" | "secretKeyRef" => "Secret",
                "configMap" | "configMapRef" | "configMapKeyRef" => "ConfigMap",
                _ => continue,
            };
            let name = reference.get("secretName").unwrap_or(&reference["name"]);
            add("", kind, self.namespace, name, reference["optional"] == true);
        }
        found.sort_by(|one, other| one.id.cmp(&other.id).then(other.required.cmp(&one.required)));
        found.dedup_by(|later, earlier| later.id == earlier.id);
        found
    }
}
