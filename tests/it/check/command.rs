//! Waivers, output, and the names of the checks.

use serde_json::{Value, json};

use super::{finds, set};
use crate::support::Workspace;
use crate::support::objects::{self, object, with};

fn workspace_with(objects: &[Value]) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("in.yaml", objects::stream(objects));
    workspace
}

#[test]
fn a_waiver_drops_its_check_and_no_other() {
    let workspace = workspace_with(&[objects::deployment("shop", "web")]);
    finds(
        workspace.lockstep("check -f in.yaml -o json").run(),
        &["warning unpinned-image", "blocked missing-namespace"],
    );
    finds(workspace.lockstep("check -f in.yaml -o json --allow missing-namespace").run(), &["warning unpinned-image"]);
    workspace
        .lockstep("check -f in.yaml -n shop")
        .run()
        .succeeds()
        .stdout_has("Checked 2 objects in 1 bundle: nothing blocks, 1 warning.");
}

#[test]
fn an_unknown_check_name_is_bad_usage() {
    let workspace = workspace_with(&[objects::namespace("shop")]);
    workspace
        .lockstep("check -f in.yaml --allow service-prot")
        .run()
        .exits(2)
        .stderr_has("did you mean `service-port`?");
}

#[test]
fn what_cannot_work_cannot_be_waived() {
    let workspace = workspace_with(&[object("example.com/v1", "Widget", "default", "one")]);
    workspace.lockstep("check -f in.yaml --allow missing-api").run().exits(3).stderr_has("cannot be waived");
}

#[test]
fn a_cycle_is_reported_with_the_other_findings() {
    let waiting = |name: &str, other: &str| {
        let annotations = json!({"config.kubernetes.io/depends-on": format!("/namespaces/shop/ConfigMap/{other}")});
        with(objects::config_map("shop", name), json!({"metadata": {"annotations": annotations}}))
    };
    finds(
        super::check(&[waiting("one", "two"), waiting("two", "one")]),
        &["blocked cycle", "blocked missing-namespace"],
    );
}

#[test]
fn an_image_with_a_digest_is_pinned() {
    let image = format!("registry.example/app:1.0@sha256:{}", "0".repeat(64));
    let web: Value = set(objects::deployment("default", "web"), "/spec/template/spec/containers/0/image", image.into());
    workspace_with(&[web]).lockstep("check -f in.yaml").run().succeeds().stdout_has("no findings");
}

#[test]
fn under_github_actions_findings_are_annotations_and_manifests_give_no_commands() {
    let workspace = Workspace::new();
    let field = "100%\n::stop-commands::x\n##[error]y";
    workspace.write("a,b.yaml", with(objects::namespace("shop"), json!({field: 1})).to_string());
    let run = workspace.lockstep("check -f a,b.yaml -o json").env("GITHUB_ACTIONS", "true").run().exits(3);
    let commands: Vec<&str> =
        run.stderr.lines().filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect();
    assert_eq!(commands.len(), 1, "{run}");
    assert!(
        commands[0]
            .starts_with("::error file=a%2Cb.yaml,line=1,title=lockstep unknown-field::Namespace/shop: `100%25%0A"),
        "{run}"
    );
    assert_eq!(run.json()["result"], "blocked");
    workspace.lockstep("check -f a,b.yaml").run().exits(3).never_says("::error");
}
