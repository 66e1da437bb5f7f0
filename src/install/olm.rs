//! An OLM Subscription is ready when its ClusterServiceVersion is. With manual approval, the InstallPlan of its
//! `startingCSV` is approved and no other: that is how OLM users pin a version.

use std::time::Duration;

use serde_json::{Value, json};

use super::run::{Placed, Run};
use crate::api::{ApiResult, MANAGER, Projection, Selector, Write};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::manifest::apis::Resource;
use crate::manifest::{Api, Id, Index, Json};
use crate::readiness::{self, Verdict};
use crate::stack::Patch;

fn resource(kind: &str, plural: &str) -> Resource {
    Resource { api: Api::new("operators.coreos.com/v1alpha1", kind), plural: plural.into(), namespaced: true }
}

pub async fn see_through(run: &Run<'_>, index: Index, placed: &Placed) -> Result<(), Finding> {
    let look = async || {
        let live: Value = run
            .cluster
            .get(&placed.resource, &placed.id.namespace, &placed.id.name, Projection::Full)
            .await?
            .unwrap_or_default();
        approve(run.cluster, &live).await?;
        judge(run.cluster, &placed.id, &live).await
    };
    loop {
        match run.persist(index, |_| false, look).await {
            Ok(Verdict::Ready) => return Ok(()),
            Ok(Verdict::Waiting(reason)) => run.say(index, reason),
            Ok(Verdict::Failed(reason)) => return Err(run.failure(index, &reason)),
            Err(error) => return Err(run.failure(index, &format!("OLM's objects cannot be used: {}", error.message))),
        }
        run.stand(index, run.standing_of(index));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// The version that a Subscription pins, if it pins one.
fn pinned(subscription: &Value) -> Option<&str> {
    subscription["spec"]["startingCSV"].as_str().filter(|_| subscription["spec"]["installPlanApproval"] == "Manual")
}

/// The Subscription's own verdict, and then its ClusterServiceVersion's.
pub async fn judge(cluster: &Cluster, id: &Id, subscription: &Value) -> ApiResult<Verdict> {
    let verdict: Verdict = readiness::judge(id, subscription, None);
    if verdict != Verdict::Ready {
        return Ok(verdict);
    }
    let (versions, name): (Resource, &str) =
        (resource("ClusterServiceVersion", "clusterserviceversions"), subscription["status"]["installedCSV"].text());
    if let Some(wanted) =
        pinned(subscription).filter(|wanted| *wanted != name && subscription["status"]["currentCSV"] == *wanted)
    {
        return Ok(Verdict::Waiting(format!("OLM has not moved from {name} to {wanted} yet")));
    }
    let Some(version) = cluster.get(&versions, &id.namespace, name, Projection::Status).await? else {
        return Ok(Verdict::Waiting(format!("the ClusterServiceVersion {name} does not exist yet")));
    };
    Ok(match readiness::judge(&Id::of(&versions.api.group_kind(), &version), &version, None) {
        Verdict::Waiting(reason) => Verdict::Waiting(format!("{name} is {reason}")),
        other => other,
    })
}

async fn approve(cluster: &Cluster, subscription: &Value) -> ApiResult<()> {
    let Some(wanted) = pinned(subscription).filter(|wanted| subscription["status"]["installedCSV"] != *wanted) else {
        return Ok(());
    };
    let plans: Resource = resource("InstallPlan", "installplans");
    for plan in
        cluster.list(&plans, &Selector::within(subscription["metadata"]["namespace"].text()), Projection::Full).await?
    {
        if plan["spec"]["approved"] != true
            && plan["spec"]["clusterServiceVersionNames"].texts().any(|name| name == wanted)
        {
            let patch = Patch::Merge(json!({"metadata": {"uid": plan["metadata"]["uid"]}, "spec": {"approved": true}}));
            write::send(cluster, &Write::patch(&plans, &Id::of(&plans.api.group_kind(), &plan), &patch, MANAGER))
                .await?;
        }
    }
    Ok(())
}
