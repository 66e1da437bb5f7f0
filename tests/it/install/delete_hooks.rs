//! The hooks that run without the stack's files: on a delete, and on a test.

use serde_json::{Value, json};

use super::{Scene, annotated, outcome, with_pod};
use crate::support::Audit;
use crate::support::objects::{self, controlled, object, with};

fn hook(object: Value, events: &str) -> Value {
    annotated(object, "helm.sh/hook", events)
}

pub fn failing(job: Value) -> Value {
    with(controlled(job, "start", "never"), json!({"spec": {"activeDeadlineSeconds": 1}}))
}

fn writes(scene: &Scene, work: impl FnOnce()) -> Audit {
    scene.writes_of(work).in_namespace(&scene.name)
}

#[test]
fn bundles_go_in_turn_between_their_delete_hooks_and_leave_nothing() {
    let scene = Scene::new();
    let job = |name| objects::job(&scene.name, name);
    let as_cleaner = |job| with_pod(job, json!({"serviceAccountName": "cleaner"}));
    let operator = [
        scene.config_map("operator"),
        hook(job("stop-operator"), "pre-delete"),
        hook(object("v1", "ServiceAccount", &scene.name, "cleaner"), "pre-delete"),
        annotated(as_cleaner(job("sweep")), "argocd.argoproj.io/hook", "PostDelete"),
    ];
    let app = [
        scene.after(scene.config_map("app"), "/ConfigMap/operator"),
        hook(job("drain"), "post-install,pre-delete"),
        hook(job("deregister"), "post-delete"),
    ];
    scene.bundles(&[("operator", &operator, json!({})), ("app", &app, json!({}))]);
    assert_eq!(writes(&scene, || drop(scene.run("install").succeeds())).of("jobs").lines(), ["patch jobs/drain"]);

    std::fs::remove_file(scene.work.path("lockstep.yaml")).unwrap();
    let removal = writes(&scene, || drop(scene.by_name("uninstall --yes").succeeds()));
    let expected = [
        "patch jobs/drain",
        "delete configmaps/app",
        "patch jobs/deregister",
        "patch jobs/stop-operator",
        "delete configmaps/operator",
        "patch jobs/sweep",
    ];
    let is_telling = |request: &crate::support::audit::Request| {
        request.resource == "configmaps" || (request.resource == "jobs" && request.verb == "patch")
    };
    assert_eq!(removal.filter(is_telling).lines(), expected);
    assert!(scene.cluster.list(&scene.at("jobs")).is_empty() && !scene.has("serviceaccount cleaner"));
    scene.by_name("status").exits(4);
}

#[test]
fn a_bundle_that_leaves_runs_its_delete_hooks_and_one_that_is_renamed_does_not() {
    let scene = Scene::new();
    let app = [scene.config_map("app"), hook(objects::job(&scene.name, "drain"), "pre-delete")];
    let stays = ("stays", &[scene.config_map("stays")][..], json!({}));
    scene.bundles(&[stays.clone(), ("old", &app, json!({}))]).run("install").succeeds();
    scene.bundles(&[stays.clone(), ("new", &app, json!({}))]);
    assert_eq!(writes(&scene, || drop(scene.run("install").succeeds().stderr_has("[delete-hook]"))), []);

    scene.bundles(&[stays]).run("plan --check").exits(4).stdout_has("it is a pre-delete hook");
    let removal = writes(&scene, || drop(scene.run("install --yes").succeeds()));
    assert_eq!(removal.lines(), ["patch jobs/drain", "delete jobs/drain", "delete configmaps/app"]);
    scene.run("plan --check").succeeds();
}

#[test]
fn a_delete_hook_needs_consent_although_nothing_is_deleted() {
    let scene = Scene::new();
    let kept = annotated(scene.config_map("kept"), "helm.sh/resource-policy", "keep");
    scene.install(&[kept, hook(objects::job(&scene.name, "wipe"), "pre-delete")], "").succeeds();
    scene.by_name("uninstall").exits(3).stderr_has("[needs-confirmation]").stderr_has("it is a pre-delete hook");
}

#[test]
fn a_failed_delete_hook_stops_the_removal_until_it_is_waived() {
    let scene = Scene::new();
    let job = |name| objects::job(&scene.name, name);
    let stack = |drain| {
        let first = hook(scene.config_map("first-time"), "pre-install");
        [scene.config_map("app"), first, hook(drain, "pre-delete"), hook(failing(job("sweep")), "post-delete")]
    };
    scene.install(&stack(failing(job("drain"))), "").succeeds();
    scene
        .by_name("uninstall --yes")
        .exits(1)
        .stderr_has("this pre-delete hook failed")
        .stderr_has("--allow delete-hook");
    assert!(scene.has("configmap app") && scene.has("job drain"));
    // It is still installed, so mending the hook is no first install.
    scene.cluster.delete(&scene.at("configmap first-time"));
    assert_eq!(writes(&scene, || drop(scene.install(&stack(job("drain")), "").succeeds())), []);

    scene.by_name("uninstall --yes").exits(1).stderr_has("this post-delete hook failed");
    assert!(!scene.has("configmap app"));
    scene.by_name("uninstall --yes").exits(1).stderr_has("this post-delete hook failed").never_says("pre-delete");
    scene.by_name("uninstall --yes --allow delete-hook").succeeds();
    assert!(!scene.has("job sweep"));
    scene.by_name("uninstall --yes").stderr_has("[not-installed]");
}

#[test]
fn a_delete_hook_never_takes_the_place_of_someone_elses_object() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("app"), hook(scene.config_map("theirs"), "pre-delete")], "").succeeds();
    scene.cluster.apply_objects(&[scene.config_map("theirs")]);
    scene.by_name("uninstall --yes").exits(3).stderr_has("another object has its name");
    scene.by_name("uninstall --yes --allow delete-hook").succeeds();
    assert!(scene.has("configmap theirs"));
}

#[test]
fn tests_run_on_demand_and_a_failure_ends_only_those_of_its_bundle() {
    let scene = Scene::new();
    let job = |name| objects::job(&scene.name, name);
    let good = [scene.config_map("good"), hook(job("smoke"), "post-install,test-success")];
    let bad = [scene.config_map("bad"), hook(failing(job("broken")), "test"), hook(job("later"), "test")];
    scene.bundles(&[("good", &good, json!({})), ("bad", &bad, json!({}))]);
    scene.run("test").exits(1).stderr_has("no stack named");
    scene.run("install").succeeds();
    let first = scene.uid("job smoke");
    scene.by_name("test good").succeeds().stdout_has("1 done");
    assert_ne!(scene.uid("job smoke"), first);
    scene.run("test god").exits(2).stderr_has("the bundles are: bad, good");

    let summary = scene.run("test -o json").exits(1).json();
    assert_eq!(["broken", "later", "smoke"].map(|name| outcome(&summary, name)), ["failed", "not-started", "ready"]);
    scene.run("plan --check").succeeds();
    scene.run("uninstall --yes").succeeds().never_says("not-pruned");
    assert!(scene.cluster.list(&scene.at("jobs")).is_empty());
}
