//! `status` on labelled statuses of real operators, with CRDs that have no schema. Each API group weighs the same.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::shared;
use crate::support::objects::{self, with};
use crate::support::{Cluster, Workspace};

struct Case {
    group: String,
    is_healthy: bool,
    object: Value,
}

/// The rules are worked out on the other groups, so that these show how well they carry over.
fn is_held_back(group: &str) -> bool {
    digest(&SHA256, group.as_bytes()).as_ref()[0] % 5 < 2
}

/// A new object has generation 1, so each generation in its status moves by as much.
fn shift(value: &mut Value, by: i64) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
        Value::Object(map) => {
            for (key, field) in map {
                match field.as_i64().or_else(|| field.as_str()?.parse().ok()) {
                    Some(generation) if key == "observedGeneration" => *field = (generation - by).into(),
                    _ => shift(field, by),
                }
            }
        }
        _ => {}
    }
}

fn cases() -> Vec<Case> {
    let case = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut object = case["object"].clone();
        let by = object["metadata"]["generation"].as_i64().map_or(0, |generation| generation - 1);
        shift(&mut object["status"], by);
        let group = object["apiVersion"].as_str().unwrap().split('/').next().unwrap().into();
        Case { group, is_healthy: case["health"] == "Healthy", object }
    };
    std::fs::read_to_string(shared("statuses/cases.jsonl")).unwrap().lines().map(case).collect()
}

/// What `status` reports of each case. With a `suffix` on its group, no table of known kinds applies.
fn reports(cases: &[Case], suffix: &str) -> Vec<Value> {
    let (cluster, work) = (Cluster::fresh(""), Workspace::new());
    let (mut crds, mut plain, mut statuses) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (position, case) in cases.iter().enumerate() {
        let (group, kind) = (format!("{}{suffix}", case.group), case.object["kind"].as_str().unwrap());
        let approval = json!({"metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}}});
        crds.insert((group.clone(), kind), with(objects::reporting_crd(&group, kind), approval));
        let mut object = objects::object(&format!("{group}/v1"), kind, "default", &format!("case-{position}"));
        plain.push(object.clone());
        object["status"] = case.object["status"].clone();
        statuses.extend(object["status"].is_object().then_some(object));
    }
    work.write("all.yaml", objects::stream(&Vec::from_iter(crds.into_values().chain(plain))));
    work.lockstep("install --name cases -f all.yaml --allow floating-subscription")
        .rehearsing_on(&cluster)
        .run()
        .succeeds();
    let report = cluster.kubectl_command("apply --server-side --subresource status --validate=false -f -");
    report.stdin(objects::stream(&statuses)).run().succeeds();
    let status = work.lockstep("status --name cases -o json").on(&cluster).run().exits(4).json();
    let of_case = |position| {
        let mut all = status["objects"].as_array().unwrap().iter();
        all.find(|report| report["id"].as_str().unwrap().ends_with(&format!("/case-{position}"))).unwrap().clone()
    };
    (0..cases.len()).map(of_case).collect()
}

/// In percent: right, unhealthy called ready, healthy called not ready.
fn score(judged: &[(&Case, &Value)]) -> [f64; 3] {
    let share = |hit: fn(bool, &Value) -> Option<bool>| {
        let mut groups = BTreeMap::<&str, (f64, f64)>::new();
        for (case, report) in judged {
            let Some(is_hit) = hit(case.is_healthy, &report["health"]) else { continue };
            let (hits, all) = groups.entry(&case.group).or_default();
            (*hits, *all) = (*hits + f64::from(is_hit), *all + 1.0);
        }
        100.0 * groups.values().map(|(hits, all)| hits / all).sum::<f64>() / groups.len() as f64
    };
    [
        share(|is_healthy, health| Some(health == if is_healthy { "ready" } else { "not-ready" })),
        share(|is_healthy, health| (!is_healthy).then(|| health == "ready")),
        share(|is_healthy, health| is_healthy.then(|| health == "not-ready")),
    ]
}

/// Asserts the limits for all groups, and those for the groups that are held back.
fn assert_scores(suffix: &str, for_all: [f64; 3], for_held_back: [f64; 3]) {
    let mut cases = cases();
    // No CRD can stand in for CRDs themselves.
    cases.retain(|case| format!("{}{suffix}", case.group) != "apiextensions.k8s.io");
    let reports = reports(&cases, suffix);
    let all = Vec::from_iter(cases.iter().zip(&reports));
    let (held_back, open): (Vec<_>, Vec<_>) = all.iter().partition(|(case, _)| is_held_back(&case.group));
    for (case, report) in &open {
        if report["health"] != if case.is_healthy { "ready" } else { "not-ready" } {
            println!("{} healthy: {}, {}: {}", report["id"], case.is_healthy, report["health"], report["reason"]);
        }
    }
    let [open, held_back, all] = [open, held_back, all].map(|part| score(&part));
    println!("suffix {suffix:?}: open {open:.1?}, held back {held_back:.1?}, all {all:.1?}");
    for (found, limits) in [(all, for_all), (held_back, for_held_back)] {
        assert!(found[0] >= limits[0] && found[1] <= limits[1] && found[2] <= limits[2], "{found:?} for {limits:?}");
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn inference_alone_judges_most_statuses_as_their_operators_mean_them() {
    assert_scores(".example.com", [75.0, 10.0, 3.0], [65.0, 15.0, 5.0]);
}

#[test]
#[ignore = "needs the shared folder"]
fn so_does_status_with_its_table_of_known_kinds() {
    // A Subscription is not ready without its ClusterServiceVersion, which the set does not have.
    assert_scores("", [75.0, 10.0, 4.0], [65.0, 15.0, 5.0]);
}
