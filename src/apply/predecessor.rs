//! What is there before a write: the object that is replaced, and whatever holds what the new one needs.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use super::deletion;
use super::target::Target;
use crate::api::{ApiResult, Projection, Write};
use crate::diagnostic::Finding;
use crate::inventory::StoredInventory;
use crate::loss::Permit;
use crate::observe::Observer;
use crate::plan::{self, Action, Operation, backup, claims};
use crate::snapshot::{LiveObject, Observed};

/// Deletes what is replaced, or waits for what is being deleted.
pub async fn make_way(target: &Target<'_>) -> Result<(), Finding> {
    let Target { run, index, step, resource, ref cluster, .. } = *target;
    run.make_room(&run.plan.holders_of_ports(index)).await;
    let Observed::Present(old) = &step.found else { return Ok(()) };
    let old = LiveObject::new(resource, old.clone());
    let say = |reason: String| run.say(index, format!("the old one is not gone yet: {reason}"));
    let gone = match step.operation {
        Operation::Replace(_) => replace(target, &old, &say).await?,
        Operation::Create => {
            run.retry(index, |_| false, async || deletion::await_deletion(cluster, &old, &say).await).await
        }
        _ => Ok(()),
    };
    gone.map_err(|error| target.failure("the old one cannot be deleted", &error))
}

async fn replace(target: &Target<'_>, old: &LiveObject, say: &impl Fn(String)) -> Result<ApiResult<()>, Finding> {
    let Target { run, index, object, step, resource, ref cluster } = *target;
    let location = &run.plan.stored.location;
    if let Err(error) = target.dry_run(&step.successor(resource, object, location)).await
        && !plan::is_held_by_predecessor(&error)
    {
        return Err(target.failure("the old one stays, since the API server refuses its successor", &error));
    }
    let observer = run.fresh_observer();
    let judge = async |old: &LiveObject| match Permit::to_withdraw(old).filter(|_| step.is_stranded()) {
        Some(permit) => Ok(permit),
        None => {
            observer.resolve(|now| plan::review_replacement(now, &run.plan.removals.scope, object, step, old)).await
        }
    };
    // Its surroundings are read now, so that little time passes between the read of the object and its deletion.
    judge(old).await?;
    if backup::is_needed(object) {
        let saved = target.send(&backup::write(object, step, location)).await;
        saved
            .map_err(|error| target.failure("the old one stays, since its generated values cannot be saved", &error))?;
    }
    grow_claims(target, &observer, &old.live).await;
    match run.retry(index, |_| false, async || deletion::delete(cluster, old, &judge, say).await).await {
        Ok(judged) => judged.map(Ok),
        Err(error) => Ok(Err(error)),
    }
}

/// Before the delete, since no later run could tell that the template has changed.
async fn grow_claims(target: &Target<'_>, observer: &Observer, old: &Value) {
    let patches = observer.resolve(|now| claims::growth(now, target.object, old)).await.patches;
    let grow =
        async |patch: &Write| target.send(patch).await.err().map(|error| format!("{}: {}", patch.id, error.message));
    let refused = join_all(patches.iter().map(grow)).await.into_iter().flatten().collect();
    claims::not_grown(target.object, refused).into_iter().for_each(|warning| target.run.events.warn(warning));
}

/// Once the successor holds the generated values again.
pub async fn discard_backup(target: &Target<'_>) -> Result<(), Finding> {
    let Target { run, index, object, step, ref cluster, .. } = *target;
    let StoredInventory { inventory, location, .. } = &*run.plan.stored;
    if !(backup::may_exist(object, inventory) || (backup::is_needed(object) && step.action() == Action::Replace)) {
        return Ok(());
    }
    let (id, secrets) = (backup::id(&object.id, location), backup::resource());
    let discard = async || {
        let Some(live) = cluster.get(&secrets, &id.namespace, &id.name, Projection::Metadata).await? else {
            return Ok(());
        };
        let judge = async |now: &LiveObject| Permit::to_discard(now, location).ok_or(());
        deletion::delete(cluster, &LiveObject::new(&secrets, Arc::new(live)), judge, &drop).await.map(drop)
    };
    run.retry(index, |_| false, discard)
        .await
        .map_err(|error| target.failure(&format!("its backup {id} cannot be deleted"), &error))
}
