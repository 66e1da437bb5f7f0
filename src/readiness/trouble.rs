//! Why a workload's pods do not become ready, and when that is certain enough to fail a run.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::conditions::{condition, explanation, is_true};
use crate::manifest::{Gvk, Id, Json};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It is being scheduled, pulled or started, or is a task at work.
    Starting,
    /// It runs, and is not ready.
    Unready,
    Troubled(Trouble),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub cause: Cause,
    pub message: String,
    /// The termination message of a container that has crashed.
    pub last_words: String,
    /// Empty if the trouble is not one container's.
    pub container: String,
    pub restarts: u64,
    /// Whether the log that tells is the one of the container's previous run.
    pub is_restarted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The registry has answered that there is no such image, or the name is none.
    NoSuchImage,
    ImagePull,
    Crash,
    OutOfMemory,
    /// A Secret, a ConfigMap or a volume is missing, or the container cannot be created.
    Setup,
    Scheduling,
    Quota,
    /// Admission refuses its pods.
    Refused,
    Deadline,
}

impl Trouble {
    pub fn said(&self) -> String {
        if self.last_words.is_empty() { self.message.clone() } else { format!("{}: {}", self.message, self.last_words) }
    }
}

impl Cause {
    pub fn hint(self) -> &'static str {
        match self {
            Self::NoSuchImage => "correct the image's name or tag, or push it",
            Self::ImagePull => "check that the nodes can reach the registry, and the pod's imagePullSecrets",
            Self::Crash => "mend what the log complains of, and run again",
            Self::OutOfMemory => "raise the container's memory limit",
            Self::Setup => "add what is missing to the stack, or create it",
            Self::Scheduling => "add capacity, or relax the pod's requests, selectors or tolerations",
            Self::Quota => "raise the quota, or lower the pod's requests",
            Self::Refused => "change the pod template, or the policy that refuses it",
            Self::Deadline => "`kubectl describe` on its pods may say more",
        }
    }
}

fn trouble(cause: Cause, message: String) -> Trouble {
    Trouble { cause, message, last_words: String::new(), container: String::new(), restarts: 0, is_restarted: false }
}

/// The event that was last seen.
pub fn latest(events: &[Value]) -> &Value {
    let time = |event: &&Value| {
        event["series"]["lastObservedTime"]
            .text_or(event["lastTimestamp"].text_or(event["eventTime"].text()))
            .to_owned()
    };
    events.iter().max_by_key(time).unwrap_or(&Value::Null)
}

/// Whether an event is an autoscaler's word that it is adding a node for a pod.
pub fn announces_node(event: &Value) -> bool {
    matches!(event["reason"].text(), "TriggeredScaleUp" | "Nominated")
}

/// `events` is None if they were not read. Then it is unknown whether a node is coming.
pub fn of_pod(pod: &Value, events: Option<&[Value]>) -> Health {
    let status = &pod["status"];
    let mut containers = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    if let Some(found) = containers.find_map(of_container) {
        return Health::Troubled(found);
    }
    let scheduled = condition(status, "PodScheduled");
    let node_is_coming = events.is_none_or(|events| events.iter().any(announces_node));
    // A claim that is being provisioned holds a pod up in the same way, and for as long as that takes.
    if scheduled["reason"] == "Unschedulable"
        && !node_is_coming
        && !explanation(scheduled).contains("unbound immediate")
    {
        return Health::Troubled(trouble(
            Cause::Scheduling,
            format!("cannot be scheduled: {}", explanation(scheduled)),
        ));
    }
    let last = latest(events.unwrap_or_default());
    match status["phase"].text() {
        "Pending" if last["reason"] == "FailedMount" && last["message"].text().contains("not found") => {
            Health::Troubled(trouble(Cause::Setup, format!("cannot start: {}", last["message"].text())))
        }
        "Running" if pod["spec"]["restartPolicy"] == "Always" => Health::Unready,
        _ => Health::Starting,
    }
}

fn of_container(status: &Value) -> Option<Trouble> {
    let (state, restarts) = (&status["state"], status["restartCount"].as_u64().unwrap_or(0));
    let said = state["waiting"]["message"].text_or(state["waiting"]["reason"].text());
    let is_restarted = state["terminated"].is_null();
    let ended = if is_restarted { &status["lastState"]["terminated"] } else { &state["terminated"] };
    let has_crashed = state["waiting"]["reason"] == "CrashLoopBackOff" || (!is_restarted && ended["exitCode"] != 0);
    let (cause, what) = match state["waiting"]["reason"].text() {
        "InvalidImageName" | "ErrImageNeverPull" => (Cause::NoSuchImage, format!("has no image to run: {said}")),
        "ErrImagePull" | "ImagePullBackOff" => {
            let is_absent = said.contains(": not found") || said.contains("manifest unknown");
            (if is_absent { Cause::NoSuchImage } else { Cause::ImagePull }, format!("cannot pull its image: {said}"))
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            (Cause::Setup, format!("cannot start: {said}"))
        }
        _ if has_crashed && ended["reason"] == "OOMKilled" => (Cause::OutOfMemory, "runs out of memory".into()),
        _ if has_crashed => (
            Cause::Crash,
            format!(
                "crashes with exit code {}",
                ended["exitCode"].as_i64().map_or("unknown".into(), |code| code.to_string())
            ),
        ),
        _ => return None,
    };
    let container: String = status["name"].text().into();
    Some(Trouble {
        cause,
        message: format!("container {container} {what}"),
        last_words: if has_crashed { ended["message"].text().trim().into() } else { String::new() },
        container,
        restarts,
        is_restarted,
    })
}

/// Trouble that shows in the workload and not in a pod. `events` are those of a workload that has too few pods.
pub fn of_workload(live: &Value, events: &[Value]) -> Option<Trouble> {
    let (failure, progress) = (condition(&live["status"], "ReplicaFailure"), condition(&live["status"], "Progressing"));
    let refusal = if is_true(failure) { failure } else { latest(events) };
    let said = refusal["message"].text();
    // Kubernetes makes that account itself, if late after the API server has restarted.
    if refusal["reason"] == "FailedCreate" && !said.contains("serviceaccount \"default\" not found") {
        let cause = if said.contains("exceeded quota") || said.contains("failed quota") {
            Cause::Quota
        } else {
            Cause::Refused
        };
        return Some(trouble(cause, format!("its pods are refused: {said}")));
    }
    (progress["reason"] == "ProgressDeadlineExceeded").then(|| trouble(Cause::Deadline, explanation(progress).into()))
}

pub fn owns(owner: &Value, child: &Value) -> bool {
    child["metadata"]["ownerReferences"].items().iter().any(|reference| reference["uid"] == owner["metadata"]["uid"])
}

/// Whether a pod was made from the workload's present template. The crashing pods that an upgrade is about to
/// replace must not fail it. `replica_sets` are those that a Deployment's selector matches.
pub fn is_current(id: &Id, live: &Value, replica_sets: &[Value], pod: &Value) -> bool {
    const REVISION: &str = "deployment.kubernetes.io/revision";
    let (annotations, labels) = (&live["metadata"]["annotations"], &pod["metadata"]["labels"]);
    pod["metadata"]["deletionTimestamp"].is_null()
        && match id.kind.as_str() {
            "Deployment" => replica_sets.iter().any(|set| {
                owns(live, set) && owns(set, pod) && set["metadata"]["annotations"][REVISION] == annotations[REVISION]
            }),
            "StatefulSet" => owns(live, pod) && labels["controller-revision-hash"] == live["status"]["updateRevision"],
            "DaemonSet" => {
                owns(live, pod)
                    && labels["pod-template-generation"] == annotations["deprecated.daemonset.template.generation"]
            }
            _ => owns(live, pod),
        }
}

/// The API that a log says is missing. Structured logs escape the quotes.
pub fn missing_api(log: &str) -> Option<Gvk> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"no matches for kind \\*"([A-Za-z0-9]+)\\*" in versions? \[?\\*"([a-z0-9./-]+)\\*""#).ok()
    });
    let found = PATTERN.as_ref()?.captures_iter(log).last()?;
    Some(Gvk::new(&found[2], &found[1])).filter(Gvk::is_well_formed)
}

/// What the rest of the run is doing, as far as it bears on a trouble.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// For how long nothing else has moved while this trouble has lasted. None while something is at work.
    pub quiet: Option<Duration>,
    /// Whether the container has crashed again since anything last moved.
    pub has_recurred: bool,
    /// Whether the run has applied resources whose effect it cannot see, such as a database that is coming up.
    pub has_unseen_work: bool,
}

/// Whether to stop waiting. What something still to be installed may cure is not yet a failure.
pub fn is_final(trouble: &Trouble, outlook: Outlook) -> bool {
    let seconds = match trouble.cause {
        Cause::NoSuchImage => return true,
        Cause::Quota => 3,
        Cause::Crash | Cause::OutOfMemory if outlook.has_recurred && trouble.restarts >= 3 => 3,
        // The kubelet's back-off, after which a cure would have shown.
        Cause::Crash | Cause::OutOfMemory => (10 << trouble.restarts.clamp(1, 6)).min(310),
        Cause::ImagePull | Cause::Setup | Cause::Scheduling | Cause::Refused | Cause::Deadline => 30,
    };
    let may_be_cured = outlook.has_unseen_work
        && matches!(trouble.cause, Cause::Crash | Cause::Setup | Cause::ImagePull | Cause::Scheduling);
    outlook
        .quiet
        .is_some_and(|quiet| quiet >= Duration::from_secs(if may_be_cured { seconds.max(180) } else { seconds }))
}
