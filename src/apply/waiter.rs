//! Waits until one object is ready.

use std::sync::Arc;
use std::time::Duration;

use crate::api::{MANAGER, Write};
use crate::cluster::write;
use crate::snapshot::LiveObject;
use crate::stack::Patch;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::activity::Status;
use super::diagnose::Diagnosis;
use super::failure_window::FailureWindow;
use super::follower::Follower;
use super::inferred::{Expectations, InferredWait};
use super::olm;
use super::run::{AppliedObject, Run};
use super::stability::{self, StabilityWindow};
use super::summary::Outcome;
use crate::diagnostic::Finding;
use crate::inventory::State;
use crate::manifest::Index;
use crate::manifest::crd::Crd;
use crate::manifest::pod::Pod;
use crate::observe::ObjectState;
use crate::plan::ledger;
use crate::readiness::{self, Awaits, Verdict};

const TICK: Duration = Duration::from_secs(1);
/// Several API servers take 5 s to establish a CRD, and a busy one longer.
const ESTABLISHMENT: Duration = Duration::from_secs(20);

pub struct Waiter<'a> {
    pub run: &'a Run<'a>,
    pub expectations: &'a Expectations,
    pub index: Index,
    pub applied: AppliedObject,
}

impl Waiter<'_> {
    pub async fn wait(&self) -> Result<Outcome, Finding> {
        let Self { run, expectations, index, ref applied } = *self;
        let object = run.object(index);
        let mut live = applied.object.live.clone();
        let outcome = match readiness::awaits(&applied.object.id, run.plan.stack.ready_when(index)) {
            Awaits::Nothing => Outcome::Ready,
            awaits @ (Awaits::Unknown | Awaits::Inferred) => {
                run.activity.borrow_mut().has_unseen_work |= run.plan.steps[index].action().is_change();
                if awaits == Awaits::Unknown || run.is_rehearsal {
                    Outcome::Applied
                } else {
                    InferredWait { run, expectations, index, applied }.wait(live.clone()).await?
                }
            }
            Awaits::Operator if run.is_rehearsal => {
                Outcome::NotRehearsed("only a real operator would report its status".into())
            }
            _ => self.await_readiness(&mut live).await?,
        };
        let state = ledger::state_when_ready(object, run.plan.stack.ready_when(index), &live);
        let is_news = ledger::reached(&mut run.inventory.edit(), &applied.object.id, state);
        // A Job that is known to have finished is not run again, so that is saved at once.
        if state == State::Finished && is_news {
            // The save at the end of the run reports a failure.
            let _ = run.inventory.save().await;
        }
        Ok(outcome)
    }

    /// Leaves `live` as it was last seen.
    async fn await_readiness(&self, live: &mut Arc<Value>) -> Result<Outcome, Finding> {
        let Self { run, index, ref applied, .. } = *self;
        let Some(backends) = run.plan.backends(index) else { return Ok(Outcome::Applied) };
        for backend in backends {
            self.await_backend(backend).await?;
        }
        let object = run.object(index);
        let served = if object.id.is_crd() { Crd(object.value()).served().collect() } else { Vec::new() };
        let unknown = served
            .into_iter()
            .map(|version| Crd(object.value()).resource(version).api)
            .find(|api| !run.cluster.apis().serves(api));
        if object.id.is_crd() && unknown.is_none() && !run.plan.steps[index].writes() {
            return Ok(Outcome::Ready);
        }
        if readiness::olm::is_subscription(&object.id) && run.plan.stack.ready_when(index).is_none() {
            return olm::wait(run, index, applied).await.map(|()| Outcome::Ready);
        }
        *live = loop {
            if !object.id.is_crd() {
                break self.watch().await?;
            }
            match timeout(ESTABLISHMENT, self.watch()).await {
                Ok(watched) => break watched?,
                Err(_) => self.prompt_establishment().await,
            }
        };
        // Established does not mean discoverable, and discovery is where an operator looks.
        while let Some(api) = &unknown {
            if run
                .cluster
                .with_priority(u64::MAX)
                .look_up(api)
                .await
                .map_or_else(|error| !error.is_transient(), |found| found.is_some())
            {
                break;
            }
            run.say_if_slow(index, "not in discovery yet".into());
            sleep(Duration::from_millis(50)).await;
        }
        Ok(Outcome::Ready)
    }

    /// An API server that restarts just after it has accepted a CRD's names establishes it only when it next changes,
    /// or at a resync minutes later. So an annotation is set, and removed again.
    async fn prompt_establishment(&self) {
        let LiveObject { id, resource, .. } = &self.applied.object;
        for value in [json!("now"), Value::Null] {
            let patch = Patch::Merge(json!({"metadata": {"annotations": {"lockstep.dev/establish": value}}}));
            // If this fails, the wait goes on as before.
            let _ = write::send(self.run.cluster, &Write::patch(resource, id, &patch, MANAGER)).await;
        }
    }

    async fn await_backend(&self, backend: Index) -> Result<(), Finding> {
        let Self { run, index, ref applied, .. } = *self;
        let id = &run.object(backend).id;
        let mut is_up = run.tracks[backend].is_up.subscribe();
        if is_up.borrow().is_none() {
            run.set_status(index, Status::Stalled);
            if run.plan.steps[index].writes() || run.plan.steps[backend].writes() {
                run.say(index, format!("its backend {id} is not ready"));
            }
        }
        if is_up.wait_for(Option::is_some).await.is_ok_and(|is_up| *is_up == Some(true)) {
            return Ok(());
        }
        let removed = if run.withdraw(applied).await { ", so it was removed again" } else { "" };
        Err(run.failure(index, &format!("its backend {id} failed{removed}")))
    }

    async fn watch(&self) -> Result<Arc<Value>, Finding> {
        let Self { run, index, ref applied, .. } = *self;
        let rule = run.plan.stack.ready_when(index);
        let mut state = ObjectState { live: applied.object.live.clone(), is_deleted: false };
        let (mut follower, mut failure) = (Follower::new(run, index, applied), FailureWindow::default());
        let mut diagnosis = Pod::of(run.object(index)).map(|_| Diagnosis::new());
        let mut window = None;
        loop {
            let mut patience = TICK;
            match (readiness::judge(&applied.object.id, &state.live, rule), &mut diagnosis) {
                (Verdict::Ready, Some(diagnosis))
                    if follower.has_begun() && !run.is_rehearsal && stability::applies(run.object(index)) =>
                {
                    run.tracks[index].is_up.send_replace(Some(true));
                    let window = window.get_or_insert_with(StabilityWindow::begin);
                    let Some(left) = window.left(run, &applied.object.id, &state.live).await else {
                        return Ok(state.live);
                    };
                    if window.is_extended() {
                        let reason = "it has restarted, and must stay up for a while".into();
                        let _ = diagnosis.check(run, index, &state.live, reason).await?;
                    }
                    patience = patience.min(left);
                }
                (Verdict::Ready, _) => return Ok(state.live),
                (Verdict::Failed(reason), Some(diagnosis)) => {
                    return Err(diagnosis.explain_failure(run, index, &state.live, &reason).await);
                }
                (Verdict::Failed(reason), None) => return Err(run.failure(index, &reason)),
                _ if state.is_deleted => return Err(run.failure(index, "it was deleted before it became ready")),
                (Verdict::Failing(reason), _) => failure.check(run, index, &reason)?,
                (Verdict::Waiting(reason), Some(diagnosis)) => {
                    window = None;
                    if diagnosis.check(run, index, &state.live, reason).await?.is_break() {
                        return Ok(state.live);
                    }
                }
                (Verdict::Waiting(reason), None) => {
                    run.set_status(index, run.status_of(index));
                    run.say_if_slow(index, reason);
                }
            }
            let gone = || run.failure(index, "it is gone, and was never seen ready").hint("run again");
            state = follower.next(&state.live, patience).await?.ok_or_else(gone)?;
        }
    }
}
