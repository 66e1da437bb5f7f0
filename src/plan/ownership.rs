//! Whose a live object is.

use serde_json::{Value, json};

use crate::api::MANAGER;
use crate::inventory::{self, Entry, Inventory, State};
use crate::loss;
use crate::manifest::{Id, Json};
use crate::ssa::{fields, tracking};

const KUBERNETES: [&str; 3] = ["kube-controller-manager", "kube-apiserver", "clusterrole-aggregation-controller"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Us,
    /// Another ApplySet, by its id.
    Set(String),
    Nobody,
}

pub fn owner(id: &Id, live: &Value, entry: Option<&Entry>, set_id: &str) -> Owner {
    let label = inventory::set_of(live);
    let is_applied = !fields::applied_by(live, MANAGER).is_null();
    // Kubernetes may make an object, such as a default ServiceAccount, between a killed run's plan and the next.
    let came_by_itself = |entry: &Entry| {
        entry.state == State::Pending && entry.uid.is_none() && !loss::is_data(id) && is_made_by_kubernetes(live)
    };
    if !label.is_empty() && label != set_id {
        Owner::Set(label.into())
    } else if (label == set_id && is_applied) || entry.is_some_and(|entry| entry.records(live) || came_by_itself(entry))
    {
        Owner::Us
    } else {
        // The label alone proves nothing: controllers copy labels to what they make.
        Owner::Nobody
    }
}

/// Whether an object that has appeared since the plan may be written over: Kubernetes made it, or an object of this
/// stack owns it. Data never may, nor a Secret with a value.
pub fn is_by_product(id: &Id, live: &Value, inventory: &Inventory, set_id: &str) -> bool {
    let is_member =
        |reference: &Value| inventory.objects.values().any(|entry| entry.records(&json!({"metadata": reference})));
    let has_value = id.is_secret() && live["data"].entries().any(|(_, value)| !value.text().is_empty());
    ["", set_id].contains(&inventory::set_of(live))
        && (id.is_crd() || !loss::is_data(id))
        && !has_value
        && (is_made_by_kubernetes(live) || live["metadata"]["ownerReferences"].items().iter().any(is_member))
}

/// A default ServiceAccount has no manager at all.
pub fn is_made_by_kubernetes(live: &Value) -> bool {
    fields::entries(live).iter().all(|entry| KUBERNETES.contains(&entry["manager"].text()))
}

pub fn made_by(live: &Value) -> String {
    let release = live["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str();
    match (release, tracking::other_tool(live), fields::entries(live).first()) {
        (Some(release), ..) => format!("installed from the Helm release {release}"),
        (None, Some(tool), _) => format!("managed by {tool}"),
        (None, None, Some(entry)) => format!("managed by {}", entry["manager"].text()),
        (None, None, None) => "managed by nobody".into(),
    }
}
