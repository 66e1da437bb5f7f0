//! Fails each request of a run in turn, in each of three ways. Whichever fails, nothing protected is lost, success is
//! true, and the next run ends where an undisturbed one does.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::case::Case;
use super::model::Model;
use super::objects;
use crate::api::ApiError;
use crate::inventory;
use crate::manifest::Id;

fn content(live: &Value) -> Value {
    json!({"spec": live["spec"], "data": live["data"], "type": live["type"], "stack": inventory::set_of(live)})
}

fn contents(cluster: &Model) -> BTreeMap<&Id, Value> {
    cluster.objects.iter().map(|(id, live)| (id, content(live))).collect()
}

/// What has been lost of the protected objects. A Secret's values may wait in its backup.
fn losses(case: &Case, before: &Model, after: &Model, may_be_saved: bool) -> Vec<String> {
    let is_lost = |key: &&String| {
        let (id, values) = (objects::id(key), |live: &Value| json!([live["data"], live["spec"]["size"]]));
        let is_saved = || {
            may_be_saved
                && id.is_secret()
                && after.objects.keys().any(|other| other.name.starts_with("lockstep-backup-"))
        };
        after.objects.get(&id).map_or_else(
            || !is_saved(),
            |live| {
                let is_taken = before.other.objects.contains_key(&id) && content(live) != content(&before.objects[&id]);
                is_taken || values(live) != values(&before.objects[&id])
            },
        )
    };
    case.protected.iter().filter(is_lost).map(|key| format!("{key} is lost")).collect()
}

fn faults_of(case: &Case) -> (usize, Vec<String>) {
    let start = case.cluster();
    let mut undisturbed = start.clone();
    let succeeds = case.succeeds(&mut undisturbed);
    let requests = undisturbed.requests.take();
    let mut faults = losses(case, &start, &undisturbed, false);
    if case.plan.trim() != if succeeds { "succeeds" } else { "blocked" } {
        faults.push(format!("undisturbed, it gives\n{}", case.outcome(&mut start.clone())));
    }
    let errors =
        [ApiError::from_reply(403, b""), ApiError::from_reply(500, b""), ApiError::other("the reply was dropped")];
    for (number, request) in requests.iter().enumerate() {
        for error in &errors {
            let mut cluster = start.clone();
            cluster.anomaly = Some((number, error.clone()));
            let has_succeeded = case.succeeds(&mut cluster);
            let mut wrong = losses(case, &start, &cluster, true);
            if has_succeeded && (!succeeds || contents(&cluster) != contents(&undisturbed)) {
                wrong.push("it succeeds, and the cluster is not as the stack says".into());
            }
            cluster.anomaly = None;
            if case.succeeds(&mut cluster) != succeeds || (succeeds && contents(&cluster) != contents(&undisturbed)) {
                wrong.push("the next run does not converge".into());
            }
            wrong.extend(losses(case, &start, &cluster, false));
            wrong.dedup();
            faults.extend(
                wrong.iter().map(|what| format!("if request {number}, `{request}`, gets {:?}: {what}", error.code)),
            );
        }
    }
    (requests.len() * errors.len(), faults.into_iter().map(|fault| format!("{}: {fault}", case.name)).collect())
}

#[test]
fn no_failed_request_loses_anything() {
    let mut table: serde_yaml::Value = serde_yaml::from_str(include_str!("cases/anomaly.yaml")).unwrap();
    table.apply_merge().unwrap();
    let cases: Vec<Case> = serde_yaml::from_value(table).unwrap();
    let (runs, faults): (Vec<usize>, Vec<Vec<String>>) = cases.par_iter().map(faults_of).unzip();
    println!("{} runs with a failed request, in {} scenarios", runs.iter().sum::<usize>(), runs.len());
    assert!(faults.iter().all(Vec::is_empty), "\n{}", faults.concat().join("\n"));
}
