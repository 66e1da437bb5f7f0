//! The few fields of each kind that the simulation reads. Skipping the rest keeps thousands of pods cheap.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub trait Watched: DeserializeOwned {
    const METADATA_ONLY: bool = false;

    fn meta(&self) -> &Meta;
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Set once the object is being deleted.
    pub deletion_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec: Default, Status: Default> {
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

impl<Spec: Default + DeserializeOwned, Status: Default + DeserializeOwned> Watched for Object<Spec, Status> {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

pub type Pod = Object<PodSpec, Status>;
pub type Service = Object<ServiceSpec, Status>;
pub type Claim = Object<ClaimSpec, Status>;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub restart_policy: String,
    pub scheduling_gates: Vec<Value>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub volumes: Vec<Volume>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    /// `Always` makes an init container a sidecar.
    pub restart_policy: String,
    pub ports: Vec<ContainerPort>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ContainerPort {
    pub name: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    pub persistent_volume_claim: Option<ClaimSource>,
    pub ephemeral: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSource {
    pub claim_name: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub phase: String,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    #[serde(rename = "clusterIP")]
    pub cluster_ip: String,
    pub selector: BTreeMap<String, String>,
    pub ports: Vec<ServicePort>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub port: u16,
    /// A number, or the name of a container's port.
    pub target_port: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    pub volume_name: String,
    pub access_modes: Vec<String>,
    pub resources: Value,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        self.metadata.deletion_grace_period_seconds.is_none()
            && self.status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
    }

    /// Whether the Service sends that port to this pod.
    pub fn stands_behind(&self, service: &Service, port: &ServicePort) -> bool {
        let has_port = |name: &str| {
            let mut containers = self.spec.containers.iter().chain(&self.spec.init_containers);
            containers.any(|container| container.ports.iter().any(|port| port.name == name))
        };
        self.metadata.namespace == service.metadata.namespace
            && !service.spec.selector.is_empty()
            && service.spec.selector.iter().all(|(key, value)| self.metadata.labels.get(key) == Some(value))
            && port.target_port.as_str().is_none_or(has_port)
    }

    pub fn claim_names(&self) -> Vec<String> {
        let name = |volume: &Volume| match &volume.persistent_volume_claim {
            Some(source) => Some(source.claim_name.clone()),
            None => volume.ephemeral.map(|_| format!("{}-{}", self.metadata.name, volume.name)),
        };
        self.spec.volumes.iter().filter_map(name).collect()
    }
}
