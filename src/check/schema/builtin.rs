//! The schemas of Kubernetes' own kinds, from `k8s-openapi`. Only those that a stack uses are built.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1 as admission;
use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::flowcontrol::v1 as flow;
use k8s_openapi::api::networking::v1 as networking;
use k8s_openapi::api::rbac::v1 as rbac;
use k8s_openapi::api::resource::v1 as resource;
use k8s_openapi::api::storage::v1 as storage;
use k8s_openapi::api::{autoscaling, certificates, coordination, discovery, node, policy, scheduling};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

use crate::manifest::Gvk;

/// The minor version of the Kubernetes release that these schemas describe.
pub const MINOR: u64 = 37;

struct Kind {
    api_version: &'static str,
    kind: &'static str,
    schema: fn(&mut SchemaGenerator) -> Value,
}

const fn kind<T: k8s_openapi::Resource + JsonSchema>() -> Kind {
    Kind { api_version: T::API_VERSION, kind: T::KIND, schema: |generator| generator.subschema_for::<T>().to_value() }
}

const KINDS: &[Kind] = &[
    kind::<APIService>(),
    kind::<CustomResourceDefinition>(),
    kind::<admission::MutatingAdmissionPolicy>(),
    kind::<admission::MutatingAdmissionPolicyBinding>(),
    kind::<admission::MutatingWebhookConfiguration>(),
    kind::<admission::ValidatingAdmissionPolicy>(),
    kind::<admission::ValidatingAdmissionPolicyBinding>(),
    kind::<admission::ValidatingWebhookConfiguration>(),
    kind::<apps::DaemonSet>(),
    kind::<apps::Deployment>(),
    kind::<apps::ReplicaSet>(),
    kind::<apps::StatefulSet>(),
    kind::<autoscaling::v1::HorizontalPodAutoscaler>(),
    kind::<autoscaling::v2::HorizontalPodAutoscaler>(),
    kind::<batch::CronJob>(),
    kind::<batch::Job>(),
    kind::<certificates::v1::CertificateSigningRequest>(),
    kind::<coordination::v1::Lease>(),
    kind::<core::ConfigMap>(),
    kind::<core::Endpoints>(),
    kind::<core::LimitRange>(),
    kind::<core::Namespace>(),
    kind::<core::PersistentVolume>(),
    kind::<core::PersistentVolumeClaim>(),
    kind::<core::Pod>(),
    kind::<core::PodTemplate>(),
    kind::<core::ReplicationController>(),
    kind::<core::ResourceQuota>(),
    kind::<core::Secret>(),
    kind::<core::Service>(),
    kind::<core::ServiceAccount>(),
    kind::<discovery::v1::EndpointSlice>(),
    kind::<flow::FlowSchema>(),
    kind::<flow::PriorityLevelConfiguration>(),
    kind::<networking::Ingress>(),
    kind::<networking::IngressClass>(),
    kind::<networking::NetworkPolicy>(),
    kind::<networking::ServiceCIDR>(),
    kind::<node::v1::RuntimeClass>(),
    kind::<policy::v1::PodDisruptionBudget>(),
    kind::<rbac::ClusterRole>(),
    kind::<rbac::ClusterRoleBinding>(),
    kind::<rbac::Role>(),
    kind::<rbac::RoleBinding>(),
    kind::<resource::DeviceClass>(),
    kind::<resource::ResourceClaim>(),
    kind::<resource::ResourceClaimTemplate>(),
    kind::<scheduling::v1::PriorityClass>(),
    kind::<storage::CSIDriver>(),
    kind::<storage::StorageClass>(),
    kind::<storage::VolumeAttributesClass>(),
];

/// The lists that server-side apply treats as maps, and their keys. `k8s-openapi` leaves these marks out.
const KEYED_LISTS: &[(&str, &[&str], &[&str])] = &[
    ("core.v1.PodSpec", &["containers", "initContainers", "volumes", "imagePullSecrets", "resourceClaims"], &["name"]),
    ("core.v1.PodSpec", &["hostAliases"], &["ip"]),
    ("core.v1.PodSpec", &["topologySpreadConstraints"], &["topologyKey", "whenUnsatisfiable"]),
    ("core.v1.Container", &["env"], &["name"]),
    ("core.v1.Container", &["ports"], &["containerPort", "protocol"]),
    ("core.v1.Container", &["volumeMounts"], &["mountPath"]),
    ("core.v1.Container", &["volumeDevices"], &["devicePath"]),
    ("core.v1.ServiceSpec", &["ports"], &["port", "protocol"]),
    ("core.v1.ServiceAccount", &["secrets"], &["name"]),
    ("admissionregistration.v1.MutatingWebhookConfiguration", &["webhooks"], &["name"]),
    ("admissionregistration.v1.ValidatingWebhookConfiguration", &["webhooks"], &["name"]),
];

pub struct Builtins {
    pub roots: BTreeMap<Gvk, Value>,
    pub metadata: Value,
    /// What each `$ref` names.
    pub definitions: Map<String, Value>,
}

impl Builtins {
    pub fn of<'a>(apis: impl Iterator<Item = &'a Gvk>) -> Self {
        let mut generator = SchemaGenerator::default();
        let metadata = generator.subschema_for::<ObjectMeta>().to_value();
        let root = |api: &Gvk| {
            let known = KINDS.iter().find(|known| known.kind == api.kind && known.api_version == api.api_version())?;
            Some((api.clone(), (known.schema)(&mut generator)))
        };
        let roots: BTreeMap<Gvk, Value> = apis.filter_map(root).collect();
        let mut definitions = generator.take_definitions(false);
        for (owner, fields, keys) in KEYED_LISTS {
            let Some(owner) = definitions.get_mut(&format!("io.k8s.api.{owner}")) else { continue };
            for field in *fields {
                owner["properties"][field]["x-kubernetes-list-map-keys"] = keys.to_vec().into();
            }
        }
        for port in ["io.k8s.api.core.v1.ContainerPort", "io.k8s.api.core.v1.ServicePort"] {
            if let Some(port) = definitions.get_mut(port) {
                port["properties"]["protocol"]["default"] = "TCP".into();
            }
        }
        Self { roots, metadata, definitions }
    }
}

#[test]
fn minor_is_that_of_the_linked_schemas() {
    assert!(std::any::type_name::<core::Pod>().contains(&format!("v1_{MINOR}::")));
}
