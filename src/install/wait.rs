//! Waits until one object is ready.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::diagnose::Diagnosis;
use super::feeds::{News, Sight, Tracker};
use super::olm;
use super::probation::{self, Probation};
use super::pulse::Standing;
use super::run::{Placed, Run};
use super::summary::Ending;
use crate::cluster::write;
use crate::diagnostic::Finding;
use crate::inventory::State;
use crate::loss;
use crate::manifest::crd::Crd;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Object, Objects, service};
use crate::plan::{self, ledger};
use crate::readiness::{self, Awaits, Verdict};
use crate::stack::ReadyWhen;

const TICK: Duration = Duration::from_secs(1);

impl Run<'_> {
    pub(super) async fn wait(&self, index: Index, placed: &Placed) -> Result<Ending, Finding> {
        let object: &Object = self.object(index);
        let ending: Ending = match readiness::awaits(&placed.object.id, self.plan.stack.ready_when(index)) {
            Awaits::Nothing => Ending::Ready,
            Awaits::Unknown => {
                self.pulse.borrow_mut().has_unseen_work |= self.plan.steps[index].action().is_change();
                Ending::Applied
            }
            Awaits::Operator if self.is_rehearsal => {
                Ending::NotRehearsed("only a real operator would report its status".into())
            }
            _ => self.await_readiness(index, placed).await?,
        };
        // A Job that is known to have finished is not run again, so that is saved at once.
        let has_completed = self.plan.stack.ready_when(index).is_none()
            || readiness::has_completed(&placed.object.id, &placed.object.live);
        let is_finished = plan::is_task(object) && object.spec()["suspend"] != true && has_completed;
        let is_news: bool = ledger::reached(
            &mut self.inventory.borrow_mut(),
            &placed.object.id,
            if is_finished { State::Finished } else { State::Applied },
        );
        if is_finished && is_news {
            // The save at the end of the run reports a failure.
            let _ = self.save().await;
        }
        Ok(ending)
    }

    /// The stack's workloads behind a webhook configuration or an APIService. None if the user's own annotations put
    /// one of them after it, in which case it cannot be waited for.
    pub(super) fn backends(&self, index: Index) -> Option<Vec<Index>> {
        let objects: &Objects = &self.plan.stack.objects;
        let ports = service::called_by(&objects[index]).into_iter().filter(|_| !objects[index].id.is_crd());
        let backends: Vec<Index> = ports.flat_map(|port| objects.behind(&port.service)).collect();
        backends
            .iter()
            .all(|backend| self.plan.graph.prerequisites(index).any(|edge| edge.from == *backend))
            .then_some(backends)
    }

    async fn await_readiness(&self, index: Index, placed: &Placed) -> Result<Ending, Finding> {
        let Some(backends) = self.backends(index) else { return Ok(Ending::Applied) };
        for backend in backends {
            self.await_backend(index, placed, backend).await?;
        }
        let object: &Object = self.object(index);
        let served: Vec<&str> = if object.id.is_crd() { Crd(object.value()).served().collect() } else { Vec::new() };
        let unknown = served
            .into_iter()
            .map(|version| Crd(object.value()).resource(version).api)
            .find(|api| !self.cluster.apis().serves(api));
        if object.id.is_crd() && unknown.is_none() && !self.plan.steps[index].writes() {
            return Ok(Ending::Ready);
        }
        if readiness::olm::is_subscription(&object.id) && self.plan.stack.ready_when(index).is_none() {
            return olm::see_through(self, index, placed).await.map(|()| Ending::Ready);
        }
        self.watch(index, placed).await?;
        // Established does not mean discoverable, and discovery is where an operator looks.
        while let Some(api) = &unknown {
            if self
                .cluster
                .with_priority(u64::MAX)
                .look_up(api)
                .await
                .map_or_else(|error| !error.is_transient(), |found| found.is_some())
            {
                break;
            }
            self.say_if_slow(index, "not in discovery yet".into());
            sleep(Duration::from_millis(50)).await;
        }
        Ok(Ending::Ready)
    }

    async fn await_backend(&self, index: Index, placed: &Placed, backend: Index) -> Result<(), Finding> {
        let id: &Id = &self.object(backend).id;
        let mut is_up = self.tracks[backend].is_up.subscribe();
        if is_up.borrow().is_none() {
            self.stand(index, Standing::Stalled);
            if self.plan.steps[index].writes() || self.plan.steps[backend].writes() {
                self.say(index, format!("its backend {id} is not ready"));
            }
        }
        if is_up.wait_for(Option::is_some).await.is_ok_and(|is_up| *is_up == Some(true)) {
            return Ok(());
        }
        let removed: &str = if self.withdraw(placed).await { ", so it was removed again" } else { "" };
        Err(self.failure(index, &format!("its backend {id} failed{removed}")))
    }

    /// Removes a webhook configuration or an APIService that this run created, and that would get in the cluster's way.
    pub(super) async fn withdraw(&self, placed: &Placed) -> bool {
        let Some(permit) = loss::withdrawal(&placed.object).filter(|_| placed.is_created) else { return false };
        let is_removed = write::delete(self.cluster, &permit).await.is_ok();
        if is_removed {
            self.inventory.borrow_mut().objects.remove(&placed.object.id);
        }
        is_removed
    }

    async fn watch(&self, index: Index, placed: &Placed) -> Result<(), Finding> {
        let rule: Option<&ReadyWhen> = self.plan.stack.ready_when(index);
        let mut sight = Sight { live: placed.object.live.clone(), is_deleted: false };
        let mut tracker: Option<Tracker> = None;
        let mut diagnosis: Option<Diagnosis> = Pod::of(self.object(index)).map(|_| Diagnosis::new());
        let mut probation: Option<Probation> = None;
        loop {
            let mut patience: Duration = TICK;
            match (readiness::judge(&placed.object.id, &sight.live, rule), &mut diagnosis) {
                (Verdict::Ready, Some(diagnosis))
                    if tracker.is_some() && !self.is_rehearsal && probation::applies(self.object(index)) =>
                {
                    self.tracks[index].is_up.send_replace(Some(true));
                    let probation: &mut Probation = probation.get_or_insert_with(Probation::begin);
                    let Some(left) =
                        probation.left(self.cluster, &self.plan.stored, &placed.object.id, &sight.live).await
                    else {
                        return Ok(());
                    };
                    if probation.is_extended() {
                        diagnosis
                            .attend(self, index, &sight.live, "it has restarted, and must stay up for a while".into())
                            .await?;
                    }
                    patience = patience.min(left);
                }
                (Verdict::Ready, _) => return Ok(()),
                (Verdict::Failed(reason), Some(diagnosis)) => {
                    return Err(diagnosis.post_mortem(self, index, &sight.live, &reason).await);
                }
                (Verdict::Failed(reason), None) => return Err(self.failure(index, &reason)),
                _ if sight.is_deleted => return Err(self.failure(index, "it was deleted before it became ready")),
                (Verdict::Waiting(reason), Some(diagnosis)) => {
                    probation = None;
                    diagnosis.attend(self, index, &sight.live, reason).await?;
                }
                (Verdict::Waiting(reason), None) => {
                    self.stand(index, self.standing_of(index));
                    self.say_if_slow(index, reason);
                }
            }
            let tracker: &mut Tracker = match &mut tracker {
                Some(tracker) => tracker,
                none => none.insert(self.feeds.track(&placed.object.resource, &placed.object.id).await),
            };
            match tracker.next(patience).await {
                Ok(News::Seen(next)) if is_current(&placed.object.live, &next.live) => sight = next,
                Ok(News::Missing) => {
                    return Err(self.failure(index, "it is gone, and was never seen ready").hint("run again"));
                }
                Err(error) if !error.is_transient() => {
                    return Err(self.failure(index, &format!("it cannot be read: {}", error.message)));
                }
                _ => {}
            }
        }
    }

    /// How something that is no workload stands while it waits.
    pub(super) fn standing_of(&self, index: Index) -> Standing {
        let is_down = |other: &Index| {
            self.pulse.borrow().of(*other) == Some(Standing::Troubled)
                || self.ending(*other).is_some_and(|ending| !ending.is_good())
        };
        let is_held_back = |other: &Index| {
            self.pulse.borrow().of(*other).is_none_or(|standing| standing == Standing::Stalled)
                && self.ending(*other).is_none()
        };
        match &self.object(index).id {
            _ if self.plan.graph.relies_on(index).iter().any(|other| is_down(other) || is_held_back(other)) => {
                Standing::Stalled
            }
            id if id.is_crd() || id.is_custom() => Standing::Working,
            _ => Standing::Unready,
        }
    }
}

/// An event about an earlier object of that name, or an earlier generation, must not say "ready".
fn is_current(written: &Value, seen: &Value) -> bool {
    let generation = |object: &Value| object["metadata"]["generation"].as_i64();
    seen["metadata"]["uid"] == written["metadata"]["uid"] && generation(seen) >= generation(written)
}
