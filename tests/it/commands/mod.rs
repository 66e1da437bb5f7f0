//! Snapshots of what each command does: its exit code, stdout and stderr.

mod cluster;
mod offline;
mod project;
mod transcript;

use serde_json::json;

use crate::install::annotated;
use crate::support::Workspace;
use crate::support::objects::{self, object, with};

/// Writes and locks a stack in which `name` is also the namespace, and part of the API group.
///
/// Each object waits for the one before it, so progress has only one possible order.
fn write_stack(work: &Workspace, name: &str) {
    let group = format!("{name}.example.com");
    let after = |object, other: String| annotated(object, "config.kubernetes.io/depends-on", &other);
    let crd = format!("apiextensions.k8s.io/CustomResourceDefinition/widgets.{group}");
    let secret = with(object("v1", "Secret", name, "login"), json!({"stringData": {"password": "first-password"}}));
    let mut deployment = objects::deployment(name, "operator");
    let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
    container["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
    container["image"] = format!("registry.example/operator:1.0@sha256:{}", "1".repeat(64)).into();
    let operator = [
        objects::namespace(name),
        after(objects::reporting_crd(&group, "Widget"), format!("/Namespace/{name}")),
        after(secret, crd),
        after(objects::config_map(name, "settings"), format!("/namespaces/{name}/Secret/login")),
        deployment,
    ];
    let widget = with(object(&format!("{group}/v1"), "Widget", name, "first"), json!({"spec": {"size": 1}}));
    let site = after(widget, format!("apps/namespaces/{name}/Deployment/operator"));
    work.write("operator.yaml", objects::stream(&operator));
    work.write("site.yaml", objects::stream(&[site]));
    let bundles = "  - {name: operator, manifests: operator.yaml}\n  - {name: site, manifests: site.yaml}\n";
    work.write("lockstep.yaml", format!("name: {name}\nbundles:\n{bundles}"));
    work.lockstep("lock --skip-images").run().succeeds();

    work.write("broken.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: [\n");
    work.write("unserved.yaml", objects::stream(&[object("unserved.example.com/v1", "Gadget", "default", "lost")]));
    let twice = objects::config_map("default", "twice");
    work.write("conflict.yaml", objects::stream(&[twice.clone(), with(twice, json!({"data": {"colour": "red"}}))]));
}

#[track_caller]
fn edit(work: &Workspace, file: &str, old: &str, new: &str) {
    let text = work.read(file);
    assert!(text.contains(old), "{file} has no `{old}`");
    work.write(file, text.replace(old, new));
}

/// Changes a setting and a password, and replaces the custom resource with one of another name.
fn change_stack(work: &Workspace) {
    edit(work, "operator.yaml", "blue", "green");
    edit(work, "operator.yaml", "first-password", "second-password");
    edit(work, "site.yaml", "first", "second");
}
