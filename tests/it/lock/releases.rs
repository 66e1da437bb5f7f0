//! What a chart is told of its release, and its hooks.

use serde_json::json;

use super::{run, stack};
use crate::support::Workspace;
use crate::support::git::Repository;

const CHART: &str = "{apiVersion: v2, name: store, version: 1.0.0}";

#[test]
fn a_namespace_from_the_command_line_leaves_the_lock_valid() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "store");
    let template =
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: in-{{ .Release.Namespace }}{{ .Values.ending }}";
    repository.write("chart/Chart.yaml", CHART).write("chart/templates/all.yaml", template).release("v1.0.0");
    let ending = |text: &str| {
        stack(
            &work,
            json!([{"name": "store", "git": repository.url(), "helm": {"chart": "chart", "values": {"ending": text}}}]),
        )
    };
    ending("-one");
    run(&work, "lock").succeeds();
    run(&work, "render -n north").succeeds().stdout_has("in-north-one");
    ending("-two");
    run(&work, "render -n north").exits(3).stderr_has("[stale-lock]");
    run(&work, "lock").succeeds();
    run(&work, "render -n north").succeeds().stdout_has("in-north-two");
}

#[test]
fn a_hook_event_counts_in_any_case_and_an_unknown_one_is_named() {
    let work = Workspace::new();
    let hook = |name: &str, event: &str| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  annotations:\n    helm.sh/hook: {event}\n"
        )
    };
    work.write("chart/Chart.yaml", CHART);
    work.write("chart/templates/all.yaml", hook("loud", "Post-Install") + &hook("lost", "pre-instal"));
    for input in ["chart", "chart/templates/all.yaml"] {
        let rendered = run(&work, &format!("render -f {input}")).succeeds().stdout_has("name: loud");
        rendered.stderr_has("[unknown-hook]").stderr_has("did you mean `pre-install`?");
    }
}
