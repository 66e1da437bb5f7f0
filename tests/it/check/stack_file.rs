//! What a stack file adds to the checks: `requires`, `provides`, `assumes`, `kubernetes` and `allow`.

use serde_json::{Value, json};

use super::{finds, set, widget};
use crate::support::objects::{self, object, with};
use crate::support::{Run, Workspace};

/// A locked stack with one bundle, `site`. `top` and `bundle` are more keys for the stack and for that bundle.
pub fn stack(top: Value, bundle: Value, objects: &[Value]) -> Workspace {
    let workspace = Workspace::new();
    let bundle = with(json!({"name": "site", "manifests": "site.yaml"}), bundle);
    let allow = json!([{"check": "unpinned-image", "reason": "no registry"}]);
    let file = with(json!({"name": crate::support::unique("site"), "allow": allow, "bundles": [bundle]}), top);
    workspace.write("site.yaml", objects::stream(objects));
    workspace.write("lockstep.yaml", serde_yaml::to_string(&file).unwrap());
    workspace.lockstep("lock --skip-images").run().succeeds();
    workspace
}

fn check(top: Value, bundle: Value, objects: &[Value]) -> Run {
    stack(top, bundle, objects).lockstep("check -o json").run()
}

#[test]
fn an_outside_api_must_be_declared() {
    let objects = [widget("example.com", "one", json!({}))];
    let api = json!(["example.com/v1/Widget"]);
    finds(check(json!({}), json!({}), &objects), &["blocked missing-api"])
        .stderr_has("assumes: [example.com/v1/Widget]");
    finds(check(json!({"assumes": api}), json!({}), &objects), &[]);
    finds(check(json!({}), json!({"provides": api}), &objects), &[]);
}

#[test]
fn an_unmet_requirement_says_who_asked_for_what() {
    let requires =
        json!([{"api": "routes.example.com/v1/Route"}, {"kubernetes": ">=1.35"}, {"api": "apps/v1/Deployment"}]);
    let run = check(json!({"kubernetes": "1.34"}), json!({"requires": requires}), &[objects::namespace("shop")]);
    finds(run, &["blocked requires"; 2])
        .stderr_has("bundle site requires routes.example.com/v1 Route")
        .stderr_has("bundle site requires Kubernetes >=1.35, but the stack file says 1.34.0")
        .stderr_has("--> lockstep.yaml:");
}

#[test]
fn versions_are_judged_by_the_release_that_the_stack_names() {
    let at = |release: &str, version: &str| {
        let schema = object(&format!("flowcontrol.apiserver.k8s.io/{version}"), "FlowSchema", "", "flow");
        check(json!({"kubernetes": release}), json!({}), &[schema])
    };
    finds(at("1.31", "v1beta3"), &[]);
    finds(at("1.32", "v1beta3"), &["blocked removed-api"]);
    finds(at("1.28", "v1"), &["blocked missing-api"]).stderr_has("came with Kubernetes 1.29");
}

#[test]
fn a_field_newer_than_our_tables_only_warns_on_a_newer_kubernetes() {
    let objects = [set(objects::deployment("default", "web"), "/spec/novelty", true.into())];
    finds(check(json!({"kubernetes": "1.34"}), json!({}), &objects), &["blocked unknown-field"]);
    finds(check(json!({"kubernetes": "1.99"}), json!({}), &objects), &["warning unknown-field"]);
}

#[test]
fn a_waiver_for_one_object_leaves_the_others() {
    let calling = |name: &str| widget("example.com", name, json!({"url": format!("http://{name}.default")}));
    let services = ["old", "new"].map(|name| objects::service("default", name));
    let objects = [&[objects::crd("example.com", "Widget"), calling("old"), calling("new")][..], &services].concat();
    for waived in ["Widget/default/old", "Service/default/old"] {
        let allow = json!({"allow": [{"check": "service-port", "object": waived, "reason": "unused"}]});
        finds(check(allow, json!({}), &objects), &["blocked service-port"]).stderr_has("Service/default/new");
    }
}

#[test]
fn a_patch_removes_a_duplicate() {
    let ports = "/spec/template/spec/containers/0/ports";
    let objects = [set(
        objects::deployment("default", "web"),
        ports,
        json!([{"containerPort": 80}, {"containerPort": 80, "name": "http"}]),
    )];
    finds(check(json!({}), json!({}), &objects), &["blocked duplicate-entry"]);
    let patch = json!({"target": {"kind": "Deployment", "name": "web"}, "json": [{"op": "remove", "path": format!("{ports}/1")}]});
    finds(check(json!({}), json!({"patches": [patch]}), &objects), &[]);
}

#[test]
fn a_rule_with_a_typing_error_is_found() {
    let objects = [objects::config_map("default", "settings")];
    let ignoring = |name: &str, field: &str| {
        check(json!({}), json!({"ignore": [{"target": {"name": name}, "fields": [field]}]}), &objects)
    };
    finds(ignoring("setings", "/data/colour"), &["blocked unused-rule"]);
    finds(ignoring("settings", "/data/color"), &["warning unused-rule"]).stderr_has("did you mean `colour`?");
    finds(ignoring("settings", "/data/colour"), &[]);
    finds(ignoring("settings", "/data/added-later"), &[]);
    let ready = json!({"ready": [{"target": {"kind": "Configmap"}, "wait": false}]});
    finds(check(json!({}), ready, &objects), &["blocked unused-rule"]);
}
