//! After the graph has stopped: hooks are deleted, and webhooks that never worked are withdrawn.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;

use super::deletion;
use super::diagnose::Diagnosis;
use super::run::{AppliedObject, Run};
use super::summary::Outcome;
use crate::api::{ApiError, ApiResult, Projection};
use crate::cluster::write;
use crate::diagnostic::Finding;
use crate::event::Event;
use crate::inventory::State;
use crate::loss::{Gate, Permit, Refusal, Scope};
use crate::manifest::pod::Pod;
use crate::manifest::{Index, Object, hook};
use crate::observe::Observer;
use crate::plan::{self, helm_release, ledger};
use crate::snapshot::LiveObject;

/// For each bundle, whether all its objects are done.
pub fn whole_bundles(run: &Run<'_>) -> Vec<bool> {
    let mut is_whole = Vec::from_iter(run.plan.stack.bundles.iter().map(|bundle| !bundle.is_omitted));
    for (index, object) in run.plan.stack.objects.iter() {
        is_whole[object.bundle] &= run.outcome(index).is_some_and(|outcome| outcome.is_good());
    }
    is_whole
}

/// Honours `hook-delete-policy`, then records each bundle that is whole. In that order, a kill in between only
/// makes the hooks run again.
pub async fn close_bundles(run: &Run<'_>) {
    let is_whole = whole_bundles(run);
    let due = |(index, object): (Index, &Object)| {
        let has_failed = matches!(run.outcome(index), Some(Outcome::Failed(_)));
        let is_due = (has_failed || is_whole[object.bundle]) && hook::is_deleted_after(object, !has_failed);
        let is_running = !has_failed
            && plan::is_task(object)
            && run.inventory.state_of(&object.id).is_none_or(|state| state != State::Finished);
        run.applied(index).filter(|_| is_due && !is_running).map(|applied| (applied, has_failed))
    };
    let due = Vec::from_iter(run.plan.stack.objects.iter().filter_map(due));
    let hooks = Vec::from_iter(due.iter().map(|(applied, _)| &applied.object));
    // `hook-delete-policy` never deletes data, and hooks that go together do not hold each other back.
    let staying = run.plan.removals.scope.staying.iter().filter(|id| !hooks.iter().any(|hook| hook.id == **id));
    let scope = Scope {
        staying: Arc::new(if hooks.is_empty() { HashSet::new() } else { staying.cloned().collect() }),
        ..Scope::default()
    };
    let observer = Observer::new(run.cluster, run.plan.stored.clone());
    let judge = async |hook: &LiveObject| {
        observer.resolve(|now| Gate::around(now, &scope, &[hook])?.prune(now, &scope, hook)).await
    };
    let clear = async |(AppliedObject { object: hook, .. }, has_failed): &(AppliedObject, bool)| {
        // A Job may be about to delete itself.
        let deletes_itself = hook.live["spec"]["ttlSecondsAfterFinished"] == 0;
        match if deletes_itself { Ok(Ok(())) } else { deletion::delete(run.cluster, hook, &judge, &drop).await } {
            Ok(Ok(())) if *has_failed => run.inventory.forget(&hook.id),
            Ok(Ok(())) => drop(ledger::reached(&mut run.inventory.edit(), &hook.id, State::Finished)),
            Err(error) | Ok(Err(Refusal::Unseen(error))) => {
                let finding = Finding::error(format!("the hook {} was not deleted: {}", hook.id, error.message));
                run.errors.borrow_mut().push(finding.about(&hook.id).hint("run again"));
            }
            Ok(Err(refusal)) => run.events.notice(format!("The hook {} stays, since {refusal}.", hook.id)),
        }
    };
    join_all(due.iter().map(clear)).await;
    for (position, _) in is_whole.iter().enumerate().filter(|(_, is_whole)| **is_whole) {
        ledger::bundle_installed(&mut run.inventory.edit(), run.plan, position);
    }
}

/// Once all that `--adopt` took over is ready.
pub async fn retire_helm_releases(run: &Run<'_>) {
    for release in run.observe(|now| helm_release::releases(run.plan, now)).await {
        let Ok(records) = &release.retirement else { continue };
        let retire = async {
            for helm_release::Record { original, copy, .. } in records {
                let copy = write::send(run.cluster, copy).await?.object;
                let judge = async |now: &LiveObject| Permit::to_retire(now, &copy).ok_or("Helm is at work on it");
                deletion::delete(run.cluster, original, judge, &drop).await?.map_err(ApiError::other)?;
            }
            ApiResult::Ok(())
        };
        run.events.emit(Event::Names(vec![release.name.clone()]));
        match retire.await {
            Ok(()) => run.events.notice(format!(
                "Helm no longer sees the release {}. To undo that: {}",
                release.name,
                release.command_to_restore()
            )),
            Err(error) => {
                let warning = release.warning(&format!("its record cannot be moved: {}", error.message));
                run.events.warn(warning.clone());
                run.errors.borrow_mut().push(warning);
            }
        }
    }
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
        if may_write && run.withdraw(&applied).await {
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
