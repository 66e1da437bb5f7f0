//! Objects that are there already.

use serde_json::json;

use super::Scene;
use crate::support::objects::{self, with};

fn pods(scene: &Scene) -> Vec<serde_json::Value> {
    scene.cluster.list(&scene.at("pods")).iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}

#[test]
fn what_kubectl_installed_is_taken_over_without_a_restart_and_dropped_fields_go() {
    let scene = Scene::new();
    let settings = |data| with(scene.config_map("settings"), json!({"data": data}));
    let installed = [settings(json!({"a": "1", "b": "2"})), scene.deployment("web"), scene.service("web")];
    scene.cluster.kubectl_command("apply -f -").stdin(objects::stream(&installed)).run().succeeds();
    scene.cluster.wait_for(&scene.at("deployment web"), |web| web["status"]["readyReplicas"] == 1);
    let (before, address) = (pods(&scene), scene.get("service web")["spec"]["clusterIP"].clone());

    scene.install(&installed, "").exits(3).stderr_has("kubectl-client-side-apply").stderr_has("--adopt");
    assert_eq!(scene.cluster.audit().writes(), []);
    let stack = |data| [settings(data), installed[1].clone(), installed[2].clone()];
    scene.work.write("site.yaml", objects::stream(&stack(json!({"a": "1"}))));
    scene
        .by_name("diff --adopt -f site.yaml")
        .succeeds()
        .stdout_has("-  b: \"2\"")
        .never_says("progressDeadlineSeconds");

    scene.install(&installed, "--adopt").succeeds().stdout_has("3 updated");
    assert_eq!((pods(&scene), scene.get("service web")["spec"]["clusterIP"].clone()), (before, address));
    scene.install(&stack(json!({"a": "1"})), "").succeeds();
    assert_eq!(scene.get("configmap settings")["data"], json!({"a": "1", "colour": "blue"}));
}

#[test]
fn what_helm_installed_is_taken_over_as_an_upgrade() {
    let scene = Scene::new();
    let hook = super::annotated(objects::job(&scene.name, "first-time"), "helm.sh/hook", "pre-install");
    let write = |data| {
        let settings = with(scene.config_map("settings"), json!({"data": data}));
        scene
            .work
            .write("chart/templates/all.yaml", objects::stream(&[settings, scene.deployment("web"), hook.clone()]));
    };
    scene.work.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    write(json!({"extra": "1"}));
    scene
        .work
        .command("helm")
        .args(["install", "chart", "./chart", "--wait", "-n", &scene.name])
        .on(&scene.cluster)
        .run()
        .succeeds();
    let before = pods(&scene);
    scene.by_name("install -f chart").exits(3).stderr_has("from the Helm release chart");
    let forget = "Helm no longer sees the release chart";
    let writes = scene.writes_of(|| drop(scene.by_name("install -f chart --adopt").succeeds().stderr_has(forget)));
    assert_eq!((writes.of("jobs").lines(), pods(&scene)), (vec![], before));
    write(json!({}));
    scene.by_name("install -f chart").succeeds();
    assert_eq!(scene.get("configmap settings")["data"], json!({"colour": "blue"}));
}

#[test]
fn another_stacks_objects_are_refused_by_name_until_it_lets_go_of_them() {
    let (first, second) = (Scene::new(), Scene::bare());
    first.install(&[first.claim("data"), first.config_map("settings")], "").succeeds();
    second
        .install(&[first.claim("data")], "--adopt")
        .exits(3)
        .stderr_has(&format!("the stack {} owns 1 object", first.name));
    first.install(&[first.config_map("settings")], "").succeeds().stdout_has("1 kept");
    second.install(&[first.claim("data")], "").exits(3).stderr_has("--adopt");
    second.install(&[first.claim("data")], "--adopt").succeeds();
    first.by_name("uninstall --yes --delete-data").succeeds();
    assert!(first.has("pvc data"));
}

#[test]
fn adoption_spares_what_is_left_to_others_and_asks_before_a_secret_loses_a_value() {
    let scene = Scene::new();
    let web = |replicas| with(scene.deployment("web"), json!({"spec": {"replicas": replicas}}));
    let paused = with(web(2), json!({"spec": {"minReadySeconds": 1}}));
    let keys = scene.secret("keys", json!({"licence": "filled", "extra": "x"}));
    scene.cluster.kubectl_command("apply -f -").stdin(objects::stream(&[keys, paused])).run().succeeds();
    let ignore = json!({"ignore": [{"target": {"kind": "Deployment"}, "fields": ["/spec/replicas"]}]});
    scene.stack(&[scene.secret("keys", json!({"licence": ""})), web(1)], ignore);

    scene.run("install --adopt --yes").exits(3).stderr_has("present values of extra, of which there is no other copy");
    scene.run("diff --adopt --delete-data").succeeds().never_says("-  replicas").never_says("-  licence");
    scene
        .run("install --adopt --delete-data")
        .exits(3)
        .stderr_has("it loses its present values of extra\n")
        .stderr_has("[needs-confirmation]");
    scene
        .run("install --adopt --delete-data --yes")
        .succeeds()
        .stderr_has("it loses what the manifest lacks: spec.minReadySeconds");
    assert_eq!(scene.writes_of(|| drop(scene.run("install").succeeds())), []);
    assert_eq!(scene.get("secret keys")["data"], json!({"licence": "ZmlsbGVk"}));
    assert_eq!(scene.get("deployment web")["spec"]["replicas"], 2);
}

#[test]
fn helms_record_is_retired_once_all_of_its_release_is_adopted_and_can_be_brought_back() {
    let scene = Scene::new();
    let objects = [scene.config_map("one"), scene.config_map("two")];
    scene.work.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    scene.work.write("chart/templates/all.yaml", crate::support::objects::stream(&objects));
    let helm = |words: &str| {
        let helm = scene.work.command(crate::support::programs::path("helm"));
        helm.args(scene.at(words).split(' ')).on(&scene.cluster).run()
    };
    helm("install shop ./chart").succeeds();
    helm("upgrade shop ./chart").succeeds();
    let partly = scene.install(&objects[..1], "--adopt").succeeds().stderr_has("[helm-release]");
    partly.stderr_has(&format!("the stack lacks some of its objects: ConfigMap/{}/two", scene.name));
    helm("status shop").succeeds();

    let whole = scene.install(&objects, "--adopt").succeeds().never_says("[helm-release]");
    helm("uninstall shop").exits(1);
    assert!(scene.has("configmap one"));
    let (_, undo) = whole.stderr.lines().find_map(|line| line.split_once("To undo that: ")).unwrap();
    scene.work.command("sh").args(["-c", undo]).on(&scene.cluster).run().succeeds();
    helm("status shop").succeeds().stdout_has("REVISION: 2");
    scene.install(&objects, "--adopt").succeeds();
    helm("status shop").exits(1);
}
