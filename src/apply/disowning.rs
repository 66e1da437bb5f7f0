//! Lets go of an object that stays.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use crate::api::{ApiError, ApiResult, Projection};
use crate::cluster::{Cluster, write};
use crate::inventory::InventoryRef;
use crate::plan::Disowned;
use crate::snapshot::LiveObject;

/// Removes the stack's marks from an object that stays.
pub async fn disown(cluster: &Cluster, disowned: &Disowned, location: &InventoryRef) -> ApiResult<()> {
    let LiveObject { resource, id, .. } = &disowned.object;
    let attempt = || async {
        let live = cluster.get(resource, &id.namespace, &id.name, Projection::Metadata).await?;
        match live.and_then(|live| disowned.write(&live, location)) {
            Some(patch) => write::send(cluster, &patch).await.map(drop),
            None => Ok(()),
        }
    };
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(8);
    let is_passing = |error: &ApiError| error.is_transient() || error.is(404) || (error.is(409) && !error.is_denial());
    attempt.retry(backoff).when(is_passing).await
}
