//! The checks: with no cluster through `check`, and against a real one through `plan` and `install`.

mod apis;
mod cluster;
mod command;
mod content;
mod examples;
mod stack_file;
mod wiring;

use serde_json::{Value, json};

use crate::support::objects::{self, with};
use crate::support::{Run, Workspace};

/// `check -o json` on one file, `in.yaml`. Test images have no digests, so that warning is waived.
fn check_text(manifests: &str) -> Run {
    let workspace = Workspace::new();
    workspace.write("in.yaml", manifests);
    workspace.lockstep("check -f in.yaml -o json --allow unpinned-image").run()
}

fn check(objects: &[Value]) -> Run {
    check_text(&objects::stream(objects))
}

/// Each finding of a JSON result, as `blocked service-port`.
pub fn findings(run: &Run) -> Vec<String> {
    let word = |finding: &Value, key: &str| finding[key].as_str().unwrap_or_default().to_owned();
    let all = run.json()["findings"].as_array().unwrap().clone();
    all.iter().map(|finding| format!("{} {}", word(finding, "severity"), word(finding, "check"))).collect()
}

/// The findings are exactly these, and the exit code is the one that they mean.
#[track_caller]
pub fn finds(run: Run, expected: &[&str]) -> Run {
    assert_eq!(findings(&run), expected, "{run}");
    run.exits(if expected.iter().any(|finding| finding.starts_with("blocked")) { 3 } else { 0 })
}

/// A CRD for `Widget`, with these `properties` under `spec`.
pub fn widgets(group: &str, properties: Value) -> Value {
    let mut crd = objects::crd(group, "Widget");
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    crd
}

pub fn widget(group: &str, name: &str, spec: Value) -> Value {
    with(objects::object(&format!("{group}/v1"), "Widget", "default", name), json!({"spec": spec}))
}

/// The object with the value at a JSON pointer replaced, or added to its map.
pub fn set(mut object: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    object.pointer_mut(parent).unwrap()[key] = value;
    object
}
