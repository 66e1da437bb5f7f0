//! Patches someone else's object once it exists, and undoes that.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use super::activity::Status;
use super::inventory::InventoryWriter;
use super::run::Run;
use super::summary::{Line, Outcome};
use crate::api::{ApiError, ApiResult};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::inventory::StoredInventory;
use crate::manifest::Index;
use crate::observe;
use crate::plan::Action;
use crate::plan::patches::{self, Judgement, PatchStep};

pub async fn apply(run: &Run<'_>, index: Index, step: &PatchStep) -> Result<Outcome, Finding> {
    if step.action == Action::Unchanged {
        return Ok(Outcome::Ready);
    }
    let attempt = async || attempt(run.cluster, &run.plan.stored, &run.inventory, step).await;
    while !run
        .retry(index, |error| error.is(409) && !error.is_denial(), attempt)
        .await
        .map_err(|error| failure(step, &error))??
    {
        if run.is_rehearsal && run.activity.borrow().is_stuck_for(Duration::from_secs(1)) {
            return Ok(Outcome::NotRehearsed("only a real operator would make this patch's target".into()));
        }
        run.set_status(index, Status::Stalled);
        run.say(index, "it does not exist yet, so it cannot be patched".into());
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(Outcome::Ready)
}

/// For an uninstall. A step that fails stays on record, and holds up nothing else.
pub async fn undo(
    cluster: &Cluster,
    stored: &Arc<StoredInventory>,
    inventory: &InventoryWriter,
    steps: &[PatchStep],
    lines: &mut Vec<Line>,
) {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(8);
    for step in steps.iter().filter(|step| step.action.is_change()) {
        let attempt = || attempt(cluster, stored, inventory, step);
        let ended = attempt.retry(backoff).when(|error| error.is_transient() || error.is(409)).await;
        let ended = ended.unwrap_or_else(|error| Err(failure(step, &error)));
        let outcome = ended.map_or_else(|finding| Outcome::Failed(Box::new(finding)), |_| Outcome::Ready);
        lines.push(Line { id: step.id.clone(), bundle: step.bundle.clone(), action: step.action, outcome });
    }
}

fn failure(step: &PatchStep, error: &ApiError) -> Finding {
    Finding::error(format!("it cannot be patched: {}", patches::quotable(&step.id, error))).about(&step.id)
}

/// False if the object is not there, and has to be.
async fn attempt(
    cluster: &Cluster,
    stored: &Arc<StoredInventory>,
    inventory: &InventoryWriter,
    step: &PatchStep,
) -> ApiResult<Result<bool, Finding>> {
    if cluster.apis().preferred(&step.id.group_kind()).is_none() {
        cluster.refresh_apis().await?;
    }
    // An earlier attempt may have gone through, and lost its answer.
    let effects = inventory.edit().patched.clone();
    let effect = match observe::afresh(cluster, stored, |now| step.judge(now, &effects, 0)).await {
        Judgement::Absent if step.patches.is_empty() => None,
        Judgement::Absent => return Ok(Ok(false)),
        Judgement::Unknown(error) => return Err(error),
        Judgement::Inapplicable(refusal) => return Ok(Err(refusal)),
        Judgement::Holds(live) => step.effect(&effects, &live, &live),
        Judgement::Differs(pending) => {
            pending.error.map_or(Ok(()), Err)?;
            // Consent was for the loss that the plan showed, and for no other.
            if let Some(refusal) =
                pending.loss.and_then(|loss| loss.refusal(&step.id, step.reasons.contains(&loss.reason)))
            {
                return Ok(Err(refusal));
            }
            patches::intend(&mut inventory.edit(), step.effect(&effects, &pending.live, &pending.after));
            inventory.save().await?;
            step.effect(&effects, &pending.live, &write::send(cluster, &pending.write).await?.object)
        }
    };
    step.record(&mut inventory.edit(), effect);
    Ok(Ok(true))
}
