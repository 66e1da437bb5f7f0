//! Custom resources that have no rule. The tests are their controller.

use serde_json::{Value, json};

use super::{Scene, outcome};
use crate::support::objects::{self, controlled, with};

fn report(scene: &Scene, name: &str, status: Value) {
    let what = format!("databases.{} {name}", scene.group);
    crate::support::eventually("the object", || scene.has(&what));
    scene.cluster.patch(&scene.at(&format!("{what} --subresource status")), json!({"status": status}));
}

fn scene() -> Scene {
    let scene = Scene::new();
    scene.define(objects::reporting_crd(&scene.group, "Database"));
    scene
}

/// Keeps the run going until the test lets it end.
fn slow(scene: &Scene) -> Value {
    controlled(objects::pod(&scene.name, "slow"), "start", "never")
}

#[test]
fn one_that_is_ready_late_is_waited_for_and_an_older_status_does_not_count() {
    let scene = scene();
    let stack = |size: i64| {
        let database = with(scene.custom("Database", "main"), json!({"spec": {"size": size}}));
        let later = scene.config_map(&format!("later-{size}"));
        [database, scene.after(later, &format!("{}/Database/main", scene.group)), slow(&scene)]
    };
    let mut running = scene.installing(&stack(1), "-v -o json").spawn();
    running.until_stderr_has("main created, readiness unknown");
    report(&scene, "main", json!({"observedGeneration": 1, "phase": "Provisioning", "message": "making a disk"}));
    running.until_stderr_has("waiting for Pod");
    scene.cluster.kubectl(&scene.at("annotate pod slow --overwrite sandbox.lockstep.dev/start=2s"));
    running.until_stderr_has("phase is Provisioning: making a disk");
    report(&scene, "main", json!({"phase": "Running"}));
    assert_eq!(outcome(&running.wait().succeeds().json(), "/main"), "ready");

    let mut running = scene.installing(&stack(2)[..2], "--yes").spawn();
    running.until_stderr_has("has not seen this version");
    scene.by_name("status").exits(4).stdout_has("judged by inference from its status");
    assert!(!scene.has("configmap later-2"));
    report(&scene, "main", json!({"observedGeneration": 2}));
    running.wait().succeeds();
    scene.by_name("status").succeeds().stdout_has("2 ready (1 inferred)");
}

#[test]
fn one_that_stays_failed_ends_the_run_with_its_message() {
    let scene = scene();
    let stack = [scene.custom("Database", "main"), scene.custom("Database", "silent")];
    scene.installing(&stack, "").rehearsing_on(&scene.cluster).run().succeeds();
    let failed = json!({"type": "Ready", "status": "False", "reason": "CreateFailed", "message": "no such size"});
    report(&scene, "main", json!({"conditions": [failed]}));
    let run = scene.install(&stack, "-o json --timeout 60s").exits(1).stderr_has("no such size");
    let summary = run.never_says("timed out").json();
    assert_eq!([outcome(&summary, "/main"), outcome(&summary, "/silent")], ["failed", "applied"]);
}
