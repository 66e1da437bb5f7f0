//! Files that a released lockstep wrote or read must keep their meaning. Add samples here, and change none.

use crate::support::Workspace;
use crate::support::git::Repository;
use crate::support::workspace::in_repository;

#[test]
fn stack_format_1_and_lock_format_1_still_render_the_same() {
    let (work, sample) = (Workspace::new(), in_repository("tests/formats/1"));
    let repository = Repository::new(&work, "operator");
    repository.copy(&sample.join("upstream"), "deploy").publish_as("file:///example/operator");

    let output = work.lockstep("render -o json --stack").arg(&sample).run().succeeds().stdout;
    let objects = |text: &str| {
        let mut all = serde_json::from_str::<serde_json::Value>(text).unwrap()["objects"].as_array().unwrap().clone();
        all.sort_by_key(ToString::to_string);
        all
    };
    assert_eq!(objects(&output), objects(&std::fs::read_to_string(sample.join("rendered.json")).unwrap()));
}

#[test]
fn lock_format_2_still_renders_the_same() {
    let (work, sample) = (Workspace::new(), in_repository("tests/formats/2"));
    let repository = Repository::new(&work, "operator");
    repository.copy(&sample.join("upstream"), "deploy").publish_as("file:///example/operator");
    repository.write("deploy/operator.yaml", "moved on").commit();

    let output = work.lockstep("render --stack").arg(&sample).run().succeeds().stdout_has("image: injected\n");
    output.stdout_has(&format!("mirror.example/agent:v1@sha256:{}", "a".repeat(64)));
}
