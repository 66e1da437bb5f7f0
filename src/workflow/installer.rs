//! One round of an install: plan, take the Lease, apply, prune.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::oneshot;

use super::connection::Target;
use super::session::{self, Decision, Session};
use super::user::{self, StopSignal, User};
use crate::apply::{Run, Scheduler, Stop, Summary, cleanup};
use crate::diagnostic::{Finding, Result, abridge};
use crate::event::{Event, Events};
use crate::graph::timeline::Timeline;
use crate::inventory::{RevisionOutcome, StoredInventory};
use crate::manifest::hook::ReleaseAction;
use crate::observe::Observer;
use crate::plan::{self, Action, Item, Options, Plan, Removals, RevisionGuard, ledger, rollback};

/// Notes are rendered while pods start: beside the CRDs, helm would slow an API server on this machine. This is the
/// longest that they wait for those.
const NOTES_DELAY: Duration = Duration::from_secs(15);

pub struct Installer<'a, U> {
    pub session: Session,
    pub target: Target<'a>,
    pub options: Options,
    /// With `--rollback-on-failure`.
    pub rolls_back: bool,
    pub user: &'a U,
    pub revision_guard: RefCell<RevisionGuard>,
}

pub struct Installed {
    pub plan: Plan,
    pub summary: Summary,
    pub timeline: Timeline,
    /// What `--rollback-on-failure` has come to, if it was needed.
    pub rollback: Option<Result<Summary>>,
}

impl<U: User> Installer<'_, U> {
    /// Fails only if nothing of the stack was written. From then on, the summary says what happened.
    pub async fn install(&mut self, stop: &StopSignal, began: Instant) -> Result<Installed> {
        let make = async |observer: &Observer| {
            self.revision_guard.borrow_mut().read(&observer.snapshot().stored);
            let plan = self.target.plan(observer, &self.options).await?;
            if self.rolls_back && plan.recording.revision.is_some() {
                observer.resolve(rollback::demand_way_back).await?;
            }
            self.revision_guard.borrow().admit(&plan).map(|()| plan)
        };
        let decided = self.session.decide(self.user, stop, make).await;
        self.revision_guard.get_mut().end_round(None);
        let plan = decided?;
        let (crds_under_way, crds_ended) = oneshot::channel();
        let notes = async {
            let _ = tokio::time::timeout(NOTES_DELAY, crds_ended).await;
            Ok(self.target.staged.notes().boxed_local().await)
        };
        let (is_rehearsal, adopts) = (self.target.is_rehearsal, self.options.adopt);
        let ((summary, timeline, saved), mut notes) = tokio::try_join!(
            carry_out(&mut self.session, &plan, stop, is_rehearsal, adopts, Some(crds_under_way)),
            user::unless_stopped(stop, notes).map(|notes| Ok(notes.unwrap_or_default())),
        )?;
        notes.retain(|name, _| {
            let action = plan.stack.bundle_named(name).map(|position| plan.stack.actions[position]);
            action == Some(ReleaseAction::Install) && saved.inventory.bundles.contains_key(name)
        });
        self.revision_guard.get_mut().end_round(Some(saved));
        Ok(Installed { plan, summary: Summary { took: began.elapsed(), notes, ..summary }, timeline, rollback: None })
    }
}

/// It also gives the inventory as it was last saved. `crds_under_way` is dropped once no CRD is.
pub async fn carry_out(
    session: &mut Session,
    plan: &Plan,
    stop: &StopSignal,
    is_rehearsal: bool,
    adopts: bool,
    crds_under_way: Option<oneshot::Sender<()>>,
) -> Result<(Summary, Timeline, StoredInventory)> {
    let (cluster, events) = (session.cluster.clone(), session.events.clone());
    let run = Run::new(&cluster, plan, &events, is_rehearsal);
    let revision = plan.recording.revision.as_ref().map(|revision| revision.number);
    match revision {
        Some(_) => session.begin_revision(stop, &run.inventory).await?,
        None => session.save_intent(stop, &run.inventory).await?,
    }
    let conclude = |outcome| revision.into_iter().for_each(|_| run.inventory.edit().conclude(outcome));
    let work = async {
        let scheduler = Scheduler::new(&run);
        let tell = run.until_crds_end().map(|()| drop(crds_under_way)).then(|()| std::future::pending());
        tokio::select! { () = scheduler.run() => {}, () = tell => {} }
        events.emit(Event::Ended);
        cleanup::close_bundles(&run).await;
        if adopts && run.has_succeeded() {
            cleanup::retire_helm_releases(&run).await;
        }
        if run.has_succeeded() && run.pruner.prune(&run.inventory).await {
            ledger::keep_bundles(&mut run.inventory.edit(), plan);
            conclude(RevisionOutcome::Succeeded);
            return Some(run.inventory.save().await);
        }
        None
    };
    let ended = session.hold(stop.clone(), work).await;
    events.emit(Event::Ended);
    let open_waits = run.open_waits();
    let saved = match ended.clone() {
        Ok(Some(saved)) => Ok(saved),
        Err(Stop::LeaseLost(_)) => {
            let _ = tokio::time::timeout(session::GRACE, cleanup::abandon(&run, false)).await;
            Ok(Ok(()))
        }
        _ => {
            let is_interrupted = matches!(ended, Err(Stop::Signal(_)));
            ledger::became_ready(&mut run.inventory.edit(), plan, &cleanup::whole_bundles(&run));
            conclude(if is_interrupted { RevisionOutcome::Unfinished } else { RevisionOutcome::Failed });
            let _ = session.clean_up(cleanup::abandon(&run, true)).await;
            session.clean_up(run.inventory.save()).await
        }
    };
    session.release().await;
    let timeline = run.timeline();
    let summary = Summary {
        name: plan.stored.location.name.clone(),
        took: Duration::ZERO,
        lines: run.lines().into_iter().chain(run.pruner.lines()).collect(),
        findings: [plan.warnings.clone(), run.errors.take()]
            .concat()
            .into_iter()
            .chain(run.pruner.unseen())
            .chain(session::unsaved(saved))
            .collect(),
        stop: ended.err(),
        open_waits,
        notes: BTreeMap::new(),
        critical_path: run.critical_path(&timeline),
        revision,
    };
    Ok((summary, timeline, run.inventory.saved().await))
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
        let items = self.items();
        let mut counts = BTreeMap::new();
        items.iter().for_each(|item| *counts.entry(item.action).or_default() += 1);
        let part = |(action, number): (Action, usize)| {
            if action == Action::Unchanged { format!("{number} unchanged") } else { format!("{number} to {action}") }
        };
        events.notice(format!("Plan: {}.", counts.into_iter().map(part).collect::<Vec<String>>().join(", ")));
        let restarts = plan::restarts(items.iter().map(|item| (item.id, item.action, item.restarts())));
        restarts.into_iter().for_each(|sentence| events.notice(sentence));
        let mut notes = BTreeMap::<_, Vec<_>>::new();
        for item in items.iter().filter(|item| item.action.is_change() && item.stage.is_some()) {
            item.notes.iter().for_each(|note| notes.entry(note).or_default().push(item.id));
        }
        for (note, ids) in notes {
            events.notice(format!("  {}{}: {note}", if ids.len() > 1 { "Each of " } else { "" }, abridge(ids, 3)));
        }
    }
}
