//! Helm hooks, and the values that charts make at random.

use serde_json::json;

use super::{Scene, annotated, with_pod};
use crate::support::objects::{self, object, with};

#[test]
fn hooks_run_in_their_phase_and_again_only_when_their_bundle_changes() {
    let scene = Scene::new();
    let hook = |name, events| annotated(objects::job(&scene.name, name), "helm.sh/hook", events);
    let stack = |colour: &str| {
        [
            hook("before-install", "pre-install"),
            with_pod(hook("before-upgrade", "pre-upgrade"), json!({"serviceAccountName": "ordinary"})),
            annotated(hook("after", "post-install,post-upgrade"), "helm.sh/hook-delete-policy", "hook-succeeded"),
            hook("before-delete", "pre-delete"),
            hook("test", "test"),
            object("v1", "ServiceAccount", &scene.name, "ordinary"),
            with(scene.config_map("settings"), json!({"data": {"colour": colour}})),
        ]
    };
    let install =
        |colour| scene.writes_of(|| drop(scene.install(&stack(colour), "").succeeds())).in_namespace(&scene.name);
    let jobs = |audit: &crate::support::Audit| audit.of("jobs").lines();

    let first = install("blue");
    assert_eq!(jobs(&first), ["patch jobs/before-install", "patch jobs/after", "delete jobs/after"]);
    first.assert_written_in_order("jobs/before-install", "configmaps/settings");
    assert_eq!(install("blue"), []);
    scene.by_name("status").succeeds();

    scene.cluster.patch(&scene.at("configmap settings"), json!({"data": {"colour": "drifted"}}));
    assert_eq!(install("blue").lines(), ["patch configmaps/settings"]);

    assert_eq!(jobs(&install("red")), ["patch jobs/before-upgrade", "patch jobs/after", "delete jobs/after"]);
    assert_eq!(jobs(&install("green"))[..2], ["delete jobs/before-upgrade", "patch jobs/before-upgrade"]);
    scene.by_name("uninstall --yes").succeeds();
    assert_eq!(scene.cluster.list(&scene.at("jobs")), [] as [serde_json::Value; 0]);
}

#[test]
fn generated_passwords_stay_and_certificates_are_renewed_only_as_a_set() {
    let scene = Scene::new();
    scene.work.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    let template = r#"{{- $ca := genCA "ca" 30 }}{{- $password := randAlphaNum 24 }}
{{- range $name, $data := dict "password" (dict "key" $password) "copy" (dict "key" $password) "ca" (dict "crt" $ca.Cert) "key" (dict "key" $ca.Key) "alone" (dict "key" (genPrivateKey "ecdsa")) "url" (dict "url" (print "db://u:" $password "@host")) }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}, labels: {release: RELEASE}}
stringData: {{ toJson $data }}
{{- end }}
"#;
    let install = |release: &str| {
        scene.work.write("chart/templates/secrets.yaml", template.replace("RELEASE", release));
        scene.by_name(&format!("install --yes -f chart -n {}", scene.name)).succeeds()
    };
    let values = || {
        ["password", "copy", "ca", "key", "alone", "url"]
            .map(|name| scene.get(&format!("secret {name}"))["data"].clone())
    };
    install("one");
    let first = values();
    assert_eq!(scene.writes_of(|| drop(install("one"))), []);
    install("two").stdout_has("6 updated");
    assert_eq!(values(), first);

    scene.cluster.delete(&scene.at("secret copy ca url"));
    scene
        .by_name(&format!("install -f chart -n {}", scene.name))
        .exits(3)
        .stderr_has("key: its private key is made anew");
    install("two");
    let [password, copy, ca, key, alone, url] = values();
    assert!(alone == first[4] && url == first[5]);
    assert!(password == first[0] && copy == first[0] && ca != first[2] && key != first[3]);
}

#[test]
fn the_job_that_injects_a_ca_runs_again_for_a_webhook_that_is_made_again() {
    let scene = Scene::new();
    let rbac = |kind, rest| with(object("rbac.authorization.k8s.io/v1", kind, "", &scene.name), rest);
    let rule = json!({"apiGroups": ["admissionregistration.k8s.io"], "resources": ["validatingwebhookconfigurations"], "verbs": ["update"]});
    let subject = json!({"kind": "ServiceAccount", "namespace": scene.name, "name": "default"});
    let hook = |object| {
        annotated(
            annotated(object, "helm.sh/hook", "post-install,post-upgrade"),
            "helm.sh/hook-delete-policy",
            "hook-succeeded",
        )
    };
    let stack = [
        hook(rbac("ClusterRole", json!({"rules": [rule]}))),
        hook(rbac(
            "ClusterRoleBinding",
            json!({"roleRef": {"kind": "ClusterRole", "name": scene.name}, "subjects": [subject]}),
        )),
        hook(objects::job(&scene.name, "inject")),
        objects::webhook(&scene.name, "guard", "", "podtemplates"),
        scene.deployment("guard"),
        scene.service("guard"),
    ];
    scene.install(&stack, "").succeeds();
    scene.cluster.delete(&format!("validatingwebhookconfiguration {}-guard", scene.name));
    scene.install(&stack, "").succeeds().stdout_has("4 created, 2 unchanged");
    scene.by_name("status").succeeds();
}

#[test]
fn a_new_bundle_runs_its_install_hooks_although_it_took_an_object_from_another() {
    let scene = Scene::new();
    let hook = annotated(scene.config_map("first-time"), "helm.sh/hook", "pre-install");
    let [stays, moves] = ["stays", "moves"].map(|name| scene.config_map(name));
    scene.bundles(&[("a", &[stays.clone(), moves.clone()], json!({}))]).run("install").succeeds();
    scene.bundles(&[("a", &[stays], json!({})), ("b", &[moves, hook], json!({}))]).run("install").succeeds();
    assert!(scene.has("configmap first-time"));

    // No later run would make it again, so it cannot count as drift.
    scene.cluster.delete(&scene.at("configmap first-time"));
    scene.run("status").succeeds();
}

#[test]
fn settings_beside_generated_values_reach_the_cluster_and_restart_their_pods() {
    let scene = Scene::new();
    let repository = crate::support::git::Repository::new(&scene.work, "shop");
    let secret = r#"{apiVersion: v1, kind: Secret, metadata: {name: conf}, stringData: {
  own: "{{ .Values.own | default (randAlphaNum 12) }}",
  file: "level = {{ .Values.level }}\nkey = {{ randAlphaNum 12 }}\n",
  line: "mode={{ .Values.mode }} key={{ randAlphaNum 12 }}"}}"#;
    let checksum = json!({"annotations": {"checksum": "x{{ include `shop/templates/conf.yaml` . | sha256sum }}"}});
    let pod = json!({"volumes": [{"name": "conf", "secret": {"secretName": "conf"}}]});
    let web = with(scene.deployment("web"), json!({"spec": {"template": {"metadata": checksum, "spec": pod}}}));
    repository
        .write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("chart/templates/conf.yaml", secret)
        .write("chart/templates/web.yaml", web.to_string())
        .release("v1.0.0");
    let configure = |values| {
        let helm = json!({"chart": "chart", "values": with(json!({"level": "info", "mode": "a"}), values)});
        let bundle = json!({"name": "shop", "git": repository.url(), "namespace": scene.name, "helm": helm});
        scene.work.write("lockstep.yaml", json!({"name": scene.name, "bundles": [bundle]}).to_string());
    };
    let value = |key: &str| {
        let template = format!("go-template={{{{.data.{key}|base64decode}}}}");
        scene.cluster.kubectl(&scene.at(&format!("get secret conf -o {template}"))).succeeds().stdout
    };
    let generation = || scene.get("deployment web")["metadata"]["generation"].clone();
    configure(json!({}));
    scene.run("lock --skip-images").succeeds();
    scene.run("install").succeeds();
    let [own, file, line] = ["own", "file", "line"].map(value);
    assert_eq!(scene.writes_of(|| drop(scene.run("install").succeeds().never_says("generated-field"))), []);

    configure(json!({"level": "debug", "mode": "b"}));
    scene.run("install").succeeds().stdout_has("2 updated");
    assert_eq!(
        ["own", "file", "line"].map(value),
        [own, file.replace("info", "debug"), line.replace("mode=a", "mode=b")]
    );
    scene.run("plan --check").succeeds();
    assert_eq!(generation(), 2);

    configure(json!({"level": "debug", "own": "mine"}));
    scene.run("install").exits(3).stderr_has("[stale-lock]");
    scene.run("lock --skip-images").succeeds();
    scene.run("install").succeeds();
    assert_eq!((value("own").as_str(), generation()), ("mine", json!(3)));
}

#[test]
fn a_post_hook_does_not_wait_for_pods_that_need_it() {
    let scene = Scene::new();
    let waiting = objects::controlled(scene.deployment("db"), "start", "never");
    let migration = annotated(objects::job(&scene.name, "migrate"), "helm.sh/hook", "post-install");
    let mut install = scene.installing(&[waiting, migration], "-v").spawn();
    install.until_stderr_has("migrate created");
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    let pod = scene.cluster.list(&scene.at("pods -l app=db"))[0]["metadata"]["name"].clone();
    scene.cluster.patch(&scene.at(&format!("pod {} --subresource status", pod.as_str().unwrap())), ready);
    install.wait().succeeds();
}

#[test]
fn hooks_that_share_a_name_or_have_none_run_once_for_each_change() {
    let scene = Scene::new();
    let account = || object("v1", "ServiceAccount", &scene.name, "app");
    let twice = annotated(objects::job(&scene.name, "twice"), "helm.sh/hook", "pre-install,post-install");
    let nameless =
        with(objects::job(&scene.name, "sync"), json!({"metadata": {"name": null, "generateName": "sync-"}}));
    let stack = |colour: &str| {
        [
            account(),
            annotated(
                annotated(account(), "helm.sh/hook", "pre-install"),
                "helm.sh/hook-delete-policy",
                "hook-succeeded",
            ),
            with_pod(twice.clone(), json!({"serviceAccountName": "app"})),
            annotated(
                annotated(nameless.clone(), "argocd.argoproj.io/hook", "Sync"),
                "argocd.argoproj.io/hook-delete-policy",
                "HookSucceeded",
            ),
            with(scene.config_map("settings"), json!({"data": {"colour": colour}})),
        ]
    };
    let install = |colour| scene.writes_of(|| drop(scene.install(&stack(colour), "").succeeds()));
    let first = install("blue").of("jobs").lines();
    assert_eq!(first, ["patch jobs/twice", "patch jobs/sync", "patch jobs/twice-post", "delete jobs/sync"]);
    assert!(scene.has("serviceaccount app"));
    assert_eq!(install("blue").in_namespace(&scene.name), []);
    assert_eq!(install("red").of("jobs").lines(), ["patch jobs/sync", "delete jobs/sync"]);
}

#[test]
fn notes_are_shown_after_the_first_install_alone() {
    let scene = Scene::new();
    scene.work.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    scene.work.write("chart/templates/NOTES.txt", "Visit {{ .Chart.Name }}.example.com");
    let install = |name| {
        scene.work.write("chart/templates/all.yaml", scene.config_map(name).to_string());
        scene.by_name("install --yes -f chart").succeeds()
    };
    install("one").stdout_has("Notes of shop:\nVisit shop.example.com");
    install("two").never_says("Visit");
}
