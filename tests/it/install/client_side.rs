//! What client-side apply takes, and server-side apply alone would refuse or get wrong.

use serde_json::{Value, json};

use super::{Scene, with_pod};
use crate::support::objects::{self, with};

/// Unlike [`with`], it keeps a null.
fn set(mut object: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    object.pointer_mut(parent).unwrap()[key] = value;
    object
}

fn with_container(workload: Value, mut fields: Value) -> Value {
    (fields["name"], fields["image"]) = ("main".into(), "registry.example/app:1.0".into());
    set(workload, "/spec/template/spec/containers", json!([fields]))
}

fn pump_crd(scene: &Scene, rules: Value) -> Value {
    let spec = json!({"type": "object", "x-kubernetes-validations": rules, "properties": {
        "size": {"type": "integer"},
        "rate": {"type": "integer"},
        "limit": {"type": "integer", "nullable": true},
        "zones": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
        "tuning": {"type": "object", "properties": {"speed": {"type": "integer"}}},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    set(scene.crd("Pump"), "/spec/versions/0/schema/openAPIV3Schema", schema)
}

#[test]
fn nulls_are_absent_unless_the_crd_stores_them_and_a_map_may_become_empty() {
    let scene = Scene::new();
    scene.define(pump_crd(&scene, json!([])));
    let pump = |name, spec| set(scene.custom("Pump", name), "/spec", spec);
    let blank =
        pump("blank", json!({"zones": null, "tuning": {"speed": null}, "limit": null, "values": {"off": null}}));
    let variables = json!([{"name": "MODE", "value": "a"}, {"name": "MODE", "value": "b"}]);
    let web =
        with_container(scene.deployment("web"), json!({"resources": {"limits": {"cpu": null}}, "env": variables}));
    let full = json!({"zones": ["a"], "tuning": {"speed": 3}, "values": {"inner": {"on": true}}});
    scene.install(&[blank.clone(), web.clone(), pump("main", full.clone()), pump("free", full)], "").succeeds();
    let pumps = |name| scene.get(&format!("pumps.{} {name}", scene.group))["spec"].clone();
    assert_eq!(pumps("blank"), json!({"tuning": {}, "limit": null, "values": {"off": null}}));
    let container = &scene.get("deployment web")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!((&container["resources"], &container["env"]), (&json!({}), &json!([{"name": "MODE", "value": "b"}])));

    let empty = json!({"zones": [], "tuning": {}, "values": {"inner": {}}});
    let free = json!({"values": {"inner": {}}});
    let stack = [blank, web, pump("main", empty.clone()), pump("free", free.clone())];
    assert_eq!(
        scene.writes_of(|| drop(scene.install(&stack, "").succeeds())).in_namespace(&scene.name).rejected_writes(),
        []
    );
    assert_eq!([pumps("main"), pumps("free")], [empty, free]);
    scene.by_name("plan --check -f site.yaml").succeeds();
}

#[test]
fn a_default_that_the_manifest_excludes_goes_and_nothing_else_does() {
    let scene = Scene::new();
    let stateful = with(scene.deployment("db"), json!({"kind": "StatefulSet", "spec": {"serviceName": "db"}}));
    let named = with_pod(scene.deployment("named"), json!({"serviceAccountName": "default"}));
    let headless = with(scene.service("store"), json!({"spec": {"clusterIP": "None"}}));
    scene.install(&[scene.deployment("web"), stateful.clone(), named, headless], "").succeeds();
    scene.cluster.patch(&scene.at("deployment web"), json!({"spec": {"replicas": 2, "minReadySeconds": 1}}));
    let uid = scene.uid("deployment web");

    let recreated = with(scene.deployment("web"), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    let on_delete = with(stateful, json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    let mut stack = [recreated, on_delete, scene.deployment("named"), scene.service("store")];
    let run = scene.install(&stack, "--yes").succeeds().stdout_has("3 updated, 1 replaced");
    run.stderr_has("it loses what the manifest excludes: spec.strategy.rollingUpdate");
    let web = scene.get("deployment web");
    assert_eq!(web["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!((&web["metadata"]["uid"], &web["spec"]["minReadySeconds"]), (&uid, &json!(1)));
    assert_eq!(scene.get("statefulset db")["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
    assert_eq!(scene.get("deployment named")["spec"]["template"]["spec"]["serviceAccountName"], Value::Null);
    assert_ne!(scene.get("service store")["spec"]["clusterIP"], "None");
    scene.by_name("plan --check -f site.yaml").succeeds();

    // What the patch set is lockstep's alone, so it goes with the manifest's field.
    stack[0] = scene.deployment("web");
    scene.install(&stack, "").succeeds();
    assert_eq!(scene.get("deployment web")["spec"]["strategy"]["type"], "RollingUpdate");
}

#[test]
fn an_edit_that_changed_a_key_or_a_form_is_repaired_and_a_restart_is_left_alone() {
    let scene = Scene::new();
    let fields = json!({
        "env": [{"name": "MODE", "value": "a"}, {"name": "LEVEL", "value": "b"}],
        "ports": [{"containerPort": 80}],
        "livenessProbe": {"tcpSocket": {"port": 80}},
    });
    let web =
        with_pod(with_container(scene.deployment("web"), fields), json!({"volumes": [{"name": "v", "emptyDir": {}}]}));
    let [blank, empty] = [("blank", Value::Null), ("empty", json!({}))]
        .map(|(name, none)| set(scene.deployment(name), "/spec/template/metadata/annotations", none));
    let service = with(scene.service("web"), json!({"spec": {"ports": [{"name": "http", "port": 80}]}}));
    let stack = [web, scene.deployment("renamed"), service, blank, empty, scene.config_map("text")];
    scene.install(&stack, "").succeeds();
    let specs = || ["deployment web", "deployment renamed", "service web"].map(|what| scene.get(what)["spec"].clone());
    let mut wanted = specs();
    scene.cluster.kubectl(&scene.at("rollout restart deployment/blank deployment/empty")).succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack, "").succeeds())).in_namespace(&scene.name), []);

    let edit = |what: &str, changes: &[(&str, Value)]| {
        let replace = |(path, value): &(&str, Value)| json!({"op": "replace", "path": path, "value": value});
        scene.cluster.patch(&scene.at(what), changes.iter().map(replace).collect());
    };
    let added = json!({"name": "ADDED", "value": "c"});
    let from_field = json!({"name": "LEVEL", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    edit(
        "deployment web",
        &[
            ("/spec/template/spec/containers/0/env", json!([{"name": "MOOD", "value": "a"}, from_field, added])),
            ("/spec/template/spec/containers/0/ports/0/containerPort", json!(81)),
            ("/spec/template/spec/containers/0/livenessProbe", json!({"exec": {"command": ["true"]}})),
            ("/spec/template/spec/volumes/0", json!({"name": "v", "hostPath": {"path": "/tmp"}})),
        ],
    );
    edit("deployment renamed", &[("/spec/template/spec/containers/0/name", json!("other"))]);
    edit("service web", &[("/spec/ports/0", json!({"name": "http", "port": 9000, "targetPort": 9000}))]);
    scene.cluster.patch(&scene.at("configmap text"), json!({"data": null, "binaryData": {"colour": "cmVk"}}));
    scene.by_name("status").exits(4);
    scene.install(&stack, "").succeeds().stdout_has("4 updated, 2 unchanged");
    let mut found = specs();
    let variables = |spec: &mut Value| {
        let mut all = spec["template"]["spec"]["containers"][0]["env"].take().as_array().unwrap().clone();
        all.sort_by_key(|variable| variable["name"].to_string());
        all
    };
    assert_eq!(variables(&mut found[0]), [vec![added], variables(&mut wanted[0])].concat());
    assert_eq!(found, wanted);
    scene.by_name("status").succeeds();
}

#[test]
fn an_obstacle_that_shows_only_under_a_new_crd_is_removed_too() {
    let scene = Scene::new();
    let pump = |spec| set(scene.custom("Pump", "main"), "/spec", spec);
    scene.install(&[pump_crd(&scene, json!([])), pump(json!({"limit": 1}))], "").succeeds();
    let what = format!("pumps.{} main", scene.group);
    scene.cluster.patch(&scene.at(&what), json!({"spec": {"rate": 1, "zones": ["a"]}}));
    let rule = json!([{"rule": "!(has(self.size) && has(self.rate))"}]);
    scene.define(pump_crd(&scene, rule.clone()));
    let crd = super::annotated(pump_crd(&scene, rule), "edition", "2");
    scene.install(&[crd, pump(json!({"size": 2}))], "").succeeds();
    assert_eq!(scene.get(&what)["spec"], json!({"size": 2, "zones": ["a"]}));
}

#[test]
fn a_claim_keeps_the_class_that_it_got_for_a_null() {
    let scene = Scene::new();
    let claim = |release| {
        let claim = with(scene.claim("store"), json!({"metadata": {"labels": {"release": release}}}));
        set(claim, "/spec/storageClassName", Value::Null)
    };
    scene.install(&[claim("one")], "").succeeds();
    let class = scene.get("pvc store")["spec"]["storageClassName"].clone();
    // As lockstep 0.1.0 left it, with the class on record as its own.
    let as_before = set(claim("one"), "/spec/storageClassName", class.clone());
    scene.install(&[as_before], "").succeeds();
    scene.install(&[claim("two")], "").succeeds().stdout_has("1 updated");
    assert!(class.is_string() && scene.get("pvc store")["spec"]["storageClassName"] == class);
}

#[test]
fn adoption_gets_past_a_port_that_has_changed_its_number() {
    let scene = Scene::new();
    let service = |port| with(scene.service("web"), json!({"spec": {"ports": [{"name": "http", "port": port}]}}));
    scene.cluster.kubectl_command("create -f -").stdin(objects::stream(&[service(80)])).run().succeeds();
    scene.install(&[service(81)], "--adopt").succeeds();
    assert_eq!(scene.get("service web")["spec"]["ports"].as_array().unwrap().len(), 1);
    scene.by_name("plan --check -f site.yaml").succeeds();
}
