//! When an object counts as ready. The tests play the operator's part.

use serde_json::{Value, json};

use super::{Scene, outcome};
use crate::support::objects::{self, object, with};

#[test]
fn an_empty_or_outdated_status_is_not_ready_and_no_rule_means_applied() {
    let scene = Scene::new();
    let stack = [
        objects::reporting_crd(&scene.group, "Widget"),
        scene.crd("Gadget"),
        scene.custom("Widget", "ruled"),
        scene.custom("Gadget", "unruled"),
    ];
    scene.stack(&stack, json!({"ready": [{"target": {"kind": "Widget"}, "condition": "Ready"}]}));
    let report = |generation: i64| {
        let status =
            json!({"status": {"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]}});
        scene.cluster.patch(&scene.at(&format!("widgets.{} ruled --subresource status", scene.group)), status);
    };
    let mut running = scene.command("install -v -o json").spawn();
    running.until_stderr_has("no condition Ready yet");
    report(0);
    running.until_stderr_has("has not seen this version");
    report(1);
    let summary = running.wait().succeeds().stderr_has("readiness unknown").json();
    assert_eq!([outcome(&summary, "/ruled"), outcome(&summary, "/unruled")], ["ready", "applied"]);
}

#[test]
fn an_odd_status_can_be_given_a_rule_or_left_unawaited() {
    let scene = Scene::new();
    let rules = json!([
        {"target": {"kind": "Rollout"}, "field": "/status/phase", "equals": "Healthy"},
        {"target": {"kind": "Deployment"}, "wait": false},
    ]);
    let never = objects::controlled(scene.deployment("slow"), "start", "never");
    scene.stack(
        &[objects::reporting_crd(&scene.group, "Rollout"), scene.custom("Rollout", "web"), never],
        json!({"ready": rules}),
    );
    let mut running = scene.command("install").spawn();
    running.until_stderr_has("/status/phase is not set yet");
    let report = |phase: &str| {
        let status = json!({"status": {"observedGeneration": "1", "phase": phase}});
        scene.cluster.patch(&scene.at(&format!("rollouts.{} web --subresource status", scene.group)), status);
    };
    report("Healthy");
    running.wait().succeeds();
    scene.by_name("status").succeeds();
    report("Degraded");
    scene.by_name("status").exits(4).stdout_has("/status/phase is Degraded, not Healthy");
}

#[test]
fn a_job_that_deletes_itself_succeeds_and_is_not_run_again() {
    let scene = Scene::new();
    let stack = [with(objects::job(&scene.name, "once"), json!({"spec": {"ttlSecondsAfterFinished": 0}}))];
    scene.install(&stack, "").succeeds();
    crate::support::eventually("the Job's deletion", || !scene.has("job once"));
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack, "").succeeds())), []);
    scene.by_name("status").succeeds();
}

#[test]
fn a_subscription_is_followed_to_its_version_and_only_the_pinned_plan_is_approved() {
    let scene = Scene::named("operators".into(), crate::support::Cluster::fresh(""));
    for kind in ["Subscription", "InstallPlan", "ClusterServiceVersion"] {
        let mut crd = objects::reporting_crd("operators.coreos.com", kind);
        crd["spec"]["versions"][0]["name"] = "v1alpha1".into();
        scene.define(crd);
    }
    let olm = |kind, name: &str, spec: Value| {
        with(object("operators.coreos.com/v1alpha1", kind, "operators", name), json!({"spec": spec}))
    };
    let plan = |version: &str| {
        olm("InstallPlan", version, json!({"approved": false, "clusterServiceVersionNames": [version]}))
    };
    let subscription = olm("Subscription", "hub", json!({"installPlanApproval": "Manual", "startingCSV": "hub.v1.4"}));
    let mut running = scene.installing(&[objects::namespace("operators"), subscription], "").spawn();
    running.until_stderr_has("OLM has installed no version yet");
    scene.cluster.apply_objects(&[
        plan("hub.v1.5"),
        plan("hub.v1.4"),
        olm("ClusterServiceVersion", "hub.v1.4", json!({})),
    ]);
    scene.cluster.wait_for(&scene.at("installplan hub.v1.4"), |plan| plan["spec"]["approved"] == true);
    let report = |what: &str, status: Value| {
        scene.cluster.patch(&scene.at(&format!("{what} --subresource status")), json!({"status": status}))
    };
    report("clusterserviceversion hub.v1.4", json!({"phase": "Installing"}));
    report("subscription hub", json!({"installedCSV": "hub.v1.4", "currentCSV": "hub.v1.5"}));
    running.until_stderr_has("hub.v1.4 is Installing");
    report("clusterserviceversion hub.v1.4", json!({"phase": "Succeeded"}));
    running.wait().succeeds();
    assert_eq!(scene.get("installplan hub.v1.5")["spec"]["approved"], false);

    let pinning =
        |name, version| olm("Subscription", name, json!({"installPlanApproval": "Manual", "startingCSV": version}));
    let both = json!({"approved": false, "clusterServiceVersionNames": ["mesh.v2.0", "hub.v1.5", "library.v1.0"]});
    scene.cluster.apply_objects(&[olm("InstallPlan", "both", both)]);
    let with_hub = |version| [objects::namespace("operators"), pinning("hub", version), pinning("mesh", "mesh.v2.0")];
    scene
        .install(&with_hub("hub.v1.4"), "")
        .exits(1)
        .stderr_has("operators/hub to hub.v1.5, which the stack does not pin");
    assert_eq!(scene.get("installplan both")["spec"]["approved"], false);
    let _running = scene.installing(&with_hub("hub.v1.5"), "").spawn();
    scene.cluster.wait_for(&scene.at("installplan both"), |plan| plan["spec"]["approved"] == true);
}

#[test]
fn a_dependency_outside_the_stack_is_waited_for_unless_that_is_waived() {
    let scene = Scene::new();
    let stack = [scene.after(scene.config_map("settings"), "apps/Deployment/theirs")];
    let mut running = scene.installing(&stack, "").spawn();
    running.until_stderr_has("it does not exist yet");
    assert!(running.stderr().contains("[depends-on]") && !scene.has("configmap settings"));
    scene.cluster.apply_objects(&[scene.deployment("theirs")]);
    running.wait().succeeds();
    assert_eq!(scene.get("deployment theirs")["status"]["availableReplicas"], 1);

    let misspelt = [scene.after(scene.config_map("settings"), "apps/Deployment/thiers")];
    scene.install(&misspelt, "--allow depends-on").succeeds();
    scene.install(&stack, "").succeeds().never_says("[depends-on]");
}
