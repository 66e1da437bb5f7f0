//! The examples that have a stack file.

use std::path::Path;

use crate::support::workspace::in_repository;
use crate::support::{Run, Workspace, programs};

fn script(example: &str) -> Run {
    let path =
        format!("{}:{}", Path::new(programs::LOCKSTEP).parent().unwrap().display(), programs::search_path().display());
    Workspace::new().command(in_repository(&format!("examples/{example}/run.sh"))).env("PATH", path).run().succeeds()
}

#[test]
fn the_quickstart_is_locked_and_needs_no_network() {
    let work = Workspace::new();
    work.lockstep("check --offline --stack")
        .arg(in_repository("examples/quickstart"))
        .run()
        .succeeds()
        .stdout_has("no findings");
}

#[test]
fn the_metal3_lock_fits_its_stack() {
    let work = Workspace::new();
    let run = work.lockstep("lock --check --offline --stack").arg(in_repository("examples/metal3")).run();
    assert_eq!(run.exits(2).never_says("stale").stderr.matches("--offline forbids fetching").count(), 3);
}

#[test]
fn incident_2_fails_and_is_fixed() {
    script("incident-2-held-back")
        .stdout_has("updated hub 1.4.2")
        .stderr_has("[requires]")
        .stdout_has("held back hub 1.5.0");
}

#[test]
fn incident_4_fails_and_is_fixed() {
    script("incident-4-image-and-commit")
        .stderr_has("[image-pairing]")
        .stderr_has("machines.metal.example.com")
        .stdout_has("pairing matched");
}
