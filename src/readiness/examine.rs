//! Follows a workload to its pods and their events. Whatever cannot be read is taken for no trouble.

use std::cmp::Reverse;

use serde_json::Value;

use super::conditions::condition;
use super::delay::{self, Delay};
use super::trouble::{self, Cause, Health, Trouble};
use crate::api::{ApiResult, Projection, Selector};
use crate::manifest::discovery::Resource;
use crate::manifest::pod::{self, Pod, Reference};
use crate::manifest::{Gvk, Id, Json, selector};
use crate::snapshot::{self, Asking, Observed, Snapshot};

/// The most pending pods of one workload whose events are read.
const MOST_PODS: usize = 3;

/// What one look at a workload found.
pub struct Examination {
    pub health: Health,
    /// Empty if no one pod tells.
    pub pod: String,
    pub events: Vec<Value>,
    /// What holds that pod up, short of trouble.
    pub delay: Option<Delay>,
    /// A source of the pod's secrets that cannot be read. Then nothing that the pod wrote may be shown.
    pub unread: Option<Id>,
}

impl Examination {
    /// The cause comes first, since a terminal may have no room for more.
    pub fn cause_of_delay(&self) -> Option<String> {
        self.delay.as_ref().map(|delay| format!("{} (pod {})", delay.cause, self.pod))
    }

    pub fn headline(&self, found: &Trouble) -> String {
        let said = found.said();
        let message = said.lines().next().unwrap_or("");
        if self.pod.is_empty() { message.into() } else { format!("pod {}: {message}", self.pod) }
    }
}

pub fn examine(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Examination> {
    let is_seen = id.group != "apps" || live["status"]["observedGeneration"] == live["metadata"]["generation"];
    let pods = if is_seen { current_pods(snapshot, id, live)? } else { Vec::new() };
    let is_unready =
        |pod: &&Value| condition(&pod["status"], "Ready")["status"] != "True" && pod["status"]["phase"] != "Succeeded";
    let mut unready = Vec::from_iter(pods.iter().filter(is_unready));
    // Only its events can tell whether a pod that has no node is in trouble.
    unready.sort_by_key(|pod| condition(&pod["status"], "PodScheduled")["status"] != "False");
    let mut found =
        Examination { health: Health::Starting, pod: String::new(), events: Vec::new(), delay: None, unread: None };
    for (position, pod) in unready.into_iter().enumerate() {
        let events = if position < MOST_PODS { events_of(snapshot, pod)?.ok() } else { None };
        let examination = of_pod(snapshot, pod, events)?;
        match examination.health {
            Health::Troubled(_) => return Ok(examination),
            _ if position == 0 || (found.delay.is_none() && examination.delay.is_some()) => found = examination,
            _ => {}
        }
    }
    let events = if is_seen && found.pod.is_empty() && id.kind != "Deployment" {
        events_of(snapshot, live)?.unwrap_or_default()
    } else {
        Vec::new()
    };
    Ok(match trouble::of_workload(live, &events).filter(|_| is_seen) {
        Some(trouble) => Examination { health: Health::Troubled(trouble), pod: String::new(), ..found },
        None => found,
    })
}

fn of_pod(snapshot: &Snapshot, pod: &Value, events: Option<Vec<Value>>) -> Asking<Examination> {
    // The event of a failed probe or hook quotes its output.
    let quotes = |event: &Value| event["reason"] == "Unhealthy" || event["reason"].text().ends_with("Hook");
    let has_crashed = |found: &Trouble| matches!(found.cause, Cause::Crash | Cause::OutOfMemory);
    let health = trouble::of_pod(pod, events.as_deref());
    let (is_read, mut events) = (events.is_some(), events.unwrap_or_default());
    let is_quoted = matches!(&health, Health::Troubled(found) if has_crashed(found)) || events.iter().any(quotes);
    let unread = if is_quoted { read_secrets(snapshot, pod)? } else { None };
    let health = match health {
        Health::Troubled(found) if unread.is_some() => Health::Troubled(Trouble { last_words: String::new(), ..found }),
        health => health,
    };
    events.retain(|event| unread.is_none() || !quotes(event));
    let claim = if is_read && pod["status"]["phase"] == "Pending" { pending_claim(snapshot, pod)? } else { None };
    // A claim may wait for the pod to get a node.
    let delay = claim.filter(|_| !events.iter().any(trouble::announces_node)).or_else(|| delay::of_pod(pod, &events));
    Ok(Examination { health, pod: pod["metadata"]["name"].text().into(), events, delay, unread })
}

fn pending_claim(snapshot: &Snapshot, pod: &Value) -> Asking<Option<Delay>> {
    let of_claim = |name: &str| {
        let id = Id::core("PersistentVolumeClaim", pod["metadata"]["namespace"].text(), name);
        Ok(match snapshot.object(&id, "", Projection::Full)? {
            Observed::Present(claim) if claim["status"]["phase"] == "Pending" => {
                Some(delay::of_claim(claim, &events_of(snapshot, claim)?.unwrap_or_default()))
            }
            _ => None,
        })
    };
    let volumes = pod["spec"]["volumes"].items().iter();
    let names = volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
    Ok(snapshot::all(names.map(of_claim))?.into_iter().flatten().next())
}

/// Reads each object with secrets that the pod names, so that its values are known before the pod is quoted. It gives
/// one that cannot be read, or that the pod started with and that is gone.
fn read_secrets(snapshot: &Snapshot, pod: &Value) -> Asking<Option<Id>> {
    let id = Id::core("Pod", pod["metadata"]["namespace"].text(), pod["metadata"]["name"].text());
    let has_secrets = |Reference { id, .. }: &Reference| {
        let entry = snapshot.stored.inventory.objects.get(id);
        id.is_secret() || entry.is_some_and(|entry| entry.secret_fields.iter().any(|fields| !fields.is_empty()))
    };
    let unread = |Reference { id, required }| {
        Ok(match snapshot.object(&id, "", Projection::Full)? {
            Observed::Present(_) => None,
            Observed::Absent if !required => None,
            Observed::Absent | Observed::Unknown(_) => Some(id),
        })
    };
    let references = Pod::of_value(&id, pod).into_iter().flat_map(Pod::references).filter(has_secrets);
    Ok(snapshot::all(references.map(unread))?.into_iter().flatten().next())
}

/// The pods of a workload's present template, newest first.
pub fn current_pods(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Vec<Value>> {
    if id.kind == "Pod" {
        return Ok(vec![live.clone()]);
    }
    let sets = Resource { api: Gvk::new("apps/v1", "ReplicaSet"), plural: "replicasets".into(), namespaced: true };
    let sets = match id.kind.as_str() {
        "Deployment" => list(snapshot, &sets, selected(id, live), Projection::Metadata).map(Result::unwrap_or_default),
        _ => Ok(Vec::new()),
    };
    let (sets, mut pods) = snapshot::both(sets, selected_pods(snapshot, id, live))?;
    pods.retain(|pod| trouble::is_current(id, live, &sets, pod));
    pods.sort_by_key(|pod| Reverse(pod["metadata"]["creationTimestamp"].text().to_owned()));
    Ok(pods)
}

fn selected(id: &Id, live: &Value) -> Selector {
    Selector::within(&id.namespace).labelled(selector::query(&live["spec"]["selector"]))
}

/// The pods that a workload's selector matches, of any template.
pub(super) fn selected_pods(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Vec<Value>> {
    list(snapshot, &pod::resource(), selected(id, live), Projection::Full).map(Result::unwrap_or_default)
}

fn events_of(snapshot: &Snapshot, object: &Value) -> Asking<ApiResult<Vec<Value>>> {
    let events = Resource { api: Gvk::new("v1", "Event"), plural: "events".into(), namespaced: true };
    let about = Selector::within(object["metadata"]["namespace"].text())
        .with_field("involvedObject.uid", object["metadata"]["uid"].text());
    list(snapshot, &events, about, Projection::Full)
}

fn list(
    snapshot: &Snapshot,
    resource: &Resource,
    selector: Selector,
    projection: Projection,
) -> Asking<ApiResult<Vec<Value>>> {
    Ok(snapshot.list(resource, selector, projection)?.map(|all| all.iter().map(|live| Value::clone(live)).collect()))
}
