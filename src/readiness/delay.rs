//! What holds up something that is in no trouble yet.

use serde_json::Value;

use super::conditions::{condition, explanation, is_true};
use super::trouble::{announces_node, latest};
use crate::manifest::Json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delay {
    pub cause: String,
    /// Whether it is work that ends by itself, such as the pull of an image.
    pub is_moving: bool,
}

fn is_warning(event: &Value) -> bool {
    event["type"] == "Warning"
}

fn latest_of(events: &[Value], test: impl Fn(&Value) -> bool) -> Option<Delay> {
    let chosen = Vec::from_iter(events.iter().filter(|event| test(event)).cloned());
    let event = latest(&chosen);
    Some(Delay { cause: event["message"].as_str()?.trim().into(), is_moving: !is_warning(event) })
}

pub fn of_pod(pod: &Value, events: &[Value]) -> Option<Delay> {
    let status = &pod["status"];
    let scheduled = condition(status, "PodScheduled");
    let stated = |cause: String, is_moving| Some(Delay { cause, is_moving });
    if scheduled["status"] == "False" {
        return latest_of(events, announces_node)
            .or_else(|| stated(format!("not scheduled: {}", explanation(scheduled)), false));
    }
    if status["phase"] == "Running" {
        let mut gates = pod["spec"]["readinessGates"].items().iter().map(|gate| gate["conditionType"].text());
        let closed = gates.find(|gate| !is_true(condition(status, gate)));
        return match closed.filter(|_| is_true(condition(status, "ContainersReady"))) {
            Some(gate) => stated(format!("its readiness gate {gate} is not true"), false),
            None => latest_of(events, |event| event["reason"] == "Unhealthy"),
        };
    }
    let is_at_work = |container: &&Value| container["state"]["running"].is_object() && container["ready"] != true;
    match status["initContainerStatuses"].items().iter().find(is_at_work) {
        Some(container) => stated(format!("its init container {} is running", container["name"].text()), true),
        None => {
            let last = latest(events);
            latest_of(events, |event| event == last && (is_warning(event) || event["reason"] == "Pulling"))
        }
    }
}

/// For a claim that is pending.
pub fn of_claim(claim: &Value, events: &[Value]) -> Delay {
    let pending = format!("its claim {} is pending", claim["metadata"]["name"].text());
    match latest_of(events, is_warning).or_else(|| latest_of(events, |_| true)) {
        // Kubernetes reports a claim that nothing will ever bind as a normal event.
        Some(Delay { cause, is_moving }) => Delay {
            cause: format!("{pending}: {cause}"),
            is_moving: is_moving && latest(events)["reason"] == "Provisioning",
        },
        None => Delay { cause: pending, is_moving: false },
    }
}

/// For an object that is being deleted. A Namespace tells in its conditions.
pub fn of_deletion(live: &Value) -> String {
    let (remaining, obstacles): (Vec<&Value>, Vec<&Value>) = (live["status"]["conditions"].items().iter())
        .filter(|condition| is_true(condition))
        .partition(|condition| condition["type"] == "NamespaceContentRemaining");
    let quote = |conditions: Vec<&Value>| Vec::from_iter(conditions.into_iter().map(explanation)).join("; ");
    match Vec::from_iter(live["metadata"]["finalizers"].texts()).join(", ") {
        _ if !obstacles.is_empty() => format!("it is held up: {}", quote(obstacles)),
        _ if !remaining.is_empty() => format!("it is being emptied: {}", quote(remaining)),
        none if none.is_empty() => "it is being deleted".into(),
        finalizers => format!("it is held by the finalizer {finalizers}"),
    }
}
