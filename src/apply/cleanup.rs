//! After the graph has stopped: hooks are deleted, and webhooks that never worked are withdrawn.

use std::sync::Arc;

use futures::future::join_all;

use super::deletion;
use super::diagnose::Diagnosis;
use super::run::{AppliedObject, Run};
use super::summary::Outcome;
use crate::api::{ApiResult, Projection};
use crate::diagnostic::{Check, Finding};
use crate::inventory::State;
use crate::loss;
use crate::manifest::pod::Pod;
use crate::manifest::{Index, Object, hook};
use crate::observe::Observer;
use crate::plan::{self, ledger};
use crate::snapshot::LiveObject;

/// Honours `hook-delete-policy`, then records each bundle that is whole. In that order, a kill in between only
/// makes the hooks run again.
pub async fn close_bundles(run: &Run<'_>) {
    let mut is_whole: Vec<bool> = run.plan.stack.bundles.iter().map(|bundle| !bundle.is_omitted).collect();
    for (index, object) in run.plan.stack.objects.iter() {
        is_whole[object.bundle] &= run.outcome(index).is_some_and(|outcome| outcome.is_good());
    }
    let due = |(index, object): (Index, &Object)| {
        let has_failed = matches!(run.outcome(index), Some(Outcome::Failed(_)));
        let is_due = (has_failed || is_whole[object.bundle]) && hook::is_deleted_after(object, !has_failed);
        let is_running = !has_failed
            && plan::is_task(object)
            && run.inventory.state_of(&object.id).is_none_or(|state| state != State::Finished);
        run.applied(index).filter(|_| is_due && !is_running).map(|applied| (applied, has_failed))
    };
    let observer = Observer::new(run.cluster, run.plan.stored.clone());
    let clear = async |(applied, has_failed): (AppliedObject, bool)| {
        let id = &applied.object.id;
        match delete_hook(run, &observer, &applied.object).await {
            Ok(false) => {}
            Ok(true) if has_failed => run.inventory.forget(id),
            Ok(true) => drop(ledger::reached(&mut run.inventory.edit(), id, State::Finished)),
            Err(error) => {
                let message = format!("the hook {id} was not deleted: {}", error.message);
                run.events.warn(Finding::warning(Check::NotPruned, message).about(id));
            }
        }
    };
    join_all(run.plan.stack.objects.iter().filter_map(due).map(clear)).await;
    for (position, _) in is_whole.iter().enumerate().filter(|(_, is_whole)| **is_whole) {
        ledger::bundle_installed(&mut run.inventory.edit(), run.plan, position);
    }
}

/// False if it stays, as data or for its keep mark. A Job may have deleted itself, or be about to.
async fn delete_hook(run: &Run<'_>, observer: &Observer, hook: &LiveObject) -> ApiResult<bool> {
    if hook.live["spec"]["ttlSecondsAfterFinished"] == 0 {
        return Ok(true);
    }
    let live = run.cluster.get(&hook.resource, &hook.id.namespace, &hook.id.name, Projection::Full).await?;
    let Some(live) = live.filter(|live| live["metadata"]["uid"] == hook.uid()) else { return Ok(true) };
    let hook = LiveObject::new(&hook.resource, Arc::new(live));
    let Ok(permit) = observer.resolve(|now| loss::replacement(now, &hook, false)).await else { return Ok(false) };
    deletion::delete_and_wait(run.cluster, &permit, &drop).await.map(|()| true)
}

/// Gives each object that was still under way its outcome. A webhook that never came to work is taken out again.
pub async fn abandon(run: &Run<'_>, may_write: bool) {
    let under_way = (0..run.tracks.len())
        .filter(|index| run.outcome(*index).is_none() && run.tracks[*index].span.borrow().started.is_some());
    join_all(under_way.map(async |index| {
        let waiting = run.tracks[index].waiting.borrow().clone();
        let reason = if waiting.is_empty() {
            "it was still under way".into()
        } else {
            format!("it did not become ready: {waiting}")
        };
        let id = run.subject(index).1;
        let finding =
            if index < run.plan.steps.len() { run.failure(index, &reason) } else { Finding::error(&reason).about(id) };
        let fail = |finding: Finding| drop(run.tracks[index].outcome.replace(Some(Outcome::Failed(Box::new(finding)))));
        fail(finding.clone());
        let Some(applied) = run.applied(index) else { return };
        if may_write && deletion::withdraw(run, &applied).await {
            fail(finding.note("it was removed again, so that it does not get in the cluster's way"));
        } else if Pod::of(run.object(index)).is_some()
            && let Ok(Some(live)) =
                run.cluster.get(&applied.object.resource, &id.namespace, &id.name, Projection::Full).await
        {
            fail(Diagnosis::new().explain_failure(run, index, &live, &reason).await);
        }
    }))
    .await;
}
