//! Deletes objects, each by its recorded uid, and waits for their finalizers. No finalizer is ever stripped.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::Value;
use tokio::time::sleep;

use super::summary::{Ending, Line};
use crate::api::{ApiResult, Projection};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::event::{Event, Events, StepState};
use crate::inventory::{Inventory, StoredInventory};
use crate::loss::Permit;
use crate::manifest::{Id, Json};
use crate::observe;
use crate::plan::{Action, Removals, ledger};
use crate::redact::Redactor;
use crate::snapshot::LiveObject;

/// How long a webhook that is down may hold up a deletion. Nothing that is left to do would bring it back.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(20);

pub async fn delete_and_wait(cluster: &Cluster, permit: &Permit, say: &impl Fn(String)) -> ApiResult<()> {
    if write::delete(cluster, permit).await? { Ok(()) } else { await_deletion(cluster, permit.object(), say).await }
}

pub async fn await_deletion(cluster: &Cluster, object: &LiveObject, say: &impl Fn(String)) -> ApiResult<()> {
    let LiveObject { id, resource, .. } = object;
    let mut pause = Duration::from_millis(50);
    while let Some(live) = cluster.get(resource, &id.namespace, &id.name, Projection::Metadata).await?
        && live["metadata"]["uid"] == object.uid()
    {
        say(holding(&live));
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Ok(())
}

fn holding(live: &Value) -> String {
    match live["metadata"]["finalizers"].texts().collect::<Vec<&str>>().join(", ") {
        none if none.is_empty() => "it is being deleted".into(),
        finalizers => format!("it is held by the finalizer {finalizers}"),
    }
}

/// The removals of one run, and how far they have come.
pub struct Remover<'a> {
    cluster: &'a Cluster,
    stored: &'a Arc<StoredInventory>,
    planned: &'a Removals,
    reviewed: OnceCell<Removals>,
    redactor: &'a Redactor,
    events: &'a Events,
    /// For each object that has been started: what it waits for, or how it ended.
    states: RefCell<BTreeMap<Id, Result<String, Ending>>>,
}

impl<'a> Remover<'a> {
    pub fn new(
        cluster: &'a Cluster,
        stored: &'a Arc<StoredInventory>,
        planned: &'a Removals,
        redactor: &'a Redactor,
        events: &'a Events,
    ) -> Self {
        Self { cluster, stored, planned, reviewed: OnceCell::new(), redactor, events, states: RefCell::default() }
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
    pub async fn remove(&self, inventory: &RefCell<Inventory>) -> bool {
        let _ = self.reviewed.set(observe::afresh(self.cluster, self.stored, |now| self.planned.reviewed(now)).await);
        self.warn_of_new(&self.removals().findings);
        let batches = self.removals().batches();
        let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
        batches.iter().flatten().for_each(|(_, bundle)| *sizes.entry(bundle).or_default() += 1);
        self.events
            .emit(Event::Started { bundles: sizes.iter().map(|(name, size)| (name.to_string(), *size)).collect() });
        let bar = |bundle: &str| sizes.keys().position(|name| *name == bundle).unwrap_or(0);
        for batch in batches {
            let deleted: Vec<bool> =
                join_all(batch.into_iter().map(|(permit, bundle)| self.remove_one(permit, bar(bundle), inventory)))
                    .await;
            if deleted.contains(&false) {
                return false;
            }
        }
        ledger::narrow(&mut inventory.borrow_mut(), self.removals());
        // An operator may have registered a webhook since the plan was made.
        self.warn_of_new(&observe::afresh(self.cluster, self.stored, |now| self.removals().orphans(now)).await);
        true
    }

    async fn remove_one(&self, permit: &Permit, bundle: usize, inventory: &RefCell<Inventory>) -> bool {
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
        let began: Instant = Instant::now();
        let ending: Ending = loop {
            let mut outcome = delete_and_wait(self.cluster, permit, &say).await;
            if let Err(error) = &mut outcome {
                error.message = self.redactor.text(&error.message);
            }
            match outcome {
                Ok(()) => break Ending::Deleted,
                Err(error)
                    if error.is_transient() && !(error.is_webhook_down() && began.elapsed() > WEBHOOK_PATIENCE) =>
                {
                    say(format!("trying again: {}", error.message))
                }
                Err(error) => break Ending::Failed(Box::new(error.finding("it cannot be deleted").about(id))),
            }
            sleep(Duration::from_secs(1)).await;
        };
        let is_deleted: bool = ending.is_good();
        if is_deleted {
            inventory.borrow_mut().objects.remove(id);
        }
        emit(if let Ending::Failed(finding) = &ending {
            StepState::Failed(finding.message.clone())
        } else {
            StepState::Done("deleted".into())
        });
        self.states.borrow_mut().insert(id.clone(), Err(ending));
        is_deleted
    }

    /// One for each removal, and for anything else that held them up.
    pub fn lines(&self) -> Vec<Line> {
        let mut states: BTreeMap<Id, Result<String, Ending>> = self.states.borrow().clone();
        let ending = |id: &Id, state: Result<String, Ending>| match state {
            Ok(reason) => {
                let hint: &str = "lockstep never strips a finalizer: mend its operator, or remove the finalizer yourself, and run again";
                let finding: Finding = Finding::error(format!("it is not gone: {reason}")).about(id);
                Ending::Failed(Box::new(if reason.contains("finalizer") { finding.hint(hint) } else { finding }))
            }
            Err(ending) => ending,
        };
        let mut lines: Vec<Line> = Vec::new();
        for item in self.removals().items() {
            let ending: Ending = match states.remove(item.id) {
                Some(state) => ending(item.id, state),
                None if item.action == Action::Keep => Ending::Kept(item.notes.join("; ")),
                None => Ending::NotStarted("nothing more is deleted once something has failed or stopped".into()),
            };
            lines.push(Line { id: item.id.clone(), bundle: item.bundle.into(), action: item.action, ending });
        }
        let others = states.into_iter().map(|(id, state)| Line {
            ending: ending(&id, state),
            id,
            bundle: String::new(),
            action: Action::Delete,
        });
        lines.extend(others.filter(|line| !line.ending.is_good()));
        lines
    }
}
