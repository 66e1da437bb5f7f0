//! A chart is rendered for its cluster, and only when something has changed.

use serde_json::{Value, json};

use super::Scene;
use crate::lock::wrapped;
use crate::support::objects::with;
use crate::support::{Cluster, Run};

const LOGIN: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
{{- $password := dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: "{{ $password }}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: facts}, data: {
  edition: "{{ .Values.edition }}", upgrade: "{{ .Release.IsUpgrade }}", version: "{{ .Capabilities.KubeVersion.Minor }}",
  beta: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"}}
"#;

impl Scene {
    /// Another test's CRD would change what a chart sees, and so have it rendered again.
    fn alone() -> Self {
        let cluster = Cluster::fresh("");
        Self::named(cluster.namespace("stack"), cluster)
    }

    /// A stack of charts, each with one template and these values.
    fn charts(&self, charts: &[(&str, &str, Value)]) -> &Self {
        let entries = charts.iter().map(|(name, template, values)| {
            self.work.write(&format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
            self.work.write(&format!("{name}/templates/all.yaml"), template);
            json!({"name": name, "namespace": self.name, "helm": {"chart": format!("./{name}"), "values": values}})
        });
        let stack = json!({"name": self.name, "kubernetes": "1.28", "bundles": Vec::from_iter(entries)});
        self.work.write("lockstep.yaml", stack.to_string());
        self.run("lock --skip-images").succeeds();
        self
    }

    fn run_without_helm(&self, words: &str) -> Run {
        self.command(words).env("PATH", wrapped(&self.work, "helm", "exit 1")).run()
    }
}

#[test]
fn a_chart_that_keeps_its_password_is_obeyed_and_an_idle_run_needs_no_helm() {
    let scene = Scene::alone();
    scene.charts(&[("app", LOGIN, json!({"edition": "one"}))]).run("install").succeeds();
    let (password, facts) = (scene.get("secret login")["data"].clone(), scene.get("configmap facts")["data"].clone());
    assert_eq!((&facts["upgrade"], &facts["beta"]), (&json!("false"), &json!("false")));
    assert_ne!(facts["version"], "28");
    assert_eq!(scene.writes_of(|| drop(scene.run_without_helm("install").succeeds())), []);

    scene.charts(&[("app", LOGIN, json!({"edition": "two"}))]).run("install").succeeds();
    assert_eq!(scene.get("configmap facts")["data"], with(facts, json!({"edition": "two", "upgrade": "true"})));
    assert_eq!((scene.get("secret login")["data"].clone(), scene.stored_renderings().len()), (password, 2));
    scene.run_without_helm("plan --check").succeeds();

    scene.by_name("uninstall --yes").succeeds().stdout_has("it holds the only copy of password");
    assert_eq!(scene.stored_renderings().len(), 0);
}

#[test]
fn a_lookup_finds_what_another_bundle_will_make_and_what_it_finds_is_secret() {
    let copier = r#"{{- $found := dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "login") }}
{{- $given := dig "data" "word" "" (lookup "v1" "ConfigMap" .Release.Namespace "given") }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {password: "{{ $found }}", word: "{{ upper $given }}"}}"#;
    let mut scene = Scene::alone();
    let give = |word: &str| with(scene.config_map("given"), json!({"data": {"word": word}}));
    let [first, second] = ["sesame", "simsalabim"].map(give);
    scene.cluster.apply_objects(&[first]);
    scene.charts(&[("copier", copier, json!({})), ("app", LOGIN, json!({}))]).run("install").succeeds();
    let password = scene.get("secret login")["data"]["password"].clone();
    assert_eq!(scene.get("configmap copy")["data"], json!({"password": password, "word": "SESAME"}));
    scene.run_without_helm("plan --check").succeeds();

    scene.cluster.apply_objects(&[second]);
    scene.run("diff").stdout_has("word").never_says("SESAME").never_says("SIMSALABIM");
    scene.run("install").succeeds().stdout_has("1 updated");
    assert_eq!(scene.get("configmap copy")["data"], json!({"password": password, "word": "SIMSALABIM"}));

    let reads = json!({"apiGroups": [""], "resources": ["configmaps", "namespaces"], "verbs": ["get", "list"]});
    scene.cluster = scene.cluster.as_account(json!([reads]));
    scene.run("plan").succeeds().stderr_has("bundle copier is not judged in full").stderr_has("v1 Secret login in");
    scene.run("install").exits(3).stderr_has("looks up what cannot be read");
}

#[test]
fn a_random_annotation_restarts_its_pods_only_with_their_configuration() {
    let scene = Scene::new();
    let pod = json!({"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]});
    let template = json!({"metadata": {"annotations": {"roll": "{{ randAlphaNum 12 }}"}}, "spec": pod});
    let web = with(scene.deployment("web"), json!({"spec": {"template": template}}));
    let chart = format!(
        "{web}\n---\n{}\n---\n{}",
        with(scene.config_map("settings"), json!({"data": {"level": "{{ .Values.level }}"}})),
        with(scene.service("web"), json!({"metadata": {"labels": {"team": "{{ .Values.team }}"}}})),
    );
    for (level, team, generation) in [("quiet", "a", 1), ("quiet", "b", 1), ("loud", "b", 2)] {
        scene.charts(&[("app", &chart, json!({"level": level, "team": team}))]).run("install").succeeds();
        assert_eq!(scene.get("deployment web")["metadata"]["generation"], generation);
    }
    scene.run("plan --check").succeeds();
}

#[test]
fn a_chart_is_rendered_once_for_its_cluster_unless_that_gives_something_new() {
    let scene = Scene::alone();
    let secret = |name: &str, value: &str| {
        let data = json!({"a": value, "b": "{{ .Values.b }}"});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}).to_string()
    };
    let [fixed, clock, late] = [
        secret("fixed", "{{ .Release.Name }}"),
        secret("clock", "{{ now.Unix }}"),
        secret("late", "{{ if ne .Capabilities.KubeVersion.Minor `28` }}{{ randAlpha 9 }}{{ end }}"),
    ];
    let charts = |b: &str| {
        let values = json!({"b": b});
        scene.charts(&[("fixed", &fixed, values.clone()), ("clock", &clock, values.clone()), ("late", &late, values)])
    };
    let log = scene.work.path("runs");
    let path = wrapped(&scene.work, "helm", &format!("echo \"$*\" >> '{}'\nexec \"$REAL\" \"$@\"", log.display()));
    charts("one").command("install").env("PATH", path).run().succeeds();
    let runs = std::fs::read_to_string(log).unwrap();
    assert_eq!(["fixed", "clock", "late"].map(|name| runs.matches(&format!(" -- {name} ")).count()), [3, 4, 4]);

    let data = || ["secret clock", "secret late"].map(|secret| scene.get(secret)["data"].clone());
    let expected = data().map(|first| with(first, json!({"b": "dHdv"})));
    charts("two").run("install").succeeds();
    assert_eq!(data(), expected);
}

#[test]
fn notes_hide_what_is_made_from_a_secret_or_at_random() {
    let scene = Scene::new();
    let login = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: '{{ randAlpha 9 }}'}}";
    scene.charts(&[("app", login, json!({}))]);
    scene.work.write(
        "app/templates/NOTES.txt",
        "Use {{ .Values.token }} or {{ b64enc .Values.token }} or {{ randAlpha 9 }} here",
    );
    let helm = json!({"chart": "./app", "valuesFromEnv": {"token": "TOKEN"}});
    let stack = json!({"name": scene.name, "bundles": [{"name": "app", "namespace": scene.name, "helm": helm}]});
    scene.work.write("lockstep.yaml", stack.to_string());
    let run = scene.command("install").env("TOKEN", "a-real-token").run();
    run.succeeds().stdout_has("Use (hidden) or (hidden) or (hidden) here");
}
