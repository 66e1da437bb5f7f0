//! Deletes what has left the stack, batch by batch.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use futures::future::join_all;

use super::deletion;
use super::inventory::InventoryWriter;
use super::summary::{Line, Outcome};
use crate::api::ApiError;
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::event::{Event, Events, StepState};
use crate::inventory::StoredInventory;
use crate::loss::Permit;
use crate::manifest::Id;
use crate::observe;
use crate::plan::{Action, Removals, ledger};

/// How long a webhook that is down may hold up a deletion. Nothing that is left to do would bring it back.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(20);

/// The removals of one run, and how far they have come.
pub struct Pruner<'a> {
    cluster: &'a Cluster,
    stored: &'a Arc<StoredInventory>,
    planned: &'a Removals,
    reviewed: OnceCell<Removals>,
    events: &'a Events,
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
        Self { cluster, stored, planned, reviewed: OnceCell::new(), events, states: RefCell::default() }
    }

    /// As they were last judged.
    pub fn removals(&self) -> &Removals {
        self.reviewed.get().unwrap_or(self.planned)
    }

    fn warn_of_new(&self, findings: &[Finding]) {
        let new = findings.iter().filter(|finding| !self.planned.findings.contains(finding));
        new.for_each(|finding| self.events.warn(finding.clone()));
    }

    /// Stops after a batch in which anything failed: what comes later may be what that object still needs.
    pub async fn prune(&self, inventory: &InventoryWriter) -> bool {
        let _ = self.reviewed.set(observe::afresh(self.cluster, self.stored, |now| self.planned.reviewed(now)).await);
        self.warn_of_new(&self.removals().findings);
        self.removals().items().for_each(|item| self.events.trace(format!("{}, on a second look", item.decision())));
        let batches = self.removals().batches();
        let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
        batches.iter().flatten().for_each(|(_, bundle)| *sizes.entry(bundle).or_default() += 1);
        self.events
            .emit(Event::Started { bundles: sizes.iter().map(|(name, size)| (name.to_string(), *size)).collect() });
        let bar = |bundle: &str| sizes.keys().position(|name| *name == bundle).unwrap_or(0);
        for batch in batches {
            let deleted =
                join_all(batch.into_iter().map(|(permit, bundle)| self.delete(permit, bar(bundle), inventory))).await;
            if deleted.contains(&false) {
                return false;
            }
        }
        ledger::narrow(&mut inventory.edit(), self.removals());
        // An operator may have registered a webhook since the plan was made.
        self.warn_of_new(&observe::afresh(self.cluster, self.stored, |now| self.removals().orphans(now)).await);
        true
    }

    async fn delete(&self, permit: &Permit, bundle: usize, inventory: &InventoryWriter) -> bool {
        let id = &permit.object().id;
        let emit = |state: StepState| self.events.emit(Event::Step { bundle, object: id.to_string(), state });
        let say = |reason: String| {
            if self.states.borrow_mut().insert(id.clone(), Ok(reason.clone())).and_then(Result::ok).as_ref()
                != Some(&reason)
            {
                emit(StepState::Waiting(reason));
            }
        };
        self.states.borrow_mut().insert(id.clone(), Ok("its deletion is under way".into()));
        let began = Instant::now();
        let delete = || deletion::delete_and_wait(self.cluster, permit, &say);
        let deleted = delete
            .retry(ConstantBuilder::new().with_delay(Duration::from_secs(1)).without_max_times())
            .when(|error| error.is_transient() && !(error.is_webhook_down() && began.elapsed() > WEBHOOK_PATIENCE))
            .notify(|error, _| say(format!("trying again: {}", error.message)))
            .await;
        let failed = |error: ApiError| Outcome::Failed(Box::new(error.finding("it cannot be deleted").about(id)));
        let outcome = deleted.map_or_else(failed, |()| Outcome::Deleted);
        let is_deleted = outcome.is_good();
        if is_deleted {
            inventory.forget(id);
        }
        emit(if let Outcome::Failed(finding) = &outcome {
            StepState::Failed(finding.message.clone())
        } else {
            StepState::Done("deleted".into())
        });
        self.states.borrow_mut().insert(id.clone(), Err(outcome));
        is_deleted
    }

    /// One for each removal, and for anything else that held them up.
    pub fn lines(&self) -> Vec<Line> {
        let mut states = self.states.borrow().clone();
        let outcome = |id: &Id, state: Result<String, Outcome>| match state {
            Ok(reason) => {
                let hint = "lockstep never strips a finalizer: mend its operator, or remove the finalizer yourself, and run again";
                let finding = Finding::error(format!("it is not gone: {reason}")).about(id);
                Outcome::Failed(Box::new(if reason.contains("finalizer") { finding.hint(hint) } else { finding }))
            }
            Err(outcome) => outcome,
        };
        let mut lines = Vec::new();
        for item in self.removals().items() {
            let outcome = match states.remove(item.id) {
                Some(state) => outcome(item.id, state),
                None if item.action == Action::Keep => Outcome::Kept(item.notes.join("; ")),
                None => Outcome::NotStarted("nothing more is deleted once something has failed or stopped".into()),
            };
            lines.push(Line { id: item.id.clone(), bundle: item.bundle.into(), action: item.action, outcome });
        }
        let others = states.into_iter().map(|(id, state)| Line {
            outcome: outcome(&id, state),
            id,
            bundle: String::new(),
            action: Action::Delete,
        });
        lines.extend(others.filter(|line| !line.outcome.is_good()));
        lines
    }
}
