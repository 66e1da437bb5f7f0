//! Live patches and `install --watch`.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::Scene;
use crate::support::objects::with;
use crate::support::workspace::in_repository;

fn their_service(scene: &Scene) -> Value {
    with(scene.service("theirs"), json!({"spec": {"ports": [{"name": "placeholder", "port": 65535}]}}))
}

#[test]
fn a_live_patch_waits_for_its_object_and_never_owns_it() {
    let scene = Scene::new();
    let target = json!({"kind": "Service", "namespace": scene.name, "name": "theirs"});
    let add = json!([{"op": "add", "path": "/spec/ports/-", "value": {"name": "http", "port": 80}}]);
    scene.stack(&[scene.config_map("settings")], json!({"patches": [{"target": target, "json": add, "live": true}]}));
    let mut running = scene.command("install").spawn();
    running.until_stderr_has("it does not exist yet");
    scene.cluster.apply_objects(&[their_service(&scene)]);
    running.wait().succeeds().stdout_has("1 patched");
    assert_eq!(scene.writes_of(|| drop(scene.run("install").succeeds())), []);
    scene.run("uninstall --yes --delete-data").succeeds();
    assert_eq!(scene.get("service theirs")["spec"]["ports"].as_array().unwrap().len(), 1);
}

/// The example for a Service that another tool keeps resetting.
#[test]
fn incident_5_a_reset_is_seen_and_repaired() {
    let scene = Scene::named("models".into(), crate::support::Cluster::fresh(""));
    let example = in_repository("examples/incident-5-live-patch");
    let lockstep = |words: &str| scene.command(words).dir(&example);
    let reset = || {
        scene
            .cluster
            .kubectl_command("apply --server-side --force-conflicts -f other-tool.yaml")
            .dir(&example)
            .run()
            .succeeds()
    };
    let replace = || {
        scene
            .cluster
            .patch(&scene.at("service profiles"), json!({"spec": {"ports": [{"name": "placeholder", "port": 65535}]}}))
    };
    let repaired =
        || scene.cluster.wait_for(&scene.at("service profiles"), |service| service["spec"]["ports"][0]["port"] == 80);
    reset();
    lockstep("install --stack failing.yaml").run().exits(3).stderr_has("65535");
    lockstep("install").run().succeeds().stdout_has("1 patched");
    lockstep("plan --check").run().succeeds();
    replace();
    lockstep("plan --check").run().exits(4);
    scene.run("status --name incident-5").exits(4).stdout_has("its live patch was undone by kubectl-patch");

    let mut watching = lockstep("install --watch").spawn();
    watching.until_stderr_has("Watching for drift");
    for _ in 0..4 {
        repaired();
        replace();
    }
    watching.until_stderr_has("something keeps changing it back");
    repaired();
    watching.signal(Signal::INT);
    watching.wait().exits(130);
}

#[test]
fn watch_stays_blocked_until_the_api_appears_then_installs_and_repairs() {
    let scene = Scene::new();
    let mut watching =
        scene.installing(&[scene.custom("Widget", "first"), scene.config_map("settings")], "--watch").spawn();
    watching.until_stderr_has("Blocked until");
    assert!(watching.stderr().contains(&format!("{}/v1 Widget", scene.group)));
    assert_eq!(scene.cluster.audit().writes(), []);
    scene.define(scene.crd("Widget"));
    watching.until_stderr_has("Watching for drift");

    scene.cluster.patch(&scene.at("configmap settings"), json!({"data": {"colour": "red"}}));
    scene.cluster.wait_for(&scene.at("configmap settings"), |settings| settings["data"]["colour"] == "blue");
    let widget = scene.at(&format!("widgets.{} first", scene.group));
    scene.cluster.delete(&format!("{widget} --wait=false"));
    scene.cluster.wait_for(&widget, |_| true);
    watching.until_stderr_has("it was deleted");
    assert!(watching.stderr().contains("data.colour was changed by kubectl-patch"));
}

#[test]
fn watch_waits_only_if_an_api_could_cure_all_that_blocks() {
    let scene = Scene::new();
    let api = json!({"api": format!("{}/v1/Widget", scene.group)});
    scene.stack(&[scene.config_map("settings")], json!({"requires": [api, {"kubernetes": "<1.20"}]}));
    scene.run("install --watch").exits(3).stderr_has("requires Kubernetes").never_says("Waiting for it");
    let twice = [scene.config_map("twice"), with(scene.config_map("twice"), json!({"data": {"colour": "red"}}))];
    let blocked = scene.install(&[&twice[..], &[scene.custom("Widget", "first")]].concat(), "--watch");
    blocked.exits(3).stderr_has("[missing-api]").never_says("Waiting for it");

    scene.stack(&[scene.config_map("settings")], json!({"requires": [api]}));
    let mut watching = scene.command("install --watch").spawn();
    watching.until_stderr_has("Waiting for it");
    watching.signal(Signal::TERM);
    watching.wait().exits(143);
}

#[test]
fn a_live_patch_that_would_remove_another_item_each_time_is_refused() {
    let scene = Scene::new();
    let ports = json!([{"name": "old", "port": 1}, {"name": "a", "port": 2}, {"name": "b", "port": 3}]);
    scene.cluster.apply_objects(&[with(scene.service("theirs"), json!({"spec": {"ports": ports}}))]);
    let target = json!({"kind": "Service", "namespace": scene.name, "name": "theirs"});
    let test = json!({"op": "test", "path": "/spec/ports/0/name", "value": "old"});
    let patch = json!({"target": target, "json": [test, {"op": "remove", "path": "/spec/ports/0"}], "live": true});
    scene.stack(&[scene.config_map("settings")], json!({"patches": [patch]}));
    scene.run("install").succeeds();
    scene.run("install").succeeds();
    assert_eq!(scene.get("service theirs")["spec"]["ports"].as_array().unwrap().len(), 2);
    scene.work.write("lockstep.yaml", scene.work.read("lockstep.yaml").replace("ports/0/name", "type"));
    scene.run("install").exits(2).stderr_has("each run would take another");
}

#[test]
fn watch_stops_rather_than_undo_another_run() {
    let scene = Scene::new();
    let stack = |colour: &str, password: &str| {
        let settings = with(scene.config_map("settings"), json!({"data": {"colour": colour}}));
        vec![settings, scene.secret("keys", json!({"password": password})), scene.config_map("bait")]
    };
    let widened = [stack("blue", "one"), vec![scene.config_map("new")]].concat();
    for other in [Some(stack("red", "one")), Some(stack("blue", "two")), Some(widened), None] {
        let mut watching = scene.installing(&stack("blue", "one"), "--watch --yes").spawn();
        watching.until_stderr_has("Watching for drift");
        match &other {
            Some(objects) => drop(scene.install(objects, "").succeeds()),
            None => drop(scene.by_name("uninstall --yes").succeeds()),
        }
        let writes = scene.writes_of(|| {
            scene.cluster.kubectl(&scene.at("delete configmap bait --ignore-not-found")).succeeds();
            watching.wait().exits(3).stderr_has("[superseded]");
        });
        assert_eq!(writes, []);
    }
    assert!(!scene.has("configmap settings"));
}
