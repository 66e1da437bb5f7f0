//! A binding waits for its role: the API server's escalation check reads the role.
//! Other built-in objects wait for what they name in the same way.

use serde_json::Value;

use super::context::Context;
use crate::graph::Edge;
use crate::manifest::builtin::{ADMISSION, RBAC};
use crate::manifest::{Id, Index, Json, Object, access};

const STORAGE: &str = "storage.k8s.io";

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let classes = context.objects.of_kind(STORAGE, "StorageClass");
    let mut defaults =
        classes.filter(|(_, class)| class.annotation("storageclass.kubernetes.io/is-default-class") == Some("true"));
    let default_class = defaults.next().map_or("", |(_, class)| &class.id.name);
    let edges = context.objects.iter().flat_map(|(index, object): (Index, &Object)| {
        let named = named(object, default_class).into_iter();
        named.filter_map(move |(id, reason)| Some(Edge::applied(context.objects.find(&id)?, index, reason)))
    });
    edges.collect()
}

fn named(object: &Object, default_class: &str) -> Vec<(Id, &'static str)> {
    let spec = object.spec();
    let class_of = |claim: &Value| {
        let name = claim["storageClassName"].as_str().unwrap_or(default_class);
        (Id::new(STORAGE, "StorageClass", "", name), "it claims storage of this class")
    };
    match (object.id.group.as_str(), object.id.kind.as_str()) {
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => vec![(access::role_of(object), "it binds this role")],
        (ADMISSION, kind @ ("ValidatingAdmissionPolicyBinding" | "MutatingAdmissionPolicyBinding")) => {
            vec![(
                Id::new(ADMISSION, kind.trim_end_matches("Binding"), "", spec["policyName"].text()),
                "it binds this policy",
            )]
        }
        ("", "PersistentVolumeClaim") => {
            vec![class_of(spec), (Id::core("PersistentVolume", "", spec["volumeName"].text()), "it claims this volume")]
        }
        ("apps", "StatefulSet") => {
            spec["volumeClaimTemplates"].items().iter().map(|claim| class_of(&claim["spec"])).collect()
        }
        ("networking.k8s.io", "Ingress") => {
            vec![(
                Id::new("networking.k8s.io", "IngressClass", "", spec["ingressClassName"].text()),
                "it names this class",
            )]
        }
        ("", "Secret") => {
            let account = object.annotation("kubernetes.io/service-account.name").unwrap_or("");
            vec![(
                Id::core("ServiceAccount", &object.id.namespace, account),
                "a token whose account is missing gets deleted",
            )]
        }
        _ => Vec::new(),
    }
}
