//! APIs, Namespaces and references, with no cluster.

use serde_json::json;

use super::{check, finds, set, widget, widgets};
use crate::support::objects::{self, object, with};

#[test]
fn every_missing_api_and_namespace_is_listed_at_once() {
    let run = check(&[
        object("certs.example.com/v1", "Issuer", "default", "one"),
        object("certs.example.com/v1", "Issuer", "default", "two"),
        object("certs.example.com/v1", "Certificate", "default", "three"),
        objects::config_map("nowhere", "settings"),
    ]);
    finds(run, &["blocked missing-api", "blocked missing-api", "blocked missing-namespace"])
        .stderr_has("certs.example.com/v1 Certificate")
        .stderr_has("needed by Issuer.certs.example.com/default/two (bundle in)")
        .stderr_has("-n nowhere");
}

#[test]
fn a_version_that_the_incoming_crd_does_not_serve_blocks() {
    let run = check(&[objects::crd("example.com", "Widget"), object("example.com/v2", "Widget", "default", "one")]);
    finds(run, &["blocked missing-api"]).stderr_has("serves v1");
}

#[test]
fn a_misspelt_kind_or_a_forgotten_group_gets_the_right_one() {
    finds(check(&[object("apps/v1", "Deploymnet", "default", "web")]), &["blocked missing-api"])
        .stderr_has("`kind: Deployment`");
    finds(check(&[object("v1", "Deployment", "default", "web")]), &["blocked missing-api"])
        .stderr_has("`apiVersion: apps/v1`");
}

#[test]
fn a_removed_version_names_its_release_and_successor() {
    let run = check(&[object("policy/v1beta1", "PodDisruptionBudget", "default", "web")]);
    finds(run, &["blocked removed-api"]).stderr_has("Kubernetes 1.25").stderr_has("use policy/v1");
}

#[test]
fn an_api_service_provides_its_group() {
    let spec = json!({"group": "example.com", "version": "v1", "service": {"namespace": "default", "name": "api"}});
    let api = with(object("apiregistration.k8s.io/v1", "APIService", "", "v1.example.com"), json!({"spec": spec}));
    let backend = [objects::service("default", "api"), objects::deployment("default", "api")];
    finds(check(&[&backend[..], &[api, widget("example.com", "one", json!({}))]].concat()), &[]);
}

#[test]
fn a_kind_named_inside_a_custom_resource_only_warns() {
    let children = json!([
        {"apiVersion": "apps/v1", "resource": "deployments"},
        {"apiVersion": "example.com/v1", "resource": "widgets"},
        {"apiVersion": "other.example.com/v1", "resource": "gadgets"},
    ]);
    let run =
        check(&[objects::crd("example.com", "Widget"), widget("example.com", "one", json!({"children": children}))]);
    finds(run, &["warning named-api"]).stderr_has("other.example.com/v1 gadgets");
}

#[test]
fn a_missing_secret_warns_unless_something_may_make_it() {
    let volumes = json!([{"name": "tls", "secret": {"secretName": "web-tls"}}]);
    let web = set(objects::deployment("default", "web"), "/spec/template/spec/volumes", volumes);
    finds(check(std::slice::from_ref(&web)), &["warning missing-reference"]).stderr_has("Secret/default/web-tls");

    let issuer = widgets("example.com", json!({"secretName": {"type": "string"}}));
    finds(check(&[web.clone(), issuer, widget("example.com", "one", json!({"secretName": "web-tls"}))]), &[]);

    let rbac = "rbac.authorization.k8s.io/v1";
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]}]});
    let grant = json!({"roleRef": {"kind": "Role", "name": "maker"}, "subjects": [{"kind": "ServiceAccount", "name": "default"}]});
    let role = with(object(rbac, "Role", "default", "maker"), rules);
    finds(check(&[web, role, with(object(rbac, "RoleBinding", "default", "maker"), grant)]), &[]);
}

#[test]
fn a_subscription_floats_unless_its_approval_is_manual() {
    let crd = objects::crd("operators.coreos.com", "Subscription");
    let subscription = object("operators.coreos.com/v1", "Subscription", "default", "hub");
    finds(check(&[crd.clone(), subscription.clone()]), &["blocked floating-subscription"]);
    let automatic = with(subscription.clone(), json!({"spec": {"installPlanApproval": "Automatic"}}));
    finds(check(&[crd.clone(), automatic]), &["warning floating-subscription"]);
    finds(check(&[crd, with(subscription, json!({"spec": {"installPlanApproval": "Manual"}}))]), &[]);
}
