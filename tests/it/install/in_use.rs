//! What pods use stays for as long as they do, and a replacement does the least harm.

use serde_json::{Value, json};

use super::data::database;
use super::{Scene, with_pod};
use crate::support::Proxy;
use crate::support::objects::{self, object, with};

#[test]
fn what_a_running_pod_names_is_pruned_by_a_later_run() {
    let scene = Scene::new();
    let account = object("v1", "ServiceAccount", &scene.name, "runner");
    let stays = [scene.config_map("stays")];
    scene.install(&[stays[0].clone(), scene.config_map("script"), scene.claim("data"), account], "").succeeds();
    let volumes = json!([{"name": "a", "configMap": {"name": "script"}}, {"name": "b", "persistentVolumeClaim": {"claimName": "data"}}]);
    let pod = with(
        objects::pod(&scene.name, "theirs"),
        json!({"spec": {"serviceAccountName": "runner", "volumes": volumes}}),
    );
    scene.cluster.apply_objects(&[pod]);
    scene.install(&stays, "--yes --delete-data").succeeds().stdout_has("3 kept").stdout_has("/theirs uses it");
    scene.cluster.delete(&scene.at("pod theirs"));
    scene.install(&stays, "--yes --delete-data").succeeds().stdout_has("3 deleted");
}

#[test]
fn an_account_and_its_permissions_go_only_after_its_pods_have_ended() {
    let scene = Scene::new();
    let rbac = |kind| object("rbac.authorization.k8s.io/v1", kind, &scene.name, "web");
    let grant = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "web"},
        "subjects": [{"kind": "ServiceAccount", "name": "web", "namespace": scene.name}],
    });
    let slow_to_end = json!({"spec": {"template": {"metadata": {"finalizers": ["example.com/hold"]}}}});
    let web = with(with_pod(scene.deployment("web"), json!({"serviceAccountName": "web"})), slow_to_end);
    let account = object("v1", "ServiceAccount", &scene.name, "web");
    scene.install(&[account, rbac("Role"), with(rbac("RoleBinding"), grant), web], "").succeeds();
    let pod = format!("pod {}", scene.cluster.list(&scene.at("pods"))[0]["metadata"]["name"].as_str().unwrap());
    let mut running = scene.command(&format!("uninstall --yes --name {}", scene.name)).spawn();
    running.until_stderr_has("has not ended yet");
    assert!(["serviceaccount web", "role web", "rolebinding web"].iter().all(|what| scene.has(what)));
    scene.cluster.patch(&scene.at(&pod), json!({"metadata": {"finalizers": null}}));
    running.wait().succeeds().stdout_has("4 deleted");
}

#[test]
fn a_statefulset_is_made_again_around_its_pods_and_says_which_claims_did_not_grow() {
    let scene = Scene::new();
    let mut set = database(&scene, 1);
    scene.install(std::slice::from_ref(&set), "").succeeds();
    let uids = || ["pod db-0", "pvc data-db-0"].map(|what| scene.uid(what));
    let (before, old) = (uids(), scene.uid("statefulset db"));
    set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] = "2Gi".into();
    scene
        .install(&[set], "--yes")
        .succeeds()
        .stdout_has("1 replaced")
        .stderr_has("data-db-0")
        .stderr_has("[claim-size]");
    assert_eq!(uids(), before);
    assert_ne!(scene.uid("statefulset db"), old);
}

#[test]
fn a_successor_gets_the_node_port_and_the_quota_that_its_predecessor_holds() {
    let scene = Scene::new();
    let quota = with(object("v1", "ResourceQuota", &scene.name, "few"), json!({"spec": {"hard": {"secrets": "1"}}}));
    scene.cluster.apply_objects(&[quota]);
    let stack = |name: &str| {
        let ports = json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30417}]}});
        [with(scene.service(name), ports), scene.secret(name, json!({"key": "given"}))]
    };
    scene.install(&stack("old"), "").succeeds();
    scene.install(&stack("new"), "--yes --timeout 60s").succeeds().stdout_has("2 created, 2 deleted");
}

#[test]
fn a_renamed_workload_gets_the_pods_that_a_quota_allows() {
    let scene = Scene::new();
    scene.cluster.apply_objects(&[with(
        object("v1", "ResourceQuota", &scene.name, "few"),
        json!({"spec": {"hard": {"pods": "1"}}}),
    )]);
    scene.install(&[scene.deployment("old")], "").succeeds();
    scene.install(&[scene.deployment("new")], "--yes").succeeds().stderr_has("it holds what its successor needs");
}

#[test]
fn pruning_takes_no_more_requests_beside_many_claims_than_beside_few() {
    let requests = |claims: usize| {
        let scene = Scene::new();
        scene.install(&[scene.config_map("stays"), scene.config_map("leaves")], "").succeeds();
        scene
            .cluster
            .apply_objects(&Vec::from_iter((0..claims).map(|number| scene.service(&format!("owner-{number}")))));
        let claim = |owner: &Value| {
            let [name, uid] = ["name", "uid"].map(|key| &owner["metadata"][key]);
            let reference = json!({"apiVersion": "v1", "kind": "Service", "name": name, "uid": uid});
            with(scene.claim(name.as_str().unwrap()), json!({"metadata": {"ownerReferences": [reference]}}))
        };
        scene.cluster.apply_objects(&Vec::from_iter(scene.cluster.list(&scene.at("services")).iter().map(claim)));
        let proxy = Proxy::start(&scene.cluster);
        scene.installing(&[scene.config_map("stays")], "--yes").on(&proxy).run().succeeds().stdout_has("1 deleted");
        proxy.calls().iter().filter(|call| !call.uri.contains("/leases")).count()
    };
    assert_eq!(requests(2), requests(40));
}
