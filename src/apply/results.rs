//! Every object of a run accounted for, and the chain that decided how long it took.

use std::time::Duration;

use super::activity::Status;
use super::run::Run;
use super::summary::{Line, OpenWait, Outcome};
use crate::graph::Wait;
use crate::graph::timeline::{Span, Timeline};
use crate::manifest::{Id, Index};

/// An object counts as moving if it got on in the last third of the run, within these limits.
const LATELY: [Duration; 2] = [Duration::from_secs(6), Duration::from_secs(300)];

impl Run<'_> {
    /// What is under way, in the order of the stack and then of the pruning.
    pub fn open_waits(&self) -> Vec<OpenWait> {
        let activity = self.activity.borrow();
        let lately = Duration::from_millis(self.now().unwrap_or(0) / 3).clamp(LATELY[0], LATELY[1]);
        let (stalled, active): (Vec<Index>, Vec<Index>) = (0..self.tracks.len())
            .filter(|index| activity.of(*index).is_some())
            .partition(|index| activity.of(*index) == Some(Status::Stalled));
        let wait = |index: Index| {
            let track = &self.tracks[index];
            let cause = track.waiting.borrow().clone();
            let is_moving = (cause.is_empty() && activity.of(index) == Some(Status::Working))
                || track.moved_at.get().is_some_and(|at| at.elapsed() < lately);
            OpenWait { id: self.subject(index).1.clone(), cause, is_moving }
        };
        // What only waits for something else is not the cause.
        let causes = if active.is_empty() { stalled } else { active };
        causes.into_iter().map(wait).chain(self.pruner.open_waits()).collect()
    }

    /// Resolves once each CRD is ready or has failed.
    pub async fn until_crds_end(&self) {
        for (index, _) in self.plan.stack.objects.iter().filter(|(_, object)| object.id.is_crd()) {
            let _ = self.tracks[index].is_up.subscribe().wait_for(Option::is_some).await;
        }
    }

    pub fn lines(&self) -> Vec<Line> {
        let order = self.plan.graph.order();
        // The failure that each object is behind.
        let mut causes = vec![None; self.tracks.len()];
        for index in order.iter().copied() {
            causes[index] = match self.outcome(index) {
                Some(outcome) => (!outcome.is_good()).then_some(index),
                None => {
                    let open = self.plan.graph.prerequisites(index).filter(|edge| {
                        edge.wait == Wait::Ready || self.tracks[edge.from].span.borrow().applied.is_none()
                    });
                    open.filter_map(|edge| causes[edge.from]).min()
                }
            };
        }
        let line = |index: Index| {
            let (bundle, id) = self.subject(index);
            let behind = causes[index].map_or_else(
                || "the run stopped first".into(),
                |cause| format!("it waits for {}", self.object(cause).id),
            );
            let outcome = self.outcome(index).unwrap_or(Outcome::NotStarted(behind));
            let patch = index.checked_sub(self.plan.steps.len()).map(|patch| &self.plan.patches[patch]);
            Line {
                id: id.clone(),
                bundle: patch.map_or(&self.plan.stack.bundles[bundle].name, |step| &step.bundle).clone(),
                action: self.action(index),
                outcome,
            }
        };
        order.into_iter().chain(self.plan.steps.len()..self.tracks.len()).map(line).collect()
    }

    pub fn timeline(&self) -> Timeline {
        let span = |index: Index| {
            let outcome = self
                .outcome(index)
                .map_or_else(|| "not started".into(), |outcome| outcome.describe(self.action(index)));
            Span { outcome, ..self.tracks[index].span.borrow().clone() }
        };
        Timeline { spans: (0..self.plan.steps.len()).map(span).collect() }
    }

    pub fn critical_path(&self, timeline: &Timeline) -> Vec<(Id, Duration)> {
        let path = timeline.critical_path(&self.plan.graph);
        let mut before: u64 = 0;
        let share = |index: Index| {
            let ended = timeline.spans[index].ended().unwrap_or(0).max(before);
            (self.object(index).id.clone(), Duration::from_millis(ended - std::mem::replace(&mut before, ended)))
        };
        path.into_iter().map(share).collect()
    }
}
