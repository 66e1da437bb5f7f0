//! Nothing is sent to a webhook before it answers.

use serde_json::json;

use super::{Scene, diagnosis, outcome};
use crate::support::objects::{controlled, webhook, with};
use crate::support::{Moment, Proxy};

fn install_behind_a_slow_webhook(control: &str) -> Scene {
    let scene = Scene::new();
    let guard = webhook(&scene.name, "guard", "", "configmaps");
    let stack = [
        scene.config_map("guarded"),
        guard,
        controlled(scene.service("guard"), control, "3s"),
        scene.deployment("guard"),
    ];
    let run = scene.install(&stack, "").succeeds();
    run.stderr_has(if control == "inject-after" { "no CA injected" } else { "failed calling webhook" });
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
    scene
}

#[test]
fn a_ready_pod_is_not_enough_until_the_ca_is_injected() {
    assert!(install_behind_a_slow_webhook("inject-after").has("configmap guarded"));
}

#[test]
fn a_backend_that_listens_late_is_met_by_dry_runs_only() {
    let scene = install_behind_a_slow_webhook("answer-after");
    assert!(!scene.cluster.audit().dry_runs().filter(|request| request.code == 500).is_empty());
}

#[test]
fn a_denial_is_never_retried() {
    let scene = Scene::new();
    let denying = controlled(scene.service("guard"), "deny", "not on a Friday");
    let stack = [
        scene.config_map("guarded"),
        webhook(&scene.name, "guard", "", "configmaps"),
        denying,
        scene.deployment("guard"),
    ];
    scene.install(&stack, "").exits(1).stderr_has("not on a Friday").stderr_has("site.yaml:2");
    assert_eq!(scene.cluster.audit().rejected_writes().lines(), ["patch configmaps/guarded"]);
}

#[test]
fn a_webhook_holds_up_other_bundles_but_not_its_own_backend() {
    let scene = Scene::new();
    let backend = [
        controlled(scene.deployment("guard"), "start", "2s"),
        scene.service("guard"),
        webhook(&scene.name, "guard", "", "services"),
    ];
    scene.bundles(&[("a", &backend, json!({})), ("b", &[scene.service("shop")], json!({}))]);
    scene.run("install").succeeds();
    let (audit, configuration) =
        (scene.cluster.audit(), format!("validatingwebhookconfigurations/{}-guard", scene.name));
    audit.assert_written_in_order("services/guard", &configuration);
    audit.assert_written_in_order(&configuration, "services/shop");
    assert_eq!(audit.rejected_writes(), []);
    scene.run("why Service/guard").succeeds().stdout_has("would close a cycle").stdout_has("(reversed)");
}

#[test]
fn a_workload_waits_for_an_injector_that_fails_open() {
    let scene = Scene::new();
    let mut injector =
        with(webhook(&scene.name, "injector", "", "pods"), json!({"kind": "MutatingWebhookConfiguration"}));
    injector["webhooks"][0]["failurePolicy"] = "Ignore".into();
    injector["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"app": "shop"}});
    let backend = [
        controlled(scene.deployment("injector"), "start", "2s"),
        controlled(scene.service("injector"), "inject-after", "1s"),
        injector,
    ];
    scene.bundles(&[("a", &backend, json!({})), ("b", &[scene.deployment("shop")], json!({}))]);
    let (proxy, judge, name) = (Proxy::start(&scene.cluster), scene.cluster.as_another_user(), scene.name.clone());
    let had_ca = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let record = had_ca.clone();
    proxy.script(move |call, moment| {
        if call.write.is_some() && moment == Moment::Before && call.uri.contains("/deployments/shop") {
            let live = judge.get(&format!("mutatingwebhookconfiguration {name}-injector"));
            record.lock().unwrap().push(live["webhooks"][0]["clientConfig"]["caBundle"].is_string());
        }
        None
    });
    scene.command("install").on(&proxy).run().succeeds();
    assert_eq!(*had_ca.lock().unwrap(), [true]);
}

#[test]
fn a_new_webhook_whose_backend_fails_is_removed_again() {
    let scene = Scene::new();
    let backend = controlled(scene.deployment("guard"), "start", "never");
    let stack =
        [backend, scene.service("guard"), webhook(&scene.name, "guard", "", "configmaps"), scene.config_map("guarded")];
    let running = scene.installing(&stack, "-o json").spawn();
    diagnosis::put_pod_in_state(&scene, "guard", "image-not-found");
    let summary = running.wait().exits(1).stderr_has("removed again").json();
    assert_eq!(outcome(&summary, "/guarded"), "not-started");
    scene.cluster.apply_objects(&[scene.config_map("someone-elses")]);
}

#[test]
fn a_webhook_that_a_killed_run_left_with_no_backend_does_not_block_the_repair() {
    let scene = Scene::new();
    let stack = |start| {
        [
            controlled(scene.deployment("guard"), "start", start),
            scene.service("guard"),
            webhook(&scene.name, "guard", "apps", "deployments"),
        ]
    };
    let mut running = scene.installing(&stack("never"), "").spawn();
    running.until_stderr_has("its backend");
    running.signal(rustix::process::Signal::KILL);
    running.wait().exits(137);
    scene.cluster.delete(&format!("lease lockstep-{} -n kube-system", scene.name));
    scene.install(&stack("0s"), "").succeeds().stderr_has("an unfinished run left");
    scene.by_name("status").succeeds();
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
}
