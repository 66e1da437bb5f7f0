//! Deletes one object, by its uid, and waits for its finalizers. No finalizer is ever stripped.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::run::{AppliedObject, Run};
use crate::api::{ApiResult, Projection};
use crate::cluster::{Cluster, write};
use crate::event::Events;
use crate::loss::{self, Permit};
use crate::manifest::Json;
use crate::snapshot::LiveObject;

pub async fn delete_and_wait(cluster: &Cluster, permit: &Permit, say: &impl Fn(String)) -> ApiResult<()> {
    if write::delete(cluster, permit).await? { Ok(()) } else { await_deletion(cluster, permit.object(), say).await }
}

pub async fn await_deletion(cluster: &Cluster, object: &LiveObject, say: &impl Fn(String)) -> ApiResult<()> {
    let LiveObject { id, resource, .. } = object;
    let mut pause = Duration::from_millis(50);
    while let Some(live) = cluster.get(resource, &id.namespace, &id.name, Projection::Metadata).await?
        && live["metadata"]["uid"] == object.uid()
    {
        say(holding(&live));
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Ok(())
}

fn holding(live: &Value) -> String {
    match live["metadata"]["finalizers"].texts().collect::<Vec<&str>>().join(", ") {
        none if none.is_empty() => "it is being deleted".into(),
        finalizers => format!("it is held by the finalizer {finalizers}"),
    }
}

/// Removes a webhook configuration or an APIService that this run created, and that never came to work.
pub async fn withdraw(run: &Run<'_>, applied: &AppliedObject) -> bool {
    let Some(permit) = loss::withdrawal(&applied.object).filter(|_| applied.is_created) else { return false };
    let is_removed = write::delete(run.cluster, &permit).await.is_ok();
    if is_removed {
        run.inventory.forget(&applied.object.id);
    }
    is_removed
}

/// Removes the webhooks that an earlier run would have withdrawn, had it not been killed.
pub async fn remove_stranded(cluster: &Cluster, stranded: &[Permit], events: &Events) -> ApiResult<()> {
    for permit in stranded {
        events.notice(format!("Removing {}, which an unfinished run left with no backend.", permit.object().id));
        write::delete(cluster, permit).await?;
    }
    Ok(())
}
