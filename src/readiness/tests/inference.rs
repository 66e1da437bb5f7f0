use std::time::Duration;

use serde_json::{Value, json};

use crate::readiness::words::{Tone, tone};
use crate::readiness::{Change, Expectation, Inference, Prospect, infer, patience};

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// `conditions` are written as `Type=Status/Reason@generation`.
fn live(conditions: &str, fields: &str) -> Value {
    let condition = |text: &str| {
        let (text, generation) = text.split_once('@').unwrap_or((text, ""));
        let (text, reason) = text.split_once('/').unwrap_or((text, ""));
        let (name, status) = text.split_once('=').unwrap();
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": generation.parse::<i64>().ok()})
    };
    let mut status = yaml(&format!("{{{fields}}}"));
    if !conditions.is_empty() {
        status["conditions"] = conditions.split(' ').map(condition).collect();
    }
    json!({"metadata": {"generation": 2}, "status": status})
}

fn name(inference: &Inference) -> String {
    format!("{inference:?}").split('(').next().unwrap().to_lowercase()
}

#[test]
fn words_are_read_in_any_spelling_and_with_their_negations() {
    for (expected, texts) in [
        (Tone::Good, &["ONLINE", "UpToDate", "ProvisioningSucceeded", "NoErrors", "Cluster in healthy state"][..]),
        (Tone::Busy, &["IN_PROGRESS", "Waiting for pods to be ready", "PendingReady", "TLSProvisioning"]),
        (Tone::Lacking, &["NotReady", "not yet available", "OutOfSync", "red"]),
        (Tone::Failed, &["ProgressDeadlineExceeded", "ErrImagePull", "SecretNotFound", "CREATE_FAILED"]),
        (Tone::Doubtful, &["Defragmenting", "Warning"]),
        (Tone::Idle, &["Hibernated", "WaitForFirstConsumer"]),
        (Tone::Neutral, &["", "Blue", "Terror", "é", "A"]),
    ] {
        texts.iter().for_each(|text| assert_eq!(tone(text), expected, "{text}"));
    }
}

#[test]
fn a_status_is_read_by_convention() {
    for (expected, conditions, fields) in [
        ("ready", "Ready=True Active=False BackupSucceeded=False/BackupFailed", ""),
        ("ready", "Available=True Degraded=False Progressing=True/RolloutComplete", ""),
        ("ready", "Synced=True UpdateAvailable=False", ""),
        ("ready", "Ready=False Ready=True", ""),
        ("ready", "Ready=True@2 Provisioned=True@1", ""),
        ("ready", "Ready=False", "phase: Succeeded"),
        ("ready", "", "phase: Running, lastRunStatus: Failed, desiredState: Stopped"),
        ("ready", "", "ready: true"),
        ("ready", "Ready=True", "tlsStatus: Pending"),
        ("ready", "", "replicas: 2, readyReplicas: 2"),
        ("ready", "", "health: {status: Healthy}"),
        ("ready", "", "routers: [{conditions: [{type: Admitted, status: 'True'}]}]"),
        ("progressing", "Ready=False", "phase: Running"),
        ("progressing", "Ready=Unknown/SecretNotFound", ""),
        ("progressing", "Ready=True Reconciling=True/Upgrading", ""),
        ("progressing", "Synced=False", ""),
        ("progressing", "NotReady=True/Creating", ""),
        ("progressing", "Degraded=True/PodsNotReady", ""),
        ("progressing", "Degraded=True Progressing=True", ""),
        ("progressing", "Ready=False/Installing@2", "observedGeneration: 1"),
        ("progressing", "", "clusterState: Provisioning"),
        ("progressing", "", "replicas: 3, readyReplicas: 1"),
        ("failing", "", "phase: Failed"),
        ("failing", "Ready=False/InstallFailed Reconciling=True/Retrying", ""),
        ("failing", "Ready=True Synced=False/ReconcileError", ""),
        ("failing", "Stalled=True", ""),
        ("failing", "Degraded=True", ""),
        ("failing", "Succeeded=False", ""),
        ("failing", "Available=True Progressing=False/DeadlineExceeded", ""),
        ("failing", "", "failureMessage: no quota"),
        ("failing", "", "zones: {east: {state: Accepted}, west: {state: Rejected}}"),
        ("doubtful", "Applied=True CacheReady=False", ""),
        ("doubtful", "Ready=True Degraded=True", ""),
        ("doubtful", "Available=True", "replicas: 3, readyReplicas: 3, updatedReplicas: 1"),
        ("doubtful", "", "runs: [{state: Failed}]"),
        ("outdated", "Ready=True", "observedGeneration: 1"),
        ("outdated", "Ready=True@1", ""),
        ("outdated", "", "phase: Failed, observedGeneration: '1'"),
        ("idle", "Ready=False/Suspended", ""),
        ("idle", "Ready=False", "phase: Paused"),
        ("silent", "Scheduled=True", ""),
        ("silent", "", "phase: Blue, url: Failed, history: [{state: Failed}]"),
        ("silent", "", "conditions: 7, phase: [{}], replicas: many"),
        ("silent", "", ""),
    ] {
        let found = infer(&live(conditions, fields), &Expectation::default());
        assert_eq!(name(&found), expected, "{conditions} {fields}: {found:?}");
    }
}

#[test]
fn the_operator_is_quoted_and_a_message_decides_only_where_no_reason_does() {
    let of = |fields: &str| infer(&live("", fields), &Expectation::default());
    assert_eq!(of("phase: Failed, message: disk full"), Inference::Failing("phase is Failed: disk full".into()));
    let unready = |reason: &str| {
        of(&format!("conditions: [{{type: Ready, status: 'False', reason: '{reason}', message: cannot connect}}]"))
    };
    assert_eq!(unready(""), Inference::Failing("Ready is False: cannot connect".into()));
    assert_eq!(unready("Starting"), Inference::Progressing("Ready is False (Starting): cannot connect".into()));
}

fn expectation(version: &str, status: &str) -> Expectation {
    Expectation::of(&yaml(&format!("{{{version}}}")), &json!({"properties": {"status": yaml(status)}}))
}

const REPORTS: &str = "subresources: {status: {}}";
const SHOWS: &str = r#"subresources: {status: {}}, additionalPrinterColumns:
  [{name: Ready, jsonPath: '.status.conditions[?(@.type=="Serving")].status'}]"#;

#[test]
fn a_crd_tells_which_status_will_come() {
    for (version, status, prospect) in [
        ("", "null", Prospect::None),
        (REPORTS, "properties: {bindings: {}}", Prospect::None),
        (REPORTS, "x-kubernetes-preserve-unknown-fields: true", Prospect::Possible),
        ("", "properties: {phase: {}}", Prospect::Possible),
        (SHOWS, "null", Prospect::Promised),
    ] {
        assert_eq!(expectation(version, status).prospect, prospect, "{version} {status}");
    }
    for (expected, version, status, conditions, fields) in [
        ("doubtful", SHOWS, "null", "Synced=True", ""),
        ("progressing", SHOWS, "null", "Ready=True Serving=False", ""),
        ("silent", REPORTS, "{default: {}, properties: {phase: {default: Pending}}}", "", "phase: Pending"),
        ("progressing", REPORTS, "properties: {readyReplicas: {}}", "", "replicas: 1"),
        ("ready", "", "null", "Ready=True", "observedGeneration: 1"),
    ] {
        assert_eq!(name(&infer(&live(conditions, fields), &expectation(version, status))), expected, "{fields}");
    }
}

#[test]
fn only_a_status_that_shows_work_or_failure_is_waited_for_without_a_limit() {
    let (possible, promised) = (expectation(REPORTS, "properties: {phase: {}}"), expectation(SHOWS, "null"));
    let seconds = |written: Option<&Value>, now: &Value, expected: &Expectation| {
        let change = written.map(|written| Change { finalizers: &[], written });
        patience(&infer(now, expected), now, expected, change).as_ref().map(Duration::as_secs)
    };
    let (new, claimed) = (json!({}), json!({"metadata": {"finalizers": ["example.com/clean-up"]}}));
    let (ready, touched) = (live("Ready=True", ""), json!({"metadata": {"resourceVersion": "2"}}));
    assert_eq!(seconds(Some(&new), &claimed, &Expectation::default()), Some(0));
    assert_eq!(seconds(None, &claimed, &promised), Some(0));
    assert_eq!(seconds(Some(&new), &new, &promised), Some(2));
    assert_eq!(seconds(Some(&new), &claimed, &possible), Some(30));
    assert_eq!(seconds(Some(&new), &touched, &possible), Some(2));
    assert_eq!(seconds(Some(&new), &touched, &promised), Some(60));
    assert_eq!(seconds(Some(&new), &ready, &possible), Some(0));
    assert_eq!(seconds(Some(&ready), &ready, &possible), Some(2));
    assert_eq!(seconds(None, &live("Ready=True@1", ""), &possible), Some(60));
    assert_eq!(seconds(None, &live("Ready=False", ""), &possible), None);
}

#[test]
fn a_failure_counts_even_with_no_replicas() {
    let judged =
        |phase: &str| infer(&json!({"spec": {"replicas": 0}, "status": {"phase": phase}}), &Expectation::default());
    assert!(matches!(judged("Failed"), Inference::Failing(_)));
    assert_eq!(judged("Pending"), Inference::Idle);
}
