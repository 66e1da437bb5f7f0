//! Runs a plan's graph: each object starts when its own prerequisites are met.

use std::time::Duration;

use futures::future::{LocalBoxFuture, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::activity::Status;
use super::applier::{Applied, Applier};
use super::inferred::{Expectations, InferredWait};
use super::live_patch;
use super::run::Run;
use super::schedule::Schedule;
use super::summary::Outcome;
use super::throttle::{CrdThrottle, Turn};
use super::waiter::Waiter;
use crate::diagnostic::Finding;
use crate::event::{Event, StepState};
use crate::graph::Wait;
use crate::manifest::Index;
use crate::plan::Action;
use crate::readiness::{self, Awaits};

/// After a failure, how long the run stays for what only a cure of that failure could move.
const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(10);

const WORTH_ANOTHER_LOOK: Duration = Duration::from_secs(1);

pub struct Scheduler<'a> {
    run: &'a Run<'a>,
    applier: Applier<'a>,
    throttle: CrdThrottle,
    expectations: Expectations,
}

enum Progress {
    Applied(Index, Result<Applied, Finding>),
    Ended(Index, Result<Outcome, Finding>),
}

impl<'a> Scheduler<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self {
            run,
            applier: Applier::new(run),
            throttle: CrdThrottle::default(),
            expectations: Expectations::default(),
        }
    }

    /// Ends when nothing more can happen.
    pub async fn run(&self) {
        let Run { plan, tracks, events, activity, .. } = self.run;
        let mut sizes = Vec::from_iter(plan.stack.bundles.iter().map(|bundle| (bundle.name.clone(), 0)));
        (0..tracks.len()).for_each(|index| sizes[self.run.subject(index).0].1 += 1);
        events.emit(Event::Started { bundles: sizes });

        let objects = plan.steps.len();
        let (mut schedule, first) = Schedule::new(&plan.graph, objects);
        let mut running =
            FuturesUnordered::from_iter(first.into_iter().chain(objects..tracks.len()).map(|index| self.start(index)));
        let mut has_failed = false;
        let mut tick = tokio::time::interval(Duration::from_secs(1));
        while !running.is_empty() {
            let progress = tokio::select! {
                Some(progress) = running.next() => progress,
                _ = tick.tick(), if has_failed => if activity.borrow().is_stuck_for(WAIT_AFTER_FAILURE) { break } else { continue },
            };
            let unblocked = match progress {
                Progress::Applied(index, Err(finding)) | Progress::Ended(index, Err(finding)) => {
                    has_failed = true;
                    self.end(index, Outcome::Failed(Box::new(finding)));
                    Vec::new()
                }
                Progress::Applied(index, Ok(applied)) => {
                    tracks[index].span.borrow_mut().applied = self.run.now();
                    if !self.turn(index).is_crd {
                        self.throttle.end(self.turn(index));
                    }
                    running.push(
                        self.wait(index, applied).map(move |outcome| Progress::Ended(index, outcome)).boxed_local(),
                    );
                    schedule.reached(index, Wait::Applied)
                }
                Progress::Ended(index, Ok(outcome)) => {
                    self.end(index, outcome);
                    if index < objects { schedule.reached(index, Wait::Ready) } else { Vec::new() }
                }
            };
            running.extend(unblocked.into_iter().map(|index| self.start(index)));
        }
        if !has_failed && !self.run.is_rehearsal {
            join_all((0..objects).map(|index| self.look_again(index))).await;
        }
    }

    /// A custom resource that was silent through its own short wait has had the rest of the run to speak.
    async fn look_again(&self, index: Index) {
        let (run, track) = (self.run, &self.run.tracks[index]);
        let age = run.now().zip(track.span.borrow().ready).map_or(0, |(now, ended)| now - ended);
        let is_due = matches!(run.outcome(index), Some(Outcome::Applied))
            && readiness::awaits(&run.object(index).id, run.plan.stack.ready_when(index)) == Awaits::Inferred
            && run.action(index).is_change()
            && Duration::from_millis(age) >= WORTH_ANOTHER_LOOK;
        let Some(applied) = &run.applied(index).filter(|_| is_due) else { return };
        let inferred = InferredWait { run, expectations: &self.expectations, index, applied };
        let Some(live) = inferred.late_news().await else { return };
        track.outcome.take();
        track.span.borrow_mut().ready = None;
        self.end(index, inferred.wait(live).await.unwrap_or_else(|finding| Outcome::Failed(Box::new(finding))));
    }

    fn start(&self, index: Index) -> LocalBoxFuture<'_, Progress> {
        let run = self.run;
        run.tracks[index].span.borrow_mut().started = run.now();
        run.set_status(index, Status::Working);
        let Some(step) = run.plan.steps.get(index) else {
            let patched = live_patch::apply(run, index, &run.plan.patches[index - run.plan.steps.len()]);
            return patched.map(move |outcome| Progress::Ended(index, outcome)).boxed_local();
        };
        if step.writes() {
            self.throttle.begin(self.turn(index));
        }
        let apply = async move {
            if step.writes() {
                self.throttle.wait_for(self.turn(index)).await;
            }
            // Its state is large, and most objects wait here first.
            Progress::Applied(index, self.applier.apply(index).boxed_local().await)
        };
        apply.boxed_local()
    }

    fn turn(&self, index: Index) -> Turn {
        Turn { remaining: self.run.plan.graph.remaining(index), index, is_crd: self.run.object(index).id.is_crd() }
    }

    async fn wait(&self, index: Index, applied: Applied) -> Result<Outcome, Finding> {
        match applied {
            Applied::Nothing(outcome) => Ok(outcome),
            Applied::Object(applied) => {
                self.run.tracks[index].applied.replace(Some(applied.clone()));
                Waiter { run: self.run, expectations: &self.expectations, index, applied }.wait().await
            }
        }
    }

    fn end(&self, index: Index, outcome: Outcome) {
        let (run, track, action) = (self.run, &self.run.tracks[index], self.run.action(index));
        if index < run.plan.steps.len() {
            self.throttle.end(self.turn(index));
        }
        let state = match &outcome {
            Outcome::Failed(finding) => StepState::Failed(finding.message.clone()),
            Outcome::NotRehearsed(reason) => StepState::Done(format!("not rehearsed: {reason}")),
            _ if action == Action::Unchanged && track.waiting.borrow().is_empty() => StepState::Unchanged,
            _ => StepState::Done(outcome.describe(action)),
        };
        let (mut span, mut activity) = (track.span.borrow_mut(), run.activity.borrow_mut());
        *(if outcome.is_good() { &mut span.ready } else { &mut span.failed }) = run.now();
        activity.end(index);
        if outcome.is_good() {
            activity.moved();
        }
        track.is_up.send_replace(Some(outcome.is_good()));
        track.outcome.replace(Some(outcome));
        run.emit(index, state);
    }
}
