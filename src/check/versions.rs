//! The Kubernetes releases in which built-in APIs came and went, by minor version.

use crate::manifest::Gvk;
use crate::manifest::builtin::{self, ADMISSION, RBAC};

pub struct Removal {
    group: &'static str,
    versions: &'static [&'static str],
    kinds: &'static [&'static str],
    /// The first release without it.
    pub minor: u64,
    /// The apiVersion that took its place.
    pub successor: Option<&'static str>,
}

const fn removed(
    minor: u64,
    group: &'static str,
    versions: &'static [&'static str],
    kinds: &'static [&'static str],
    successor: &'static str,
) -> Removal {
    Removal { group, versions, kinds, minor, successor: if successor.is_empty() { None } else { Some(successor) } }
}

const BETA: &[&str] = &["v1beta1"];
const FLOW: &str = "flowcontrol.apiserver.k8s.io";
const FLOW_KINDS: &[&str] = &["FlowSchema", "PriorityLevelConfiguration"];
const WORKLOADS: &[&str] = &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"];
const WEBHOOKS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const ROLES: &[&str] = &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"];
const STORAGE: &[&str] = &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"];

const REMOVALS: &[Removal] = &[
    removed(16, "apps", &["v1beta1", "v1beta2"], WORKLOADS, "apps/v1"),
    removed(16, "extensions", BETA, WORKLOADS, "apps/v1"),
    removed(16, "extensions", BETA, &["NetworkPolicy"], "networking.k8s.io/v1"),
    removed(16, "extensions", BETA, &["PodSecurityPolicy"], ""),
    removed(22, ADMISSION, BETA, WEBHOOKS, "admissionregistration.k8s.io/v1"),
    removed(22, "apiextensions.k8s.io", BETA, &["CustomResourceDefinition"], "apiextensions.k8s.io/v1"),
    removed(22, "apiregistration.k8s.io", BETA, &["APIService"], "apiregistration.k8s.io/v1"),
    removed(22, "certificates.k8s.io", BETA, &["CertificateSigningRequest"], "certificates.k8s.io/v1"),
    removed(22, "coordination.k8s.io", BETA, &["Lease"], "coordination.k8s.io/v1"),
    removed(22, "extensions", BETA, &["Ingress"], "networking.k8s.io/v1"),
    removed(22, "networking.k8s.io", BETA, &["Ingress", "IngressClass"], "networking.k8s.io/v1"),
    removed(22, RBAC, BETA, ROLES, "rbac.authorization.k8s.io/v1"),
    removed(22, "scheduling.k8s.io", BETA, &["PriorityClass"], "scheduling.k8s.io/v1"),
    removed(22, "storage.k8s.io", BETA, STORAGE, "storage.k8s.io/v1"),
    removed(25, "autoscaling", &["v2beta1"], &["HorizontalPodAutoscaler"], "autoscaling/v2"),
    removed(25, "batch", BETA, &["CronJob"], "batch/v1"),
    removed(25, "discovery.k8s.io", BETA, &["EndpointSlice"], "discovery.k8s.io/v1"),
    removed(25, "events.k8s.io", BETA, &["Event"], "events.k8s.io/v1"),
    removed(25, "node.k8s.io", BETA, &["RuntimeClass"], "node.k8s.io/v1"),
    removed(25, "policy", BETA, &["PodDisruptionBudget"], "policy/v1"),
    removed(25, "policy", BETA, &["PodSecurityPolicy"], ""),
    removed(26, "autoscaling", &["v2beta2"], &["HorizontalPodAutoscaler"], "autoscaling/v2"),
    removed(26, FLOW, BETA, FLOW_KINDS, "flowcontrol.apiserver.k8s.io/v1"),
    removed(27, "storage.k8s.io", BETA, &["CSIStorageCapacity"], "storage.k8s.io/v1"),
    removed(29, FLOW, &["v1beta2"], FLOW_KINDS, "flowcontrol.apiserver.k8s.io/v1"),
    removed(32, FLOW, &["v1beta3"], FLOW_KINDS, "flowcontrol.apiserver.k8s.io/v1"),
];

pub fn removal(api: &Gvk) -> Option<&'static Removal> {
    REMOVALS.iter().find(|removal| {
        removal.group == api.group
            && removal.versions.contains(&api.version.as_str())
            && removal.kinds.contains(&api.kind.as_str())
    })
}

/// The beta APIs that a release still serves by default.
pub fn betas_in(minor: u64) -> impl Iterator<Item = Gvk> {
    let apis = REMOVALS.iter().filter(move |removal| minor < removal.minor).flat_map(|removal| {
        let api = move |version: &str, kind: &str| Gvk {
            group: removal.group.into(),
            version: version.into(),
            kind: kind.into(),
        };
        removal.versions.iter().flat_map(move |version| removal.kinds.iter().map(move |kind| api(version, kind)))
    });
    apis.filter(move |api| match (api.group.as_str(), api.version.as_str(), api.kind.as_str()) {
        (FLOW, "v1beta3", _) => minor >= 26,
        (FLOW, "v1beta2", _) => minor >= 23,
        (_, _, "CSIStorageCapacity") => minor >= 21,
        (FLOW, ..) => minor >= 20,
        _ => true,
    })
}

/// The first release that serves a stable built-in API, or 0 for one that is older than any that matters.
pub fn stable_since(api: &Gvk) -> Option<u64> {
    builtin::find(&api.group, &api.kind)?;
    match (api.group.as_str(), api.version.as_str(), api.kind.as_str()) {
        ("autoscaling", "v2", _) => Some(23),
        (_, "v1", "CronJob" | "EndpointSlice" | "PodDisruptionBudget") => Some(21),
        (_, "v1", "CSIStorageCapacity") => Some(24),
        (FLOW, "v1", _) => Some(29),
        (_, "v1", "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding") => Some(30),
        (_, "v1", "IPAddress" | "ServiceCIDR") => Some(33),
        ("resource.k8s.io", "v1", _) | (_, "v1", "VolumeAttributesClass") => Some(34),
        (_, "v1", "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding") => Some(36),
        (_, "v1", _) => Some(0),
        _ => None,
    }
}
