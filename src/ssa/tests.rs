use serde_json::{Value, json};

use super::*;

fn pod(containers: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": containers}})
}

#[test]
fn quantities_are_compared_by_amount() {
    for (one, other) in
        [(json!(0.5), "500m"), (json!("1024Mi"), "1Gi"), (json!("1e3"), "1k"), (json!("0.5Gi"), "512Mi")]
    {
        assert!(quantity::same(&one, &other.into()), "{one} {other}");
    }
    for (one, other) in [("1G", "1Gi"), ("", ""), ("1e9999", "1e9999"), ("x", "x")] {
        assert!(!quantity::same(&one.into(), &other.into()), "{one} {other}");
    }
}

fn managed(mut live: Value, ours: &Value, theirs: Value) -> Value {
    live["metadata"]["managedFields"] = json!([{"fieldsV1": ours}, {"fieldsV1": theirs}]);
    live
}

#[test]
fn a_prediction_keeps_defaults_and_what_others_own_and_drops_what_we_gave_up() {
    let ours = json!({"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: {".": {}, "f:name": {}, "f:image": {}, "f:tty": {},
        "f:args": {}, "f:workingDir": {}, "f:resources": {"f:limits": {"f:cpu": {}}}}, r#"k:{"name":"old"}"#: {".": {}, "f:name": {}}}}});
    let theirs = json!({"f:spec": {"f:containers": {r#"k:{"name":"proxy"}"#: {".": {}}, r#"k:{"name":"web"}"#: {"f:workingDir": {}}}}});
    let live = pod(json!([{"name": "proxy"}, {"name": "old", "imagePullPolicy": "Always"},
        {"name": "web", "image": "web:1", "args": ["-v"], "workingDir": "/", "imagePullPolicy": "Always", "resources": {"limits": {"cpu": "500m"}}}]));
    let desired = pod(
        json!([{"name": "web", "image": "web:2", "tty": false, "stdin": false, "resources": {"limits": {"cpu": 0.5}}}]),
    );
    assert_eq!(
        predict(&managed(live, &ours, theirs), &desired, &ours)["spec"]["containers"],
        json!([{"name": "proxy"},
            {"name": "web", "image": "web:2", "stdin": false, "workingDir": "/", "imagePullPolicy": "Always", "resources": {"limits": {"cpu": "500m"}}}])
    );
}

#[test]
fn a_prediction_replaces_an_atomic_value_but_for_its_defaults() {
    let ours = json!({"f:spec": {"f:selector": {}, "f:rules": {}}});
    let with = |spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {}, "spec": spec});
    let live =
        with(json!({"selector": {"app": "web", "tier": "a"}, "rules": [{"scope": "*", "verbs": ["get", "list"]}]}));
    let desired = with(json!({"selector": {"app": "web"}, "rules": [{"verbs": ["get"]}]}));
    assert_eq!(
        predict(&managed(live, &ours, json!({})), &desired, &ours)["spec"],
        json!({"selector": {"app": "web"}, "rules": [{"scope": "*", "verbs": ["get"]}]})
    );
}

#[test]
fn a_prediction_knows_that_a_default_comes_back() {
    let ours = json!({"f:type": {}, "f:metadata": {"f:labels": {"f:type": {}, "f:app": {}}}});
    let with = |labels: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"labels": labels}});
    let mut live = with(json!({"app": "web", "type": "Opaque"}));
    live["type"] = "Opaque".into();
    let after = predict(&managed(live, &ours, json!({})), &with(json!({"app": "web"})), &ours);
    assert_eq!((&after["type"], &after["metadata"]["labels"]), (&json!("Opaque"), &json!({"app": "web"})));
}

#[test]
fn a_chart_keeps_the_keys_that_helm_keeps_and_a_null_still_counts_in_the_hash() {
    let object = |data: Value| {
        let metadata = json!({"name": "a", "annotations": {"note": null}, "labels": {"tier": null}});
        let value = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
        crate::manifest::Object::new(value, crate::diagnostic::Place::file("in.yaml")).unwrap()
    };
    let secret = object(json!({"blank": null, "key": "a"}));
    let sent = |is_from_chart| desired::body(&secret, &nulls::meant(&secret, is_from_chart, None));
    assert_eq!(sent(true)["metadata"], json!({"name": "a", "annotations": {}, "labels": {"tier": ""}}));
    assert_eq!(sent(true)["data"], json!({"blank": "", "key": "YQ=="}));
    assert_eq!(sent(false)["metadata"], json!({"name": "a", "annotations": {}, "labels": {}}));
    assert_eq!(sent(false)["data"], json!({"key": "YQ=="}));
    assert_ne!(desired::hash(&secret), desired::hash(&object(json!({"key": "a"}))));
}

#[test]
fn a_repeated_variable_goes_only_if_nothing_quotes_it() {
    let id = crate::manifest::Id::core("Pod", "shop", "web");
    let needless = |values: [(&str, &str); 3]| {
        let env = values.map(|(name, value)| json!({"name": name, "value": value}));
        repeats::needless(&id, &pod(json!([{"env": env}])))
    };
    assert_eq!(
        needless([("A", "1"), ("A", "2"), ("A", "3")]),
        ["/spec/containers/0/env/1", "/spec/containers/0/env/0"]
    );
    assert_eq!(needless([("A", "1"), ("A", "2"), ("B", "$(A)")]), ["/spec/containers/0/env/0"]);
    assert!(needless([("A", "1"), ("B", "$(A)"), ("A", "2")]).is_empty());
}

#[test]
fn adoption_takes_helms_fields_whatever_program_it_ran_in() {
    let release = json!({"f:annotations": {"f:meta.helm.sh/release-name": {}}});
    for (manager, metadata, is_taken) in [
        ("helm", json!({}), true),
        ("helm-controller", json!({}), true),
        ("terraform-provider-helm_v2.17.0_x5", json!({}), true),
        ("pulumi-resource-kubernetes", release.clone(), true),
        ("kubectl-annotate", release, false),
        ("some-operator", json!({}), false),
    ] {
        let entry = json!({"manager": manager, "fieldsV1": {"f:metadata": metadata, "f:data": {"f:old": {}}}});
        let taken = adoption::taken_over(&json!({"metadata": {"managedFields": [entry]}}), &[]);
        assert_eq!(taken.is_some_and(|entries| entries[0]["manager"] == "lockstep"), is_taken, "{manager}");
    }
}
