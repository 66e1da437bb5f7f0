//! Table tests: each case in `cases/` gives a stack and a cluster as YAML, and the exact plan.

mod anomaly;
mod case;
mod model;
mod objects;
mod run;

use case::Case;

fn run(table: &str) {
    let mut wrong = Vec::new();
    for case in serde_yaml::from_str::<Vec<Case>>(table).unwrap() {
        let found = case.outcome(&mut case.cluster());
        if found != case.plan {
            wrong.push(format!("- name: {}\n--- expected\n{}--- found\n{found}--- end", case.name, case.plan));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn steps() {
    run(include_str!("cases/steps.yaml"));
}

#[test]
fn jobs() {
    run(include_str!("cases/jobs.yaml"));
}

#[test]
fn ownership() {
    run(include_str!("cases/ownership.yaml"));
}

#[test]
fn moving() {
    run(include_str!("cases/moving.yaml"));
}

#[test]
fn guards() {
    run(include_str!("cases/guards.yaml"));
}

#[test]
fn retention() {
    run(include_str!("cases/retention.yaml"));
}

#[test]
fn cycles() {
    run(include_str!("cases/cycles.yaml"));
}

#[test]
fn crds() {
    run(include_str!("cases/crds.yaml"));
}

#[test]
fn patches() {
    run(include_str!("cases/patches.yaml"));
}

#[test]
fn inventory() {
    run(include_str!("cases/inventory.yaml"));
}

#[test]
fn second_look() {
    run(include_str!("cases/second_look.yaml"));
}

#[test]
fn history() {
    run(include_str!("cases/history.yaml"));
}
