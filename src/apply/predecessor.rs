//! The object that is there before a write. Whatever could lose data is judged again here, on a fresh read.

use std::sync::Arc;

use super::deletion;
use super::target::Target;
use crate::diagnostic::Finding;
use crate::inventory::Uid;
use crate::plan::{self, Operation};
use crate::snapshot::{LiveObject, Observed};

/// Deletes what is replaced, or waits for what is being deleted.
pub async fn make_way(target: &Target<'_>) -> Result<(), Finding> {
    let Target { run, index, object, step, resource, ref cluster } = *target;
    let Observed::Present(old) = &step.found else { return Ok(()) };
    let say = |reason: String| run.say(index, format!("the old one is not gone yet: {reason}"));
    let gone = match step.operation {
        Operation::Replace(_) => {
            if let Err(error) = target.dry_run(&step.successor(resource, object, &run.plan.stored.location)).await
                && !plan::is_held_by_predecessor(&error)
            {
                return Err(target.failure("the old one stays, since the API server refuses its successor", &error));
            }
            // Another object that has taken the name is not the one that was judged, and the write will find it.
            let Some(live) = target.read().await?.filter(|live| Uid::of(live) == Uid::of(old)) else { return Ok(()) };
            let old = LiveObject::new(resource, Arc::new(live));
            let permit =
                run.observe(|now| plan::review_replacement(now, object, step, &old, run.plan.delete_data)).await?;
            run.retry(index, |_| false, async || deletion::delete_and_wait(cluster, &permit, &say).await).await
        }
        Operation::Create => {
            let old = LiveObject::new(resource, old.clone());
            run.retry(index, |_| false, async || deletion::await_deletion(cluster, &old, &say).await).await
        }
        Operation::Update(_) | Operation::Adopt(_) if object.id.is("apps", "StatefulSet") => {
            let Some(live) = target.read().await? else { return Ok(()) };
            return run.observe(|now| plan::review_scale(now, object, step, &live)).await.map_or(Ok(()), Err);
        }
        _ => Ok(()),
    };
    gone.map_err(|error| target.failure("the old one cannot be deleted", &error))
}
