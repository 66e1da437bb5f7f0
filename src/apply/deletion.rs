//! Deletes one object, and waits for its finalizers. No finalizer is ever stripped.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use crate::api::{ApiResult, Projection};
use crate::cluster::Cluster;
use crate::cluster::write::{self, Deleted};
use crate::event::Events;
use crate::loss::Permit;
use crate::readiness::delay;
use crate::snapshot::{self, LiveObject};

/// Reads the object again, and deletes it if `judge` permits that. The request holds only for the object as it was
/// read, so if it changes in between, it is read and judged again. Another object of that name counts as its absence.
pub async fn delete<Refused>(
    cluster: &Cluster,
    planned: &LiveObject,
    judge: impl AsyncFn(&LiveObject) -> Result<Permit, Refused>,
    say: &impl Fn(String),
) -> ApiResult<Result<(), Refused>> {
    // A CRD can take megabytes, and its metadata says all that matters.
    let projection = if planned.id.is_crd() { Projection::Metadata } else { Projection::Full };
    while let Some(live) = read(cluster, planned, projection).await?.filter(|live| !snapshot::is_terminating(live)) {
        let permit = match judge(&LiveObject { live: Arc::new(live), ..planned.clone() }).await {
            Ok(permit) => permit,
            Err(refused) => return Ok(Err(refused)),
        };
        match write::delete(cluster, &permit).await? {
            Deleted::Gone => return Ok(Ok(())),
            Deleted::Terminating => break,
            Deleted::Changed => sleep(Duration::from_millis(20)).await,
        }
    }
    await_deletion(cluster, planned, say).await.map(Ok)
}

pub async fn await_deletion(cluster: &Cluster, object: &LiveObject, say: &impl Fn(String)) -> ApiResult<()> {
    let mut pause = Duration::from_millis(50);
    let projection = if object.id.is_namespace() { Projection::Full } else { Projection::Metadata };
    while let Some(live) = read(cluster, object, projection).await? {
        say(delay::of_deletion(&live));
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Ok(())
}

async fn read(cluster: &Cluster, object: &LiveObject, projection: Projection) -> ApiResult<Option<Value>> {
    let live = cluster.get(&object.resource, &object.id.namespace, &object.id.name, projection).await?;
    Ok(live.filter(|live| live["metadata"]["uid"] == object.uid()))
}

/// Removes a webhook configuration or an APIService that never came to work. False for any other kind.
pub async fn withdraw(cluster: &Cluster, object: &LiveObject) -> ApiResult<bool> {
    if Permit::to_withdraw(object).is_none() {
        return Ok(false);
    }
    Ok(delete(cluster, object, async |now| Permit::to_withdraw(now).ok_or(()), &drop).await?.is_ok())
}

/// Removes the webhooks that an earlier run would have withdrawn, had it not been killed.
pub async fn remove_stranded(cluster: &Cluster, stranded: &[LiveObject], events: &Events) -> ApiResult<()> {
    for webhook in stranded {
        events.notice(format!("Removing {}, which an unfinished run left with no backend.", webhook.id));
        withdraw(cluster, webhook).await?;
    }
    Ok(())
}
