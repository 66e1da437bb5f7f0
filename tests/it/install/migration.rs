//! A CRD that drops a version in which objects are stored.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::Scene;
use crate::support::objects::{self, with};
use crate::support::{Cluster, unique};

/// Each version with the fields of its `spec`. The first is the storage version.
pub fn crd_with(scene: &Scene, kind: &str, versions: &[(&str, &[&str])]) -> Value {
    let version = |(position, (name, fields)): (usize, &(&str, &[&str]))| {
        let properties = Value::from_iter(fields.iter().map(|field| (*field, json!({"type": "integer"}))));
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
        json!({"name": name, "served": true, "storage": position == 0, "schema": {"openAPIV3Schema": schema}})
    };
    with(scene.crd(kind), json!({"spec": {"versions": Vec::from_iter(versions.iter().enumerate().map(version))}}))
}

pub fn in_version(scene: &Scene, version: &str, object: Value) -> Value {
    with(object, json!({"apiVersion": format!("{}/{version}", scene.group)}))
}

const SIZE: &[&str] = &["size"];

fn migrates_beside_a_writer(scene: &Scene, objects: usize) {
    let widget = |version, number: usize| in_version(scene, version, scene.custom("Widget", &format!("w{number}")));
    scene.install(&[crd_with(scene, "Widget", &[("v1beta1", SIZE), ("v1", SIZE)])], "").succeeds();
    let all = Vec::from_iter((0..objects).map(|number| widget("v1beta1", number)));
    all.chunks(200).for_each(|some| scene.cluster.apply_objects(some));
    let last = [crd_with(scene, "Widget", &[("v1", SIZE)])];
    scene.work.write("site.yaml", objects::stream(&last));
    scene.by_name("plan -f site.yaml").succeeds().stdout_has("its objects are migrated from v1beta1 to v1");

    let (is_over, mut sizes) = (AtomicBool::new(false), vec![1; objects]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for turn in (2..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                let numbers = Vec::from_iter((0..10).map(|step| (turn * 131 + step * 17) % objects));
                let names = String::from_iter(numbers.iter().map(|number| format!(" w{number}")));
                let words = scene.at(&format!(
                    "patch widgets.v1.{}{names} --type merge -p {{\"spec\":{{\"size\":{turn}}}}}",
                    scene.group
                ));
                scene.cluster.kubectl(&words);
                numbers.into_iter().for_each(|number| sizes[number] = turn);
            }
        });
        let run = scene.install(&last, "-v");
        is_over.store(true, Ordering::Relaxed);
        run.succeeds().stderr_has(&format!("{objects} of {objects} objects"));
    });
    assert!(sizes.iter().any(|size| *size > 2));
    assert_eq!(scene.cluster.stored_versions(&scene.group, "widgets"), vec![format!("{}/v1", scene.group); objects]);
    for live in scene.cluster.list(&scene.at(&format!("widgets.v1.{}", scene.group))) {
        assert_eq!(
            live["spec"]["size"],
            sizes[live["metadata"]["name"].as_str().unwrap()[1..].parse::<usize>().unwrap()]
        );
    }
    scene.cluster.apply_objects(&Vec::from_iter((0..objects.min(200)).map(|number| widget("v1", number))));
    scene.by_name("plan -f site.yaml --check").succeeds();
}

#[test]
fn a_few_objects_are_migrated_beside_a_writer() {
    migrates_beside_a_writer(&Scene::new(), 40);
}

#[test]
#[ignore = "takes minutes"]
fn two_thousand_objects_are_migrated_beside_a_writer() {
    let cluster = Cluster::fresh("");
    migrates_beside_a_writer(&Scene::named(cluster.namespace(&unique("many")), cluster), 2000);
}

#[test]
fn a_migration_that_would_lose_a_value_is_blocked() {
    let scene = Scene::new();
    scene.install(&[crd_with(&scene, "Widget", &[("v1beta1", SIZE), ("v1", &["count"])])], "").succeeds();
    scene.cluster.apply_objects(&[in_version(&scene, "v1beta1", scene.custom("Widget", "one"))]);
    let last = [crd_with(&scene, "Widget", &[("v1", &["count"])])];
    let run = || scene.install(&last, "--yes").exits(3).stderr_has("spec.size").stderr_has("[crd-field-in-use]");
    assert_eq!(scene.writes_of(|| drop(run())), []);
}

#[test]
fn objects_are_migrated_through_the_conversion_webhook_before_it_leaves() {
    let scene = Scene::new();
    let client = json!({"service": {"namespace": scene.name, "name": "operator"}});
    let conversion =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
    let both = with(
        crd_with(&scene, "Widget", &[("v1beta1", SIZE), ("v1", SIZE)]),
        json!({"spec": {"conversion": conversion}}),
    );
    let ours = |version| in_version(&scene, version, scene.custom("Widget", "ours"));
    scene.install(&[both, scene.deployment("operator"), scene.service("operator"), ours("v1beta1")], "").succeeds();
    scene
        .install(&[crd_with(&scene, "Widget", &[("v1", SIZE)]), ours("v1")], "--yes")
        .succeeds()
        .stdout_has("2 deleted");
    assert_eq!(scene.cluster.stored_versions(&scene.group, "widgets"), [format!("{}/v1", scene.group)]);
    assert_eq!(scene.get(&format!("crd widgets.{}", scene.group))["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn an_object_whose_version_someone_else_dropped_can_be_applied_again() {
    let scene = Scene::new();
    let ours = |version, size| {
        [with(in_version(&scene, version, scene.custom("Widget", "ours")), json!({"spec": {"size": size}}))]
    };
    scene.define(crd_with(&scene, "Widget", &[("v1", SIZE), ("v1beta1", SIZE)]));
    scene.install(&ours("v1beta1", 1), "").succeeds();
    scene.define(crd_with(&scene, "Widget", &[("v1", SIZE)]));
    crate::support::eventually("applies fail", || scene.cluster.try_apply(&ours("v1", 1)[0].to_string()).code != 0);
    scene.install(&ours("v1", 2), "--timeout 60s").succeeds();
    assert_eq!(scene.get(&format!("widgets.v1.{} ours", scene.group))["spec"]["size"], 2);
}
