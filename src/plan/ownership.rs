//! Whose a live object is.

use serde_json::Value;

use crate::api::MANAGER;
use crate::inventory::{self, Entry, State};
use crate::loss;
use crate::manifest::{Id, Json};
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
    let label = inventory::set_of(live);
    let is_applied = !fields::applied_by(live, MANAGER).is_null();
    // Kubernetes may make an object, such as a default ServiceAccount, between a killed run's plan and the next.
    let came_by_itself = |entry: &Entry| {
        entry.state == State::Pending
            && entry.uid.is_none()
            && !loss::is_data(id)
            && fields::entries(live).iter().all(|entry| KUBERNETES.contains(&entry["manager"].text()))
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

/// Whether an object that has appeared since the plan may be written over. An operator that this run started may
/// have made it, but not a person, and never if it is data.
pub fn is_by_product(id: &Id, live: &Value) -> bool {
    inventory::set_of(live).is_empty()
        && (id.is_crd() || !loss::is_data(id))
        && !fields::entries(live).iter().any(|entry| is_tool(entry["manager"].text()))
}

pub fn made_by(live: &Value) -> String {
    match (live["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str(), fields::entries(live).first()) {
        (Some(release), _) => format!("installed from the Helm release {release}"),
        (None, Some(entry)) => format!("managed by {}", entry["manager"].text()),
        (None, None) => "managed by nobody".into(),
    }
}
