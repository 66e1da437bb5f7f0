//! Objects may come to use a field between the plan and the write of the CRD that drops it.

use super::target::Target;
use crate::check;
use crate::diagnostic::{Check, Finding};
use crate::snapshot::Observed;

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
