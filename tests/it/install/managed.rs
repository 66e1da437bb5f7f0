//! Clusters that are not all the user's: a tenant's namespace, a closed `kube-system`, a platform that edits objects.

use serde_json::{Value, json};

use super::{Scene, with_image};
use crate::support::objects::{self, webhook, with};
use crate::support::{Fault, Proxy, eventually};

/// Binds the user of the scene's name to a role in its namespace, and returns the flags to act as that user there.
fn tenant(scene: &Scene, role: &str) -> String {
    let name = &scene.name;
    scene.cluster.kubectl(&scene.at(&format!("create rolebinding tenant {role} --user {name}")));
    let may = scene.at(&format!("auth can-i create leases --as {name}"));
    eventually("the grant holds", || scene.cluster.kubectl_command(&may).run().code == 0);
    format!("-n {name} --as {name} --as-group tenants")
}

#[test]
fn the_admin_of_one_namespace_needs_no_flag_but_that_namespace() {
    let scene = Scene::new();
    let flags = tenant(&scene, "--clusterrole admin");
    let stack = [scene.deployment("web"), scene.config_map("settings"), scene.service("web")];
    scene.install(&stack, &flags).succeeds().never_says("[unreadable]");
    assert!(scene.has(&format!("configmap lockstep-{}", scene.name)));

    let upgraded =
        [with_image(stack[0].clone(), &format!("example.com/web@sha256:{}", "1".repeat(64))), stack[1].clone()];
    let mut watching = scene.installing(&upgraded, &format!("{flags} --yes --watch")).spawn();
    watching.until_stderr_has("Watching for drift.");
    assert!(!scene.has("service web"));
    scene.cluster.delete(&scene.at("configmap settings"));
    watching.until_stderr_has("Drift in ConfigMap");
    eventually("it is repaired", || watching.stderr().matches("Watching for drift.").count() == 2);
    watching.signal(rustix::process::Signal::TERM);
    watching.wait().exits(143);

    scene.by_name(&format!("status {flags}")).succeeds();
    scene.by_name("status").succeeds();
    scene.by_name(&format!("uninstall --yes {flags}")).succeeds().never_says("warning");
    assert!(!scene.has("deployment web") && !scene.has(&format!("configmap lockstep-{}", scene.name)));
    scene.by_name(&format!("status {flags}")).exits(4).stderr_has("cannot tell whether");
}

#[test]
fn a_tenant_that_may_not_read_its_namespace_shares_a_stack_with_an_administrator() {
    let scene = Scene::new();
    scene
        .cluster
        .kubectl(&scene.at("create role tenant --verb * --resource configmaps,secrets,leases.coordination.k8s.io"));
    let (flags, stack) = (tenant(&scene, "--role tenant"), [scene.config_map("settings")]);
    scene.install(&stack, &flags).succeeds().never_says("[unreadable]");
    scene.install(&stack, &format!("-n {}", scene.name)).succeeds();
    assert!(!scene.cluster.exists(&format!("configmap lockstep-{} -n kube-system", scene.name)));
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack, &flags).succeeds())).lines(), [""; 0]);
    scene.by_name(&format!("status {flags}")).succeeds();
}

#[test]
fn a_tenants_stack_is_not_taken_for_another_of_its_name() {
    let scene = Scene::new();
    let (flags, elsewhere) = (tenant(&scene, "--clusterrole admin"), [objects::config_map("default", &scene.name)]);
    scene.install(&[scene.config_map("theirs")], &flags).succeeds();
    scene.install(&elsewhere, "--yes").exits(2).stderr_has("and no object of this one");
    scene
        .bundles(&[("other", &elsewhere, json!({}))])
        .run("uninstall --yes")
        .exits(2)
        .stderr_has("no bundle of this one");
    scene.install(&elsewhere, "--state-namespace kube-system -n default").succeeds();
    scene.install(&[scene.config_map("newer")], &format!("--yes -n {}", scene.name)).succeeds();
    assert!(scene.cluster.exists(&format!("configmap {} -n default", scene.name)) && !scene.has("configmap theirs"));
}

#[test]
fn state_that_kube_system_refuses_goes_elsewhere_and_is_found_again() {
    let scene = Scene::new();
    let (proxy, stack) = (Proxy::start(&scene.cluster), [scene.config_map("settings")]);
    proxy.script(|call, _| (call.method != "GET" && call.uri.contains("/kube-system/")).then_some(Fault::Answer(403)));
    let insisting = scene.installing(&stack, "--state-namespace kube-system").on(&proxy).run();
    insisting.exits(1).stderr_has("choose another namespace with `stateNamespace`");
    scene.installing(&stack, "").on(&proxy).run().succeeds().stderr_has("goes to default");
    scene.install(&stack, "--state-namespace kube-system").exits(2).stderr_has("has its state in default");
    scene.by_name("uninstall --yes").succeeds();
    assert!(!scene.has("configmap settings"));
}

#[test]
fn the_key_and_the_variable_place_a_new_stack_and_move_no_installed_one() {
    let scene = Scene::new();
    let inventory = format!("configmap lockstep-{}", scene.name);
    scene.stack(&[scene.config_map("settings")], json!({}));
    let file = serde_json::from_str(&scene.work.read("lockstep.yaml")).unwrap();
    scene.work.write("lockstep.yaml", with(file, json!({"stateNamespace": scene.name})).to_string());
    scene.command("install").env("LOCKSTEP_STATE_NAMESPACE", "kube-system").run().succeeds();
    scene.run("install").succeeds().stderr_has("is in kube-system");
    assert!(!scene.has(&inventory));
    scene.run("uninstall --yes -n default").exits(2).stderr_has(&format!("has objects in {}", scene.name));
    scene.run("uninstall --yes").succeeds();
    scene.run("install").succeeds();
    assert!(scene.has(&inventory));
}

#[test]
fn what_a_platform_appends_is_no_drift_and_outlasts_upgrades() {
    let scene = Scene::new();
    let expression = |key: &str| json!({"key": key, "operator": "NotIn", "values": ["true"]});
    let stack = |own: &str| {
        let mut guard = webhook(&scene.name, "guard", &scene.group, "widgets");
        guard["webhooks"][0]["namespaceSelector"] = json!({"matchExpressions": [expression(own)]});
        guard["webhooks"][0]["clientConfig"] = json!({"url": "https://127.0.0.1/never-called"});
        let account = objects::object("v1", "ServiceAccount", &scene.name, "web");
        [guard, with(account, json!({"imagePullSecrets": [{"name": own}]}))]
    };
    let guard = format!("validatingwebhookconfiguration {}", stack("a")[0]["metadata"]["name"].as_str().unwrap());
    let account = scene.at("serviceaccount web");
    let lists = [
        (
            &guard,
            "/webhooks/0/namespaceSelector/matchExpressions",
            "admissionsenforcer",
            &expression as &dyn Fn(&str) -> Value,
        ),
        (&account, "/imagePullSecrets", "openshift-controller-manager", &|name| json!({"name": name})),
    ];
    scene.install(&stack("a"), "").succeeds();
    for (object, list, manager, item) in lists {
        let patch = json!([{"op": "add", "path": format!("{list}/-"), "value": item("platform")}]);
        scene.cluster.patch(&format!("{object} --field-manager {manager}"), patch);
    }
    scene.by_name("status").succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack("a"), "").succeeds())).lines(), [""; 0]);
    for own in ["b", "c"] {
        scene.install(&stack(own), "").succeeds();
        for (object, list, _, item) in lists {
            assert_eq!(scene.cluster.get(object).pointer(list), Some(&json!([item(own), item("platform")])));
        }
    }
    for (object, list, manager, _) in lists {
        scene.cluster.patch(
            &format!("{object} --field-manager {manager}"),
            json!([{"op": "remove", "path": format!("{list}/0")}]),
        );
    }
    scene
        .by_name("status")
        .exits(4)
        .stdout_has("namespaceSelector was changed")
        .stdout_has("imagePullSecrets was changed");
}
