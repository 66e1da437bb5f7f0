//! Whether a change makes a workload's pods again.

use serde_json::Value;

use crate::manifest::{Id, Json, hook};

/// `keeps_pods` is false if the workload is deleted with its pods. What an operator makes of a change cannot be told.
pub fn restarts(id: &Id, before: &Value, after: &Value, keeps_pods: bool) -> bool {
    let (old, new) = (&before["spec"], &after["spec"]);
    let rolls = match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => new["paused"] != true,
        ("apps", "StatefulSet" | "DaemonSet") => new["updateStrategy"]["type"] != "OnDelete",
        ("apps", "ReplicaSet") | ("", "ReplicationController") => false,
        ("", "Pod") if !hook::is_hook_value(before) => {
            let images =
                |spec: &Value| Vec::from_iter(spec["containers"].items().iter().map(|one| one["image"].clone()));
            return !keeps_pods || images(old) != images(new);
        }
        _ => return false,
    };
    // A paused Deployment may hold a template that it has not rolled out yet.
    let is_resumed = old["paused"] == true && before["status"]["updatedReplicas"] != before["status"]["replicas"];
    old["replicas"] != 0
        && new["replicas"] != 0
        && (!keeps_pods || (rolls && (old["template"] != new["template"] || is_resumed)))
}
