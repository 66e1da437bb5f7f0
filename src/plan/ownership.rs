//! Whose a live object is.

use std::collections::BTreeMap;

use serde_json::Value;

use super::data;
use crate::api::MANAGER;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result, count};
use crate::inventory::{self, Entry, State, StoredInventory};
use crate::manifest::{Id, Json, Object};
use crate::ssa::fields::{self, is_tool};

const KUBERNETES: [&str; 2] = ["kube-controller-manager", "kube-apiserver"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Us,
    /// Another ApplySet, by its id.
    Set(String),
    Nobody,
}

pub fn owner(id: &Id, live: &Value, entry: Option<&Entry>, set_id: &str) -> Owner {
    let label: &str = inventory::set_of(live);
    let is_applied: bool = !fields::applied_by(live, MANAGER).is_null();
    // Kubernetes may make an object, such as a default ServiceAccount, between a killed run's plan and the next.
    let came_by_itself = |entry: &Entry| {
        entry.state == State::Pending
            && entry.uid.is_empty()
            && !data::is_data(id)
            && fields::entries(live).iter().all(|entry| KUBERNETES.contains(&entry["manager"].text()))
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

/// Whether an object that has appeared since the plan may be written over. An operator that this run started may
/// have made it, but not a person, and never if it is data.
pub fn is_by_product(id: &Id, live: &Value) -> bool {
    inventory::set_of(live).is_empty()
        && (id.is_crd() || !data::is_data(id))
        && !fields::entries(live).iter().any(|entry| is_tool(entry["manager"].text()))
}

/// The findings for objects that exist and are not this stack's.
pub async fn refusals(
    cluster: &Cluster,
    stored: &StoredInventory,
    strangers: Vec<(&Object, Owner, &Value)>,
    adopt: bool,
) -> Result<Vec<Finding>> {
    let (mut others, mut unseen) = (BTreeMap::new(), Vec::new());
    let mut by_stack: BTreeMap<String, Vec<&Object>> = BTreeMap::new();
    let mut unowned: Vec<(&Object, String)> = Vec::new();
    for (object, owner, live) in strangers {
        let mut origin: String = made_by(live);
        if let Owner::Set(set_id) = owner {
            if !others.contains_key(&set_id) {
                let other = match cluster.find_inventory(&set_id, &stored.location.namespace).await {
                    Ok(Some(home)) => Ok(Some(cluster.read_inventory(&home).await?)),
                    found => found.map(|_| None),
                };
                others.insert(set_id.clone(), other);
            }
            if let Some(Err(error)) = others.get(&set_id) {
                unseen.push((object, format!("whose stack cannot be looked up: {}", error.message)));
                continue;
            }
            if let Some(Ok(Some(other))) = others.get(&set_id) {
                if other.inventory.objects.get(&object.id).is_some_and(|entry| entry.state != State::Kept) {
                    by_stack.entry(other.location.name.clone()).or_default().push(object);
                    continue;
                }
                origin = format!("left in place by the stack {}", other.location.name);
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
    let message = format!("another stack may own {} of this one", count(unseen.len(), "object"));
    let hint = "run again with credentials that may list ConfigMaps in all namespaces, or leave them out";
    findings.extend(listing(Finding::blocked("other-stack", message).hint(hint), unseen));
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
