mod inference;
mod waits;

use serde_json::{Value, json};

use super::conditions::unseen;
use super::trouble::{self, Cause, Health, Outlook, Trouble};
use super::*;
use crate::manifest::Json;
use crate::stack::ReadyWhen;

fn verdict(kind: &str, live: Value) -> Verdict {
    judge(&format!("{kind}/app/one").parse().unwrap(), &live, None)
}

fn waiting(reason: &str) -> Verdict {
    Verdict::Waiting(reason.into())
}

fn workload(spec: Value, mut status: Value) -> Value {
    status["observedGeneration"] = 2.into();
    json!({"metadata": {"generation": 2}, "spec": spec, "status": status})
}

#[test]
fn a_deployment_is_ready_once_only_new_pods_are_left() {
    let with = |status| verdict("Deployment.apps", workload(json!({"replicas": 2}), status));
    assert_eq!(
        with(json!({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 2})),
        waiting("1 of 2 pods updated")
    );
    assert_eq!(
        with(json!({"replicas": 3, "updatedReplicas": 2, "availableReplicas": 2})),
        waiting("1 of the old pods not replaced yet")
    );
    assert_eq!(with(json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2})), Verdict::Ready);
    let outdated = json!({"metadata": {"generation": 3}, "status": {"observedGeneration": 2, "updatedReplicas": 1, "availableReplicas": 1}});
    assert_eq!(verdict("Deployment.apps", outdated), unseen());
}

#[test]
fn pods_that_an_update_strategy_holds_back_are_not_waited_for() {
    let status = json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 1});
    let with = |strategy| {
        verdict("StatefulSet.apps", workload(json!({"replicas": 3, "updateStrategy": strategy}), status.clone()))
    };
    assert_eq!(with(json!({})), waiting("1 of 3 pods updated"));
    assert_eq!(with(json!({"rollingUpdate": {"partition": 2}})), Verdict::Ready);
    assert_eq!(with(json!({"type": "OnDelete"})), Verdict::Ready);
    let nodes = json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 1});
    assert_eq!(verdict("DaemonSet.apps", workload(json!({}), nodes)), waiting("1 of 2 pods ready"));
}

#[test]
fn widely_used_apis_have_rules() {
    let holds = |name: &str| json!({"conditions": [{"type": name, "status": "True", "observedGeneration": 2}]});
    for (kind, status) in [
        ("Certificate.cert-manager.io", holds("Ready")),
        ("Prometheus.monitoring.coreos.com", holds("Available")),
        ("Gateway.gateway.networking.k8s.io", holds("Accepted")),
        ("HTTPRoute.gateway.networking.k8s.io", json!({"parents": [holds("Accepted")]})),
        ("APIService.apiregistration.k8s.io", holds("Available")),
    ] {
        let at = |generation: i64, status: &Value| {
            verdict(
                kind,
                json!({"metadata": {"generation": generation}, "spec": {"parentRefs": [{}]}, "status": status}),
            )
        };
        assert_eq!((at(2, &status), at(3, &status)), (Verdict::Ready, unseen()), "{kind}");
        assert!(matches!(at(2, &Value::Null), Verdict::Waiting(_)), "{kind}");
    }
    assert_eq!(awaits(&"Certificate.other.io/app/one".parse().unwrap(), None), Awaits::Inferred);
}

#[test]
fn a_hash_in_place_of_a_generation_says_nothing() {
    let live = json!({"metadata": {"generation": 9}, "status": {"observedGeneration": "5b6d8f", "conditions": [{"type": "Up", "status": true}]}});
    assert_eq!(
        judge(&"Rollout.x.io/app/one".parse().unwrap(), &live, Some(&ReadyWhen::Condition("Up".into()))),
        Verdict::Ready
    );
}

/// A pod and its events, recorded from a real kubelet.
fn recorded(state: &str) -> Health {
    let text = std::fs::read(format!("{}/tests/states/{state}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let recorded: Value = serde_json::from_slice(&text).unwrap();
    trouble::of_pod(&recorded["pod"], Some(recorded["events"].items()))
}

fn trouble_in(state: &str) -> Trouble {
    let Health::Troubled(trouble) = recorded(state) else { panic!("{state} is no trouble") };
    trouble
}

#[test]
fn real_pod_states_are_told_apart() {
    for (state, cause, words) in [
        ("crash-loop", Cause::Crash, "crashes with exit code 1"),
        ("job-failed", Cause::Crash, "crashes with exit code 3"),
        ("out-of-memory", Cause::OutOfMemory, "runs out of memory"),
        ("image-not-found", Cause::NoSuchImage, "busybox:nope"),
        ("missing-secret-variable", Cause::Setup, "secret \"absent\" not found"),
        ("missing-secret-volume", Cause::Setup, "secret \"absent\" not found"),
        ("unschedulable", Cause::Scheduling, "didn't match Pod's node affinity"),
    ] {
        let trouble = trouble_in(state);
        assert!(trouble.cause == cause && trouble.said().contains(words), "{state}: {trouble:?}");
    }
}

#[test]
fn only_what_nothing_can_cure_is_final() {
    let is_final = |state, quiet: Option<u64>, has_unseen_work| {
        trouble::is_final(
            &trouble_in(state),
            Outlook { quiet: quiet.map(std::time::Duration::from_secs), has_recurred: false, has_unseen_work },
        )
    };
    assert!(is_final("image-not-found", None, true));
    assert!(
        !is_final("crash-loop", None, false)
            && !is_final("crash-loop", Some(5), false)
            && is_final("crash-loop", Some(310), false)
    );
    assert!(is_final("missing-secret-volume", Some(30), false) && !is_final("missing-secret-volume", Some(30), true));
}

#[test]
fn a_pod_is_not_unschedulable_while_a_node_is_on_its_way() {
    let pod = json!({"status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}});
    assert_eq!(trouble::of_pod(&pod, Some(&[json!({"reason": "TriggeredScaleUp"})])), Health::Starting);
    assert_eq!(trouble::of_pod(&pod, None), Health::Starting);
    assert!(matches!(trouble::of_pod(&pod, Some(&[])), Health::Troubled(_)));
}

#[test]
fn only_the_default_account_may_be_missing_without_trouble() {
    let lacking = |account: &str| {
        let message = format!("error looking up service account a/{account}: serviceaccount \"{account}\" not found");
        super::trouble::of_workload(&json!({}), &[json!({"reason": "FailedCreate", "message": message})]).is_some()
    };
    assert!(lacking("web") && !lacking("default"));
}
