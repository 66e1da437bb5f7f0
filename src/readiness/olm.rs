//! An OLM Subscription is ready when its ClusterServiceVersion is. With manual approval, the InstallPlan of its
//! `startingCSV` is approved and no other: that is how OLM users pin a version.

use serde_json::{Value, json};

use super::conditions::Verdict;
use super::judge::judge;
use crate::api::{ApiResult, MANAGER, Projection, Selector, Write};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::stack::{Patch, Stack};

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

/// The numbers in `package.v1.2.3`.
fn numbers(version: &str) -> Vec<u64> {
    let digits = version.split_once('.').unwrap_or_default().1.split(|letter: char| !letter.is_ascii_digit());
    digits.filter_map(|number| number.parse().ok()).collect()
}

/// Says so if a later version than the pinned one is installed. OLM never goes back.
pub fn past_pin(subscription: &Value) -> Option<String> {
    let (wanted, installed) = (pinned(subscription)?, subscription["status"]["installedCSV"].text());
    (numbers(installed) > numbers(wanted)).then(|| format!("{installed} is installed, which is later than {wanted}"))
}

/// OLM reads `startingCSV` only while nothing is installed. From then on it offers one step at a time.
pub(super) fn short_of_pin(subscription: &Value) -> Option<Verdict> {
    let (installed, offered) = (&subscription["status"]["installedCSV"], &subscription["status"]["currentCSV"]);
    let wanted = pinned(subscription).filter(|wanted| installed != wanted && past_pin(subscription).is_none())?;
    let (installed, offered) = (installed.text(), offered.text_or(installed.text()));
    Some(if offered == wanted || offered == installed {
        Verdict::Waiting(format!("OLM has not moved from {installed} to {wanted} yet"))
    } else {
        Verdict::Failing(format!("{installed} is installed, and OLM offers {offered} next, not {wanted}"))
    })
}

/// The Subscription's own verdict, and then its ClusterServiceVersion's.
pub fn verdict(snapshot: &Snapshot, id: &Id, subscription: &Value) -> Asking<ApiResult<Verdict>> {
    let own = judge(id, subscription, None);
    let name = subscription["status"]["installedCSV"].text();
    if own != Verdict::Ready {
        return Ok(Ok(own));
    }
    if let Some(short) = short_of_pin(subscription) {
        return Ok(Ok(short));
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

/// The writes that approve the pinned version, or why no InstallPlan may be approved. OLM puts the upgrades of a whole
/// namespace into one plan.
pub fn approvals(
    snapshot: &Snapshot,
    stack: &Stack,
    subscription: &Value,
) -> Asking<ApiResult<Result<Vec<Write>, String>>> {
    let Some(wanted) = pinned(subscription).filter(|wanted| subscription["status"]["installedCSV"] != *wanted) else {
        return Ok(Ok(Ok(Vec::new())));
    };
    let (plans, subscriptions) = (resource("InstallPlan", "installplans"), resource("Subscription", "subscriptions"));
    let namespace = subscription["metadata"]["namespace"].text();
    let list = |resource: &Resource| snapshot.list(resource, Selector::within(namespace), Projection::Full);
    let (listed, neighbours) = match snapshot::both(list(&plans), list(&subscriptions))? {
        (Ok(listed), Ok(neighbours)) => (listed, neighbours),
        (Err(error), _) | (_, Err(error)) => return Ok(Err(error)),
    };
    let holding = Vec::from_iter(listed.iter().filter(|plan| versions(plan).any(|name| name == wanted)));
    let (mut writes, mut refusal) = (Vec::new(), None);
    for plan in holding.iter().filter(|plan| plan["spec"]["approved"] != true) {
        let (id, metadata) = (Id::of(&plans.api.group_kind(), plan), &plan["metadata"]);
        let unpinned = |version: &str| {
            let moved = neighbours.iter().filter(|other| is_moved_to(other, version));
            let mut moved = moved.map(|other| Id::of(&subscriptions.api.group_kind(), other));
            let other = moved.find(|other| !allows(stack, other, version))?;
            Some(format!("the InstallPlan {} would also move {other} to {version}", id.name))
        };
        if let Some(reason) = versions(plan).filter(|version| *version != wanted).find_map(unpinned) {
            refusal = Some(reason);
        } else {
            let guard = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
            let patch = Patch::Merge(json!({"metadata": guard, "spec": {"approved": true}}));
            writes.push(Write::patch(&plans, &id, &patch, MANAGER));
        }
    }
    let is_stuck = writes.is_empty() && holding.iter().all(|plan| plan["spec"]["approved"] != true);
    Ok(Ok(refusal.filter(|_| is_stuck).map_or(Ok(writes), Err)))
}

fn versions(plan: &Value) -> impl Iterator<Item = &str> {
    plan["spec"]["clusterServiceVersionNames"].texts()
}

/// OLM makes a plan before it updates the status, so the package's name in `package.v1.2.3` counts too.
fn is_moved_to(subscription: &Value, version: &str) -> bool {
    let (installed, package) = (subscription["status"]["installedCSV"].text(), version.split('.').next());
    installed != version
        && (subscription["status"]["currentCSV"] == version
            || [installed, subscription["spec"]["name"].text()].iter().any(|name| name.split('.').next() == package))
}

/// Whether the stack pins a Subscription to this version, or lets it float.
fn allows(stack: &Stack, id: &Id, version: &str) -> bool {
    let mut all = stack.objects.iter().map(|(_, object)| object).chain(&stack.omitted);
    all.find(|object| object.id == *id).is_some_and(|object| {
        object.spec()["installPlanApproval"] != "Manual" || pinned(object.value()) == Some(version)
    })
}
