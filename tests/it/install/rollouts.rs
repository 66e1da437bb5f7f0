//! Rollouts that Kubernetes never finishes by itself, and what a wait says.

use serde_json::{Value, json};

use super::diagnosis::put_pod_in_state;
use super::{Scene, with_image, with_pod};
use crate::support::Cluster;
use crate::support::objects::{self, controlled, with};

fn workload(scene: &Scene, kind: &str, name: &str) -> Value {
    with(scene.deployment(name), json!({"kind": kind}))
}

#[test]
fn a_corrected_stateful_set_has_its_stuck_pod_replaced() {
    let scene = Scene::new();
    let set = workload(&scene, "StatefulSet", "db");
    let mut running = scene.installing(&[controlled(set.clone(), "start", "never")], "").spawn();
    put_pod_in_state(&scene, "db", "image-not-found");
    running.signal(rustix::process::Signal::TERM);
    crate::support::eventually("the run's end", || running.has_ended());
    let run = scene.install(&[with_image(set, "registry.example/app:2.0")], "").succeeds();
    run.stderr_has(&format!("Replacing Pod/{}/db-0", scene.name));
    assert_eq!(scene.get("pod db-0")["spec"]["containers"][0]["image"], "registry.example/app:2.0");
}

#[test]
fn a_daemon_set_may_lack_the_pod_of_a_node_that_is_down_and_no_other() {
    let scene = Scene::named("default".into(), Cluster::fresh(""));
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    let stack = [with_pod(workload(&scene, "DaemonSet", "agent"), tolerant.clone())];
    scene.installing(&stack, "").rehearsing_on(&scene.cluster).run().succeeds();
    let labels = scene.cluster.list(&scene.at("pods"))[0]["metadata"]["labels"].clone();
    let lost = json!({"metadata": {"labels": labels}, "spec": with(tolerant, json!({"nodeName": "other"}))});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}});
    scene.cluster.apply_objects(&[controlled(with(objects::pod("default", "lost"), lost), "start", "never"), node]);
    scene.cluster.kubectl("annotate daemonset agent example.com/count=again");
    scene.cluster.wait_for("daemonset agent", |set| set["status"]["desiredNumberScheduled"] == 2);
    let report = |status: &str, message: &str| {
        let conditions = json!([{"type": "Ready", "status": status, "message": message}]);
        scene.cluster.patch("node other --subresource status", json!({"status": {"conditions": conditions}}));
    };
    report("False", "container runtime network not ready");
    scene.by_name("status").exits(4).stdout_has("1 of 2 pods ready");
    report("Unknown", "Kubelet stopped posting node status.");
    scene.by_name("status").succeeds();
    scene.install(&stack, "").succeeds().stderr_has("on a node that is down: other");
}

#[test]
fn a_wait_names_the_pending_claim_and_its_timeout_asks_for_no_more_time() {
    let scene = Scene::new();
    let claim = with(scene.claim("data"), json!({"spec": {"storageClassName": ""}}));
    scene.cluster.apply_objects(&[claim]);
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let run = scene
        .install(&[controlled(with_pod(scene.deployment("web"), volumes), "start", "never")], "--timeout 15s")
        .exits(1);
    run.stderr_has("web was not moving").stderr_has("its claim data is pending").never_says("longer --timeout");
}
