//! What an existing object needs before it can be applied.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::target::Target;
use crate::api::{ApiError, ApiResult, MANAGER, Write};
use crate::diagnostic::Finding;
use crate::plan::{Operation, Rewrite, Step};
use crate::ssa::adoption;
use crate::stack::Patch;

/// Makes what kubectl or Helm set ours, and removes what stands in the way. Returns the object as it is then. Fails with
/// 409 if it has changed since it was read.
pub async fn prepare(target: &Target<'_>, mut live: Value) -> ApiResult<Value> {
    let Target { run, object, step, resource, .. } = *target;
    if matches!(step.operation, Operation::Adopt(_))
        && let Some(entries) = adoption::taken_over(&live, &step.payload.spared(object, &live))
    {
        live = set_managers(target, &live, entries).await?;
    }
    if step.obstacles.is_some() {
        let rewrite = Rewrite { resource, object, live: &live }.write(step, &run.plan.stored.location, true);
        live = target.send(&rewrite).await?.object;
    }
    Ok(live)
}

/// After the apply, so that no field is ever without a manager.
pub async fn forget_rewrite(target: &Target<'_>, applied: &Value) -> ApiResult<()> {
    let mut live = Cow::Borrowed(applied);
    while let Some(entries) = adoption::without_rewriter(&live) {
        match set_managers(target, &live, entries).await {
            Err(error) if error.is(409) && !error.is_denial() => {
                live = Cow::Owned(target.read().await.map_err(|_| error)?.unwrap_or_default());
            }
            done => return done.map(drop),
        }
    }
    Ok(())
}

/// Only `managedFields` changes, so no pod restarts.
async fn set_managers(target: &Target<'_>, live: &Value, entries: Value) -> ApiResult<Value> {
    let metadata = json!({"managedFields": entries, "resourceVersion": live["metadata"]["resourceVersion"]});
    let patch = Patch::Merge(json!({"metadata": metadata}));
    Ok(target.send(&Write::patch(target.resource, &target.object.id, &patch, MANAGER)).await?.object)
}

/// For a refusal that the plan could not foresee, as when the object's CRD has changed since: a step that gets past it.
pub async fn cure(target: &Target<'_>, refusal: &ApiError) -> Result<Option<Step>, Finding> {
    let Target { run, object, step, resource, .. } = *target;
    if !refusal.is(422) || !matches!(step.operation, Operation::Update(_) | Operation::Adopt(_)) {
        return Ok(None);
    }
    let Some(live) = &target.read().await? else { return Ok(None) };
    Ok(run.observe(|now| Rewrite { resource, object, live }.cure(now, step, refusal)).await.map(|(step, _)| step))
}
