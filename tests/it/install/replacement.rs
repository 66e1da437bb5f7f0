//! Immutable fields.

use serde_json::json;

use super::{Scene, with_image};
use crate::support::objects::{self, with};

#[test]
fn a_changed_selector_is_replaced_with_consent() {
    let scene = Scene::new();
    scene.install(&[scene.deployment("web")], "").succeeds();
    let labels = json!({"version": "two"});
    let changed = [with(
        scene.deployment("web"),
        json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}}),
    )];
    let uid = scene.uid("deployment web");
    scene.install(&changed, "").exits(3).stderr_has("spec.selector cannot be changed in place");
    scene.by_name("plan -f site.yaml").succeeds().stdout_has("replace");
    assert_eq!(scene.uid("deployment web"), uid);
    scene.install(&changed, "--yes").succeeds().stdout_has("1 replaced");
    assert_ne!(scene.uid("deployment web"), uid);
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
}

#[test]
fn a_finished_job_runs_again_only_for_a_new_task_and_with_consent() {
    let scene = Scene::new();
    let job = objects::job(&scene.name, "migrate");
    scene.install(std::slice::from_ref(&job), "").succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(std::slice::from_ref(&job), "").succeeds())), []);
    let (uid, labels) = (scene.uid("job migrate"), json!({"metadata": {"labels": {"version": "two"}}}));
    let labelled = with(with(job.clone(), labels.clone()), json!({"spec": {"template": labels}}));
    scene.install(&[labelled], "--yes").succeeds().stdout_has("1 updated");
    assert_eq!(scene.uid("job migrate"), uid);
    let changed = [with_image(job, "registry.example/app:2.0")];
    scene.install(&changed, "").exits(3).stderr_has("[needs-confirmation]");
    scene.install(&changed, "--yes").succeeds().stdout_has("1 replaced");
    assert_eq!(
        scene.get("job migrate")["spec"]["template"]["spec"]["containers"][0]["image"],
        "registry.example/app:2.0"
    );
}

#[test]
fn nothing_is_deleted_for_a_successor_that_the_server_would_refuse() {
    let scene = Scene::new();
    let job = objects::job(&scene.name, "migrate");
    scene.install(std::slice::from_ref(&job), "").succeeds();
    let broken = super::with_pod(job, json!({"restartPolicy": "Always"}));
    assert_eq!(scene.writes_of(|| drop(scene.install(&[broken], "--yes").exits(3).stderr_has("restartPolicy"))), []);
}

#[test]
fn what_holds_data_is_replaced_only_with_delete_data() {
    let scene = Scene::new();
    scene.install(&[scene.claim("data")], "").succeeds();
    let (changed, uid) =
        ([with(scene.claim("data"), json!({"spec": {"accessModes": ["ReadWriteMany"]}}))], scene.uid("pvc data"));
    scene.install(&changed, "--yes --allow data-loss").exits(3).stderr_has("--delete-data");
    assert_eq!(scene.uid("pvc data"), uid);
    scene.install(&changed, "--yes --delete-data").succeeds().stdout_has("1 replaced");
}

#[test]
fn a_new_field_can_be_used_in_the_run_that_adds_it() {
    let scene = Scene::new();
    let crd = |fields: serde_json::Value| {
        let mut crd = scene.crd("Widget");
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        crd
    };
    let number = json!({"type": "integer"});
    scene.install(&[crd(json!({"size": number})), scene.custom("Widget", "first")], "").succeeds();
    let wider = with(scene.custom("Widget", "first"), json!({"spec": {"depth": 2}}));
    scene.install(&[crd(json!({"size": number, "depth": number})), wider], "").succeeds().stdout_has("2 updated");
    assert_eq!(scene.get(&format!("widgets.{} first", scene.group))["spec"]["depth"], 2);
    assert_eq!(scene.cluster.audit().rejected_writes(), []);
}
