//! The commands that change a cluster, and `status`, which judges what they left.

mod conclude;
mod diagnose;
mod feeds;
mod gate;
mod live_patch;
mod olm;
mod pace;
mod probation;
mod pulse;
mod put;
mod remove;
mod run;
pub mod schedule;
mod session;
pub mod summary;
mod uninstall;
mod wait;
pub mod watch;

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::api::ApiResult;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result};
use crate::event::{Event, Events};
use crate::graph::timeline::Timeline;
use crate::inventory::StoredInventory;
use crate::manifest::Json;
use crate::observe::{self, Observer};
use crate::plan::{self, Action, Item, Plan, Removals, RevisionGuard, ledger};
use crate::stack::Rendered;
use remove::Remover;
use run::Run;
use session::Decision;
pub use session::{Confirm, Session, Stopper};
use summary::{Stop, Summary};
pub use uninstall::uninstall;

pub struct Installer<'a> {
    pub rendered: &'a Rendered,
    pub options: &'a plan::Options,
    /// In a sandbox, where the waits that only a real operator could end are skipped.
    pub is_rehearsal: bool,
    pub confirm: Confirm<'a>,
    pub revision_guard: RefCell<RevisionGuard>,
}

pub struct Installed {
    pub plan: Plan,
    pub summary: Summary,
    pub timeline: Timeline,
}

impl Installer<'_> {
    /// Fails only if nothing of the stack was written. From then on, the summary says what happened.
    pub async fn install(&self, session: &mut Session, stop: &Stopper) -> Result<Installed> {
        let make = async |observer: &Observer| {
            self.revision_guard.borrow_mut().read(&observer.snapshot().stored);
            let plan: Plan = observe::plan(observer, self.rendered, self.options).await?;
            self.revision_guard.borrow().admit(&plan).map(|()| plan)
        };
        let decided: Result<Plan> = session.decide(self.confirm, stop, make).await;
        self.revision_guard.borrow_mut().end_round(None);
        let plan: Plan = decided?;
        let outcome: Result<(Summary, Timeline)> = self.carry_out(session, &plan, stop).await;
        session.release().await;
        outcome.map(|(summary, timeline)| Installed { plan, summary, timeline })
    }

    async fn carry_out(&self, session: &mut Session, plan: &Plan, stop: &Stopper) -> Result<(Summary, Timeline)> {
        let (cluster, events): (Cluster, Events) = (session.cluster.clone(), session.events.clone());
        let (run, remover) = (
            Run::new(&cluster, plan, &events, self.is_rehearsal),
            Remover::new(&cluster, &plan.stored, &plan.removals, &plan.redactor, &events),
        );
        let widened: ApiResult<()> = session.hold(stop.clone(), run.save()).await.map_err(|stop| stop.failure())?;
        widened.map_err(|error| error.finding("cannot write the inventory").failed())?;
        let work = async {
            run.drive().await;
            events.emit(Event::Ended);
            run.close_bundles().await;
            if run.has_succeeded() && remover.remove(&run.inventory).await {
                ledger::keep_bundles(&mut run.inventory.borrow_mut(), plan);
                return Some(run.save().await);
            }
            None
        };
        let ended: std::result::Result<Option<ApiResult<()>>, Stop> = session.hold(stop.clone(), work).await;
        events.emit(Event::Ended);
        let mut summary = Summary {
            name: plan.stored.location.name.clone(),
            findings: plan.warnings.clone(),
            stop: ended.clone().err(),
            ..Summary::default()
        };
        let may_write: bool = !matches!(summary.stop, Some(Stop::LeaseLost(_)));
        let saved: std::result::Result<ApiResult<()>, Stop> = match ended {
            Ok(Some(saved)) => Ok(saved),
            _ if may_write => {
                let _ = session.tidy(run.abandon(true)).await;
                session.tidy(run.save()).await
            }
            _ => {
                let _ = tokio::time::timeout(session::GRACE, run.abandon(false)).await;
                Ok(Ok(()))
            }
        };
        summary.findings.extend(session::unsaved(saved));
        let timeline: Timeline = run.timeline();
        summary.critical_path = run.critical_path(&timeline);
        summary.lines = run.lines().into_iter().chain(remover.lines()).collect();
        let left: StoredInventory = run.stored.lock().await.clone();
        self.revision_guard.borrow_mut().end_round(Some(left));
        Ok((summary, timeline))
    }
}

impl Decision for Plan {
    fn losses(&self) -> Vec<Item<'_>> {
        self.items().into_iter().filter(Item::needs_consent).collect()
    }

    fn removals(&self) -> &Removals {
        &self.removals
    }

    fn announce(&self, events: &Events) {
        self.warnings.iter().for_each(|warning: &Finding| events.warn(warning.clone()));
        let items: Vec<Item<'_>> = self.items();
        let mut counts: BTreeMap<Action, usize> = BTreeMap::new();
        items.iter().for_each(|item| *counts.entry(item.action).or_default() += 1);
        let part = |(action, number): (Action, usize)| {
            if action == Action::Unchanged { format!("{number} unchanged") } else { format!("{number} to {action}") }
        };
        events.notice(format!("Plan: {}.", counts.into_iter().map(part).collect::<Vec<String>>().join(", ")));
        for item in items.iter().filter(|item| item.action.is_change() && item.stage.is_some()) {
            item.notes.iter().for_each(|note| events.notice(format!("  {}: {}", item.id, self.redactor.text(note))));
        }
    }
}
