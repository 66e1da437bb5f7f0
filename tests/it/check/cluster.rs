//! The checks that read a cluster.

use serde_json::{Value, json};

use super::stack_file::stack;
use super::{finds, set, widget, widgets};
use crate::support::objects::{self, with};
use crate::support::{Cluster, Run, Workspace, unique};

fn lockstep(cluster: &Cluster, words: &str, objects: &[Value]) -> Run {
    let workspace = Workspace::new();
    workspace.write("in.yaml", objects::stream(objects));
    workspace.lockstep(&format!("{words} -f in.yaml -o json --allow unpinned-image")).on(cluster).run()
}

fn plan(cluster: &Cluster, objects: &[Value]) -> Run {
    lockstep(cluster, &format!("plan --name {}", unique("plan")), objects)
}

fn group() -> String {
    format!("{}.example.com", unique("check"))
}

fn establish(cluster: &Cluster, crd: &Value) {
    cluster.apply_objects(std::slice::from_ref(crd));
    cluster.wait_for_crd(crd["metadata"]["name"].as_str().unwrap());
}

/// A CRD that lockstep has installed, with `instances` that someone else made.
struct Installed {
    cluster: Cluster,
    name: String,
}

impl Installed {
    fn new(crd: &Value, instances: &[Value]) -> Self {
        let installed = Self { cluster: Cluster::shared(), name: unique("crd") };
        installed.run("install", crd).succeeds();
        if !instances.is_empty() {
            installed.cluster.apply_objects(instances);
        }
        installed
    }

    fn run(&self, command: &str, crd: &Value) -> Run {
        lockstep(&self.cluster, &format!("{command} --name {}", self.name), std::slice::from_ref(crd))
    }
}

#[test]
fn an_api_that_only_the_cluster_has_warns() {
    let (cluster, group) = (Cluster::shared(), group());
    establish(&cluster, &objects::crd(&group, "Widget"));
    let workspace = stack(json!({}), json!({}), &[widget(&group, "one", json!({}))]);
    finds(workspace.lockstep("plan -o json").on(&cluster).run(), &["warning undeclared-api"]);
    finds(workspace.lockstep("check -o json").run(), &["blocked missing-api"]);
}

#[test]
fn an_assumed_api_that_the_cluster_lacks_blocks() {
    let (cluster, group) = (Cluster::shared(), group());
    let workspace =
        stack(json!({"assumes": [format!("{group}/v1/Widget")]}), json!({}), &[widget(&group, "one", json!({}))]);
    finds(workspace.lockstep("install -o json").on(&cluster).run(), &["blocked missing-api"]).stderr_has("`assumes`");
    assert_eq!(cluster.audit().writes(), []);
}

#[test]
fn a_custom_resource_is_checked_against_the_clusters_crd() {
    let (cluster, group) = (Cluster::shared(), group());
    establish(&cluster, &widgets(&group, json!({"size": {"type": "integer"}})));
    finds(plan(&cluster, &[widget(&group, "one", json!({"sise": 1}))]), &["blocked unknown-field"])
        .stderr_has("did you mean `size`?");
}

#[test]
fn a_live_service_is_checked_as_the_live_patches_will_leave_it() {
    let (cluster, group) = (Cluster::shared(), group());
    let namespace = cluster.namespace("wiring");
    cluster.apply_objects(&[with(objects::service(&namespace, "hook"), json!({"spec": {"ports": [{"port": 65535}]}}))]);
    let objects = [
        objects::crd(&group, "Widget"),
        widget(&group, "one", json!({"url": format!("http://hook.{namespace}/sync")})),
    ];
    finds(plan(&cluster, &objects), &["blocked service-port"]).stderr_has("only port 65535").stderr_has("`live: true`");

    let target = json!({"kind": "Service", "namespace": namespace, "name": "hook"});
    let patch = json!({"target": target, "merge": {"spec": {"ports": [{"port": 80}]}}, "live": true});
    finds(stack(json!({}), json!({"patches": [patch]}), &objects).lockstep("plan -o json").on(&cluster).run(), &[]);
}

#[test]
fn a_dead_webhook_blocks_what_it_would_reject_unless_the_run_brings_its_backend() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("dead");
    cluster.apply_objects(&[objects::webhook(&namespace, "hook", "", "secrets")]);
    let secret = objects::object("v1", "Secret", &namespace, "login");
    finds(plan(&cluster, std::slice::from_ref(&secret)), &["blocked dead-webhook"]).stderr_has("does not exist");
    finds(plan(&cluster, &[objects::config_map(&namespace, "settings")]), &[]);

    cluster.apply_objects(&[objects::service(&namespace, "hook")]);
    finds(plan(&cluster, std::slice::from_ref(&secret)), &["blocked dead-webhook"]).stderr_has("no ready pod");
    finds(plan(&cluster, &[secret, objects::deployment(&namespace, "hook")]), &[]);
    assert_eq!(cluster.audit().writes(), []);
}

#[test]
fn a_dead_webhook_on_updates_does_not_block_a_create() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("dead");
    cluster.apply_objects(&[set(
        objects::webhook(&namespace, "hook", "", "secrets"),
        "/webhooks/0/rules/0/operations",
        json!(["UPDATE"]),
    )]);
    finds(plan(&cluster, &[objects::object("v1", "Secret", &namespace, "login")]), &[]);
}

#[test]
fn dropping_a_stored_version_blocks_if_no_version_is_shared_and_the_hint_works() {
    let group = group();
    let first = objects::crd(&group, "Widget");
    let version = |name: &str, storage: bool| {
        with(first["spec"]["versions"][0].clone(), json!({"name": name, "storage": storage}))
    };
    let having = |versions: Value| set(first.clone(), "/spec/versions", versions);
    let installed = Installed::new(&first, &[widget(&group, "one", json!({}))]);

    let (last, before) = (having(json!([version("v2", true)])), installed.cluster.audit());
    finds(installed.run("install", &last), &["blocked crd-stored-version"]).stderr_has("serves both v1 and v2");
    assert_eq!(installed.cluster.audit().since(&before).writes(), []);

    installed.run("install", &having(json!([version("v1", false), version("v2", true)]))).succeeds();
    installed.run("install", &last).succeeds();
}

#[test]
fn a_harmless_crd_change_raises_nothing() {
    let group = group();
    let (text, mode) = (json!({"type": "string"}), json!({"type": "string", "default": "on"}));
    let old = widgets(&group, json!({"size": {"type": "integer", "description": "old"}, "unused": text, "mode": mode}));
    let installed = Installed::new(&old, &[widget(&group, "one", json!({"size": 1}))]);
    let tls = json!({"type": "object", "required": ["key"], "properties": {"key": text}});
    finds(
        installed.run("plan", &widgets(&group, json!({"size": {"type": "number", "description": "new"}, "tls": tls}))),
        &[],
    );
}

#[test]
fn live_objects_decide_whether_a_change_breaks() {
    let group = group();
    let text = json!({"type": "string"});
    let installed =
        Installed::new(&widgets(&group, json!({"host": text})), &[widget(&group, "one", json!({"host": "A"}))]);
    let removed = widgets(&group, json!({"hostname": text}));
    finds(installed.run("plan", &removed), &["blocked crd-field-in-use"])
        .stderr_has(&format!("spec.host is removed, and is set in Widget.{group}/default/one"));
    finds(installed.run("plan --allow crd-field-in-use", &removed), &[]);
    finds(installed.run("plan", &widgets(&group, json!({"host": {"type": "integer"}}))), &["blocked crd-field-in-use"]);
    let tightened = widgets(&group, json!({"host": {"type": "string", "pattern": "^[a-z]+$"}}));
    finds(installed.run("plan", &tightened), &["warning crd-tightened"]).stderr_has("no longer fit");
}

#[test]
fn a_downgrade_blocks_and_so_does_a_new_scope() {
    let crd = objects::crd(&group(), "Widget");
    let stamped = |release: &str| {
        with(crd.clone(), json!({"metadata": {"annotations": {"example.com/bundle-version": release}}}))
    };
    let installed = Installed::new(&stamped("v1.10.0"), &[]);
    finds(installed.run("plan", &stamped("v1.9.0")), &["blocked crd-downgrade"]).stderr_has("from 1.10.0 to 1.9.0");
    finds(installed.run("plan", &stamped("v1.11.0")), &[]);
    installed.run("plan", &set(stamped("v1.10.0"), "/spec/scope", "Cluster".into())).exits(3).stderr_has("[crd-scope]");
}
