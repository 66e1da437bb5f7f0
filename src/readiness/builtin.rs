//! Readiness of Kubernetes' own kinds. Claims and Services have no rule: a claim may bind only once a pod uses it,
//! and a load balancer may be this very stack's to provide.

use serde_json::Value;

use super::conditions::{Rule, Verdict, condition, explanation, is_true, require, unseen};
use crate::manifest::{Id, Json, webhook};

pub fn rule_for(id: &Id) -> Option<Rule> {
    Some(match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => deployment,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            |live| at_least(live, wanted(live), &[("availableReplicas", "ready")])
        }
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        _ if id.is_crd() => crd,
        _ if id.is_api_service() => |live| require(live, &live["status"], "Available"),
        _ if id.is_webhook_configuration() => webhook_configuration,
        _ => return None,
    })
}

fn wanted(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn counted(live: &Value, field: &str) -> i64 {
    live["status"][field].as_i64().unwrap_or(0)
}

/// Each status field must count at least `wanted` pods.
fn at_least(live: &Value, wanted: i64, fields: &[(&str, &str)]) -> Verdict {
    if live["status"]["observedGeneration"].is_null() {
        return unseen();
    }
    match fields.iter().find(|(field, _)| counted(live, field) < wanted) {
        Some((field, word)) => Verdict::Waiting(format!("{} of {wanted} pods {word}", counted(live, field))),
        None => Verdict::Ready,
    }
}

fn deployment(live: &Value) -> Verdict {
    if live["spec"]["paused"] == true {
        return Verdict::Ready;
    }
    let old = counted(live, "replicas").saturating_sub(counted(live, "updatedReplicas"));
    match at_least(live, wanted(live), &[("updatedReplicas", "updated"), ("availableReplicas", "ready")]) {
        Verdict::Ready if old > 0 => Verdict::Waiting(format!("{old} of the old pods not replaced yet")),
        verdict => verdict,
    }
}

fn stateful_set(live: &Value) -> Verdict {
    let strategy = &live["spec"]["updateStrategy"];
    let held_back = if strategy["type"] == "OnDelete" {
        wanted(live)
    } else {
        strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
    };
    match at_least(live, wanted(live), &[("readyReplicas", "ready")]) {
        Verdict::Ready if counted(live, "replicas") > wanted(live) => Verdict::Waiting("it is scaling down".into()),
        Verdict::Ready => at_least(live, wanted(live).saturating_sub(held_back), &[("updatedReplicas", "updated")]),
        verdict => verdict,
    }
}

fn daemon_set(live: &Value) -> Verdict {
    let fields = [("updatedNumberScheduled", "updated"), ("numberAvailable", "ready")];
    let first = usize::from(live["spec"]["updateStrategy"]["type"] == "OnDelete");
    at_least(live, counted(live, "desiredNumberScheduled"), &fields[first..])
}

fn job(live: &Value) -> Verdict {
    let failed = condition(&live["status"], "Failed");
    if is_true(failed) {
        Verdict::Failed(explanation(failed).into())
    } else if is_true(condition(&live["status"], "Complete")) || live["spec"]["suspend"] == true {
        Verdict::Ready
    } else {
        Verdict::Waiting("it has not completed".into())
    }
}

fn pod(live: &Value) -> Verdict {
    match live["status"]["phase"].text() {
        "Succeeded" => Verdict::Ready,
        "Failed" => Verdict::Failed(live["status"]["message"].text_or("the pod failed").into()),
        _ if crate::manifest::hook::is_hook_value(live) => Verdict::Waiting("it has not completed".into()),
        _ => require(live, &live["status"], "Ready"),
    }
}

fn crd(live: &Value) -> Verdict {
    let names = condition(&live["status"], "NamesAccepted");
    if names["status"] == "False" {
        Verdict::Failed(format!("its names were not accepted: {}", explanation(names)))
    } else if is_true(condition(&live["status"], "Established")) {
        Verdict::Ready
    } else {
        Verdict::Waiting("not established yet".into())
    }
}

/// Only its own part: the backend and the dry run are the installer's to wait for.
fn webhook_configuration(live: &Value) -> Verdict {
    match webhook::webhooks(live)
        .find(|hook| hook.service().is_some() && !webhook::is_ca(&hook.0["clientConfig"]["caBundle"]))
    {
        Some(hook) => Verdict::Waiting(format!("no CA injected into {} yet", hook.name())),
        None => Verdict::Ready,
    }
}
