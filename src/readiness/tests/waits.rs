use serde_json::{Value, json};

use super::{verdict, waiting};
use crate::readiness::conditions::unseen;
use crate::readiness::{Verdict, delay, olm, rollout};

#[test]
fn a_route_is_judged_by_the_entries_of_its_present_parents() {
    let entry = |name: &str, status: &str, generation: i64| {
        let accepted = json!({"type": "Accepted", "status": status, "reason": "Why", "observedGeneration": generation});
        json!({"parentRef": {"kind": "Gateway", "namespace": "app", "name": name}, "conditions": [accepted]})
    };
    let of = |parents: Value, entries: &[Value]| {
        let metadata = json!({"namespace": "app", "generation": 2});
        let live = json!({"metadata": metadata, "spec": {"parentRefs": parents}, "status": {"parents": entries}});
        verdict("HTTPRoute.gateway.networking.k8s.io", live)
    };
    let (one, accepted) = (json!([{"name": "a", "sectionName": "web"}]), entry("a", "True", 2));
    assert_eq!(
        of(one.clone(), &[entry("former", "False", 2), entry("a", "False", 1), accepted.clone()]),
        Verdict::Ready
    );
    assert_eq!(of(one.clone(), &[entry("a", "True", 1)]), unseen());
    assert_eq!(of(one, &[entry("a", "False", 2)]), waiting("not Accepted: Why"));
    let two = json!([{"name": "a"}, {"name": "a", "namespace": "other"}]);
    assert_eq!(of(two, &[accepted]), waiting("the Gateway a has not accepted it yet"));
}

#[test]
fn an_available_prometheus_must_also_be_reconciled_and_updated() {
    let of = |reconciled: &str, updated: i64| {
        let conditions = json!([{"type": "Available", "status": "True"}, {"type": "Reconciled", "status": reconciled, "message": "no"}]);
        let status = json!({"conditions": conditions, "replicas": 2, "updatedReplicas": updated});
        verdict("Prometheus.monitoring.coreos.com", json!({"status": status}))
    };
    assert_eq!(of("True", 2), Verdict::Ready);
    assert_eq!(of("True", 1), waiting("1 of 2 pods updated"));
    assert_eq!(of("False", 2), Verdict::Failing("not Reconciled: no".into()));
}

#[test]
fn a_subscription_short_of_its_pin_names_the_step_between() {
    let of = |installed: &str, offered: &str| {
        let spec = json!({"installPlanApproval": "Manual", "startingCSV": "op.v1.10"});
        olm::short_of_pin(&json!({"spec": spec, "status": {"installedCSV": installed, "currentCSV": offered}}))
    };
    let step = "op.v1.8 is installed, and OLM offers op.v1.9 next, not op.v1.10";
    assert_eq!(of("op.v1.8", "op.v1.9"), Some(Verdict::Failing(step.into())));
    assert_eq!(of("op.v1.9", "op.v1.9"), Some(waiting("OLM has not moved from op.v1.9 to op.v1.10 yet")));
    assert_eq!([of("op.v1.10", "op.v1.11"), of("op.v1.11", "op.v1.11")], [None, None]);
}

#[test]
fn only_an_unready_pod_that_the_rollout_would_replace_holds_it_up() {
    let holds_up = |of_set: Value, of_pod: Value| {
        let mut set = json!({"metadata": {"uid": "u"}, "spec": {"replicas": 2}, "status": {"updateRevision": "new"}});
        let labels = json!({"controller-revision-hash": "old"});
        let mut pod = json!({"metadata": {"name": "db-1", "ownerReferences": [{"uid": "u"}], "labels": labels}});
        json_patch::merge(&mut set, &of_set);
        json_patch::merge(&mut pod, &of_pod);
        rollout::holds_up(&set, &pod)
    };
    assert!(holds_up(json!({}), json!({})));
    assert!(!holds_up(json!({}), json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})));
    for of_set in [
        json!({"status": {"updateRevision": "old"}}),
        json!({"metadata": {"uid": "other"}}),
        json!({"metadata": {"generation": 2}}),
        json!({"spec": {"replicas": 1}}),
        json!({"spec": {"ordinals": {"start": 2}}}),
        json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}),
        json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}}),
    ] {
        assert!(!holds_up(of_set.clone(), json!({})), "{of_set}");
    }
}

#[test]
fn a_delay_is_named_and_is_moving_only_if_it_ends_by_itself() {
    let event = |kind: &str, reason: &str| [json!({"type": kind, "reason": reason, "message": "said"})];
    let told = |delay: delay::Delay| (delay.cause, delay.is_moving);
    let of_pod = |status: Value, events: &[Value]| delay::of_pod(&json!({"status": status}), events).map(told);
    let unscheduled = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "full"}]});
    assert_eq!(of_pod(json!({"phase": "Running"}), &event("Warning", "Unhealthy")), Some(("said".into(), false)));
    assert_eq!(of_pod(json!({"phase": "Running"}), &event("Warning", "FailedMount")), None);
    assert_eq!(of_pod(json!({"phase": "Pending"}), &event("Normal", "Pulling")), Some(("said".into(), true)));
    assert_eq!(of_pod(unscheduled.clone(), &event("Normal", "Nominated")), Some(("said".into(), true)));
    assert_eq!(of_pod(unscheduled, &[]), Some(("not scheduled: full".into(), false)));
    let of_claim = |reason| told(delay::of_claim(&json!({"metadata": {"name": "data"}}), &event("Normal", reason)));
    assert_eq!(of_claim("FailedBinding"), ("its claim data is pending: said".into(), false));
    assert!(of_claim("Provisioning").1);
    let of_namespace = |name: &str| {
        let conditions =
            json!([{"type": name, "status": "True", "message": "said"}, {"status": "False", "message": "no"}]);
        delay::of_deletion(&json!({"status": {"conditions": conditions}}))
    };
    assert_eq!(of_namespace("NamespaceDeletionDiscoveryFailure"), "it is held up: said");
    assert_eq!(of_namespace("NamespaceContentRemaining"), "it is being emptied: said");
}
