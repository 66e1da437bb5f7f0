//! Sees an OLM Subscription through: approves the version that it pins, and waits for that.

use std::time::Duration;

use super::run::{AppliedObject, Run};
use crate::api::Projection;
use crate::cluster::write;
use crate::diagnostic::Finding;
use crate::manifest::Index;
use crate::observe::Observer;
use crate::readiness::{self, Verdict};
use crate::snapshot::LiveObject;

pub async fn wait(run: &Run<'_>, index: Index, applied: &AppliedObject) -> Result<(), Finding> {
    let LiveObject { id, resource, .. } = &applied.object;
    let look = async || {
        let live = run.cluster.get(resource, &id.namespace, &id.name, Projection::Full).await?.unwrap_or_default();
        let observer = Observer::new(run.cluster, run.plan.stored.clone());
        for approval in observer.resolve(|now| readiness::olm::approvals(now, &live)).await? {
            write::send(run.cluster, &approval).await?;
        }
        observer.resolve(|now| readiness::olm::verdict(now, id, &live)).await
    };
    loop {
        match run.retry(index, |_| false, look).await {
            Ok(Verdict::Ready) => return Ok(()),
            Ok(Verdict::Waiting(reason)) => run.say(index, reason),
            Ok(Verdict::Failed(reason)) => return Err(run.failure(index, &reason)),
            Err(error) => return Err(run.failure(index, &format!("OLM's objects cannot be used: {}", error.message))),
        }
        run.set_status(index, run.status_of(index));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
