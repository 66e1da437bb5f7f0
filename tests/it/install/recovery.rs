//! What a run does after something else has gone wrong: a lost inventory, a killed run, a race, a stubborn server.

use serde_json::json;

use super::{Scene, annotated};
use crate::support::objects::{self, webhook, with};
use crate::support::{Fault, Moment, Proxy, eventually};

#[test]
fn a_lost_inventory_is_rebuilt_with_no_hook_run_and_nothing_pruned() {
    let scene = Scene::new();
    let hook = annotated(objects::job(&scene.name, "seed"), "helm.sh/hook", "pre-install");
    let stack = [annotated(hook, "helm.sh/hook-delete-policy", "hook-succeeded"), scene.deployment("web")];
    scene.install(&[stack.as_slice(), &[scene.config_map("left")]].concat(), "").succeeds();
    let inventory = format!("configmap lockstep-{} -n kube-system", scene.name);
    scene.cluster.patch(&inventory, json!({"binaryData": {"inventory.json.gz": "AAAA"}}));
    scene.install(&stack, "--yes").exits(3).stderr_has("damaged").stderr_has("or delete it");
    scene.cluster.delete(&inventory);
    let writes = scene.writes_of(|| drop(scene.install(&stack, "--yes").succeeds().stderr_has("rebuilt")));
    assert_eq!(writes.filter(|request| request.resource == "jobs"), []);
    assert!(scene.has("configmap left") && scene.get("deployment web")["metadata"]["generation"] == 1);
    scene.by_name("status").succeeds();
}

#[test]
fn a_generated_password_survives_a_failure_between_its_delete_and_its_create() {
    let scene = Scene::new();
    scene.work.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    let install = |kind: &str| {
        let login = with(scene.secret("login", json!({"key": "x{{ randAlphaNum 24 }}"})), json!({"type": kind}));
        scene.work.write("chart/templates/login.yaml", login.to_string());
        scene.command(&format!("install --name {0} -n {0} -f chart --yes", scene.name))
    };
    install("Opaque").run().succeeds();
    let (password, proxy) = (scene.get("secret login")["data"].clone(), Proxy::start(&scene.cluster));
    proxy.script(|call, _| {
        (call.write.is_some() && call.uri.contains("/login?"))
            .then_some(Fault::Answer(403))
            .filter(|_| call.method == "PATCH")
    });
    install("example.com/login").on(&proxy).run().exits(1);
    assert!(!scene.has("secret login"));
    scene.by_name("uninstall --yes").succeeds().stdout_has("it holds the only copy of the generated values");
    install("example.com/login").run().succeeds();
    let secrets = scene.cluster.list(&scene.at("secrets"));
    assert_eq!((secrets.len(), &secrets[0]["data"]), (1, &password));
}

#[test]
fn a_webhook_that_a_killed_run_left_is_shown_as_it_is_and_its_removal_is_planned() {
    let scene = Scene::new();
    let backend = objects::controlled(scene.deployment("guard"), "start", "never");
    let guard = [backend, scene.service("guard"), webhook(&scene.name, "guard", "", "secrets")];
    scene.bundles(&[("guard", &guard, json!({})), ("other", &[scene.config_map("settings")], json!({}))]);
    let (running, named) =
        (scene.command("install").spawn(), format!("validatingwebhookconfiguration {}-guard", scene.name));
    eventually("the webhook is there", || scene.cluster.exists(&named));
    running.signal(rustix::process::Signal::KILL);
    running.wait();
    let status = scene.run("status -o json").exits(4).json();
    let shown = status["objects"]
        .as_array()
        .unwrap()
        .iter()
        .find(|object| object["id"].as_str().unwrap().starts_with("Validating"));
    assert!(!shown.unwrap().to_string().contains("missing"), "{status:#}");
    scene.run("plan --only other").succeeds().stdout_has("an unfinished run left it with no backend");
    scene.cluster.delete(&named);
}

#[test]
fn a_lasting_500_fails_its_object_and_not_the_clock() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene.cluster);
    proxy.script(|call, _| (call.write.is_some() && call.uri.contains("/cursed?")).then_some(Fault::Answer(500)));
    let run =
        scene.installing(&[scene.config_map("cursed"), scene.config_map("plain")], "--timeout 100s").on(&proxy).run();
    run.exits(1).stdout_has("1 failed").never_says("timed out");
}

#[test]
fn a_namespace_that_another_run_makes_first_is_shared() {
    let scene = Scene::bare();
    let (proxy, other, name) = (Proxy::start(&scene.cluster), scene.cluster.as_another_user(), scene.name.clone());
    proxy.script(move |call, moment| {
        if call.write.is_some() && call.uri.contains(&format!("/namespaces/{name}?")) && moment == Moment::Before {
            other.apply_objects(&[objects::namespace(&name)]);
        }
        None
    });
    scene.installing(&[objects::namespace(&scene.name), scene.config_map("settings")], "").on(&proxy).run().succeeds();
    scene.by_name("uninstall --yes --delete-data").succeeds().stdout_has("1 deleted");
    assert_eq!(scene.cluster.get(&format!("namespace {}", scene.name))["status"]["phase"], "Active");
}

#[test]
fn what_kubernetes_makes_with_copied_labels_is_taken_over() {
    let scene = Scene::new();
    let endpoints = scene.after(objects::object("v1", "Endpoints", &scene.name, "web"), "apps/Deployment/web");
    scene.install(&[scene.service("web"), scene.deployment("web"), endpoints], "").succeeds();
}

#[test]
fn a_conflict_that_is_about_something_else_is_reported() {
    let scene = Scene::new();
    scene.install(&[scene.secret("keys", json!({"a": "one"}))], "").succeeds();
    let proxy = Proxy::start(&scene.cluster);
    proxy.script(|call, _| (call.write.is_some() && call.uri.contains("/keys?")).then_some(Fault::Answer(409)));
    let run = scene.installing(&[scene.secret("keys", json!({"a": "two"}))], "--timeout 60s").on(&proxy).run();
    run.exits(1).stderr_has("Conflict").never_says("timed out");
}

#[test]
fn a_job_that_deletes_itself_is_on_record_as_finished_whichever_rule_judges_it() {
    let scene = Scene::new();
    let job = |name| with(objects::job(&scene.name, name), json!({"spec": {"ttlSecondsAfterFinished": 1}}));
    let rule = |name, rule| with(json!({"target": {"kind": "Job", "name": name}}), rule);
    let rules = [rule("awaited", json!({"condition": "Complete"})), rule("unawaited", json!({"wait": false}))];
    scene.stack(&[job("awaited"), objects::controlled(job("unawaited"), "start", "never")], json!({"ready": rules}));
    let mut running = scene.command("install --watch").spawn();
    running.until_stderr_has("Watching for drift");
    scene
        .cluster
        .kubectl(&scene.at("annotate pods -l app=unawaited --overwrite sandbox.lockstep.dev/start=0s"))
        .succeeds();
    eventually("both are gone, and that is no drift", || {
        !scene.has("job unawaited") && !scene.has("job awaited") && scene.run("plan --check").code == 0
    });
    assert_eq!(scene.cluster.audit().writes().filter(|request| request.resource == "jobs").len(), 2);
}
