//! What `install` and `uninstall` share: they decide without writing, take the Lease, and decide again if another
//! run came between.

use std::path::PathBuf;
use std::time::Duration;

use super::origin;
use super::user::{self, StopSignal, User};
use crate::api::{ApiError, ApiResult};
use crate::apply::{self, InventoryWriter, Stop};
use crate::cluster::Cluster;
use crate::cluster::lease::Lease;
use crate::diagnostic::{Exit, Failure, Finding, Result};
use crate::event::Events;
use crate::inventory::{InventoryRef, Leads, Origin, Revision, State, Uid};
use crate::manifest::Id;
use crate::observe::{self, Located, Observer};
use crate::plan::{Item, Removals, ledger};
use crate::snapshot::LiveObject;

/// How long each act of cleaning up may take after a run has been told to stop.
pub const GRACE: Duration = Duration::from_secs(10);

/// A decision that may be carried out.
pub trait Decision {
    /// What is deleted or replaced, and has to be confirmed.
    fn losses(&self) -> Vec<Item<'_>>;
    fn removals(&self) -> &Removals;
    fn announce(&self, events: &Events);
}

pub struct Session {
    pub cluster: Cluster,
    pub events: Events,
    location: InventoryRef,
    lease: Lease,
    /// Read ahead, for the first decision.
    pub start: Option<Observer>,
    /// That of the stack file, if the run installs from one.
    pub folder: Option<PathBuf>,
}

impl Session {
    /// Waits for any other run of this stack, and reads where things stand.
    pub async fn open(cluster: Cluster, location: InventoryRef, events: &Events) -> Result<Self> {
        let mut session = Self {
            lease: Lease::new(&cluster, &location),
            cluster,
            events: events.clone(),
            location,
            start: None,
            folder: None,
        };
        session.start = Some(session.read().await?);
        Ok(session)
    }

    /// For a stack that should be there. Fails if it may be where the user cannot look.
    pub async fn find(cluster: Cluster, name: &str, leads: &Leads, events: &Events) -> Result<Self> {
        let location = match observe::locate(&cluster, name, leads).await? {
            Located::At(location) => location,
            Located::Absent => observe::place(&cluster, name, leads).await?,
            Located::Unseen(finding) => return Err(finding.failed()),
        };
        Self::open(cluster, location, events).await
    }

    async fn read(&mut self) -> Result<Observer> {
        loop {
            let (waited, start) =
                tokio::join!(self.lease.wait_until_free(&self.events), observe::start(&self.cluster, &self.location));
            // If the Lease cannot be read, the permission check or the attempt to take it will say so.
            if !waited.unwrap_or(false) {
                return start;
            }
            self.refresh().await?;
        }
    }

    pub async fn refresh(&self) -> Result<()> {
        self.cluster
            .refresh_apis()
            .await
            .map(drop)
            .map_err(|error| error.finding("cannot read the cluster's APIs").failed())
    }

    /// Returns with the Lease held, and a decision that was made from the inventory as it is now.
    pub async fn decide<D: Decision>(
        &mut self,
        user: &impl User,
        stop: &StopSignal,
        make: impl AsyncFn(&Observer) -> Result<D>,
    ) -> Result<D> {
        let decided = user::unless_stopped(stop, self.decide_and_acquire(user, make)).await;
        if decided.is_err() {
            self.release().await;
        }
        decided
    }

    async fn decide_and_acquire<D: Decision>(
        &mut self,
        user: &impl User,
        make: impl AsyncFn(&Observer) -> Result<D>,
    ) -> Result<D> {
        let mut confirmed = Vec::new();
        let mut is_announced = false;
        loop {
            let start = if let Some(start) = self.start.take() { start } else { self.read().await? };
            let stored = start.snapshot().stored.clone();
            let decision = match make(&start).await {
                // What looks wrong may be another run's work in progress.
                Err(failure)
                    if failure.exit == Exit::Blocked && !self.cluster.is_current(&stored).await.unwrap_or(true) =>
                {
                    self.refresh().await?;
                    continue;
                }
                other => other?,
            };
            if !std::mem::replace(&mut is_announced, true) {
                decision.announce(&self.events);
            }
            let losses = decision.losses();
            if losses.iter().any(|item| !confirmed.contains(&(item.id.clone(), item.action))) {
                user.confirm(&losses).await?;
                confirmed = losses.iter().map(|item| (item.id.clone(), item.action)).collect();
            }
            drop(losses);
            let stranded = &decision.removals().stranded;
            let waited = self
                .acquire(stranded)
                .await
                .map_err(|error| refused(&error, "cannot take the Lease", stored.exists()))?;
            if !waited
                && self
                    .cluster
                    .is_current(&stored)
                    .await
                    .map_err(|error| error.finding("cannot read the inventory").failed())?
            {
                apply::remove_stranded(&self.cluster, stranded, &self.events)
                    .await
                    .map_err(|error| error.finding("cannot remove a webhook that has no backend").failed())?;
                return Ok(decision);
            }
            self.events.notice("Another run came between, so the plan is made again.");
            self.release().await;
            self.refresh().await?;
        }
    }

    async fn acquire(&mut self, stranded: &[LiveObject]) -> ApiResult<bool> {
        match self.lease.acquire(&self.events).await {
            Err(error) if error.is_webhook_down() && !stranded.is_empty() => {
                apply::remove_stranded(&self.cluster, stranded, &self.events).await?;
                self.lease.acquire(&self.events).await
            }
            outcome => outcome,
        }
    }

    /// Nothing of the stack may be written unless this succeeds.
    pub async fn save_intent(&mut self, stop: &StopSignal, inventory: &InventoryWriter) -> Result<()> {
        let saved = self.hold(stop.clone(), inventory.save()).await.map_err(|stop| stop.failure());
        let is_installed = inventory.saved().await.exists();
        let saved =
            saved.and_then(|saved| saved.map_err(|error| refused(&error, "cannot write the inventory", is_installed)));
        if saved.is_err() {
            self.release().await;
        }
        saved
    }

    /// As [`Session::save_intent`], for a run whose intent ends with a new revision.
    pub async fn begin_revision(&mut self, stop: &StopSignal, inventory: &InventoryWriter) -> Result<()> {
        let (cluster, folder) = (self.cluster.clone(), self.folder.clone());
        if let Ok(origin) = self.hold(stop.clone(), origin::now(&cluster, folder.as_deref())).await
            && let Some(Revision { origin: earlier, rollback_to, .. }) = inventory.edit().revisions.last_mut()
        {
            // A rollback brings back the commit of its target.
            let source = if rollback_to.is_some() { earlier.clone() } else { origin.clone() };
            *earlier = Origin { commit: source.commit, modified: source.modified, ..origin };
        }
        self.save_intent(stop, inventory).await
    }

    /// For Jobs that completed between two runs, and that may delete themselves before the next.
    pub async fn record_finished(&mut self, jobs: &[(Id, Uid)]) -> Result<()> {
        self.acquire(&[]).await.map_err(|error| error.finding("cannot take the Lease").failed())?;
        let save = async {
            let stored = self.cluster.read_inventory(&self.location).await?;
            let inventory = InventoryWriter::new(&self.cluster, &stored, stored.inventory.clone());
            for (id, _) in jobs.iter().filter(|(id, uid)| {
                stored.inventory.objects.get(id).is_some_and(|entry| entry.uid.as_ref() == Some(uid))
            }) {
                ledger::reached(&mut inventory.edit(), id, State::Finished);
            }
            inventory.save().await.map_err(|error| error.finding("cannot write the inventory").failed())
        };
        let saved = save.await;
        self.release().await;
        saved
    }

    /// Does the work while renewing the Lease.
    pub async fn hold<T>(
        &mut self,
        stop: impl Future<Output = Stop>,
        work: impl Future<Output = T>,
    ) -> std::result::Result<T, Stop> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            stop = stop => Err(stop),
            fate = self.lease.keep() => Err(Stop::LeaseLost(fate)),
        }
    }

    /// Cleans up within [`GRACE`], whether or not the run was told to stop.
    pub async fn clean_up<T>(&mut self, work: impl Future<Output = T>) -> std::result::Result<T, Stop> {
        let over = async {
            tokio::time::sleep(GRACE).await;
            Stop::Timeout(GRACE)
        };
        self.hold(over, work).await
    }

    pub async fn release(&mut self) {
        let _ = tokio::time::timeout(GRACE, self.lease.release()).await;
    }
}

/// A stack that is not installed yet can keep its state elsewhere.
fn refused(error: &ApiError, doing: &str, is_installed: bool) -> Failure {
    let finding = error.finding(doing);
    match !is_installed && (error.is(403) || error.is_denial()) {
        true => finding.hint("choose another namespace with `stateNamespace` or --state-namespace").failed(),
        false => finding.failed(),
    }
}

/// The finding for a last save that failed, or was cut short.
pub fn unsaved(saved: std::result::Result<ApiResult<()>, Stop>) -> Option<Finding> {
    let cause = match saved {
        Ok(saved) => saved.err()?.message,
        Err(stop) => stop.finding().message,
    };
    Some(
        Finding::error(format!("the inventory was not brought up to date: {cause}")).hint("run again; nothing is lost"),
    )
}
