//! Schemas and limits. What `check` blocks here, a real API server must refuse too.

use serde_json::{Value, json};

use super::{check, check_text, finds, set, widget, widgets};
use crate::support::objects::{self, object, with};
use crate::support::{Cluster, unique};

#[test]
fn a_misspelt_field_of_a_custom_resource_is_found_with_its_line() {
    let crd = widgets("example.com", json!({"replicas": {"type": "integer"}}));
    let yaml = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: one\nspec:\n  replicsa: 2\n";
    let run = finds(check_text(&format!("{yaml}---\n{crd}\n")), &["blocked unknown-field"])
        .stderr_has("did you mean `replicas`?");
    assert_eq!(run.json()["findings"][0]["place"], json!({"file": "in.yaml", "line": 6}));
}

#[test]
fn a_repeated_port_and_variable_are_found_with_their_lines() {
    let yaml = "\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: web
      image: web:1
      ports:
        - containerPort: 53
        - {containerPort: 53, protocol: UDP}
        - {containerPort: 53, protocol: TCP}
      env:
        - {name: MODE, value: a}
        - {name: MODE, value: $(MODE)b}
";
    finds(check_text(yaml), &["blocked duplicate-entry"; 2])
        .stderr_has("in.yaml:11")
        .stderr_has("in.yaml:14")
        .stderr_has("patch");
}

#[test]
fn a_bad_secret_is_reported_without_its_values() {
    let values = json!({"stringData": {"password": "hunter2", "pin": 471147}, "data": {"token": "not base64!"}});
    let run = check(&[with(object("v1", "Secret", "default", "login"), values)]);
    finds(run, &["blocked invalid-value", "blocked wrong-type"])
        .stderr_has("`stringData.pin` must be a string")
        .never_says("hunter2")
        .never_says("471147")
        .never_says("not base64!");
}

#[test]
fn a_bound_only_warns_where_a_mutating_webhook_comes_first() {
    let mut objects = vec![
        widgets("example.com", json!({"size": {"type": "integer", "minimum": 1}})),
        widget("example.com", "one", json!({"size": 0})),
    ];
    finds(check(&objects), &["blocked invalid-value"]).stderr_has("must be at least 1");
    let mutating = json!({"kind": "MutatingWebhookConfiguration"});
    objects.push(with(objects::webhook("default", "hook", "example.com", "widgets"), mutating));
    objects.extend([objects::service("default", "hook"), objects::deployment("default", "hook")]);
    finds(check(&objects), &["warning invalid-value"]);
}

#[test]
fn check_and_the_server_agree() {
    let (cluster, group) = (Cluster::shared(), format!("{}.example.com", unique("agree")));
    let named = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}});
    let crd = widgets(
        &group,
        json!({
            "size": {"type": "integer", "maximum": 5},
            "mode": {"type": "string", "enum": ["on", "off"]},
            "host": {"type": "string", "pattern": "^[a-z]+$"},
            "port": {"x-kubernetes-int-or-string": true},
            "parts": {"type": "array", "items": named, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
            "tags": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
            "owner": named,
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"owner": named}},
            "bare": {"type": "object"},
        }),
    );
    cluster.apply_objects(std::slice::from_ref(&crd));
    cluster.wait_for_crd(&format!("widgets.{group}"));
    let custom = |spec: Value| widget(&group, "one", spec);
    let web = |pointer: &str, value: Value| set(objects::deployment("default", "web"), pointer, value);
    let container = |key: &str, value: Value| web(&format!("/spec/template/spec/containers/0/{key}"), value);
    let map = |patch: Value| with(objects::config_map("default", "settings"), patch);
    let twice = |item: Value| json!([item, item]);
    let cases = vec![
        (custom(json!({"size": 5, "mode": "on", "host": "a", "port": "http", "free": {"any": 1}})), ""),
        (custom(json!({"free": {"owner": {"name": "a", "nmae": "b"}}})), "blocked unknown-field"),
        (custom(json!({"sise": 1})), "blocked unknown-field"),
        (custom(json!({"size": "1"})), "blocked wrong-type"),
        (custom(json!({"port": true})), "blocked wrong-type"),
        (custom(json!({"size": 6})), "blocked invalid-value"),
        (custom(json!({"mode": "auto"})), "blocked invalid-value"),
        (custom(json!({"host": "A"})), "blocked invalid-value"),
        (custom(json!({"owner": {}})), "blocked missing-field"),
        (custom(json!({"parts": twice(json!({"name": "a"}))})), "blocked duplicate-entry"),
        (custom(json!({"tags": ["a", "a"]})), "blocked duplicate-entry"),
        (custom(json!({"bare": {"any": 1}})), ""),
        (with(custom(json!({})), json!({"metadata": {"lables": {"a": "b"}}})), "blocked unknown-field"),
        (container("resources", json!({"limits": {"cpu": 0.5, "memory": "1Gi"}})), ""),
        (container("resources", json!({"limits": {"memory": "512mb"}})), "blocked invalid-value"),
        (container("imagePulPolicy", "Always".into()), "blocked unknown-field"),
        (container("env", json!([{"name": "A", "value": 1}])), "blocked wrong-type"),
        (container("imagePullPolicy", "always".into()), "blocked invalid-value"),
        (container("name", Value::Null), "blocked missing-field"),
        (container("volumeMounts", json!([{"name": "data", "mountPath": "/data"}])), "blocked invalid-value"),
        (web("/spec/selector", Value::Null), "blocked missing-field"),
        (container("env", twice(json!({"name": "A"}))), ""),
        (container("ports", twice(json!({"containerPort": 80}))), ""),
        (web("/spec/template/spec/imagePullSecrets", twice(json!({"name": "a"}))), ""),
        (web("/spec/template/spec/hostAliases", twice(json!({"ip": "10.0.0.1"}))), ""),
        (web("/spec/template/spec/tolerations", twice(json!({"operator": "Exists"}))), ""),
        (web("/spec/selector", json!({"matchLabels": {"app": "other"}})), "blocked invalid-value"),
        (with(object("v1", "ServiceAccount", "default", "a"), json!({"secrets": twice(json!({"name": "a"}))})), ""),
        (map(json!({"metadata": {"name": "$(name)"}})), "blocked invalid-value"),
        (map(json!({"metadata": {"labels": {"chart": "web-1.0+build"}}})), "blocked invalid-value"),
        (map(json!({"data": {"colour": "x".repeat(1 << 20)}})), ""),
        (map(json!({"data": {"colour": "x".repeat((1 << 20) + 1)}})), "blocked too-large"),
        (map(json!({"metadata": {"annotations": {"a": "x".repeat(256 << 10)}}})), "blocked too-large"),
    ];
    for (case, expected) in cases {
        let expected: Vec<&str> = [expected].into_iter().filter(|finding| !finding.is_empty()).collect();
        let ours = finds(check(&[crd.clone(), case.clone()]), &expected);
        let apply = |flags| cluster.kubectl_command(&format!("apply {flags} -f -")).stdin(case.to_string()).run();
        let mut theirs = apply("--server-side --dry-run=server");
        // A repeat that has no effect is left out of what lockstep sends.
        if expected.is_empty() && theirs.stderr.contains("duplicate entries") {
            theirs = apply("--dry-run=server");
        }
        let is_dropped = ours.stderr.contains("would drop it without a word");
        assert_eq!(ours.code == 0 || is_dropped, theirs.code == 0, "{:.400}\n{}", case.to_string(), theirs.stderr);
    }
}

#[test]
fn of_a_crd_that_a_chart_and_its_subchart_ship_the_charts_counts() {
    let work = crate::support::Workspace::new();
    for (folder, name) in [("chart", "outer"), ("chart/charts/sub", "inner")] {
        let crd = with(objects::crd("example.com", "Widget"), json!({"spec": {"names": {"shortNames": [name]}}}));
        work.write(&format!("{folder}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        work.write(&format!("{folder}/crds/widgets.yaml"), crd.to_string());
    }
    finds(work.lockstep("check -f chart -o json").run(), &["warning conflicting-definitions"]);
    work.lockstep("render -f chart").run().succeeds().stdout_has("- outer").never_says("- inner");
}
