//! Before a changed CRD is written: objects may have come to use a field that it drops, or may need a migration.

use serde_json::Value;

use super::migration;
use super::target::Target;
use crate::check;
use crate::diagnostic::{Check, Finding};
use crate::manifest::Migration;
use crate::snapshot::Observed;

/// Goes on until no object is left in a version that the new CRD drops. Returns the last step of that.
pub async fn prepare(target: &Target<'_>) -> Result<Option<Migration>, Finding> {
    let (mut last, mut seen) = (None, Value::Null);
    while target.step.migration().is_some()
        && let Some(live) = target.read().await?
    {
        review(target).await?;
        let Some(migration) = Migration::between(&live, target.object.value()) else { break };
        if live == seen {
            return Err(target
                .run
                .failure(target.index, "the server does not take the changes that would migrate its objects"));
        }
        migration::prepare(target, &live, &migration).await?;
        if last.insert(migration).stored.is_empty() {
            break;
        }
        seen = live;
    }
    Ok(last)
}

pub async fn review(&Target { run, index, object, step, .. }: &Target<'_>) -> Result<(), Finding> {
    let plan = run.plan;
    let is_waived = || check::is_waived(&plan.stack, Check::CrdFieldInUse, &object.id);
    if !object.id.is_crd() || !step.action().is_change() || matches!(step.found, Observed::Absent) || is_waived() {
        return Ok(());
    }
    let writes = (0..plan.steps.len()).filter(|other| plan.steps[*other].action().is_change()).collect();
    let losses = run.observe(|now| check::crd_losses(now, &plan.stack, index, &writes)).await;
    losses.into_iter().next().map_or(Ok(()), Err)
}
