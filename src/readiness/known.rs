//! Readiness of widely used APIs. A bundle's `ready` adds to this table, or overrides it.

use serde_json::Value;

use super::conditions::{Rule, Verdict, condition, explanation, is_behind, is_true, require, require_field, unseen};
use crate::manifest::{Id, Json};

const TABLE: &[(&str, &[&str], Rule)] = &[
    ("cert-manager.io", &["Certificate", "Issuer", "ClusterIssuer"], |live| require(live, &live["status"], "Ready")),
    ("monitoring.coreos.com", &["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"], monitoring),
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

/// The condition that sums up a kind's rule, for a tool that can be told no more than that.
pub fn known_condition(id: &Id) -> Option<&'static str> {
    let by_group = [("cert-manager.io", "Ready"), ("monitoring.coreos.com", "Available")];
    by_group.into_iter().find(|(group, _)| id.group == *group && rule_for(id).is_some()).map(|(_, name)| name)
}

/// `Available` counts ready pods of any revision, so it holds through an upgrade that the operator has refused.
fn monitoring(live: &Value) -> Verdict {
    let status = &live["status"];
    let reconciled = condition(status, "Reconciled");
    if reconciled["status"] == "False" && !is_behind(live, reconciled) {
        return Verdict::Failing(format!("not Reconciled: {}", explanation(reconciled)));
    }
    let counts = status["updatedReplicas"].as_i64().zip(status["replicas"].as_i64());
    match (require(live, status, "Available"), counts) {
        (Verdict::Ready, Some((updated, all))) if updated < all && live["spec"]["paused"] != true => {
            Verdict::Waiting(format!("{updated} of {all} pods updated"))
        }
        (Verdict::Ready, _) if !reconciled.is_null() => require(live, status, "Reconciled"),
        (verdict, _) => verdict,
    }
}

/// Each parent is judged by its own entries. Controllers leave those of former parents behind.
fn route(live: &Value) -> Verdict {
    let (entries, parents) = (live["status"]["parents"].items(), live["spec"]["parentRefs"].items());
    let identity = |parent: &Value| {
        let defaults = [
            ("group", "gateway.networking.k8s.io"),
            ("kind", "Gateway"),
            ("namespace", live["metadata"]["namespace"].text()),
            ("name", ""),
        ];
        defaults.map(|(key, default)| parent[key].as_str().unwrap_or(default).to_owned())
    };
    // Not every controller repeats the listener that a reference names.
    let is_for = |entry: &Value, parent: &Value| {
        let named = &entry["parentRef"];
        identity(named) == identity(parent)
            && ["sectionName", "port"].iter().all(|key| named[*key].is_null() || named[*key] == parent[*key])
    };
    let is_current = |entry: &&Value| !is_behind(live, condition(entry, "Accepted"));
    let refusal = |entry: &Value| Some(require(live, entry, "Accepted")).filter(|verdict| *verdict != Verdict::Ready);
    let silent = parents.iter().find(|parent| !entries.iter().filter(is_current).any(|entry| is_for(entry, parent)));
    let is_wanted = |entry: &&Value| parents.is_empty() || parents.iter().any(|parent| is_for(entry, parent));
    match silent {
        Some(parent) if entries.iter().any(|entry| is_for(entry, parent)) => unseen(),
        Some(parent) => {
            let [_, kind, _, name] = identity(parent);
            Verdict::Waiting(format!("the {kind} {name} has not accepted it yet"))
        }
        None => entries.iter().filter(is_current).filter(is_wanted).find_map(refusal).unwrap_or(Verdict::Ready),
    }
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
