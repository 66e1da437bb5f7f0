//! Whose a live object is, and how it is taken over.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::desired::is_tool;
use crate::cluster::inventory::{self, Entry, State, Stored};
use crate::cluster::{Cluster, MANAGER};
use crate::diagnostic::{Finding, Result, count};
use crate::manifest::{Json, Object, fields};

/// The managers under which kubectl and Helm install. What `kubectl edit`, `scale` or `rollout` set is not theirs.
const INSTALLERS: [&str; 6] =
    ["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "helm", "before-first-apply"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Us,
    /// Another ApplySet, by its id.
    Set(String),
    Nobody,
}

pub fn owner(live: &Value, entry: Option<&Entry>, set_id: &str) -> Owner {
    let label: &str = inventory::set_of(live);
    let is_applied: bool = !fields::applied_by(live, MANAGER).is_null();
    // A controller may make an object, such as a default ServiceAccount, between a killed run's plan and the next.
    let came_by_itself = |entry: &Entry| {
        entry.state == State::Pending
            && entry.uid.is_empty()
            && !fields::entries(live).iter().any(|entry| is_tool(entry["manager"].text()))
    };
    if !label.is_empty() && label != set_id {
        Owner::Set(label.into())
    } else if (label == set_id && is_applied)
        || entry.is_some_and(|entry| entry.uid == live["metadata"]["uid"].text() || came_by_itself(entry))
    {
        Owner::Us
    } else {
        // The label alone proves nothing: controllers copy labels to what they make.
        Owner::Nobody
    }
}

/// The findings for objects that exist and are not this stack's.
pub async fn refusals(
    cluster: &Cluster,
    stored: &Stored,
    strangers: Vec<(&Object, Owner, &Value)>,
    adopt: bool,
) -> Result<Vec<Finding>> {
    let mut others: BTreeMap<String, Option<Stored>> = BTreeMap::new();
    let mut by_stack: BTreeMap<String, Vec<&Object>> = BTreeMap::new();
    let mut unowned: Vec<(&Object, String)> = Vec::new();
    for (object, owner, live) in strangers {
        let mut origin: String = made_by(live);
        if let Owner::Set(set_id) = owner {
            if !others.contains_key(&set_id) {
                let home: Option<inventory::Home> = Stored::home_of(cluster, &set_id, &stored.home.namespace).await;
                let other: Option<Stored> =
                    if let Some(home) = home { Some(Stored::load(cluster, &home).await?) } else { None };
                others.insert(set_id.clone(), other);
            }
            if let Some(other) = others.get(&set_id).and_then(Option::as_ref) {
                if other.inventory.objects.get(&object.id).is_some_and(|entry| entry.state != State::Kept) {
                    by_stack.entry(other.home.name.clone()).or_default().push(object);
                    continue;
                }
                origin = format!("left in place by the stack {}", other.home.name);
            }
        }
        unowned.push((object, origin));
    }
    let mut findings: Vec<Finding> = Vec::new();
    for (name, objects) in by_stack {
        let finding: Finding = Finding::blocked(
            "other-stack",
            format!("the stack {name} owns {}", count(objects.len(), "object") + " of this one"),
        );
        let hint: String =
            format!("leave them out here; or take them out of {name}, install that, and then use --adopt here");
        findings
            .extend(listing(finding.hint(hint), objects.into_iter().map(|object| (object, String::new())).collect()));
    }
    if !adopt {
        let message: String =
            format!("the cluster already has {} of this stack, made by someone else", count(unowned.len(), "object"));
        findings.extend(listing(
            Finding::blocked("not-ours", message).hint("take them over with --adopt, or leave them out"),
            unowned,
        ));
    }
    Ok(findings)
}

fn listing(finding: Finding, objects: Vec<(&Object, String)>) -> Option<Finding> {
    const MOST: usize = 20;
    let mut finding: Finding = objects.first()?.0.blame(finding);
    for (object, origin) in objects.iter().take(MOST) {
        finding =
            finding.note(if origin.is_empty() { object.id.to_string() } else { format!("{}, {origin}", object.id) });
    }
    Some(if objects.len() > MOST { finding.note(format!("and {} more", objects.len() - MOST)) } else { finding })
}

pub fn made_by(live: &Value) -> String {
    match (live["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str(), fields::entries(live).first()) {
        (Some(release), _) => format!("installed from the Helm release {release}"),
        (None, Some(entry)) => format!("managed by {}", entry["manager"].text()),
        (None, None) => "managed by nobody".into(),
    }
}

fn is_installer(entry: &Value) -> bool {
    INSTALLERS.contains(&entry["manager"].text()) && entry["subresource"].is_null()
}

/// The `managedFields` in which what kubectl or Helm set is ours, so that a field that the manifest lacks really
/// goes. None if they set nothing.
pub fn taken_over(live: &Value) -> Option<Value> {
    let is_ours = |entry: &Value| entry["manager"] == MANAGER && entry["operation"] == "Apply";
    let version: &Value = &fields::entries(live).iter().find(|entry| is_installer(entry))?["apiVersion"];
    let mut set: Value = json!({});
    let mut entries: Vec<Value> = Vec::new();
    for entry in fields::entries(live) {
        if is_installer(entry) || is_ours(entry) {
            fields::unite(&mut set, &entry["fieldsV1"])
        } else {
            entries.push(entry.clone())
        }
    }
    entries.push(json!({"manager": MANAGER, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": set}));
    Some(entries.into())
}

/// The outcome of a dry run, less the fields that only kubectl or Helm still hold: adoption will drop those.
pub fn without_leftovers(applied: &Value) -> Value {
    let (theirs, others): (Vec<&Value>, Vec<&Value>) =
        fields::entries(applied).iter().partition(|entry| is_installer(entry));
    let united = |entries: Vec<&Value>| {
        let mut set: Value = json!({});
        entries.into_iter().for_each(|entry| fields::unite(&mut set, &entry["fieldsV1"]));
        set
    };
    let mut value: Value = applied.clone();
    for field in fields::difference(&united(theirs), &united(others)) {
        field.pointer_in(&value).map(|pointer| value.remove_at(&pointer));
    }
    value
}
