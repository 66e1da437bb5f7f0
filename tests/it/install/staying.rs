//! Nothing moves, or leaves the stack, by accident.

use serde_json::{Value, json};

use super::Scene;
use crate::support::Run;
use crate::support::objects::{self, with};

/// Runs lockstep with a kubeconfig whose context has this namespace.
fn run_in(scene: &Scene, namespace: &str, words: &str) -> Run {
    let mut config: Value = serde_json::from_slice(&std::fs::read(scene.cluster.kubeconfig()).unwrap()).unwrap();
    config["contexts"][0]["context"]["namespace"] = namespace.into();
    scene.work.lockstep(words).env("KUBECONFIG", scene.work.write("kubeconfig", config.to_string())).run()
}

fn homeless(name: &str) -> Value {
    with(objects::config_map("", name), json!({"metadata": {"namespace": null}}))
}

#[test]
fn a_stack_file_that_leans_on_the_kubeconfig_is_told_so() {
    let scene = Scene::new();
    scene.stack(&[homeless("first")], json!({}));
    run_in(&scene, &scene.name, "install")
        .succeeds()
        .stderr_has(&format!("give the bundle `namespace: {}`", scene.name));
    run_in(&scene, "default", "plan --check").succeeds();
    scene.stack(&[homeless("first")], json!({"namespace": scene.name}));
    run_in(&scene, "default", "install").succeeds();
    run_in(&scene, &scene.name, "plan --check").succeeds().never_says("implicit-namespace");
}

#[test]
fn what_the_kubeconfig_placed_stays_where_it_is() {
    let scene = Scene::new();
    let (elsewhere, install) =
        (scene.cluster.namespace("other"), format!("install --yes --name {} -f site.yaml", scene.name));
    scene.work.write("site.yaml", objects::stream(&[homeless("first")]));
    run_in(&scene, &scene.name, &install).succeeds().never_says("implicit-namespace");
    run_in(&scene, &elsewhere, &install)
        .succeeds()
        .stdout_has("1 unchanged")
        .stderr_has(&format!("pass -n {}", scene.name));

    scene.work.write("site.yaml", objects::stream(&[homeless("second")]));
    run_in(&scene, &elsewhere, &install).succeeds();
    scene.bundles(&[("renamed", &[homeless("second")], json!({})), ("added", &[homeless("third")], json!({}))]);
    run_in(&scene, &elsewhere, "install").succeeds().stderr_has("[implicit-namespace]");
    assert!(scene.has("configmap second") && scene.has("configmap third"));

    run_in(&scene, &scene.name, &format!("install --yes -n {elsewhere}")).succeeds();
    assert!(!scene.has("configmap second") && scene.cluster.exists(&format!("configmap second -n {elsewhere}")));
}
