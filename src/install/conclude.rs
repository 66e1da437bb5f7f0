//! After the graph has stopped: hooks are cleared away, hazards withdrawn, and every object accounted for.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::diagnose::Diagnosis;
use super::remove;
use super::run::{Placed, Run};
use super::summary::{Ending, Line};
use crate::api::{ApiResult, Projection};
use crate::diagnostic::Finding;
use crate::graph::Wait;
use crate::graph::timeline::{Span, Timeline};
use crate::inventory::State;
use crate::loss;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Object, hook};
use crate::observe::Observer;
use crate::plan::{self, ledger};
use crate::snapshot::LiveObject;

impl Run<'_> {
    fn placed(&self, index: Index) -> Option<Rc<Placed>> {
        self.tracks[index].placed.borrow().clone()
    }

    pub(super) fn has_succeeded(&self) -> bool {
        (0..self.tracks.len()).all(|index| self.ending(index).is_some_and(|ending| ending.is_good()))
    }

    /// Honours `hook-delete-policy`, then records each bundle that is whole. In that order, a kill in between only
    /// makes the hooks run again.
    pub(super) async fn close_bundles(&self) {
        let mut is_whole: Vec<bool> = self.plan.stack.bundles.iter().map(|bundle| !bundle.is_omitted).collect();
        for (index, object) in self.plan.stack.objects.iter() {
            is_whole[object.bundle] &= self.ending(index).is_some_and(|ending| ending.is_good());
        }
        let due = |(index, object): (Index, &Object)| {
            let has_failed: bool = matches!(self.ending(index), Some(Ending::Failed(_)));
            let is_due: bool = (has_failed || is_whole[object.bundle]) && hook::is_deleted_after(object, !has_failed);
            let is_running = !has_failed
                && plan::is_task(object)
                && self.inventory.borrow().objects.get(&object.id).is_none_or(|entry| entry.state != State::Finished);
            self.placed(index).filter(|_| is_due && !is_running).map(|placed| (placed, has_failed))
        };
        let observer = Observer::new(self.cluster, self.plan.stored.clone());
        let clear = async |(placed, has_failed): (Rc<Placed>, bool)| {
            let id = &placed.object.id;
            match self.delete_hook(&observer, &placed.object).await {
                Ok(false) => {}
                Ok(true) if has_failed => drop(self.inventory.borrow_mut().objects.remove(id)),
                Ok(true) => drop(ledger::reached(&mut self.inventory.borrow_mut(), id, State::Finished)),
                Err(error) => {
                    let message = format!("the hook {id} was not deleted: {}", self.redact(&error.message));
                    self.events.warn(Finding::warning("not-pruned", message).about(id));
                }
            }
        };
        join_all(self.plan.stack.objects.iter().filter_map(due).map(clear)).await;
        for (position, _) in is_whole.iter().enumerate().filter(|(_, is_whole)| **is_whole) {
            ledger::bundle_installed(&mut self.inventory.borrow_mut(), self.plan, position);
        }
    }

    /// False if it stays, as data or for its keep mark. A Job may have deleted itself, or be about to.
    async fn delete_hook(&self, observer: &Observer, hook: &LiveObject) -> ApiResult<bool> {
        if hook.live["spec"]["ttlSecondsAfterFinished"] == 0 {
            return Ok(true);
        }
        let live = self.cluster.get(&hook.resource, &hook.id.namespace, &hook.id.name, Projection::Full).await?;
        let Some(live) = live.filter(|live| live["metadata"]["uid"] == hook.uid()) else { return Ok(true) };
        let hook = LiveObject::new(&hook.resource, Arc::new(live));
        let Ok(permit) = observer.resolve(|now| loss::replacement(now, &hook, false)).await else { return Ok(false) };
        remove::delete_and_wait(self.cluster, &permit, &drop).await.map(|()| true)
    }

    /// Gives each object that was still under way its ending. A webhook that never came to work is taken out again.
    pub(super) async fn abandon(&self, may_write: bool) {
        let under_way = (0..self.tracks.len())
            .filter(|index| self.ending(*index).is_none() && self.tracks[*index].span.borrow().started.is_some());
        join_all(under_way.map(async |index| {
            let waiting: String = self.tracks[index].waiting.borrow().clone();
            let reason: String = if waiting.is_empty() {
                "it was still under way".into()
            } else {
                format!("it did not become ready: {waiting}")
            };
            let id: &Id = self.subject(index).1;
            let finding: Finding = if index < self.plan.steps.len() {
                self.failure(index, &reason)
            } else {
                Finding::error(&reason).about(id)
            };
            let fail =
                |finding: Finding| drop(self.tracks[index].ending.replace(Some(Ending::Failed(Box::new(finding)))));
            fail(finding.clone());
            let Some(placed) = self.placed(index) else { return };
            if may_write && self.withdraw(&placed).await {
                fail(finding.note("it was removed again, so that it does not get in the cluster's way"));
            } else if Pod::of(self.object(index)).is_some()
                && let Ok(Some(live)) =
                    self.cluster.get(&placed.object.resource, &id.namespace, &id.name, Projection::Full).await
            {
                fail(Diagnosis::new().post_mortem(self, index, &live, &reason).await);
            }
        }))
        .await;
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        let order: Vec<Index> = self.plan.graph.order();
        // The failure that each object is behind.
        let mut causes: Vec<Option<Index>> = vec![None; self.tracks.len()];
        for index in order.iter().copied() {
            causes[index] = match self.ending(index) {
                Some(ending) => (!ending.is_good()).then_some(index),
                None => {
                    let open = self.plan.graph.prerequisites(index).filter(|edge| {
                        edge.wait == Wait::Ready || self.tracks[edge.from].span.borrow().applied.is_none()
                    });
                    open.filter_map(|edge| causes[edge.from]).min()
                }
            };
        }
        let line = |index: Index| {
            let (bundle, id): (usize, &Id) = self.subject(index);
            let behind: String = causes[index].map_or_else(
                || "the run stopped first".into(),
                |cause| format!("it waits for {}", self.object(cause).id),
            );
            let ending: Ending = self.ending(index).unwrap_or(Ending::NotStarted(behind));
            Line {
                id: id.clone(),
                bundle: self.plan.stack.bundles[bundle].name.clone(),
                action: self.action(index),
                ending,
            }
        };
        order.into_iter().chain(self.plan.steps.len()..self.tracks.len()).map(line).collect()
    }

    pub(super) fn timeline(&self) -> Timeline {
        let span = |index: Index| {
            let outcome: String =
                self.ending(index).map_or_else(|| "not started".into(), |ending| ending.describe(self.action(index)));
            Span { outcome, ..self.tracks[index].span.borrow().clone() }
        };
        Timeline { spans: (0..self.plan.steps.len()).map(span).collect() }
    }

    pub(super) fn critical_path(&self, timeline: &Timeline) -> Vec<(Id, Duration)> {
        let path: Vec<Index> = timeline.critical_path(&self.plan.graph);
        let mut before: u64 = 0;
        let share = |index: Index| {
            let ended: u64 = timeline.spans[index].ended().unwrap_or(0).max(before);
            (self.object(index).id.clone(), Duration::from_millis(ended - std::mem::replace(&mut before, ended)))
        };
        path.into_iter().map(share).collect()
    }
}
