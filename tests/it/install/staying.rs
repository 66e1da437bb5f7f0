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

#[test]
fn an_empty_file_prunes_nothing_until_it_has_a_comment() {
    let scene = Scene::new();
    let file = |name: &str| objects::stream(&[scene.config_map(name)]);
    let optional = |name: &str| format!("{{{{ if .Values.on }}}}\n{}{{{{ end }}}}\n", file(name));
    scene.work.write("built/kustomization.yaml", "resources: [stays.yaml, goes.yaml]");
    scene.work.write("chart/Chart.yaml", "{apiVersion: v2, name: store, version: 1.0.0}");
    scene.work.write("chart/templates/all.yaml", file("chart-stays") + &optional("chart-goes"));
    scene.work.write("values.yaml", "'on': true");
    for folder in ["listed", "folder", "built"] {
        for name in ["stays", "goes"] {
            scene.work.write(&format!("{folder}/{name}.yaml"), file(&format!("{folder}-{name}")));
        }
    }
    let bundles = json!([
        {"name": "listed", "manifests": ["listed/stays.yaml", "listed/goes.yaml"]},
        {"name": "folder", "manifests": "folder"},
        {"name": "built", "kustomize": "built"},
        {"name": "chart", "helm": {"chart": "chart", "valuesFiles": ["values.yaml"]}},
    ]);
    crate::lock::stack_with(&scene.work, json!({"name": scene.name}), bundles);
    scene.run("lock").succeeds();
    scene.run("install").succeeds();
    for emptied in ["listed/goes.yaml", "folder/goes.yaml", "built/goes.yaml", "values.yaml"] {
        scene.work.write(emptied, "\n");
        scene.run("check --allow missing-namespace").succeeds().stderr_has("[empty-file]");
        scene.run("install --yes").exits(3).stderr_has(&format!("{emptied} is empty [empty-file]"));
        scene.work.write(emptied, "# nothing for now\n");
        scene.run("install --yes").succeeds().stdout_has("1 deleted");
    }
    scene.work.write("folder/goes.yaml", "");
    scene.by_name("install --yes -f folder").exits(3).stderr_has("[empty-file]");
}

/// A chart whose Secret, with a random value, is named after the release.
fn write_chart(scene: &Scene, folder: &str) {
    scene.work.write(&format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: store, version: 1.0.0}");
    let secret = scene.secret("{{ .Release.Name }}-login", json!({"password": "{{ randAlphaNum 20 }}"}));
    scene.work.write(&format!("{folder}/templates/all.yaml"), objects::stream(&[secret]));
}

#[test]
fn the_folder_of_a_checkout_names_no_release() {
    let scene = Scene::new();
    ["main/chart", "topic/chart", "outlet"].iter().for_each(|folder| write_chart(&scene, folder));
    scene.work.lockstep("render -f chart").dir(scene.work.path("topic")).run().succeeds().stdout_has("store-login");

    scene.by_name("install -f outlet").succeeds();
    let before = scene.get("secret outlet-login");
    for checkout in ["main", "topic"] {
        scene.by_name(&format!("plan --check -f {checkout}/chart")).succeeds();
        scene.by_name(&format!("install --yes -f {checkout}/chart")).succeeds().stdout_has("1 unchanged");
    }
    assert_eq!(scene.get("secret outlet-login"), before);
}

#[test]
fn a_renamed_bundle_is_blocked_until_it_names_its_release() {
    let scene = Scene::new();
    write_chart(&scene, "chart");
    let install = |name: &str, release: Option<&str>| {
        let helm = with(json!({"chart": "chart"}), json!({"releaseName": release}));
        crate::lock::stack_with(&scene.work, json!({"name": scene.name}), json!([{"name": name, "helm": helm}]));
        scene.run("lock").succeeds();
        scene.run("install --yes --delete-data")
    };
    install("old", None).succeeds();
    let before = scene.get("secret old-login");
    install("new", None).exits(3).stderr_has("[release-renamed]").stderr_has("add `releaseName: old`");
    install("new", Some("old")).succeeds();
    install("old", None).succeeds();
    assert_eq!(scene.get("secret old-login"), before);
    install("new", Some("new")).succeeds();
    assert!(scene.has("secret new-login"));
}
