//! A guard that cannot look must block, and what a run does must be judged on the cluster as it is by then.

use serde_json::json;

use super::data::{database, gate, kept, owned};
use super::diagnosis::{put_pod_in_state, set_status};
use super::{Scene, annotated, with_pod};
use crate::support::objects::{self, with};
use crate::support::{Cluster, Fault, Moment, Proxy, eventually};

/// A proxy that answers with `code` each read whose path ends so.
pub fn failing_reads(scene: &Scene, ending: &str, code: u16) -> Proxy {
    let (proxy, ending) = (Proxy::start(&scene.cluster), ending.to_owned());
    proxy.script(move |call, _| {
        (call.method == "GET" && call.uri.split('?').next()?.ends_with(&ending)).then_some(Fault::Answer(code))
    });
    proxy
}

#[test]
fn a_stack_file_that_cannot_be_read_does_not_drop_its_context() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("settings")], "").succeeds();
    let bound = json!({"name": scene.name, "context": "prod", "bundles": []}).to_string();
    scene.work.write("lockstep.yaml", &bound);
    scene.work.write("lockstep.lock", "<<<<<<< HEAD\n");
    scene.by_name("uninstall --yes").exits(2).stderr_has("no context `prod`");
    scene.work.write("lockstep.yaml", format!("<<<<<<< HEAD\n{bound}\n=======\n>>>>>>> main\n"));
    scene.by_name("uninstall --yes").exits(2).stderr_has("--context");
    scene.by_name("status").exits(2);
    assert!(scene.has("configmap settings"));
    scene.by_name("uninstall --yes --context sandbox").succeeds().stdout_has("1 deleted");
}

#[test]
fn what_became_data_during_the_run_is_not_replaced() {
    let scene = Scene::new();
    let frozen = |name, colour| with(scene.config_map(name), json!({"immutable": true, "data": {"colour": colour}}));
    let names = ["marked", "owner", "plain"];
    scene.install(&names.map(|name| frozen(name, "red")), "").succeeds();
    let (slow, open) = gate(&scene);
    let changed = names.map(|name| scene.after(frozen(name, "green"), "apps/Deployment/slow"));
    let mut running = scene.installing(&[changed.as_slice(), &[slow]].concat(), "--yes").spawn();
    running.until_stderr_has("0 of 1 pods");
    scene.cluster.patch(&scene.at("configmap marked"), kept(json!({})));
    scene.cluster.apply_objects(&[owned(&scene, scene.claim("data"), "configmap owner")]);
    open();
    running.wait().exits(1).stderr_has("[data-loss]");
    let colours = names.map(|name| scene.get(&format!("configmap {name}"))["data"]["colour"].clone());
    assert_eq!(colours, ["red", "red", "green"]);
}

#[test]
fn a_statefulset_that_grew_during_the_run_is_not_scaled_down() {
    let scene = Scene::new();
    scene.install(&[database(&scene, 1)], "").succeeds();
    let (slow, open) = gate(&scene);
    let changed = scene.after(database(&scene, 1), "apps/Deployment/slow");
    let mut running = scene.installing(&[slow, changed], "--yes").spawn();
    running.until_stderr_has("0 of 1 pods");
    scene.cluster.patch(&scene.at("statefulset db"), json!({"spec": {"replicas": 2}}));
    scene.cluster.wait_for(&scene.at("pvc data-db-1"), |_| true);
    open();
    running.wait().exits(1).stderr_has("deletes the claims data-db-1");
    assert_eq!(scene.get("statefulset db")["spec"]["replicas"], 2);
}

#[test]
fn a_successor_that_the_plan_could_not_try_is_tried_before_the_delete() {
    let scene = Scene::new();
    let job = objects::job(&scene.name, "migrate");
    scene.install(std::slice::from_ref(&job), "").succeeds();
    let uid = scene.uid("job migrate");
    let (proxy, has_written) = (Proxy::start(&scene.cluster), std::sync::OnceLock::new());
    proxy.script(move |call, _| {
        call.write.map(|_| has_written.set(()));
        (call.uri.contains("dryRun=") && has_written.get().is_none()).then_some(Fault::Answer(503))
    });
    let broken = with_pod(job, json!({"restartPolicy": "Always"}));
    scene.installing(&[broken], "--yes").on(&proxy).run().exits(1).stderr_has("restartPolicy");
    assert_eq!(scene.uid("job migrate"), uid);
}

#[test]
fn a_statefulset_that_deletes_claims_is_not_changed_unread() {
    let scene = Scene::new();
    scene.install(&[database(&scene, 2)], "").succeeds();
    let proxy = failing_reads(&scene, "/statefulsets/db", 500);
    scene.installing(&[database(&scene, 1)], "--timeout 60s").on(&proxy).run().exits(3).stderr_has("[data-loss]");
    assert_eq!((proxy.writes(), &scene.get("statefulset db")["spec"]["replicas"]), (0, &json!(2)));
}

#[test]
fn a_crd_keeps_a_field_while_its_objects_or_its_old_schema_cannot_be_read() {
    let scene = Scene::new();
    let crd = |field: &str| {
        let spec = json!({"type": "object", "properties": {field: {"type": "integer"}}});
        let mut crd = scene.crd("Widget");
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": spec}});
        [crd]
    };
    scene.install(&crd("size"), "").succeeds();
    scene.cluster.apply_objects(&[scene.custom("Widget", "one")]);
    for unreadable in ["/v1/widgets".to_owned(), format!("/widgets.{}", scene.group)] {
        let proxy = failing_reads(&scene, &unreadable, 403);
        scene.installing(&crd("depth"), "").on(&proxy).run().exits(3).stderr_has("[crd-field-in-use]");
        assert_eq!(proxy.writes(), 0);
    }
}

#[test]
fn the_objects_of_a_stack_that_cannot_be_seen_are_not_adopted() {
    let (scene, thief) = (Scene::new(), Scene::bare());
    let stack = [scene.config_map("settings")];
    scene.install(&stack, &format!("--state-namespace {}", scene.name)).succeeds();
    let proxy = failing_reads(&scene, "/api/v1/configmaps", 403);
    for flags in ["", "--adopt"] {
        thief
            .installing(&stack, flags)
            .on(&proxy)
            .run()
            .exits(3)
            .stderr_has("[other-stack]")
            .never_says("with --adopt");
    }
    assert_eq!(proxy.writes(), 0);
}

#[test]
fn a_job_that_is_not_waited_for_counts_as_finished_only_once_it_is_seen_to_be() {
    let scene = Scene::new();
    let job = |name| {
        let job = objects::controlled(objects::job(&scene.name, name), "start", "never");
        with(job, json!({"spec": {"backoffLimit": 0}}))
    };
    let hook = annotated(job("hook"), "helm.sh/hook", "post-install,post-upgrade");
    let hook = annotated(hook, "helm.sh/hook-delete-policy", "hook-succeeded");
    scene.stack(&[job("import"), hook], json!({"ready": [{"target": {"kind": "Job"}, "wait": false}]}));
    scene.run("install").succeeds();
    assert!(scene.has("job hook"));
    scene.run("status").succeeds().stdout_has("2 applied");

    put_pod_in_state(&scene, "import", "job-failed");
    scene.cluster.wait_for(&scene.at("job import"), |job| objects::has_condition(job, "Failed"));
    scene.run("status").exits(4).stdout_has("backoff limit");
    scene.cluster.delete(&scene.at("job import"));
    scene.run("install").succeeds().stdout_has("1 created");

    scene.cluster.wait_for(&scene.at("pods -l app=import"), |pods| {
        pods["items"].as_array().unwrap().iter().any(|pod| pod["status"]["phase"] == "Pending")
    });
    scene.cluster.kubectl(&scene.at("annotate pods --all --overwrite sandbox.lockstep.dev/start=0s"));
    for name in ["job import", "job hook"] {
        scene.cluster.wait_for(&scene.at(name), |job| objects::has_condition(job, "Complete"));
    }
    scene.run("install").succeeds();
    assert!(!scene.has("job hook"));
    scene.cluster.delete(&scene.at("job import"));
    scene.run("plan --check").succeeds();
    scene.run("status").succeeds();
}

#[test]
fn uninstall_deletes_nothing_if_it_cannot_record_that_it_does() {
    let scene = Scene::new();
    scene.install(&[objects::job(&scene.name, "migrate")], "").succeeds();
    let proxy = Proxy::start(&scene.cluster);
    proxy.script(|call, _| (call.method == "PUT" && call.uri.contains("/configmaps/")).then_some(Fault::Answer(403)));
    let uninstall = scene.command(&format!("uninstall --yes --name {}", scene.name));
    uninstall.on(&proxy).run().exits(1).stderr_has("cannot write the inventory");
    assert!(scene.has("job migrate"));
}

#[test]
fn replicas_stay_with_their_manager_while_autoscalers_cannot_be_listed() {
    let scene = Scene::new();
    let web = |replicas| [with(scene.deployment("web"), json!({"spec": {"replicas": replicas}}))];
    let proxy = failing_reads(&scene, "/horizontalpodautoscalers", 403);
    let install = |replicas| scene.installing(&web(replicas), "").on(&proxy).run().succeeds();
    install(1);
    install(2).never_says("[unreadable]");
    assert_eq!(scene.get("deployment web")["spec"]["replicas"], 2);
    scene.cluster.kubectl(&scene.at("scale deployment web --replicas 3"));
    install(2).stderr_has("keeps the replicas").stderr_has("[unreadable]");
    assert_eq!(scene.get("deployment web")["spec"]["replicas"], 3);
    scene.install(&web(2), "").succeeds();
    assert_eq!(scene.get("deployment web")["spec"]["replicas"], 2);
}

#[test]
fn a_namespace_stays_while_an_api_that_may_have_objects_in_it_does_not_answer() {
    let scene = Scene::named("shop".into(), Cluster::fresh(""));
    scene.install(&[objects::namespace("shop")], "").succeeds();
    let spec = json!({
        "group": scene.group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "absent"},
    });
    let api = objects::object("apiregistration.k8s.io/v1", "APIService", "", &format!("v1.{}", scene.group));
    scene.cluster.apply_objects(&[with(api, json!({"spec": spec}))]);
    eventually("discovery lists the group", || scene.cluster.kubectl("get --raw /apis").stdout.contains(&scene.group));
    scene
        .by_name("uninstall --yes --delete-data --timeout 30s")
        .exits(1)
        .stdout_has("shop.example.com does not answer");
    assert_eq!(scene.cluster.get("namespace shop")["status"]["phase"], "Active");
}

#[test]
fn status_hides_a_secret_that_a_container_quotes() {
    let scene = Scene::new();
    let web = objects::controlled(scene.deployment("web"), "start", "never");
    let keys = scene.secret("keys", json!({"password": "hunter2-live"}));
    let mut running = scene.stack(&[web, keys], json!({})).command("install").spawn();
    running.until_stderr_has("0 of 1 pods");
    let ended = json!({"terminated": {"exitCode": 1, "message": "login failed for hunter2-live"}});
    let container =
        json!({"name": "main", "image": "app", "imageID": "", "ready": false, "restartCount": 1, "state": ended});
    set_status(&scene, "web", &json!({"phase": "Running", "containerStatuses": [container]}));
    for command in ["status", "status -o json"] {
        scene.run(command).exits(4).stdout_has("login failed for (hidden)").never_says("hunter2");
    }
}

#[test]
fn a_refused_deletion_hides_a_secret_that_it_quotes() {
    let (scene, other) = (Scene::new(), Scene::bare());
    scene.install(&[scene.secret("keys", json!({"password": "hunter2-live"}))], "").succeeds();
    let mut webhook = objects::webhook(&scene.name, "guard", "", "secrets");
    webhook["webhooks"][0]["rules"][0]["operations"] = json!(["DELETE"]);
    let service = objects::controlled(scene.service("guard"), "deny", "saw hunter2-live");
    other.install(&[scene.deployment("guard"), service, webhook], "").succeeds();
    let probe = scene.at("delete secret keys --dry-run=server");
    eventually("the webhook denies", || scene.cluster.kubectl_command(&probe).run().stderr.contains("saw hunter2"));
    scene.by_name("uninstall --yes").exits(1).stderr_has("saw (hidden)").never_says("hunter2");
}

#[test]
fn what_appears_just_before_its_write_is_not_written_over() {
    let scene = Scene::new();
    let (proxy, other) = (Proxy::start(&scene.cluster), scene.cluster.as_another_user());
    let theirs = with(scene.config_map("settings"), json!({"data": {"colour": "theirs"}}));
    proxy.script(move |call, moment| {
        if call.write.is_some() && call.uri.contains("/settings?") && moment == Moment::Before {
            other.apply_objects(std::slice::from_ref(&theirs));
        }
        None
    });
    scene.installing(&[scene.config_map("settings")], "").on(&proxy).run().exits(1).stderr_has("it exists already");
    assert_eq!(scene.get("configmap settings")["data"]["colour"], "theirs");
}

#[test]
fn a_create_whose_answer_is_lost_finds_its_own_random_values() {
    let scene = Scene::new();
    scene.work.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: x{{ randAlphaNum 24 }} }}";
    scene.work.write("chart/templates/login.yaml", secret);
    let (proxy, dropped) = (Proxy::start(&scene.cluster), std::sync::OnceLock::new());
    proxy.script(move |call, _| {
        (call.write.is_some() && call.uri.contains("/login?") && dropped.set(()).is_ok())
            .then_some(Fault::Drop(Moment::After))
    });
    scene.command(&format!("install --name {0} -n {0} -f chart", scene.name)).on(&proxy).run().succeeds();
    assert_eq!(proxy.faults().len(), 1);
}
