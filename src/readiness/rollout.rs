//! Rollouts that Kubernetes never finishes by itself, although nothing is wrong with the workload's template.

use std::collections::BTreeSet;

use serde_json::Value;

use super::conditions::{condition, is_true};
use super::examine::selected_pods;
use super::trouble::{self, Health};
use crate::api::Projection;
use crate::manifest::{Id, Json};
use crate::snapshot::{self, Asking, Observed, Snapshot, is_terminating};

fn is_ready(pod: &Value) -> bool {
    is_true(condition(&pod["status"], "Ready"))
}

fn is_seen(live: &Value) -> bool {
    live["status"]["observedGeneration"] == live["metadata"]["generation"]
}

fn own_pods(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Vec<Value>> {
    Ok(selected_pods(snapshot, id, live)?.into_iter().filter(|pod| trouble::owns(live, pod)).collect())
}

/// Says which nodes are down, if their pods are all that a DaemonSet lacks and its `maxUnavailable` allows for them.
pub fn excused(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Option<String>> {
    let count = |field: &str| live["status"][field].as_u64().unwrap_or(0);
    let (wanted, strategy) = (count("desiredNumberScheduled"), &live["spec"]["updateStrategy"]);
    let limit = &strategy["rollingUpdate"]["maxUnavailable"];
    let percent = limit.text().strip_suffix('%').and_then(|percent| percent.parse::<u64>().ok());
    let allowed = percent.map(|percent| wanted.saturating_mul(percent).div_ceil(100)).or(limit.as_u64()).unwrap_or(1);
    if !id.is("apps", "DaemonSet") || !is_seen(live) || wanted.saturating_sub(count("numberAvailable")) > allowed {
        return Ok(None);
    }
    let pods = own_pods(snapshot, id, live)?;
    let is_done =
        |pod: &&Value| is_ready(pod) && (strategy["type"] == "OnDelete" || trouble::is_current(id, live, &[], pod));
    let (done, open): (Vec<&Value>, Vec<&Value>) = pods.iter().partition(is_done);
    let nodes = BTreeSet::from_iter(open.into_iter().map(node_of));
    let (lost, available) = (nodes.len() as u64, count("numberAvailable").min(done.len() as u64));
    if nodes.contains("") || !(1..=allowed).contains(&lost) || available == 0 || available + lost < wanted {
        return Ok(None);
    }
    let is_down = |name: &&str| {
        let found = snapshot.object(&Id::core("Node", "", name), "", Projection::Full)?;
        Ok(matches!(found, Observed::Present(node) if is_node_down(node)))
    };
    let are_down = !snapshot::all(nodes.iter().map(is_down))?.contains(&false);
    let names = Vec::from_iter(nodes).join(", ");
    Ok(are_down
        .then(|| format!("{available} of {wanted} pods ready, and the rest are on a node that is down: {names}")))
}

/// A pod that is not scheduled yet names its node in its affinity.
fn node_of(pod: &Value) -> &str {
    let required = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    pod["spec"]["nodeName"].text_or(required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].text())
}

/// A node with no network may be waiting for this very DaemonSet.
fn is_node_down(node: &Value) -> bool {
    let ready = condition(&node["status"], "Ready");
    ready["status"] == "Unknown"
        || (ready["status"] == "False" && !ready["message"].text().to_ascii_lowercase().contains("network"))
}

fn ordinal(pod: &Value) -> Option<i64> {
    pod["metadata"]["name"].text().rsplit('-').next()?.parse().ok()
}

fn revision(pod: &Value) -> &Value {
    &pod["metadata"]["labels"]["controller-revision-hash"]
}

/// Whether a StatefulSet's rolling update is due to replace this pod, and waits for it to become ready first. A pod
/// that a scale-down removes is not, and its claims may go with it.
pub fn holds_up(set: &Value, pod: &Value) -> bool {
    let (spec, updated) = (&set["spec"], &set["status"]["updateRevision"]);
    let position = ordinal(pod).map(|ordinal| ordinal.saturating_sub(spec["ordinals"]["start"].as_i64().unwrap_or(0)));
    let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    is_seen(set)
        && spec["updateStrategy"]["type"] != "OnDelete"
        && trouble::owns(set, pod)
        && position.is_some_and(|position| (partition..spec["replicas"].as_i64().unwrap_or(1)).contains(&position))
        && updated.is_string()
        && revision(pod) != updated
        && !is_ready(pod)
}

pub struct StuckPod {
    pub pod: Value,
    /// False if it may only be restarting: its revision has worked, and it shows no trouble.
    pub is_broken: bool,
}

/// The next pod to replace. There is none while another is on its way, so a template that is still bad costs one pod.
pub fn stuck_pod(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Option<StuckPod>> {
    if !id.is("apps", "StatefulSet") {
        return Ok(None);
    }
    let pods = own_pods(snapshot, id, live)?;
    let is_on_its_way =
        |pod: &Value| is_terminating(pod) || (*revision(pod) == live["status"]["updateRevision"] && !is_ready(pod));
    let stuck = pods.iter().filter(|pod| holds_up(live, pod)).max_by_key(|pod| ordinal(pod));
    Ok(stuck.filter(|_| !pods.iter().any(is_on_its_way)).map(|pod| StuckPod {
        is_broken: *revision(pod) != live["status"]["currentRevision"]
            || matches!(trouble::of_pod(pod, Some(&[])), Health::Troubled(_)),
        pod: pod.clone(),
    }))
}
