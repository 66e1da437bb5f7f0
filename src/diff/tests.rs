use serde_json::{Value, json};

use super::*;

fn unified(before: Value, after: Value, secrets: &[&str]) -> String {
    let mut redactor = Redactor::default();
    redactor.learn(secrets.iter().map(|secret| (*secret).into()));
    Change { before: Some(before), after: Some(after) }.masked(&redactor, &SecretFields::none()).unified()
}

/// The changed lines between two containers, when no value is known.
fn by_place([before, after]: [Value; 2], stored: Option<&[&str]>, present: &[&str]) -> Vec<String> {
    let pointers = |fields: &[&str]| Vec::from_iter(fields.iter().map(|field| format!("/spec/containers/0/{field}")));
    let fields = SecretFields { before: stored.map(pointers), after: pointers(present) };
    let change = Change { before: Some(pod(json!([before]))), after: Some(pod(json!([after]))) };
    let diff = change.masked(&Redactor::default(), &fields).unified();
    changed(&diff).iter().map(|line| format!("{}{}", &line[..1], line[1..].trim_start_matches([' ', '-']))).collect()
}

fn changed(diff: &str) -> Vec<&str> {
    diff.lines().filter(|line| line.starts_with(['+', '-'])).collect()
}

fn pod(containers: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": containers}})
}

#[test]
fn what_the_server_writes_is_no_change() {
    let mut live = pod(json!([]));
    live["status"] = json!({"phase": "Running"});
    live["metadata"] = json!({"name": "web", "uid": "1", "labels": {"applyset.kubernetes.io/part-of": "x"}});
    assert_eq!(unified(live, pod(json!([])), &[]), "");
}

#[test]
fn a_hunk_says_which_field_it_is_in() {
    let with =
        |image: &str| pod(json!([{"args": ["a:\n- b\n"], "name": "one"}, {"env": [{"name": "A"}], "image": image}]));
    let diff = unified(with("web:1"), with("web:2"), &[]);
    assert!(diff.lines().next().unwrap().ends_with("@@ spec.containers[1]"), "{diff}");
    assert_eq!(changed(&diff), ["-    image: web:1", "+    image: web:2"]);
}

#[test]
fn a_secret_shows_which_keys_change_and_no_value() {
    let copy = r#"{"data":{"same":"c2FtZQ=="}}"#;
    let before = json!({"apiVersion": "v1", "kind": "Secret", "data": {"same": "c2FtZQ==", "moved": "b2xk", "gone": "eA=="},
        "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": copy, "other/copy": copy}}});
    let after = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"same": "same", "moved": "hunter2", "pin": 4711},
        "stringdata": {"slip": "hunter3"}, "metadata": {"annotations": {"other/copy": copy}}});
    let diff = unified(before, after, &[]);
    assert_eq!(
        changed(&diff),
        [
            "-  gone: \"(hidden)\"",
            "-  moved: \"(hidden, before)\"",
            "+  moved: \"(hidden, after)\"",
            "+  pin: \"(hidden)\"",
            "+stringdata:",
            "+  slip: \"(hidden)\"",
        ]
    );
    assert!(!diff.contains("c2FtZQ"), "{diff}");
}

#[test]
fn a_value_from_the_environment_is_hidden_with_the_one_that_it_replaces() {
    let before = pod(json!([{"args": ["--key=old-licence"], "env": [{"name": "KEY", "value": "old-licence"}]}]));
    let after = pod(
        json!([{"args": ["-v", "--key=new-licence"], "env": [{"name": "A", "value": "b"}, {"name": "KEY", "value": "new-licence"}]}]),
    );
    let diff = unified(before, after, &["new-licence"]);
    assert!(!diff.contains("licence") && diff.contains("(hidden, after)") && diff.contains("value: b"), "{diff}");
}

#[test]
fn a_secret_that_leaves_or_moves_is_hidden_by_its_stored_place() {
    let live = || json!({"args": ["login", "old", "serve"]});
    assert_eq!(by_place([live(), json!({"args": ["login", "serve"]})], Some(&["args/1"]), &[]), [r#"-"(hidden)""#]);
    let moved = by_place([live(), json!({"args": ["loud", "login", "new", "serve"]})], Some(&["args/1"]), &["args/2"]);
    assert!(!moved.concat().contains("old") && !moved.concat().contains("new"), "{moved:?}");
}

#[test]
fn a_secret_is_hidden_after_someone_has_inserted_an_item_before_it() {
    let variable = |name: &str, value: &str| json!({"name": name, "value": value});
    let live = json!({"env": [{"name": "INJECTED"}, variable("KEY", "old")], "image": "web:1"});
    let lines = by_place([live, json!({"env": [{"name": "INJECTED"}], "image": "web:2"})], Some(&["env/0/value"]), &[]);
    assert_eq!(lines, ["-name: KEY", r#"-value: "(hidden)""#, "-image: web:1", "+image: web:2"]);

    let with = |level: &str| json!({"env": [variable("KEY", "same"), variable("LEVEL", level)]});
    let lines = by_place([with("info"), with("debug")], Some(&["env/0/value"]), &["env/0/value"]);
    assert_eq!(lines, ["-value: info", "+value: debug"]);
}

#[test]
fn with_no_stored_places_every_text_that_leaves_is_hidden() {
    let sides = [json!({"args": ["old"], "image": "web:1"}), json!({"args": ["plain"], "image": "web:2"})];
    assert_eq!(by_place(sides, None, &[]), [r#"-"(hidden)""#, "-image: web:1", "+plain", "+image: web:2"]);
}
