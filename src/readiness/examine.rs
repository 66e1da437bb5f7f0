//! Follows a workload to its pods and their events. Whatever cannot be read is taken for no trouble.

use std::cmp::Reverse;

use serde_json::Value;

use super::conditions::condition;
use super::trouble::{self, Cause, Health, Trouble};
use crate::api::{Projection, Selector};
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
    /// A source of the pod's secrets that cannot be read. Then nothing that the pod wrote may be shown.
    pub unread: Option<Id>,
}

impl Examination {
    pub fn headline(&self, found: &Trouble) -> String {
        let said = found.said();
        let message = said.lines().next().unwrap_or("");
        if self.pod.is_empty() { message.into() } else { format!("pod {}: {message}", self.pod) }
    }
}

pub fn examine(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<Examination> {
    let is_seen = id.group != "apps" || live["status"]["observedGeneration"] == live["metadata"]["generation"];
    let pods = if is_seen { current_pods(snapshot, id, live)? } else { Vec::new() };
    let unready = pods
        .iter()
        .filter(|pod| condition(&pod["status"], "Ready")["status"] != "True" && pod["status"]["phase"] != "Succeeded");
    let mut found = Examination { health: Health::Starting, pod: String::new(), events: Vec::new(), unread: None };
    for (position, pod) in unready.enumerate() {
        let events = if position < MOST_PODS { events_of(snapshot, pod)? } else { Vec::new() };
        let examination = of_pod(snapshot, pod, events)?;
        match examination.health {
            Health::Troubled(_) => return Ok(examination),
            _ if position == 0 => found = examination,
            _ => {}
        }
    }
    let events = if is_seen && found.pod.is_empty() && id.kind != "Deployment" {
        events_of(snapshot, live)?
    } else {
        Vec::new()
    };
    Ok(match trouble::of_workload(live, &events).filter(|_| is_seen) {
        Some(trouble) => Examination { health: Health::Troubled(trouble), pod: String::new(), ..found },
        None => found,
    })
}

fn of_pod(snapshot: &Snapshot, pod: &Value, mut events: Vec<Value>) -> Asking<Examination> {
    // The event of a failed probe or hook quotes its output.
    let quotes = |event: &Value| event["reason"] == "Unhealthy" || event["reason"].text().ends_with("Hook");
    let has_crashed = |found: &Trouble| matches!(found.cause, Cause::Crash | Cause::OutOfMemory);
    let health = trouble::of_pod(pod, &events);
    let is_quoted = matches!(&health, Health::Troubled(found) if has_crashed(found)) || events.iter().any(quotes);
    let unread = if is_quoted { read_secrets(snapshot, pod)? } else { None };
    let health = match health {
        Health::Troubled(found) if unread.is_some() => Health::Troubled(Trouble { last_words: String::new(), ..found }),
        health => health,
    };
    events.retain(|event| unread.is_none() || !quotes(event));
    Ok(Examination { health, pod: pod["metadata"]["name"].text().into(), events, unread })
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
    let selected = || Selector::within(&id.namespace).labelled(selector::query(&live["spec"]["selector"]));
    let sets = Resource { api: Gvk::new("apps/v1", "ReplicaSet"), plural: "replicasets".into(), namespaced: true };
    let sets =
        if id.kind == "Deployment" { list(snapshot, &sets, selected(), Projection::Metadata) } else { Ok(Vec::new()) };
    let (sets, mut pods) = snapshot::both(sets, list(snapshot, &pod::resource(), selected(), Projection::Full))?;
    pods.retain(|pod| trouble::is_current(id, live, &sets, pod));
    pods.sort_by_key(|pod| Reverse(pod["metadata"]["creationTimestamp"].text().to_owned()));
    Ok(pods)
}

fn events_of(snapshot: &Snapshot, object: &Value) -> Asking<Vec<Value>> {
    let events = Resource { api: Gvk::new("v1", "Event"), plural: "events".into(), namespaced: true };
    let about = Selector::within(object["metadata"]["namespace"].text())
        .with_field("involvedObject.uid", object["metadata"]["uid"].text());
    list(snapshot, &events, about, Projection::Full)
}

fn list(snapshot: &Snapshot, resource: &Resource, selector: Selector, projection: Projection) -> Asking<Vec<Value>> {
    Ok(snapshot
        .list(resource, selector, projection)?
        .unwrap_or_default()
        .iter()
        .map(|live| Value::clone(live))
        .collect())
}
