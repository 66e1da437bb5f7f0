//! A workload that cannot become ready fails the run, with its cause. The pod states in `tests/states` were
//! recorded from a real kubelet.

use serde_json::{Value, json};

use super::{Scene, outcome, with_image, with_pod};
use crate::support::objects::{self, controlled, object, with};
use crate::support::workspace::in_repository;

/// Gives the pod of a workload that never starts a recorded status.
pub fn put_pod_in_state(scene: &Scene, workload: &str, state: &str) {
    let recorded: Value =
        serde_json::from_slice(&std::fs::read(in_repository(&format!("tests/states/{state}.json"))).unwrap()).unwrap();
    set_status(scene, workload, &recorded["pod"]["status"]);
}

pub fn set_status(scene: &Scene, workload: &str, status: &Value) {
    let pods = scene.cluster.wait_for(&scene.at(&format!("pods -l app={workload}")), |pods| {
        pods["items"][0]["spec"]["nodeName"].is_string()
    });
    let name = pods["items"][0]["metadata"]["name"].as_str().unwrap();
    scene.cluster.patch(&scene.at(&format!("pod {name} --subresource status")), json!({"status": status}));
}

fn stuck(scene: &Scene, name: &str) -> Value {
    controlled(scene.deployment(name), "start", "never")
}

pub const MISSING: &str = r#"no matches for kind "DeploymentConfig" in version "apps.openshift.io/v1""#;

#[test]
fn a_missing_api_in_a_log_is_named_with_the_line_that_declares_it() {
    let scene = Scene::new();
    let log = format!("starting with token t0p-s3cret\n{}", json!({"level": "error", "error": MISSING}));
    let operator = controlled(stuck(&scene, "operator"), "log", &log);
    let stack = [
        operator,
        scene.after(scene.config_map("later"), "apps/Deployment/operator"),
        scene.secret("keys", json!({"token": "t0p-s3cret"})),
    ];
    let running = scene.installing(&stack, "").spawn();
    put_pod_in_state(&scene, "operator", "crash-loop");
    let run =
        running.wait().exits(1).stderr_has("it needs apps.openshift.io/v1 DeploymentConfig").never_says("timed out");
    let run = run
        .stderr_has("requires: [{api: apps.openshift.io/v1/DeploymentConfig}]")
        .stderr_has("starting with token")
        .never_says("t0p-s3cret");
    run.stdout_has(&format!(
        "Not started:\n  ConfigMap/{0}/later: it waits for Deployment.apps/{0}/operator",
        scene.name
    ));
}

#[test]
fn a_quota_that_forbids_the_pods_is_shown_with_what_is_behind_it() {
    let scene = Scene::new();
    scene.cluster.apply_objects(&[with(
        object("v1", "ResourceQuota", &scene.name, "none"),
        json!({"spec": {"hard": {"pods": "0"}}}),
    )]);
    scene.cluster.wait_for(&scene.at("quota none"), |quota| quota["status"]["used"].is_object());
    let stack = [scene.deployment("web"), scene.after(scene.config_map("later"), "apps/Deployment/web")];
    let summary =
        scene.install(&stack, "-o json").exits(1).stderr_has("exceeded quota: none").never_says("timed out").json();
    assert_eq!(outcome(&summary, "/later"), "not-started");
}

#[test]
fn a_crash_is_no_failure_while_something_else_may_cure_it() {
    let scene = Scene::new();
    let mut running = scene.installing(&[stuck(&scene, "web"), stuck(&scene, "database")], "").spawn();
    put_pod_in_state(&scene, "web", "crash-loop");
    running.until_stderr_has("crashes with exit code 1");
    // A crash that recurs like this would end a run in which nothing else is under way.
    let pod = scene.cluster.list(&scene.at("pods -l app=web"))[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let status = scene.at(&format!("pod {pod} --subresource status"));
    for restarts in 4..9 {
        let looks = || scene.cluster.audit().of("pods").with_verb("get").len();
        let before = looks();
        scene.cluster.patch(
            &status,
            json!([{"op": "replace", "path": "/status/containerStatuses/0/restartCount", "value": restarts}]),
        );
        crate::support::eventually("another look at the log", || looks() > before || running.has_ended());
    }
    assert!(!running.has_ended());
    scene.cluster.delete(&scene.at(&format!("pod {pod}")));
    scene.cluster.wait_for(&scene.at("pods"), |pods| pods["items"][1].is_object());
    scene.cluster.kubectl(&scene.at("annotate pods --all --overwrite sandbox.lockstep.dev/start=0s"));
    running.wait().succeeds();
}

#[test]
fn the_broken_pods_that_an_upgrade_replaces_do_not_fail_it() {
    let scene = Scene::new();
    let running = scene.installing(&[stuck(&scene, "web")], "").spawn();
    put_pod_in_state(&scene, "web", "image-not-found");
    running.wait().exits(1).stderr_has("cannot pull its image");
    scene.by_name("status").exits(4).stdout_has("cannot pull its image");
    let mended = with_image(controlled(scene.deployment("web"), "start", "9s"), "registry.example/app:2.0");
    scene.install(&[mended], "").succeeds();
}

#[test]
fn a_failed_job_shows_its_log_and_runs_again_next_time() {
    let scene = Scene::new();
    let job =
        with(controlled(objects::job(&scene.name, "migrate"), "start", "never"), json!({"spec": {"backoffLimit": 0}}));
    let stack = [controlled(job, "log", "relation users does not exist")];
    let running = scene.installing(&stack, "").spawn();
    put_pod_in_state(&scene, "migrate", "job-failed");
    running.wait().exits(1).stderr_has("backoff limit").stderr_has("relation users does not exist");
    scene.by_name("plan --check -f site.yaml").exits(4).stdout_has("it failed, and runs again");
}

#[test]
fn a_pod_with_no_probe_that_is_ready_between_two_crashes_has_not_come_up() {
    let scene = Scene::new();
    let mut running = scene.installing(&[controlled(stuck(&scene, "operator"), "log", MISSING)], "").spawn();
    let container = json!({"name": "main", "image": "app", "imageID": "", "ready": true, "restartCount": 1, "state": {"running": {}}});
    set_status(
        &scene,
        "operator",
        &json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [container]}),
    );
    running.until_stderr_has("must stay up");
    put_pod_in_state(&scene, "operator", "crash-loop");
    running.wait().exits(1).stderr_has("it needs apps.openshift.io/v1 DeploymentConfig");
}

#[test]
fn what_a_pod_wrote_is_left_out_if_a_secret_that_it_names_cannot_be_read() {
    let scene = Scene::new();
    scene.cluster.apply_objects(&[scene.secret("theirs", json!({"token": "t0p-s3cret"}))]);
    let all_but_secrets = json!([
        {"apiGroups": ["apps", "autoscaling", "coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["configmaps", "namespaces", "pods", "pods/log", "events"], "verbs": ["*"]},
    ]);
    let account = scene.cluster.as_account(all_but_secrets).with_revisions();
    let web = controlled(stuck(&scene, "web"), "log", &format!("token t0p-s3cret\n{MISSING}"));
    let web = with_pod(web, json!({"volumes": [{"name": "keys", "secret": {"secretName": "theirs"}}]}));
    let running = scene.installing(&[web], "").on(&account).spawn();
    let container = json!({
        "name": "main", "image": "app", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"terminated": {"exitCode": 1, "message": "token t0p-s3cret"}},
    });
    set_status(&scene, "web", &json!({"phase": "Running", "containerStatuses": [container]}));
    let run = running.wait().exits(1).stderr_has("it needs apps.openshift.io").never_says("t0p-s3cret");
    run.stderr_has(&format!("may quote Secret/{}/theirs", scene.name));
    let status = scene.command(&format!("status --name {}", scene.name)).on(&account).run();
    status.exits(4).stdout_has("crashes with exit code 1").never_says("t0p-s3cret");
}
