//! An OLM Subscription is ready when its ClusterServiceVersion is. With manual approval, the InstallPlan of its
//! `startingCSV` is approved and no other: that is how OLM users pin a version.

use std::sync::Arc;

use serde_json::{Value, json};

use super::conditions::Verdict;
use super::judge::judge;
use crate::api::{ApiResult, MANAGER, Projection, Selector, Write};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json};
use crate::snapshot::{Asking, Observed, Snapshot};
use crate::stack::Patch;

fn resource(kind: &str, plural: &str) -> Resource {
    Resource { api: Gvk::new("operators.coreos.com/v1alpha1", kind), plural: plural.into(), namespaced: true }
}

/// The version that a Subscription pins, if it pins one.
fn pinned(subscription: &Value) -> Option<&str> {
    subscription["spec"]["startingCSV"].as_str().filter(|_| subscription["spec"]["installPlanApproval"] == "Manual")
}

pub fn is_subscription(id: &Id) -> bool {
    id.is("operators.coreos.com", "Subscription")
}

/// The Subscription's own verdict, and then its ClusterServiceVersion's.
pub fn verdict(snapshot: &Snapshot, id: &Id, subscription: &Value) -> Asking<ApiResult<Verdict>> {
    let own = judge(id, subscription, None);
    let name = subscription["status"]["installedCSV"].text();
    if own != Verdict::Ready {
        return Ok(Ok(own));
    }
    if let Some(wanted) =
        pinned(subscription).filter(|wanted| *wanted != name && subscription["status"]["currentCSV"] == *wanted)
    {
        return Ok(Ok(Verdict::Waiting(format!("OLM has not moved from {name} to {wanted} yet"))));
    }
    let versions = resource("ClusterServiceVersion", "clusterserviceversions");
    let version = Id::new(&versions.api.group, &versions.api.kind, &id.namespace, name);
    Ok(match snapshot.get(&versions, &version, Projection::Status)? {
        Observed::Present(live) => Ok(match judge(&version, live, None) {
            Verdict::Waiting(reason) => Verdict::Waiting(format!("{name} is {reason}")),
            other => other,
        }),
        Observed::Absent => Ok(Verdict::Waiting(format!("the ClusterServiceVersion {name} does not exist yet"))),
        Observed::Unknown(error) => Err(error),
    })
}

/// The writes that approve the pinned version.
pub fn approvals(snapshot: &Snapshot, subscription: &Value) -> Asking<ApiResult<Vec<Write>>> {
    let Some(wanted) = pinned(subscription).filter(|wanted| subscription["status"]["installedCSV"] != *wanted) else {
        return Ok(Ok(Vec::new()));
    };
    let plans = resource("InstallPlan", "installplans");
    let is_open = |plan: &&Arc<Value>| {
        plan["spec"]["approved"] != true
            && plan["spec"]["clusterServiceVersionNames"].texts().any(|name| name == wanted)
    };
    let approve = |plan: &Arc<Value>| {
        let patch = Patch::Merge(json!({"metadata": {"uid": plan["metadata"]["uid"]}, "spec": {"approved": true}}));
        Write::patch(&plans, &Id::of(&plans.api.group_kind(), plan), &patch, MANAGER)
    };
    let listed =
        snapshot.list(&plans, Selector::within(subscription["metadata"]["namespace"].text()), Projection::Full)?;
    Ok(listed.map(|all| all.iter().filter(is_open).map(approve).collect()))
}
