//! Deletes what has left the stack, batch by batch. Each batch is judged again just before its requests.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use futures::future::join_all;
use tokio::time::sleep;

use super::delete_hooks::DeleteHooks;
use super::hook_runner::HookRunner;
use super::inventory::InventoryWriter;
use super::patience::Patience;
use super::summary::{Line, OpenWait, Outcome};
use super::{deletion, disowning};
use crate::api::{ApiError, ApiResult};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Severity, count};
use crate::event::{Event, Events, StepState};
use crate::inventory::StoredInventory;
use crate::loss::{Gate, Permit, Refusal};
use crate::manifest::Id;
use crate::observe::{self, Observer};
use crate::plan::{Action, Disowned, Removal, Removals, ledger};
use crate::snapshot::LiveObject;

/// How long a webhook that is down may hold up a deletion. Nothing that is left to do would bring it back.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(20);
/// How long to wait for the pods that still use something. After that it stays, for a later run to delete.
const POD_PATIENCE: Duration = Duration::from_secs(120);

/// The removals of one run, and how far they have come.
pub struct Pruner<'a> {
    cluster: &'a Cluster,
    stored: &'a Arc<StoredInventory>,
    planned: &'a Removals,
    /// As they were last judged.
    current: RefCell<Removals>,
    events: &'a Events,
    hooks: HookRunner<'a>,
    /// When the run first waited for a pod to end.
    waiting_since: OnceCell<Instant>,
    /// The bundles that have a progress bar.
    bars: RefCell<Vec<String>>,
    /// For each object that has been started: what it waits for, or how it ended.
    states: RefCell<BTreeMap<Id, Result<String, Outcome>>>,
}

impl<'a> Pruner<'a> {
    pub fn new(
        cluster: &'a Cluster,
        stored: &'a Arc<StoredInventory>,
        planned: &'a Removals,
        events: &'a Events,
    ) -> Self {
        Self {
            cluster,
            stored,
            planned,
            current: RefCell::new(planned.clone()),
            events,
            hooks: HookRunner::new(cluster, stored, events),
            waiting_since: OnceCell::new(),
            bars: RefCell::default(),
            states: RefCell::default(),
        }
    }

    /// Stops after a batch in which anything failed: what comes later may be what that object still needs.
    pub async fn prune(&self, inventory: &InventoryWriter) -> bool {
        let reviewed = observe::afresh(self.cluster, self.stored, |now| self.planned.reviewed(now)).await;
        let new = reviewed.findings.iter().filter(|finding| !self.planned.findings.contains(finding));
        new.for_each(|finding| self.events.warn(Finding { severity: Severity::Warning, ..finding.clone() }));
        reviewed.items().for_each(|item| self.events.trace(format!("{}, on a second look", item.decision())));
        let (batches, disowned) = (reviewed.batches(), reviewed.disowned.clone());
        self.current.replace(reviewed);
        let mut sizes = BTreeMap::<_, usize>::new();
        batches.iter().flatten().for_each(|removal| *sizes.entry(removal.bundle.clone()).or_default() += 1);
        self.bars.replace(sizes.keys().cloned().collect());
        self.events.emit(Event::Started { bundles: Vec::from_iter(sizes) });
        if join_all(disowned.iter().map(|one| self.disown(one, inventory))).await.contains(&false) {
            return false;
        }
        let mut hooks = DeleteHooks::new(&self.hooks, self.planned);
        for (position, batch) in batches.iter().enumerate() {
            if !(hooks.run_due(&batches[position..], inventory).await
                && self.delete_batch(batch, &batches[position + 1..], inventory).await)
            {
                return false;
            }
        }
        if !hooks.run_due(&[], inventory).await {
            return false;
        }
        ledger::narrow(&mut inventory.edit(), &self.current.borrow());
        let leftovers = observe::afresh(self.cluster, self.stored, |now| self.current.borrow().leftovers(now)).await;
        let is_new = |removal: &Removal| !self.current.borrow().scope.kept.contains(&removal.object.id);
        self.delete_batch(&Vec::from_iter(leftovers.into_iter().filter(is_new)), &[], inventory).await
    }

    async fn disown(&self, disowned: &Disowned, inventory: &InventoryWriter) -> bool {
        let id = &disowned.object.id;
        let outcome = match disowning::disown(self.cluster, disowned, &self.stored.location).await {
            Ok(()) => {
                inventory.forget(id);
                Outcome::Orphaned(disowned.note())
            }
            Err(error) => Outcome::Failed(Box::new(error.finding("its marks cannot be removed").about(id))),
        };
        let is_good = outcome.is_good();
        self.states.borrow_mut().insert(id.clone(), Err(outcome));
        is_good
    }

    /// Deletes these before their turn, since they hold what a new object needs. True if any was still to be deleted.
    pub async fn make_room(&self, ids: &[Id], inventory: &InventoryWriter) -> bool {
        let is_due = |removal: &&Removal| {
            ids.contains(&removal.object.id) && !self.states.borrow().contains_key(&removal.object.id)
        };
        let batch = Vec::from_iter(self.planned.deleted().filter(is_due).cloned());
        for Removal { object, .. } in &batch {
            self.events.notice(format!("Deleting {} now, since it holds what its successor needs.", object.id));
            self.states.borrow_mut().insert(object.id.clone(), Ok("its deletion is under way".into()));
        }
        !batch.is_empty() && self.delete_batch(&batch, &[], inventory).await
    }

    async fn delete_batch(&self, batch: &[Removal], later: &[Vec<Removal>], inventory: &InventoryWriter) -> bool {
        let (began, mut pending, mut is_good) = (Instant::now(), Vec::from_iter(batch), true);
        while !pending.is_empty() {
            let (scope, observer) =
                (self.current.borrow().scope_before(later), Observer::new(self.cluster, self.stored.clone()));
            let objects = Vec::from_iter(pending.iter().map(|removal| &removal.object));
            let gate = observer.resolve(|now| Gate::around(now, &scope, &objects)).await;
            let judge = async |object: &LiveObject| observer.resolve(|now| gate.prune(now, &scope, object)).await;
            let results = join_all(pending.iter().map(|removal| self.delete(removal, &judge))).await;
            for (removal, result) in std::mem::take(&mut pending).into_iter().zip(results) {
                let id = &removal.object.id;
                let outcome = match result {
                    Ok(Err(refusal @ Refusal::UsedWhileEnding(_)))
                        if self.waiting_since.get_or_init(Instant::now).elapsed() < POD_PATIENCE =>
                    {
                        self.say(removal, refusal.to_string());
                        pending.push(removal);
                        continue;
                    }
                    Ok(Err(refusal)) => {
                        // What comes later may be its operator.
                        is_good &= !matches!(refusal, Refusal::Unseen(_));
                        self.current.borrow_mut().keep(id, refusal.clone());
                        let mut kept = removal.clone();
                        kept.verdict = Err(refusal);
                        Outcome::Kept(kept.notes().join("; "))
                    }
                    Ok(Ok(())) => {
                        inventory.forget(id);
                        Outcome::Deleted
                    }
                    Err(error) => Outcome::Failed(Box::new(error.finding("it cannot be deleted").about(id))),
                };
                is_good &= outcome.is_good();
                self.end(removal, outcome);
            }
            if !pending.is_empty() {
                sleep(Duration::from_millis(300).max(began.elapsed() / 10)).await;
            }
        }
        is_good
    }

    async fn delete(
        &self,
        removal: &Removal,
        judge: &impl AsyncFn(&LiveObject) -> Result<Permit, Refusal>,
    ) -> ApiResult<Result<(), Refusal>> {
        self.states
            .borrow_mut()
            .entry(removal.object.id.clone())
            .or_insert_with(|| Ok("its deletion is under way".into()));
        let (began, mut patience, say) =
            (Instant::now(), Patience::default(), |reason: String| self.say(removal, reason));
        let is_hopeless = |error: &ApiError| error.is_webhook_down() && began.elapsed() > WEBHOOK_PATIENCE;
        let delete = || deletion::delete(self.cluster, &removal.object, judge, &say);
        let result = delete
            .retry(ConstantBuilder::new().with_delay(Duration::from_secs(1)).without_max_times())
            .when(|error| patience.allows(error, self.cluster.is_well(), Instant::now()) && !is_hopeless(error))
            .notify(|error, _| say(format!("trying again: {}", error.message)))
            .await;
        // The rest of the batch may take long, and the run may be stopped meanwhile.
        if matches!(result, Ok(Ok(()))) {
            self.states.borrow_mut().insert(removal.object.id.clone(), Err(Outcome::Deleted));
        }
        result
    }

    fn emit(&self, removal: &Removal, state: StepState) {
        if let Some(bundle) = self.bars.borrow().iter().position(|name| *name == removal.bundle) {
            self.events.emit(Event::Step { bundle, object: removal.object.id.to_string(), state });
        }
    }

    fn say(&self, removal: &Removal, reason: String) {
        let before = self.states.borrow_mut().insert(removal.object.id.clone(), Ok(reason.clone()));
        if before.and_then(Result::ok).as_ref() != Some(&reason) {
            self.emit(removal, StepState::Waiting(reason));
        }
    }

    fn end(&self, removal: &Removal, outcome: Outcome) {
        let state = match &outcome {
            Outcome::Failed(finding) => StepState::Failed(finding.message.clone()),
            other => StepState::Done(other.describe(Action::Delete)),
        };
        self.emit(removal, state);
        self.states.borrow_mut().insert(removal.object.id.clone(), Err(outcome));
    }

    /// One for each removal, and for anything else that held them up.
    pub fn lines(&self) -> Vec<Line> {
        let mut states = self.states.borrow().clone();
        let line = |id: &Id, bundle: &str, state: Result<String, Outcome>| {
            let outcome = match state {
                Ok(reason) => {
                    let hint = "lockstep never strips a finalizer: mend its operator, or remove the finalizer yourself, and run again";
                    let finding = Finding::error(format!("it is not gone: {reason}")).about(id);
                    Outcome::Failed(Box::new(if reason.contains("finalizer") { finding.hint(hint) } else { finding }))
                }
                Err(outcome) => outcome,
            };
            let action = if matches!(outcome, Outcome::Kept(_)) { Action::Keep } else { Action::Delete };
            Line { id: id.clone(), bundle: bundle.into(), action, outcome }
        };
        let mut lines = self.hooks.lines();
        for item in self.current.borrow().disowned_items() {
            let unstarted = || Err(Outcome::NotStarted("the run has failed or stopped".into()));
            let state = states.remove(item.id).unwrap_or_else(unstarted);
            lines.push(Line { action: Action::Orphan, ..line(item.id, item.bundle, state) });
        }
        for item in self.current.borrow().items() {
            let unstarted = match item.action {
                Action::Keep => Outcome::Kept(item.notes.join("; ")),
                _ => Outcome::NotStarted("nothing more is deleted once something has failed or stopped".into()),
            };
            lines.push(line(item.id, item.bundle, states.remove(item.id).unwrap_or(Err(unstarted))));
        }
        let early = self.planned.items().filter_map(|item| Some(line(item.id, item.bundle, states.remove(item.id)?)));
        lines.extend(Vec::from_iter(early));
        lines.extend(states.into_iter().map(|(id, state)| line(&id, "", state)).filter(|line| !line.outcome.is_good()));
        lines
    }

    pub fn open_waits(&self) -> Vec<OpenWait> {
        let wait = |(id, state): (&Id, &Result<String, Outcome>)| {
            let cause = state.as_ref().ok()?.clone();
            let is_moving = !cause.starts_with("it is held") && !cause.starts_with("trying again");
            Some(OpenWait { id: id.clone(), cause, is_moving })
        };
        self.states.borrow().iter().filter_map(wait).collect()
    }

    /// An error if something is still there only because it could not be judged.
    pub fn unseen(&self) -> Option<Finding> {
        let unseen = self.current.borrow().unseen();
        let message = format!("{} could not be read or looked into, and may still be there", count(unseen, "object"));
        (unseen > 0).then(|| Finding::error(message).hint("run again once they can be"))
    }
}
