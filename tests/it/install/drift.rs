//! Drift is found, named and repaired, except where a field is rightly someone else's.

use serde_json::json;

use super::{Scene, with_image};
use crate::support::objects::{object, webhook, with};

#[test]
fn a_changed_field_a_removed_field_and_a_deleted_object_are_found_and_repaired() {
    let scene = Scene::new();
    let stack = [
        scene.deployment("web"),
        scene.config_map("trimmed"),
        scene.config_map("gone"),
        scene.secret("keys", json!({"key": "s3cret"})),
    ];
    scene.install(&stack, "").succeeds();
    scene.cluster.kubectl(&scene.at("label configmap trimmed added=by-someone"));
    scene.by_name("status").succeeds();

    scene.cluster.kubectl(&scene.at("set image deployment/web main=registry.example/other:1"));
    scene.cluster.patch(&scene.at("configmap trimmed"), json!({"data": {"colour": null}}));
    scene.cluster.patch(&scene.at("secret keys --field-manager rotator"), json!({"data": {"key": "b3RoZXI="}}));
    scene.cluster.delete(&scene.at("configmap gone"));
    for command in ["status", "plan --check -f site.yaml"] {
        let run = scene.by_name(command).exits(4).stdout_has("containers[name=main].image was changed by kubectl-set");
        run.stdout_has("data.colour was removed")
            .stdout_has("it was deleted")
            .stdout_has("data.key was changed by rotator");
    }
    scene.install(&stack, "").succeeds().stdout_has("1 created, 3 updated");
    scene.by_name("status").succeeds();
    assert_eq!(scene.get("configmap trimmed")["metadata"]["labels"]["added"], "by-someone");
    assert_eq!(scene.get("secret keys")["data"]["key"], "czNjcmV0");
}

#[test]
fn replicas_are_left_to_an_autoscaler_and_are_drift_without_one() {
    let scene = Scene::new();
    let web = with(scene.deployment("web"), json!({"spec": {"replicas": 2}}));
    scene.install(std::slice::from_ref(&web), "").succeeds();
    scene.cluster.kubectl(&scene.at("scale deployment web --replicas 3"));
    scene.by_name("status").exits(4).stdout_has("spec.replicas was changed by kubectl");
    scene.cluster.kubectl(&scene.at("autoscale deployment web --min 1 --max 9"));
    scene.install(&[with_image(web, "registry.example/app:2.0")], "").succeeds().stdout_has("1 updated");
    assert_eq!(scene.get("deployment web")["spec"]["replicas"], 3);
    scene.by_name("status").succeeds();
}

#[test]
fn handing_replicas_to_a_new_autoscaler_does_not_scale_down() {
    let scene = Scene::new();
    scene.install(&[with(scene.deployment("web"), json!({"spec": {"replicas": 3}}))], "").succeeds();
    let spec =
        json!({"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
    let autoscaler =
        with(object("autoscaling/v2", "HorizontalPodAutoscaler", &scene.name, "web"), json!({"spec": spec}));
    scene.install(&[scene.deployment("web"), autoscaler], "").succeeds();
    assert_eq!(scene.get("deployment web")["spec"]["replicas"], 3);
}

#[test]
fn aggregated_rules_injected_cas_and_filled_placeholders_are_never_erased() {
    let scene = Scene::new();
    let role = |name: &str, rest| {
        with(object("rbac.authorization.k8s.io/v1", "ClusterRole", "", &format!("{}-{name}", scene.name)), rest)
    };
    let labels = json!({"into": scene.name});
    let mut guard = webhook(&scene.name, "guard", "", "podtemplates");
    guard["webhooks"][0]["clientConfig"]["caBundle"] = "Cg==".into();
    let stack = [
        role("whole", json!({"rules": [], "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]}})),
        role(
            "part",
            json!({"metadata": {"labels": labels}, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        ),
        guard,
        scene.secret("tls", json!({"tls.crt": ""})),
        scene.deployment("guard"),
        scene.service("guard"),
    ];
    scene.install(&stack, "").succeeds();
    let (whole, guard) =
        (format!("clusterrole {}-whole", scene.name), format!("validatingwebhookconfiguration {}-guard", scene.name));
    scene.cluster.wait_for(&whole, |role| role["rules"][0]["verbs"] == json!(["get"]));
    scene.cluster.patch(&scene.at("secret tls --field-manager operator"), json!({"data": {"tls.crt": "Y2VydA=="}}));
    let narrowed = json!([{"op": "replace", "path": "/webhooks/0/rules/0/operations", "value": ["CREATE"]}]);
    scene.cluster.patch(&format!("{guard} --field-manager sandbox-ca-injector"), narrowed);
    scene.by_name("status").succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack, "").succeeds())), []);

    let theirs = || {
        (
            scene.cluster.get(&whole)["rules"].clone(),
            scene.cluster.get(&guard)["webhooks"].clone(),
            scene.get("secret tls")["data"].clone(),
        )
    };
    let before = theirs();
    scene
        .install(&stack.map(|object| super::annotated(object, "release", "two")), "")
        .succeeds()
        .stdout_has("6 updated");
    assert_eq!(theirs(), before);
    scene.cluster.patch(&guard, json!([{"op": "replace", "path": "/webhooks/0/sideEffects", "value": "NoneOnDryRun"}]));
    scene.by_name("status").exits(4).stdout_has("sideEffects was changed by kubectl-patch");
}

#[test]
fn ignored_fields_are_set_once_and_then_left_alone() {
    let scene = Scene::new();
    let settings = |size| with(scene.config_map("settings"), json!({"data": {"mode": "auto", "size": size}}));
    let ignore = json!({"ignore": [{"target": {"kind": "ConfigMap"}, "fields": ["/data/colour", "/data/mode"]}]});
    scene.stack(&[settings("1")], ignore.clone()).run("install").succeeds();
    scene.cluster.patch(&scene.at("configmap settings"), json!({"data": {"colour": "red"}}));
    scene.by_name("status").succeeds();
    scene.run("plan --check").succeeds();
    scene.stack(&[settings("2")], ignore).run("install").succeeds();
    assert_eq!(scene.get("configmap settings")["data"], json!({"colour": "red", "mode": "auto", "size": "2"}));
}

#[test]
fn a_key_dropped_from_string_data_really_goes() {
    let scene = Scene::new();
    scene.install(&[scene.secret("keys", json!({"a": "1", "b": "2"}))], "").succeeds();
    scene.install(&[scene.secret("keys", json!({"a": "1"}))], "").succeeds();
    assert_eq!(scene.get("secret keys")["data"], json!({"a": "MQ=="}));
}

#[test]
fn a_field_is_taken_back_when_its_autoscaler_or_its_ignore_rule_goes() {
    let scene = Scene::new();
    let web = |replicas| with(scene.deployment("web"), json!({"spec": {"replicas": replicas}}));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = with(
        object("autoscaling/v2", "HorizontalPodAutoscaler", &scene.name, "web"),
        json!({"spec": {"scaleTargetRef": target, "maxReplicas": 5}}),
    );
    let ignore = json!({"ignore": [{"target": {"kind": "Deployment"}, "fields": ["/spec/replicas"]}]});
    for (extra, keys) in [(vec![autoscaler], json!({})), (vec![], ignore)] {
        scene.stack(&[vec![web(1)], extra.clone()].concat(), keys.clone()).run("install").succeeds();
        scene.cluster.patch(&scene.at("deployment web"), json!({"spec": {"replicas": 3}}));
        scene.stack(&[vec![web(2)], extra].concat(), keys).run("install").succeeds();
        assert_eq!(scene.get("deployment web")["spec"]["replicas"], 3);
        scene.stack(&[web(2)], json!({})).run("install --yes").succeeds();
        assert_eq!(scene.get("deployment web")["spec"]["replicas"], 2);
        scene.run("plan --check").succeeds();
    }
}
