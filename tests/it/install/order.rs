//! Objects go in on the first try, in any order of the input.

use serde_json::json;

use super::{Scene, outcome, with_pod};
use crate::support::objects::{self, controlled, has_condition, object, with};
use crate::support::workspace::in_repository;
use crate::support::{Cluster, Fault, Moment, Proxy, unique};

#[test]
fn a_custom_resource_waits_for_a_crd_that_this_run_defines() {
    let scene = Scene::bare();
    scene
        .install(&[scene.custom("Widget", "first"), scene.crd("Widget"), objects::namespace(&scene.name)], "")
        .succeeds();
    assert_eq!(scene.get(&format!("widgets.{} first", scene.group))["spec"]["size"], 1);
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
}

#[test]
fn a_kind_that_another_server_does_not_know_yet_is_tried_again() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene.cluster);
    let refusals = std::sync::atomic::AtomicUsize::new(0);
    proxy.script(move |call, moment| {
        let is_instance = moment == Moment::Before && call.write.is_some() && call.uri.contains("/widgets/first");
        (is_instance && refusals.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2).then_some(Fault::Answer(404))
    });
    scene
        .installing(&[scene.custom("Widget", "first"), scene.crd("Widget")], "")
        .on(&proxy)
        .run()
        .succeeds()
        .stderr_has("trying again");
    assert_eq!(proxy.faults().len(), 2);
}

#[test]
fn a_name_conflict_fails_the_crd_and_holds_back_its_objects() {
    let scene = Scene::new();
    let short = |kind| with(scene.crd(kind), json!({"spec": {"names": {"shortNames": ["w"]}}}));
    scene.define(short("Wheel"));
    let run = scene.install(&[short("Widget"), scene.custom("Widget", "first")], "-o json").exits(1);
    assert_eq!(outcome(&run.stderr_has("its names were not accepted").json(), "/first"), "not-started");
}

#[test]
fn a_controller_is_sent_only_after_its_crd_is_served() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene.cluster);
    let (judge, group) = (scene.cluster.as_another_user(), scene.group.clone());
    let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let record = seen.clone();
    proxy.script(move |call, moment| {
        if call.write.is_some() && moment == Moment::Before && call.uri.contains("/customresourcedefinitions/") {
            std::thread::sleep(std::time::Duration::from_secs(1));
        } else if call.write.is_some() && moment == Moment::Before && call.uri.contains("/deployments/") {
            record.lock().unwrap().push(judge.kubectl_command(&format!("get --raw /apis/{group}/v1")).run().stdout);
        }
        None
    });
    scene.installing(&[scene.deployment("controller"), scene.crd("Widget")], "").on(&proxy).run().succeeds();
    assert!(seen.lock().unwrap()[0].contains("widgets"));
}

#[test]
fn a_kind_that_a_bundle_provides_is_waited_for() {
    let scene = Scene::new();
    let provides = json!({"provides": [format!("{}/v1/Rule", scene.group)]});
    let rule = with(scene.custom("Rule", "first"), json!({"metadata": {"namespace": null}}));
    scene.bundles(&[
        ("operator", &[scene.deployment("operator")], provides),
        ("rules", &[rule], json!({"namespace": scene.name})),
    ]);
    let mut running = scene.command("install").spawn();
    running.until_stderr_has("does not serve");
    scene.define(scene.crd("Rule"));
    running.wait().succeeds();
    assert!(scene.has(&format!("rules.{} first", scene.group)));
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
    assert_eq!(scene.writes_of(|| drop(scene.run("install").succeeds())).of("rules"), []);
}

#[test]
fn bundles_may_need_each_other_in_a_circle() {
    let scene = Scene::new();
    scene.work.write("a.yaml", objects::stream(&[scene.crd("Apple"), scene.custom("Berry", "one")]));
    scene.work.write("b.yaml", objects::stream(&[scene.crd("Berry"), scene.custom("Apple", "one")]));
    scene.by_name("install -f a.yaml -f b.yaml").succeeds().stdout_has("4 created");
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
}

#[test]
fn a_dead_api_service_stops_nothing_and_its_objects_are_not_forgotten() {
    let scene = Scene::named("stack".into(), Cluster::fresh(""));
    scene.define(scene.crd("Widget"));
    let (namespace, kept) = (objects::namespace("stack"), scene.config_map("settings"));
    scene.install(&[namespace.clone(), scene.custom("Widget", "first")], "").succeeds();
    let service = json!({"namespace": "default", "name": "nobody"});
    let spec = json!({"group": scene.group, "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1});
    let name = format!("v1.{}", scene.group);
    let managed = json!({"labels": {"kube-aggregator.kubernetes.io/automanaged": null}});
    scene.cluster.patch(&format!("apiservice {name}"), json!({"metadata": managed, "spec": spec}));
    scene.cluster.wait_for(&format!("apiservice {name}"), |service| !has_condition(service, "Available"));

    scene.install(&[namespace.clone(), kept.clone()], "--yes").exits(1).stderr_has("cannot be read");
    assert!(scene.has("configmap settings"));

    scene.cluster.delete(&format!("apiservice {name}"));
    crate::support::eventually("the API's return", || {
        scene.cluster.kubectl_command("api-resources").run().stdout.contains("widgets")
    });
    scene.install(&[namespace, kept], "--yes").succeeds().stdout_has("1 deleted");
}

#[test]
fn a_placeholder_ca_neither_blocks_a_crd_nor_overwrites_the_real_one() {
    let scene = Scene::new();
    let client = json!({"caBundle": "Cg==", "service": {"namespace": scene.name, "name": "converter"}});
    let conversion =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    let mut crd = with(scene.crd("Widget"), json!({"spec": {"conversion": conversion}}));
    let stored = with(crd["spec"]["versions"][0].clone(), json!({"name": "v2"}));
    crd["spec"]["versions"][0]["storage"] = false.into();
    crd["spec"]["versions"].as_array_mut().unwrap().push(stored);
    let backend = controlled(scene.deployment("converter"), "start", "1s");
    let mut stack =
        [crd, scene.custom("Widget", "first"), backend, controlled(scene.service("converter"), "inject-after", "1s")];
    scene.install(&stack, "").succeeds();
    let ca = || {
        scene.cluster.get(&format!("crd widgets.{}", scene.group))["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].clone()
    };
    let injected = ca();
    stack[0]["metadata"]["labels"] = json!({"release": "two"});
    scene.install(&stack, "").succeeds().stdout_has("1 updated");
    assert!(injected.as_str().unwrap().len() > 100 && ca() == injected);
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
}

#[test]
fn nothing_waits_for_a_claim_or_a_load_balancer() {
    let scene = Scene::new();
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let balancer = with(scene.service("db"), json!({"spec": {"type": "LoadBalancer"}}));
    scene
        .install(&[with_pod(scene.deployment("db"), volumes), scene.claim("data"), scene.claim("idle"), balancer], "")
        .succeeds();
    scene.cluster.audit().assert_written_in_order("persistentvolumeclaims/data", "deployments/db");
    assert_eq!(scene.get("pvc idle")["status"]["phase"], "Pending");
}

#[test]
fn what_does_not_depend_on_a_hang_goes_on() {
    let scene = Scene::new();
    let stack = [
        scene.deployment("a"),
        controlled(scene.deployment("b"), "start", "never"),
        scene.after(scene.config_map("c"), "apps/Deployment/a"),
        scene.after(scene.config_map("d"), "apps/Deployment/b"),
    ];
    let mut running = scene.installing(&stack, "-v -o json").spawn();
    running.until_stderr_has("/c created");
    running.signal(rustix::process::Signal::TERM);
    let summary = running.wait().exits(143).json();
    assert_eq!(
        ["/a", "/b", "/c", "/d"].map(|name| outcome(&summary, name)),
        ["ready", "failed", "ready", "not-started"]
    );
    assert_eq!(summary["counts"], json!({"done": 2, "failed": 1, "notStarted": 1}));
}

#[test]
fn large_crds_install_and_the_inventory_stays_small() {
    let scene = Scene::new();
    let large = |number: usize| {
        let mut crd = scene.crd(&format!("Large{number}"));
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "Words. ".repeat(60_000).into();
        crd
    };
    scene.install(&(0..6).map(large).collect::<Vec<_>>(), "").succeeds();
    assert!(scene.cluster.get(&format!("crd large5s.{}", scene.group)).to_string().len() > 400_000);
    assert!(scene.cluster.get(&format!("configmap lockstep-{} -n kube-system", scene.name)).to_string().len() < 10_000);
}

#[test]
fn a_binding_follows_its_role_and_a_workload_its_class_for_an_installer_with_few_rights() {
    let scene = Scene::new();
    let rule = |group, resources| json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "create", "patch", "update", "delete"]});
    let limited = scene
        .cluster
        .as_account(json!([
            rule("", json!(["configmaps"])),
            rule("apps", json!(["deployments"])),
            rule("scheduling.k8s.io", json!(["priorityclasses"])),
            rule("coordination.k8s.io", json!(["leases"])),
            rule("rbac.authorization.k8s.io", json!(["roles", "rolebindings"])),
        ]))
        .with_revisions();
    let rbac = |kind, rest| with(object("rbac.authorization.k8s.io/v1", kind, &scene.name, "reader"), rest);
    let class = unique("class");
    let stack = [
        rbac(
            "RoleBinding",
            json!({"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "someone"}]}),
        ),
        with_pod(scene.deployment("web"), json!({"priorityClassName": class})),
        rbac("Role", json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]})),
        with(object("scheduling.k8s.io/v1", "PriorityClass", "", &class), json!({"value": 10})),
    ];
    scene.installing(&stack, "").on(&limited).run().succeeds();
    limited.audit().assert_written_in_order("roles/reader", "rolebindings/reader");
    limited.audit().assert_written_in_order(&format!("priorityclasses/{class}"), "deployments/web");
    assert_eq!(limited.audit().rejected_writes(), []);

    let more = [&stack[..], &[scene.service("web"), scene.secret("keys", json!({"a": "b"}))]].concat();
    let before = limited.audit();
    let run = scene.installing(&more, "").on(&limited).run().exits(3);
    run.stderr_has(&format!("create, get, patch secrets in {}", scene.name))
        .stderr_has(&format!("create, get, patch services in {}", scene.name));
    assert_eq!(limited.audit().since(&before).writes(), []);
}

#[test]
fn only_installs_a_bundle_with_what_it_needs_and_prunes_nothing_else() {
    let scene = Scene::new();
    let (operator, site) = ([scene.crd("Widget"), scene.deployment("operator")], [scene.custom("Widget", "first")]);
    let write = |other: &str| {
        scene.bundles(&[
            ("operator", &operator, json!({})),
            ("site", &site, json!({})),
            ("other", &[scene.config_map(other)], json!({})),
        ]);
    };
    write("old");
    scene.run("install --only other").succeeds().stdout_has("1 done");
    write("new");
    scene.run("install --only site").succeeds().stdout_has("3 created");
    assert!(scene.has("configmap old") && !scene.has("configmap new"));
    scene.run("install --only sight").exits(2).stderr_has("operator, site, other");
    scene.run("install --yes").succeeds().stdout_has("1 created, 1 deleted");
}

#[test]
fn the_quickstart_installs_into_the_sandbox_and_leaves_nothing_behind() {
    let work = crate::support::Workspace::new();
    work.lockstep("install --sandbox --stack")
        .arg(in_repository("examples/quickstart"))
        .run()
        .succeeds()
        .stdout_has("0 failed");
    assert_eq!(std::fs::read_dir(work.tmp()).unwrap().count(), 0);
}

#[test]
fn a_rehearsal_skips_what_only_an_operator_could_do_and_says_so() {
    let scene = Scene::new();
    let keys = json!({
        "provides": [format!("{}/v1/Late", scene.group)],
        "ready": [{"target": {"kind": "Widget"}, "condition": "Ready"}],
        "patches": [{"target": {"kind": "Service", "namespace": scene.name, "name": "made-later"}, "merge": {"spec": {}}, "live": true}],
    });
    let route = object("route.example.com/v1", "Route", &scene.name, "third");
    scene.stack(&[scene.crd("Widget"), scene.custom("Widget", "first"), scene.custom("Late", "second"), route], keys);
    scene.work.write(
        "lockstep.yaml",
        scene.work.read("lockstep.yaml").replacen('{', r#"{"assumes": ["route.example.com/v1/Route"], "#, 1),
    );
    let summary = scene.work.lockstep("install -o json").rehearsing_on(&scene.cluster).run().succeeds().json();
    assert_eq!(
        ["/first", "/second", "/third", "/made-later"].map(|name| outcome(&summary, name)),
        ["not-rehearsed"; 4]
    );
}
