//! The indirect ways in which data could be lost.

use serde_json::{Value, json};

use super::{Scene, annotated, with_pod};
use crate::support::objects::{self, object, with};

pub fn kept(object: Value) -> Value {
    annotated(object, "helm.sh/resource-policy", "keep")
}

/// `object`, owned by the live object that kubectl knows as `owner`.
pub fn owned(scene: &Scene, object: Value, owner: &str) -> Value {
    let owner = scene.get(owner);
    let [name, uid] = ["name", "uid"].map(|key| owner["metadata"][key].clone());
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    with(object, json!({"metadata": {"ownerReferences": [reference]}}))
}

/// Holds a run up until the returned closure is called.
pub fn gate(scene: &Scene) -> (Value, impl Fn()) {
    let open = || {
        let controls = "sandbox.lockstep.dev/start=0s";
        scene.cluster.kubectl(&scene.at(&format!("annotate pods --all --overwrite {controls}"))).succeeds();
    };
    (objects::controlled(scene.deployment("slow"), "start", "never"), open)
}

/// A StatefulSet that deletes the claims of the pods that it loses.
pub fn database(scene: &Scene, replicas: u32) -> Value {
    let template = json!({"metadata": {"name": "data"}, "spec": scene.claim("data")["spec"]});
    let policy = json!({"whenScaled": "Delete"});
    let spec = json!({"replicas": replicas, "volumeClaimTemplates": [template], "persistentVolumeClaimRetentionPolicy": policy});
    with(scene.deployment("db"), json!({"kind": "StatefulSet", "spec": spec}))
}

#[test]
fn a_crd_stays_if_one_of_its_objects_owns_a_marked_claim() {
    let scene = Scene::new();
    scene.install(&[scene.crd("Database"), scene.custom("Database", "main")], "").succeeds();
    let database = format!("databases.{} main", scene.group);
    scene.cluster.apply_objects(&[owned(&scene, kept(scene.claim("data")), &database)]);
    scene.by_name("uninstall --yes --delete-data").succeeds().stdout_has("2 kept");
    assert!(scene.has(&database) && scene.has("pvc data"));
}

#[test]
fn what_became_data_during_the_run_is_not_pruned() {
    let scene = Scene::new();
    scene.install(&["marked", "owner", "plain"].map(|name| scene.config_map(name)), "").succeeds();
    let (slow, open) = gate(&scene);
    let mut running = scene.installing(&[slow], "--yes").spawn();
    running.until_stderr_has("0 of 1 pods");
    scene.cluster.patch(&scene.at("configmap marked"), kept(json!({})));
    scene.cluster.apply_objects(&[owned(&scene, scene.claim("data"), "configmap owner")]);
    open();
    running.wait().succeeds().stdout_has("1 deleted, 2 kept");
    assert!(scene.has("configmap marked") && scene.has("pvc data") && !scene.has("configmap plain"));
}

#[test]
fn an_owner_of_what_is_still_in_the_stack_is_not_pruned() {
    let scene = Scene::new();
    let keys = scene.secret("keys", json!({"a": "b"}));
    scene.install(&[scene.config_map("owner"), keys.clone()], "").succeeds();
    scene.cluster.patch(&scene.at("secret keys"), owned(&scene, json!({}), "configmap owner"));
    scene
        .install(&[keys], "--yes")
        .succeeds()
        .stdout_has("1 kept")
        .stdout_has("keys with it, which is still in the stack");
    assert!(scene.has("configmap owner"));
}

#[test]
fn a_hook_that_owns_data_is_not_cleared_away() {
    let scene = Scene::new();
    let hook = |name| {
        let hook = annotated(scene.config_map(name), "helm.sh/hook", "pre-install");
        annotated(hook, "helm.sh/hook-delete-policy", "hook-succeeded")
    };
    let (slow, open) = gate(&scene);
    let mut running = scene.installing(&[hook("owner"), hook("plain"), slow], "").spawn();
    running.until_stderr_has("0 of 1 pods");
    scene.cluster.apply_objects(&[owned(&scene, scene.claim("data"), "configmap owner")]);
    open();
    running.wait().succeeds();
    assert!(scene.has("configmap owner") && !scene.has("configmap plain"));
}

#[test]
fn a_scale_down_that_deletes_claims_needs_delete_data_and_consent() {
    let scene = Scene::new();
    let set = |replicas| [database(&scene, replicas)];
    scene.install(&set(1), "").succeeds();
    scene.install(&set(2), "").succeeds();
    scene.install(&set(1), "--yes").exits(3).stderr_has("deletes the claims data-db-1 [data-loss]");
    scene.install(&set(1), "--delete-data").exits(3).stderr_has("[needs-confirmation]");
    scene.cluster.patch(&scene.at("pvc data-db-0"), kept(json!({})));
    scene.install(&set(0), "--delete-data --yes").exits(3).stderr_has("resource-policy: keep");
    scene.install(&set(1), "--delete-data --yes").succeeds();
    assert_eq!(scene.get("statefulset db")["spec"]["replicas"], 1);
}

#[test]
fn a_claim_that_a_pod_uses_is_not_replaced() {
    let scene = Scene::new();
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let web = with_pod(scene.deployment("web"), volumes);
    scene.install(&[scene.claim("data"), web.clone()], "").succeeds();
    let changed = with(scene.claim("data"), json!({"spec": {"accessModes": ["ReadWriteMany"]}}));
    let run = || {
        scene.install(&[changed, web], "--yes --delete-data").exits(3).stderr_has("/web-").stderr_has("[claim-in-use]")
    };
    assert_eq!(scene.writes_of(|| drop(run())), []);
}

#[test]
fn a_generated_password_outlives_an_uninstall() {
    let scene = Scene::new();
    scene.work.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: x{{ randAlphaNum 24 }} }}";
    scene.work.write("chart/templates/login.yaml", secret);
    let install = || scene.by_name(&format!("install -f chart -n {}", scene.name)).succeeds();
    install();
    let password = scene.get("secret login")["data"].clone();
    scene.cluster.apply_objects(&[scene.claim("data")]);
    scene.by_name("uninstall --yes").succeeds().stdout_has("it holds the only copy of key");
    install();
    assert_eq!(scene.get("secret login")["data"], password);
    scene.by_name("uninstall --yes --delete-data").succeeds().stdout_has("1 deleted");
}

#[test]
fn a_key_that_ships_empty_keeps_what_a_person_filled_in_and_ours_can_still_be_emptied() {
    let scene = Scene::new();
    let stack = |own| [scene.secret("keys", json!({"theirs": "", "own": own}))];
    scene.install(&stack("one"), "").succeeds();
    scene.cluster.patch(&scene.at("secret keys"), json!({"data": {"theirs": "eA=="}}));
    scene.install(&stack(""), "").succeeds();
    assert_eq!(scene.get("secret keys")["data"], json!({"theirs": "eA==", "own": ""}));
    scene.by_name("status").succeeds();
}

#[test]
fn a_live_secrets_value_is_kept_out_of_a_servers_message() {
    let scene = Scene::new();
    let guard = objects::controlled(scene.service("guard"), "deny", "saw hunter2-of-old");
    scene.install(&[scene.secret("keys", json!({"a": "hunter2-of-old"}))], "").succeeds();
    let other = Scene::bare();
    other
        .install(&[scene.deployment("guard"), guard, objects::webhook(&scene.name, "guard", "", "secrets")], "")
        .succeeds();
    scene
        .install(&[scene.secret("keys", json!({"a": "new"}))], "")
        .exits(3)
        .stderr_has("saw (hidden)")
        .never_says("hunter2");
}

#[test]
fn what_someone_made_while_the_run_waited_is_not_taken() {
    let scene = Scene::new();
    let (slow, open) = gate(&scene);
    let late = |object| scene.after(object, "apps/Deployment/slow");
    let stack = [slow, late(scene.config_map("settings")), late(object("v1", "ServiceAccount", &scene.name, "web"))];
    let mut running = scene.installing(&stack, "").spawn();
    running.until_stderr_has("0 of 1 pods");
    let create = |object: Value, manager: &str| {
        let command = scene.cluster.kubectl_command(&format!("create -f - --field-manager {manager}"));
        command.stdin(object.to_string()).run().succeeds();
    };
    create(with(scene.config_map("settings"), json!({"data": {"colour": "theirs"}})), "kubectl-create");
    create(object("v1", "ServiceAccount", &scene.name, "web"), "an-operator");
    open();
    running.wait().exits(1).stderr_has("it exists already, managed by kubectl-create").stdout_has("1 failed");
    assert_eq!(scene.get("configmap settings")["data"]["colour"], "theirs");

    // Nor does the entry that the failed run left make it ours.
    scene.cluster.delete(&scene.at("configmap settings"));
    create(scene.config_map("settings"), "terraform");
    scene.install(&stack, "").exits(3).stderr_has("managed by terraform").stderr_has("[not-ours]");
}
