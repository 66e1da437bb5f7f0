//! Patches someone else's object, once it exists.

use std::time::Duration;

use serde_json::{Value, json};

use super::activity::Status;
use super::run::Run;
use super::summary::Outcome;
use crate::api::{ApiResult, Projection, Write};
use crate::cluster::write;
use crate::diagnostic::Finding;
use crate::manifest::{Id, Index};
use crate::plan::Action;
use crate::plan::patches::{self, PATCH_MANAGER, PatchStep};
use crate::stack::Patch;

pub async fn apply(run: &Run<'_>, index: Index, step: &PatchStep) -> Result<Outcome, Finding> {
    if step.action == Action::Unchanged {
        return Ok(Outcome::Ready);
    }
    loop {
        match run.retry(index, |error| error.is(409), async || attempt(run, step).await).await {
            Ok(true) => return Ok(Outcome::Ready),
            Ok(false) if run.is_rehearsal && run.activity.borrow().is_stuck_for(Duration::from_secs(1)) => {
                return Ok(Outcome::NotRehearsed("only a real operator would make this patch's target".into()));
            }
            Ok(false) => {
                run.set_status(index, Status::Stalled);
                run.say(index, "it does not exist yet, so it cannot be patched".into());
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            Err(error) => {
                let message = format!("it cannot be patched: {}", patches::quotable(&step.id, &error));
                return Err(Finding::error(message).about(&step.id));
            }
        }
    }
}

/// False if the object is not there.
async fn attempt(run: &Run<'_>, step: &PatchStep) -> ApiResult<bool> {
    let Id { namespace, name, .. } = &step.id;
    let mut apis = run.cluster.apis();
    if apis.preferred(&step.id.group_kind()).is_none() {
        apis = run.cluster.refresh_apis().await?;
    }
    let Some(resource) = apis.preferred(&step.id.group_kind()) else { return Ok(false) };
    let Some(live) = run.cluster.get(resource, namespace, name, Projection::Full).await? else { return Ok(false) };
    if !patches::holds(&step.id, &step.patch, &live) {
        write::send(run.cluster, &Write::patch(resource, &step.id, &guarded(&step.patch, &live), PATCH_MANAGER))
            .await?;
    }
    Ok(true)
}

/// A JSON patch that is sent twice, because its answer was lost, must not add an item twice.
fn guarded(patch: &Patch, live: &Value) -> Patch {
    let Patch::Json(Value::Array(operations)) = patch else { return patch.clone() };
    let guard =
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
    Patch::Json(operations.iter().cloned().chain([guard]).collect())
}
