//! Live patches: what the server makes of them, their undoing, and their second look.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Scene;
use crate::support::objects::{self, with};
use crate::support::{Moment, Proxy};

/// Writes a stack whose bundle has this name and patches objects named `theirs`: by JSON patch if it is a list.
fn patching<'a>(scene: &'a Scene, bundle: &str, patches: &[(&str, Value)]) -> &'a Scene {
    let rule = |(kind, patch): &(&str, Value)| {
        let form = if patch.is_array() { "json" } else { "merge" };
        json!({"target": {"kind": kind, "namespace": scene.name, "name": "theirs"}, form: patch, "live": true})
    };
    scene.bundles(&[(bundle, &[scene.config_map("own")], json!({"patches": Vec::from_iter(patches.iter().map(rule))}))])
}

fn inventory(scene: &Scene) -> String {
    let parent = scene.cluster.get(&format!("configmap lockstep-{} -n kube-system", scene.name));
    let packed = BASE64_STANDARD.decode(parent["binaryData"]["inventory.json.gz"].as_str().unwrap()).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn the_server_decides_whether_a_patch_changes_anything() {
    let scene = Scene::new();
    scene
        .cluster
        .apply_objects(&[objects::object("v1", "ServiceAccount", &scene.name, "theirs"), scene.service("theirs")]);
    let defaulted =
        json!({"spec": {"publishNotReadyAddresses": false, "ports": [{"port": 443, "targetPort": "https"}]}});
    patching(
        &scene,
        "site",
        &[("ServiceAccount", json!({"automountServiceAccountToken": false})), ("Service", defaulted)],
    );
    scene.run("install").succeeds().stdout_has("1 patched");
    assert_eq!(scene.get("serviceaccount theirs")["automountServiceAccountToken"], false);
    let reader = scene.cluster.as_account(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    for words in ["plan --check", "status"] {
        scene.work.lockstep(words).on(&reader).run().succeeds();
    }
    scene.cluster.patch(&scene.at("serviceaccount theirs"), json!({"automountServiceAccountToken": null}));
    for words in ["plan --check", "status"] {
        scene.work.lockstep(words).on(&reader).run().exits(4);
    }
}

#[test]
fn what_a_patch_no_longer_sets_is_restored_if_it_is_still_ours() {
    let scene = Scene::new();
    let data = |data: Value| json!({"data": data});
    scene
        .cluster
        .apply_objects(&[with(scene.config_map("theirs"), data(json!({"size": "1", "mode": "a", "old": "x"})))]);
    let live = || scene.get("configmap theirs")["data"].clone();
    let first = data(json!({"colour": "red", "size": "2", "mode": "b", "old": null, "new": "y"}));
    patching(&scene, "site", &[("ConfigMap", first.clone())]).run("install").succeeds();
    patching(&scene, "renamed", &[("ConfigMap", first)]).run("install").succeeds().never_says("patched");

    patching(&scene, "renamed", &[("ConfigMap", data(json!({"colour": "tan", "mode": "b"})))])
        .run("install")
        .succeeds();
    assert_eq!(live(), json!({"colour": "tan", "size": "1", "mode": "b", "old": "x"}));
    scene.cluster.patch(&scene.at("configmap theirs"), data(json!({"mode": "c"})));
    patching(&scene, "last", &[]).run("plan --check").exits(4).stdout_has("its live patch has left the stack");
    scene.run("install").succeeds().stdout_has("1 patched");
    assert_eq!(live(), json!({"colour": "blue", "size": "1", "mode": "c", "old": "x"}));
    assert!(!inventory(&scene).contains("theirs"));
}

#[test]
fn a_run_that_is_killed_as_it_patches_can_still_be_undone() {
    let scene = Scene::new();
    scene.cluster.apply_objects(&[scene.config_map("theirs")]);
    patching(&scene, "site", &[]).run("install").succeeds();
    patching(&scene, "site", &[("ConfigMap", json!({"data": {"colour": "red"}}))]);
    // The Lease, the rendering, the intent, the effect, and then the patch.
    let proxy = Proxy::start(&scene.cluster);
    proxy.kill_at_write(5, Moment::After, scene.work.lockstep("install").on(&proxy));
    assert_eq!(scene.get("configmap theirs")["data"]["colour"], "red");
    scene.cluster.delete(&format!("lease lockstep-{} -n kube-system", scene.name));
    scene.run("uninstall --yes").succeeds();
    assert_eq!(scene.get("configmap theirs")["data"]["colour"], "blue");
    scene.run("status").exits(4).stderr_has("no stack named");
}

#[test]
fn a_secret_loses_a_value_only_with_consent_and_none_is_recorded() {
    let scene = Scene::new();
    scene
        .cluster
        .apply_objects(&[with(scene.secret("theirs", Value::Null), json!({"data": {"password": "Y2FuYXJ5LW9uZQ=="}}))]);
    let setting = |values: Value| patching(&scene, "site", &[("Secret", json!({"stringData": values}))]);
    setting(json!({"token": "canary-two"})).run("install").succeeds();
    setting(json!({"token": "canary-three"})).run("install").succeeds();
    setting(json!({"token": "canary-three", "password": "canary-four"}));
    scene.run("install --yes").exits(3).stderr_has("[data-loss]").stderr_has("--delete-data");
    scene.run("install --delete-data").exits(3).stderr_has("[needs-confirmation]");
    scene.run("install --delete-data --yes").succeeds().never_says("canary");
    scene.run("plan --check").succeeds();
    let recorded = inventory(&scene);
    assert!(recorded.contains("token") && !recorded.contains("canary") && !recorded.contains("Y2FuYXJ5"), "{recorded}");
    scene.run("uninstall --yes").succeeds().stderr_has("[not-undone]");
    assert_eq!(scene.get("secret theirs")["data"], json!({"password": BASE64_STANDARD.encode("canary-four")}));
}

#[test]
fn a_value_that_appears_after_the_last_read_is_not_overwritten() {
    let scene = Scene::new();
    scene.cluster.apply_objects(&[scene.secret("theirs", Value::Null)]);
    patching(&scene, "site", &[]).run("install").succeeds();
    patching(&scene, "site", &[("Secret", json!({"stringData": {"token": "ours"}}))]);
    let (proxy, operator, secret) =
        (Proxy::start(&scene.cluster), scene.cluster.as_another_user(), scene.at("secret theirs"));
    proxy.on_write(4, Moment::Before, move || operator.patch(&secret, json!({"data": {"token": "dGhlaXJz"}})));
    scene.work.lockstep("install --yes --delete-data").on(&proxy).run().exits(1).stderr_has("would lose data");
    scene.run("uninstall --yes").succeeds();
    assert_eq!(scene.get("secret theirs")["data"]["token"], "dGhlaXJz");
}
