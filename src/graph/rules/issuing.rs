//! A workload waits for the resource that issues a Secret that it uses, and that waits for its issuer.

use std::collections::HashMap;

use serde_json::Value;

use super::context::Context;
use crate::graph::Edge;
use crate::manifest::{Id, Json};

/// The widely used APIs that make a Secret: group, kind, and where the Secret's name is.
/// If that field is empty, the Secret has the resource's own name.
const SECRET_MAKERS: [(&str, &str, &str); 3] = [
    ("cert-manager.io", "Certificate", "/spec/secretName"),
    ("external-secrets.io", "ExternalSecret", "/spec/target/name"),
    ("bitnami.com", "SealedSecret", "/spec/template/metadata/name"),
];

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut makers = HashMap::new();
    let mut edges = Vec::new();
    for (group, kind, pointer) in SECRET_MAKERS {
        for (index, maker) in context.objects.of_kind(group, kind) {
            let name = maker.value().pointer(pointer).unwrap_or(&Value::Null).text_or(&maker.id.name);
            makers.insert(Id::core("Secret", &maker.id.namespace, name), index);

            let issuer = &maker.spec()["issuerRef"];
            let id = |namespace: &str| {
                Id::new(
                    issuer["group"].text_or(group),
                    issuer["kind"].text_or("Issuer"),
                    namespace,
                    issuer["name"].text(),
                )
            };
            let found = context.objects.find(&id(&maker.id.namespace)).or_else(|| context.objects.find(&id("")));
            edges.extend(found.map(|issuer| Edge::applied(issuer, index, "this is its issuer")));
        }
    }
    for workload in &context.workloads {
        let used = workload.pod.references().into_iter().filter_map(|reference| makers.get(&reference.id).copied());
        edges.extend(used.map(|maker| Edge::applied(maker, workload.index, "this issues a Secret that its pods use")));
    }
    edges
}
