//! Holds a write until what its `depends-on` annotation names outside the stack is ready.

use std::time::Duration;

use super::activity::Status;
use super::run::Run;
use crate::api::{ApiResult, Projection};
use crate::diagnostic::{Check, Finding};
use crate::manifest::{Id, Index};
use crate::readiness::{self, Verdict};
use crate::{check, graph};

pub async fn wait(run: &Run<'_>, index: Index) -> Result<(), Finding> {
    let (stack, object) = (&run.plan.stack, run.object(index));
    // A sandbox has nothing but the stack.
    if run.is_rehearsal || !run.action(index).is_change() || check::is_waived(stack, Check::DependsOn, &object.id) {
        return Ok(());
    }
    let failure = |message: String| run.failure(index, &message).hint("to go on without it, pass --allow depends-on");
    for id in graph::outside_dependencies(stack, object) {
        loop {
            match run.retry(index, |_| false, async || verdict(run, &id).await).await {
                Ok(Verdict::Ready) => break,
                Ok(Verdict::Waiting(reason) | Verdict::Failing(reason)) => {
                    run.say(index, format!("it depends on {id}: {reason}"))
                }
                Ok(Verdict::Failed(reason)) => {
                    return Err(failure(format!("it depends on {id}, which failed: {reason}")));
                }
                Err(error) => {
                    return Err(failure(format!("it depends on {id}, which cannot be read: {}", error.message)));
                }
            }
            run.set_status(index, Status::Stalled);
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        run.set_status(index, Status::Working);
    }
    Ok(())
}

async fn verdict(run: &Run<'_>, id: &Id) -> ApiResult<Verdict> {
    let mut apis = run.cluster.apis();
    if apis.preferred(&id.group_kind()).is_none() {
        apis = run.cluster.refresh_apis().await?;
    }
    let projection = if readiness::awaits(id, None).is_watched() { Projection::Full } else { Projection::Metadata };
    let live = match apis.preferred(&id.group_kind()).filter(|resource| resource.namespaced != id.namespace.is_empty())
    {
        Some(resource) => run.cluster.get(resource, &id.namespace, &id.name, projection).await?,
        None => None,
    };
    Ok(live.map_or_else(|| Verdict::Waiting("it does not exist yet".into()), |live| readiness::judge(id, &live, None)))
}
