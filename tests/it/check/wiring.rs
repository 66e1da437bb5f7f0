//! From a caller to its Service, port and pods, with no cluster.

use serde_json::{Value, json};

use super::{check, finds, set, widget};
use crate::support::objects::{self, with};

fn hook(service: Value) -> [Value; 3] {
    [objects::webhook("default", "hook", "", "configmaps"), service, objects::deployment("default", "hook")]
}

fn service_with(spec: Value) -> Value {
    with(objects::service("default", "hook"), json!({"spec": spec}))
}

#[test]
fn a_sound_webhook_has_no_findings() {
    finds(check(&hook(service_with(json!({})))), &[]);
}

#[test]
fn a_webhook_with_no_port_needs_443() {
    let ports = json!([{"name": "a", "port": 8443}, {"name": "b", "port": 443, "protocol": "UDP"}]);
    finds(check(&hook(service_with(json!({"ports": ports})))), &["blocked service-port"])
        .stderr_has("calls port 443 of Service/default/hook, which has only port 8443, port 443/UDP");
}

#[test]
fn a_named_target_port_must_exist_and_a_number_need_not() {
    let to = |target: Value| hook(service_with(json!({"ports": [{"port": 443, "targetPort": target}]})));
    finds(check(&to("webhook".into())), &["blocked target-port"]).stderr_has("declares https (8443)");
    finds(check(&to(9443.into())), &["warning target-port"]);
    finds(check(&to(8443.into())), &[]);
}

#[test]
fn a_selector_that_matches_nothing_and_a_missing_service_warn() {
    finds(check(&hook(service_with(json!({"selector": {"app": "hoko"}})))), &["warning service-selector"])
        .stderr_has("app=hoko");
    finds(check(&hook(objects::service("kube-system", "hook"))), &["warning missing-service"])
        .stderr_has("did you mean Service/kube-system/hook?");
}

#[test]
fn a_conversion_webhook_is_followed_too() {
    let mut crd = objects::crd("example.com", "Widget");
    let second = with(crd["spec"]["versions"][0].clone(), json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    let client = json!({"clientConfig": {"service": {"namespace": "default", "name": "hook", "port": 9443}}});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": client});
    finds(check(&[crd, service_with(json!({})), objects::deployment("default", "hook")]), &["blocked service-port"]);
}

#[test]
fn a_url_blocks_in_a_custom_resource_and_warns_in_a_pod() {
    let backend =
        [objects::crd("example.com", "Widget"), service_with(json!({})), objects::deployment("default", "hook")];
    let along = |caller: Value| check(&[&backend[..], &[caller]].concat());
    let calling = |url: &str| widget("example.com", "one", json!({"url": url}));
    finds(along(calling("http://hook.default.svc.cluster.local/sync")), &["blocked service-port"]);
    finds(along(calling("https://hook.default/sync")), &[]);
    finds(along(calling("http://example.com/sync")), &[]);
    finds(along(calling("https://kubernetes.default.svc")), &[]);
    let args = json!(["--backend=http://user:hunter2@hook:81/x"]);
    let client = set(objects::deployment("default", "client"), "/spec/template/spec/containers/0/args", args);
    finds(along(client), &["warning service-port"]).stderr_has("calls port 81").never_says("hunter2");
}

#[test]
fn any_port_of_a_headless_service_may_be_open() {
    let caller = widget("example.com", "one", json!({"url": "http://hook.default:9000"}));
    finds(check(&[objects::crd("example.com", "Widget"), caller, service_with(json!({"clusterIP": "None"}))]), &[]);
}

fn pod_gate(name: &str, webhook: Value) -> Vec<Value> {
    let mut configuration = objects::webhook("default", name, "", "pods");
    json_patch::merge(&mut configuration["webhooks"][0], &webhook);
    vec![configuration, objects::service("default", name), objects::deployment("default", name)]
}

fn exempting(name: &str) -> Value {
    json!({"objectSelector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [name]}]}})
}

#[test]
fn a_webhook_that_matches_its_own_pods_warns() {
    finds(check(&pod_gate("gate", json!({}))), &["warning webhook-deadlock"]).stderr_has("its own pods");
    finds(check(&pod_gate("gate", exempting("gate"))), &[]);
    finds(check(&pod_gate("gate", json!({"failurePolicy": "Ignore"}))), &[]);
}

#[test]
fn two_webhooks_can_block_each_other() {
    let both = [pod_gate("one", exempting("one")), pod_gate("two", exempting("two"))].concat();
    finds(check(&both), &["warning webhook-deadlock"])
        .stderr_has("one.example.com fails closed and matches the pods of Deployment.apps/default/two");
}
