//! Pruning and `uninstall`.

use serde_json::json;

use super::{Scene, annotated, with_pod};
use crate::support::objects::{self, object, webhook, with};

#[test]
fn pruning_needs_consent_and_comes_after_success() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("old"), scene.config_map("kept")], "").succeeds();
    let before = scene.cluster.audit();
    scene.install(&[scene.config_map("kept")], "").exits(3).stderr_has("--yes").stderr_has("delete ConfigMap");
    assert_eq!(scene.cluster.audit().since(&before).writes(), []);

    let hanging = objects::controlled(scene.deployment("new"), "start", "never");
    let mut running = scene.installing(&[scene.config_map("kept"), hanging], "--yes").spawn();
    running.until_stderr_has("0 of 1 pods");
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
    assert!(scene.has("configmap old"));

    scene.install(&[scene.config_map("kept")], "--yes").succeeds().stdout_has("2 deleted");
    assert!(!scene.has("configmap old") && !scene.has("deployment new"));
}

#[test]
fn input_with_no_objects_is_no_request_to_prune() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("settings")], "").succeeds();
    for input in ["", "---\n# nothing\n"] {
        scene.command(&format!("install --yes --name {} -f -", scene.name)).stdin(input).run().exits(2);
    }
    assert!(scene.has("configmap settings"));
}

#[test]
fn uninstall_goes_in_reverse_and_leaves_a_namespace_that_was_there_before() {
    let scene = Scene::new();
    let web = with_pod(scene.deployment("web"), json!({"serviceAccountName": "web"}));
    let labelled = with(objects::namespace(&scene.name), json!({"metadata": {"labels": {"team": "shop"}}}));
    let stack = [
        labelled,
        object("v1", "ServiceAccount", &scene.name, "web"),
        web,
        scene.service("web"),
        webhook(&scene.name, "web", "", "secrets"),
    ];
    scene.install(&stack, "").succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack, "").succeeds())), []);
    let deletes = scene.writes_of(|| drop(scene.by_name("uninstall --yes --delete-data").succeeds()));
    deletes.assert_written_in_order(&format!("validatingwebhookconfigurations/{}-web", scene.name), "deployments/web");
    deletes.assert_written_in_order("deployments/web", "serviceaccounts/web");
    assert_eq!(deletes.of("namespaces"), []);
    assert!(!scene.cluster.exists(&format!("configmap lockstep-{} -n kube-system", scene.name)));
    scene.by_name("status").exits(4).stderr_has("no stack named");
}

#[test]
fn an_object_that_someone_made_again_is_not_deleted() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("settings")], "").succeeds();
    let copy = with(scene.get("configmap settings"), json!({"metadata": {"uid": null, "resourceVersion": null}}));
    scene.cluster.delete(&scene.at("configmap settings"));
    scene.cluster.kubectl_command("create -f -").stdin(copy.to_string()).run().succeeds();
    scene.by_name("uninstall --yes").succeeds().stderr_has("no longer the object that lockstep made");
    assert!(scene.has("configmap settings"));
}

#[test]
fn data_stays_until_it_is_asked_for_and_a_later_install_takes_it_back() {
    let scene = Scene::bare();
    let stack = [objects::namespace(&scene.name), scene.crd("Task"), scene.claim("data"), scene.config_map("settings")];
    scene.install(&stack, "").succeeds();
    scene.cluster.apply_objects(&[scene.custom("Task", "someones")]);
    let (task, claim) = (format!("tasks.{} someones", scene.group), scene.uid("pvc data"));
    scene
        .by_name("uninstall --yes")
        .succeeds()
        .stdout_has("1 deleted, 3 kept")
        .stdout_has("it has 1 object; --delete-data");
    scene.by_name("status").succeeds();

    scene.install(&stack, "").succeeds().stdout_has("1 created, 3 unchanged");
    scene.install(&stack[3..], "").succeeds().stdout_has("3 kept");
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack[3..], "").succeeds())), []);
    assert!(scene.has(&task) && scene.uid("pvc data") == claim);

    scene.install(&stack[3..], "--delete-data").exits(3).stderr_has("it takes 1 object with it: 1 Task");
    scene.install(&stack[3..], "--delete-data --yes").succeeds().stdout_has("which is still in the stack");
    assert!(!scene.has(&task) && !scene.has("pvc data") && scene.has("configmap settings"));
    scene.by_name("uninstall --delete-data --yes").succeeds();
    assert!(!scene.cluster.exists(&format!("namespace {}", scene.name)));
}

#[test]
fn an_owner_of_claims_is_data_and_the_keep_policy_always_holds() {
    let scene = Scene::bare();
    let precious = annotated(scene.config_map("precious"), "helm.sh/resource-policy", "keep");
    scene.define(scene.crd("Database"));
    scene
        .install(
            &[
                objects::namespace(&scene.name),
                scene.custom("Database", "main"),
                scene.custom("Database", "empty"),
                precious,
            ],
            "",
        )
        .succeeds();
    let database = |name: &str| format!("databases.{} {name}", scene.group);
    let owned = |object, api_version: &str, kind, name, uid| {
        with(
            object,
            json!({"metadata": {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid}]}}),
        )
    };
    scene.cluster.apply_objects(&[owned(
        scene.config_map("link"),
        &format!("{}/v1", scene.group),
        "Database",
        "main",
        scene.uid(&database("main")),
    )]);
    scene.cluster.apply_objects(&[owned(scene.claim("data"), "v1", "ConfigMap", "link", scene.uid("configmap link"))]);

    scene.by_name("uninstall --yes").succeeds().stdout_has("it owns PersistentVolumeClaim");
    assert!(scene.has(&database("main")) && !scene.has(&database("empty")));
    scene
        .by_name("uninstall --yes --delete-data")
        .succeeds()
        .stdout_has("which is marked helm.sh/resource-policy: keep");
    assert!(!scene.has(&database("main")) && scene.has("configmap precious"));
}

#[test]
fn finalizers_run_while_their_operator_is_there_and_none_is_stripped() {
    let scene = Scene::new();
    let finalized =
        |name| with(scene.custom("Widget", name), json!({"metadata": {"finalizers": ["example.com/clean-up"]}}));
    scene.install(&[scene.crd("Widget"), scene.deployment("operator"), finalized("ours")], "").succeeds();
    scene.cluster.apply_objects(&[finalized("theirs")]);
    let mut running = scene.command(&format!("uninstall -v --yes --delete-data --name {}", scene.name)).spawn();
    for name in ["theirs", "ours"] {
        running.until_stderr_has(&format!("/{name}: it is held by the finalizer example.com/clean-up"));
        assert!(scene.has("deployment operator"));
        scene
            .cluster
            .patch(&scene.at(&format!("widgets.{} {name}", scene.group)), json!({"metadata": {"finalizers": null}}));
    }
    running.wait().succeeds();
    assert!(!scene.has("deployment operator") && !scene.cluster.exists(&format!("crd widgets.{}", scene.group)));
}

#[test]
fn a_webhook_goes_with_its_backend_unless_it_is_marked_to_stay() {
    let scene = Scene::new();
    let (backend, guard) =
        ([scene.deployment("guard"), scene.service("guard")], webhook(&scene.name, "guard", "", "secrets"));
    let named = format!("validatingwebhookconfiguration {}-guard", scene.name);
    scene.install(&backend, "").succeeds();
    scene.cluster.apply_objects(std::slice::from_ref(&guard));
    scene.by_name("uninstall --yes").succeeds().stderr_has("it would be left with no backend");
    assert!(!scene.cluster.exists(&named));

    scene.install(&backend, "").succeeds();
    scene.cluster.apply_objects(&[super::data::kept(guard)]);
    let command = format!("kubectl delete {named}");
    scene.by_name("uninstall --yes").exits(3).stderr_has("left behind with no backend").stderr_has(&command);
    scene.by_name("uninstall --yes --allow orphaned-webhook").succeeds();
    scene.install(&[scene.secret("keys", json!({"a": "b"}))], "").exits(3).stderr_has("[dead-webhook]");
}

#[test]
fn an_object_is_found_and_pruned_after_its_version_is_gone() {
    let scene = Scene::new();
    scene.define(scene.crd("Widget"));
    scene.install(&[scene.custom("Widget", "stays"), scene.custom("Widget", "goes")], "").succeeds();
    let mut crd = scene.crd("Widget");
    let old = crd["spec"]["versions"][0].clone();
    crd["spec"]["versions"] =
        json!([with(old.clone(), json!({"served": false, "storage": false})), with(old, json!({"name": "v2"}))]);
    scene.define(crd);
    crate::support::eventually("the new version", || {
        scene.cluster.kubectl("api-versions").stdout.contains(&format!("{}/v2", scene.group))
    });
    let uid = scene.uid(&format!("widgets.v2.{} stays", scene.group));
    let moved = with(scene.custom("Widget", "stays"), json!({"apiVersion": format!("{}/v2", scene.group)}));
    scene.install(&[moved], "--yes").succeeds().stdout_has("1 deleted");
    assert_eq!(scene.uid(&format!("widgets.v2.{} stays", scene.group)), uid);
}

#[test]
fn moving_an_object_or_renaming_its_bundle_touches_nothing() {
    let scene = Scene::bare();
    let (namespace, settings, other) =
        (objects::namespace(&scene.name), scene.config_map("settings"), scene.config_map("other"));
    scene.bundles(&[
        ("a", &[namespace.clone(), settings.clone()], json!({})),
        ("b", std::slice::from_ref(&other), json!({})),
    ]);
    scene.run("install").succeeds();
    scene.bundles(&[("renamed", &[settings], json!({})), ("b", &[other, namespace], json!({}))]);
    let writes = scene.writes_of(|| drop(scene.run("install --delete-data --yes").succeeds()));
    assert_eq!(writes.in_namespace(&scene.name), []);
    scene.run("status").succeeds().stdout_has("renamed");
}

#[test]
fn a_namespace_that_holds_another_stacks_objects_is_not_deleted() {
    let scene = Scene::bare();
    scene.install(&[objects::namespace(&scene.name)], "").succeeds();
    let guest = Scene::bare();
    guest.install(&[objects::namespace(&scene.name), scene.config_map("guests")], "").succeeds();
    scene.by_name("uninstall --yes --delete-data").succeeds().stdout_has("belongs to another stack");
    assert!(scene.has("configmap guests"));
}

#[test]
fn uninstall_takes_no_flag_that_would_seem_to_narrow_it() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("settings")], "").succeeds();
    for flag in ["-f site.yaml", "-n other"] {
        scene.by_name(&format!("uninstall --yes {flag}")).exits(2).stderr_has("--only");
    }
    assert!(scene.has("configmap settings"));
}

#[test]
fn uninstalling_one_bundle_spares_what_the_others_hold_or_need() {
    let scene = Scene::new();
    let web = with_pod(scene.deployment("web"), json!({"serviceAccountName": "web"}));
    scene.bundles(&[
        ("a", &[scene.config_map("both"), object("v1", "ServiceAccount", &scene.name, "web")], json!({})),
        ("b", &[scene.config_map("both"), web], json!({})),
    ]);
    scene.run("install").succeeds();
    scene.run("uninstall --yes --only a").exits(3).stderr_has("the bundle b stays, and needs ServiceAccount");
    scene.run("uninstall --yes --only a --allow still-needed").succeeds().stdout_has("uses it; a later run deletes it");
    assert!(scene.has("configmap both"));
    scene.run("uninstall --yes --only b").succeeds().stdout_has("2 deleted");
    scene.run("uninstall --yes").succeeds().stdout_has("1 deleted");
}

#[test]
fn a_kept_crd_that_loses_its_conversion_webhook_is_reported() {
    let scene = Scene::new();
    let client = json!({"service": {"namespace": scene.name, "name": "operator"}});
    let webhook = json!({"clientConfig": client, "conversionReviewVersions": ["v1"]});
    let crd = with(scene.crd("Widget"), json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}));
    scene.install(&[crd, scene.deployment("operator"), scene.service("operator")], "").succeeds();
    scene
        .by_name("uninstall --yes")
        .succeeds()
        .stderr_has(&format!("widgets.{} is left behind with no backend", scene.group));
}
