//! Readiness of widely used APIs. A bundle's `ready` adds to this table, or overrides it.

use serde_json::Value;

use super::conditions::{Rule, Verdict, condition, explanation, is_true, require, require_field};
use crate::manifest::{Id, Json};

const TABLE: &[(&str, &[&str], Rule)] = &[
    ("cert-manager.io", &["Certificate", "Issuer", "ClusterIssuer"], |live| require(live, &live["status"], "Ready")),
    ("monitoring.coreos.com", &["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"], |live| {
        require(live, &live["status"], "Available")
    }),
    // Not `Programmed`, which waits for a load balancer.
    ("gateway.networking.k8s.io", &["GatewayClass", "Gateway"], |live| require(live, &live["status"], "Accepted")),
    ("gateway.networking.k8s.io", &["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"], route),
    ("operators.coreos.com", &["CatalogSource"], |live| {
        require_field(live, "/status/connectionState/lastObservedState", &"READY".into())
    }),
    ("operators.coreos.com", &["Subscription"], subscription),
    ("operators.coreos.com", &["ClusterServiceVersion"], service_version),
];

pub fn rule_for(id: &Id) -> Option<Rule> {
    TABLE
        .iter()
        .find(|(group, kinds, _)| id.group == *group && kinds.contains(&id.kind.as_str()))
        .map(|(_, _, rule)| *rule)
}

fn route(live: &Value) -> Verdict {
    let parents = live["status"]["parents"].items();
    if parents.is_empty() && !live["spec"]["parentRefs"].items().is_empty() {
        return Verdict::Waiting("no Gateway has accepted it yet".into());
    }
    let mut verdicts = parents.iter().map(|parent| require(live, parent, "Accepted"));
    verdicts.find(|verdict| *verdict != Verdict::Ready).unwrap_or(Verdict::Ready)
}

/// Its own part. The ClusterServiceVersion that it names must then be ready too.
fn subscription(live: &Value) -> Verdict {
    let status = &live["status"];
    let problem = ["ResolutionFailed", "InstallPlanFailed"]
        .into_iter()
        .map(|name| condition(status, name))
        .find(|found| is_true(found));
    match problem {
        _ if !status["installedCSV"].text().is_empty() => Verdict::Ready,
        Some(problem) => Verdict::Waiting(explanation(problem).into()),
        None => Verdict::Waiting("OLM has installed no version yet".into()),
    }
}

/// OLM retries a failed install, so `Failed` is no final verdict.
fn service_version(live: &Value) -> Verdict {
    match live["status"]["phase"].text_or("not started") {
        "Succeeded" => Verdict::Ready,
        phase => Verdict::Waiting(format!("{phase}: {}", explanation(&live["status"]))),
    }
}
