//! Pods, Jobs and claims on the simulated node.

use serde_json::json;

use crate::support::objects::{self, controlled, has_condition, with};
use crate::support::{Cluster, Workspace, eventually};

#[test]
fn workloads_become_ready_without_their_secrets_and_go_away_when_deleted() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("workloads");
    let needs_secret = json!({"spec": {"volumes": [{"name": "tls", "secret": {"secretName": "made-later"}}]}});
    cluster.apply_objects(&[
        with(objects::deployment(&namespace, "web"), json!({"spec": {"replicas": 20, "template": needs_secret}})),
        with(objects::deployment(&namespace, "agent"), json!({"kind": "DaemonSet"})),
        objects::job(&namespace, "migrate"),
    ]);
    cluster.wait_for(&format!("deployment web -n {namespace}"), |web| web["status"]["readyReplicas"] == 20);
    cluster.wait_for(&format!("daemonset agent -n {namespace}"), |agent| agent["status"]["numberReady"] == 1);
    cluster.wait_for(&format!("job migrate -n {namespace}"), |job| has_condition(job, "Complete"));

    cluster.delete(&format!("deployment/web daemonset/agent job/migrate -n {namespace}"));
    eventually("the pods are gone", || cluster.list(&format!("pods -n {namespace}")).is_empty());
}

#[test]
fn a_claim_binds_on_first_use_and_a_pod_waits_for_its_claim() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("claims");
    let claim = |name: &str| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        with(objects::object("v1", "PersistentVolumeClaim", &namespace, name), json!({"spec": spec}))
    };
    let phase = |what: &str| cluster.get(&format!("{what} -n {namespace}"))["status"]["phase"].clone();
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "used"}}]);
    cluster
        .apply_objects(&[claim("unused"), with(objects::pod(&namespace, "db"), json!({"spec": {"volumes": volumes}}))]);
    cluster.wait_for(&format!("pod db -n {namespace}"), |pod| pod["spec"]["nodeName"] == "sandbox");
    assert_eq!(phase("pod db"), "Pending");

    cluster.apply_objects(&[claim("used")]);
    cluster.wait_for(&format!("pod db -n {namespace}"), |pod| has_condition(pod, "Ready"));
    assert_eq!([phase("pvc used"), phase("pvc unused")], ["Bound", "Pending"]);
}

#[test]
fn a_pod_that_never_starts_keeps_the_status_and_log_that_it_is_given() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("never");
    let stuck = controlled(objects::pod(&namespace, "stuck"), "start", "never");
    cluster.apply_objects(&[controlled(stuck, "log", "starting\nno matches for kind")]);
    let what = format!("pod stuck -n {namespace}");
    cluster.wait_for(&what, |pod| pod["spec"]["nodeName"] == "sandbox");
    cluster.patch(&format!("{what} --subresource status"), json!({"status": {"message": "written by a test"}}));

    // Once a later pod has started, the node has had its chance with this one.
    cluster.apply_objects(&[controlled(objects::pod(&namespace, "late"), "start", "200ms")]);
    cluster.wait_for(&format!("pod late -n {namespace}"), |pod| has_condition(pod, "Ready"));
    let status = cluster.get(&what)["status"].clone();
    assert_eq!([&status["phase"], &status["message"]], ["Pending", "written by a test"]);
    assert_eq!(cluster.kubectl(&format!("logs stuck -n {namespace} --tail 1")).stdout, "no matches for kind\n");

    cluster.delete(&what);
}

#[test]
fn warns_of_an_annotation_that_it_cannot_read() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("misspelt");
    cluster.apply_objects(&[controlled(objects::pod(&namespace, "web"), "start", "soonish")]);
    cluster.wait_for(&format!("pod web -n {namespace}"), |pod| has_condition(pod, "Ready"));
    eventually("the sandbox warns", || cluster.sandbox_stderr().contains("`soonish` is no duration"));
}

#[test]
fn pod_start_holds_pods_back_and_a_volume_never_touches_this_machine() {
    let (cluster, work) = (Cluster::fresh("--pod-start 1h"), Workspace::new());
    let file = work.write("data/precious", "kept");
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "released"},
        "spec": {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "persistentVolumeReclaimPolicy": "Delete",
            "hostPath": {"path": file.parent()}, "claimRef": {"namespace": "default", "name": "gone", "uid": "1"},
        },
    });
    let quick = controlled(objects::pod("default", "quick"), "start", "1s");
    cluster.apply_objects(&[volume, objects::pod("default", "slow"), quick]);
    cluster.wait_for("pod quick", |pod| has_condition(pod, "Ready"));
    assert_eq!(cluster.get("pod slow")["status"]["phase"], "Pending");
    assert_eq!(cluster.get("pv released")["status"]["phase"], "Pending");
    assert_eq!(work.read("data/precious"), "kept");
}
