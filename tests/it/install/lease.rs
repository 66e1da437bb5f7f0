//! Two runs of one stack.

use rustix::process::Signal;
use serde_json::json;

use super::Scene;
use crate::support::objects::controlled;

fn let_pod_start(scene: &Scene) {
    scene.cluster.kubectl(&scene.at("annotate pods --all --overwrite sandbox.lockstep.dev/start=0s"));
}

#[test]
fn a_second_run_names_the_holder_and_waits_and_both_end_well() {
    let scene = Scene::new();
    let stack = [
        controlled(scene.deployment("web"), "start", "never"),
        scene.after(scene.config_map("later"), "apps/Deployment/web"),
    ];
    let mut first = scene.installing(&stack, "").spawn();
    first.until_stderr_has("0 of 1 pods ready");
    let mut second = scene.command(&format!("install --name {} -f site.yaml", scene.name)).spawn();
    second.until_stderr_has(&format!("process {}", first.pid().as_raw_nonzero()));
    let_pod_start(&scene);
    first.wait().succeeds().stdout_has("2 created");
    second.wait().succeeds().stdout_has("2 unchanged");
}

#[test]
fn runs_that_start_together_write_each_object_once() {
    let scene = Scene::bare();
    let stack = [
        crate::support::objects::namespace(&scene.name),
        scene.crd("Widget"),
        scene.custom("Widget", "first"),
        scene.deployment("web"),
    ];
    let commands: Vec<_> = (0..3).map(|_| scene.installing(&stack, "")).collect();
    let running: Vec<_> = commands.into_iter().map(|command| command.spawn()).collect();
    running.into_iter().for_each(|run| drop(run.wait().succeeds()));
    assert_eq!(scene.cluster.audit().writes().in_namespace(&scene.name).len(), 3);
}

#[test]
fn a_run_that_loses_its_lease_stops_writing() {
    let scene = Scene::new();
    let stack = [
        controlled(scene.deployment("web"), "start", "never"),
        scene.after(scene.config_map("later"), "apps/Deployment/web"),
    ];
    let mut running = scene.installing(&stack, "").spawn();
    running.until_stderr_has("0 of 1 pods ready");
    let lease = format!("lease lockstep-{} -n kube-system", scene.name);
    let writes = scene.writes_of(|| {
        scene.cluster.patch(&lease, json!({"spec": {"holderIdentity": "another run"}}));
        running.wait().exits(1).stderr_has("lost its Lease").stderr_has("another run");
    });
    assert_eq!(writes, []);
    assert_eq!(scene.cluster.get(&lease)["spec"]["holderIdentity"], "another run");
}

#[test]
fn the_lease_of_a_killed_run_expires() {
    let scene = Scene::new();
    let stack = [controlled(scene.deployment("web"), "start", "never")];
    let mut killed = scene.installing(&stack, "").spawn();
    killed.until_stderr_has("0 of 1 pods ready");
    killed.signal(Signal::KILL);
    killed.wait().exits(137);
    assert_eq!(
        scene.cluster.get(&format!("lease lockstep-{} -n kube-system", scene.name))["spec"]["leaseDurationSeconds"],
        15
    );
    let_pod_start(&scene);
    scene.install(&stack, "").succeeds().stderr_has("which is held by");
    scene.by_name("status").succeeds();
}
