//! Waits for a custom resource that has no rule, for as long as its status gives reason to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::sleep;

use super::activity::Status;
use super::failure_window::FailureWindow;
use super::follower::{Follower, is_current};
use super::run::{AppliedObject, Run};
use super::summary::{Outcome, no_wait};
use crate::api::{Projection, Selector};
use crate::diagnostic::Finding;
use crate::manifest::{Gvk, Index, Json};
use crate::readiness::{self, Change, Expectation, FIRST_SIGN, Inference};
use crate::snapshot::{LiveObject, Snapshot};

const TICK: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(500);
/// For the operator, which costs no request.
const GLANCE: Duration = Duration::from_millis(100);

/// What the CRD of each kind says, worked out once.
#[derive(Default)]
pub struct Expectations(RefCell<HashMap<Gvk, Rc<OnceCell<Expectation>>>>);

pub struct InferredWait<'a> {
    pub run: &'a Run<'a>,
    pub expectations: &'a Expectations,
    pub index: Index,
    pub applied: &'a AppliedObject,
}

impl InferredWait<'_> {
    pub async fn wait(&self, mut live: Arc<Value>) -> Result<Outcome, Finding> {
        let Self { run, index, applied, .. } = *self;
        let (step, written) = (&run.plan.steps[index], &*applied.object.live);
        let before = step.found.live().filter(|before| before["metadata"]["uid"] == written["metadata"]["uid"]);
        let is_changed = before.is_none_or(|old| old["metadata"]["generation"] != written["metadata"]["generation"]);
        // What is at rest is not worth a look at its CRD.
        match readiness::infer(&live, &Expectation::default()) {
            Inference::Ready(_) if !is_changed => return Ok(Outcome::Ready),
            Inference::Silent | Inference::Idle if !is_changed => return Ok(Outcome::Applied),
            _ => {}
        }
        let known = before.into_iter().chain([run.object(index).value()]);
        let finalizers = Vec::from_iter(known.flat_map(|object| object["metadata"]["finalizers"].items()));
        let change = is_changed.then_some(Change { finalizers: &finalizers, written });
        let expected = self.expectation().await;
        let (mut follower, mut window) = (Follower::new(run, index, applied), FailureWindow::default());
        let (mut since, mut last) = (None, None);
        loop {
            let inference = readiness::infer(&live, &expected);
            let limit = readiness::patience(&inference, &live, &expected, change);
            match (&inference, limit) {
                (Inference::Failing(reason), _) => window.check(run, index, reason).map_err(|end| self.hinted(end))?,
                (_, None) => {
                    // As a workload does, it holds off others' failures only for a while after it last got on.
                    let status = match run.status_of(index) {
                        _ if window.is_open() => Status::Troubled,
                        Status::Working if last.replace(inference.clone()).as_ref() == Some(&inference) => {
                            Status::Unready
                        }
                        status => status,
                    };
                    run.set_status(index, status);
                    run.say_if_slow(index, inference.reason());
                }
                (_, Some(Duration::ZERO)) => return Ok(self.conclude(&inference)),
                _ if self.is_operator_coming() => {
                    since = None;
                    run.set_status(index, Status::Stalled);
                    sleep(GLANCE).await;
                    continue;
                }
                (_, Some(limit)) => {
                    let left = limit.saturating_sub(since.get_or_insert_with(Instant::now).elapsed());
                    if left.is_zero() {
                        return Ok(self.conclude(&inference));
                    }
                    run.set_status(index, Status::Unready);
                    if limit <= FIRST_SIGN {
                        sleep(left.min(POLL)).await;
                        live = self.look().await.unwrap_or(live);
                        continue;
                    }
                    run.say_if_slow(index, inference.reason());
                }
            }
            since = since.filter(|_| limit.is_some());
            // Some kinds stand for a task, and their operator deletes them when it is done.
            let Some(next) = follower.next(&live, TICK).await?.filter(|next| !next.is_deleted) else {
                return Ok(Outcome::Applied);
            };
            live = next.live;
        }
    }

    /// The object as it is now, if it has come to tell something after its wait was over.
    pub async fn late_news(&self) -> Option<Arc<Value>> {
        let live = self.look().await.filter(|live| !live["status"].is_null())?;
        let inference = readiness::infer(&live, &self.expectation().await);
        matches!(inference, Inference::Ready(_) | Inference::Progressing(_) | Inference::Failing(_)).then_some(live)
    }

    /// One list serves all the objects of a kind. Most never show a status, and are not worth one of the few watches.
    async fn look(&self) -> Option<Arc<Value>> {
        let LiveObject { id, resource, live: written } = &self.applied.object;
        let members = Selector::default().labelled(self.run.plan.stored.location.selector());
        let read = |now: &Snapshot| {
            // If the list is refused, the object is read by name.
            let _ = now.list(resource, members.clone(), Projection::Full)?;
            Ok(now.get(resource, id, Projection::Full)?.map(Arc::clone))
        };
        let found = self.run.fresh_observer().resolve(read).await;
        found.live().filter(|live| is_current(written, live)).cloned().map(Arc::new)
    }

    async fn expectation(&self) -> Expectation {
        let (resource, objects) = (&self.applied.object.resource, &self.run.plan.stack.objects);
        let cell = self.expectations.0.borrow_mut().entry(resource.api.clone()).or_default().clone();
        let find = async || match objects.crd_of(&resource.api.group_kind()) {
            Some(crd) => Expectation::in_stack(&objects[crd], &resource.api.version),
            None => self.run.observe(|now| Expectation::read(now, resource)).await,
        };
        let expected = cell.get_or_init(find).await.clone();
        // With no status subresource, a manifest can bring a status of its own, which no operator has written.
        let own = Some(&self.run.object(self.index).value()["status"]).filter(|own| !own.is_null());
        match own.filter(|_| expected.status_bumps_generation) {
            Some(own) => Expectation { default: own.clone(), ..expected },
            None => expected,
        }
    }

    /// An operator that nothing is bringing up is not waited for: it may itself be waiting for this object.
    fn is_operator_coming(&self) -> bool {
        let (run, activity) = (self.run, self.run.activity.borrow());
        let is_coming = |operator: &Index| {
            run.tracks[*operator].is_up.borrow().is_none() && activity.of(*operator) != Some(Status::Troubled)
        };
        run.plan.graph.relies_on(self.index).iter().any(is_coming) && activity.is_busy(self.index)
    }

    fn conclude(&self, inference: &Inference) -> Outcome {
        if matches!(inference, Inference::Doubtful(_) | Inference::Outdated) {
            let id = &self.applied.object.id;
            self.run.events.notice(format!("{id} is applied, and may not be ready: {}", inference.reason()));
        }
        if matches!(inference, Inference::Ready(_)) { Outcome::Ready } else { Outcome::Applied }
    }

    fn hinted(&self, failure: Finding) -> Finding {
        let rule = no_wait(&self.applied.object.id);
        failure.hint(format!("mend what its status complains of, and run again. If that status is no failure, {rule}"))
    }
}
