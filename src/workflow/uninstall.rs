//! `lockstep uninstall`

use super::connection::{Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use super::session::{self, Decision, Session};
use super::user::{self, StopSignal, User};
use crate::apply::{InventoryWriter, Pruner, Stop, Summary, live_patch};
use crate::diagnostic::{Check, Finding, Result};
use crate::event::{Event, Events};
use crate::observe::Observer;
use crate::plan::{Action, Item, Removals, Uninstall, UninstallOptions, ledger};

impl Decision for Uninstall {
    fn losses(&self) -> Vec<Item<'_>> {
        let patches = self.patches.iter().map(|step| step.item()).filter(Item::needs_consent);
        let deleted = self.removals.items().filter(|item| item.action == Action::Delete);
        // The stack's history goes with them. What another tool has taken over has a note, and is no loss.
        let orphaned = self.removals.disowned_items().filter(|item| item.notes.is_empty());
        patches.chain(self.removals.hook_items()).chain(deleted).chain(orphaned).collect()
    }

    fn removals(&self) -> &Removals {
        &self.removals
    }

    fn announce(&self, events: &Events) {
        self.warnings.iter().for_each(|warning| events.warn(warning.clone()));
        self.removals.items().for_each(|item| events.trace(item.decision()));
        let deleted = self.removals.deleted().count() + self.removals.stranded.len();
        let orphaned = Some(self.removals.disowned.len()).filter(|number| *number > 0);
        let orphaned = orphaned.map_or_else(String::new, |number| format!(", {number} to orphan"));
        events.notice(format!("Plan: {deleted} to delete, {} to keep{orphaned}.", self.removals.kept().count()));
    }
}

pub struct RemovalFlags {
    pub delete_data: bool,
    pub orphans: bool,
}

pub async fn run(
    input: InputRequest,
    removal: RemovalFlags,
    connection: &Connection,
    user: &impl User,
    context: &Context,
) -> Result<Summary> {
    let events = &context.events;
    let Identity { name, leads, guard, allow } = connection.identify(&input)?;
    context.waive(&allow);
    let prepared = connection.prepare(guard.as_deref(), events).await?;
    events.notice(format!("Uninstalling {name} from {}", prepared.endpoint()));
    let stop = user::stop_signal(&user.signals()?, context.began, context.timeout);
    let open = async { Session::find(prepared.connect().await?, &name, &leads, events).await };
    let mut session = user::unless_stopped(&stop, open).await?;
    let options =
        UninstallOptions { only: input.only, delete_data: removal.delete_data, orphans: removal.orphans, allow };
    let plan = async |observer: &Observer| {
        observer.snapshot().stored.demand_within(input.namespace.as_deref())?;
        observer.resolve(|snapshot| Uninstall::plan(snapshot, &options)).await
    };
    let planned = session.decide(user, &stop, plan).await?;
    let summary = carry_out(&mut session, planned, &stop).await?;
    Ok(Summary { took: context.began.elapsed(), ..summary })
}

async fn carry_out(session: &mut Session, planned: Uninstall, stop: &StopSignal) -> Result<Summary> {
    let Uninstall { stored, intent, is_whole, bundles, patches, removals, warnings } = planned;
    let (cluster, events) = (session.cluster.clone(), session.events.clone());
    let mut summary = Summary { name: stored.location.name.clone(), findings: warnings, ..Summary::default() };
    if !stored.exists() {
        let finding =
            Finding::warning(Check::NotInstalled, format!("no stack named {} is installed here", summary.name))
                .hint("check --name, --context and --state-namespace");
        events.warn(finding.clone());
        summary.findings.push(finding);
    }
    summary.revision = intent.revisions.last().map(|revision| revision.number).filter(|_| !is_whole);
    let inventory = InventoryWriter::new(&cluster, &stored, intent);
    match summary.revision {
        Some(_) => session.begin_revision(stop, &inventory).await?,
        None => session.save_intent(stop, &inventory).await?,
    }
    if !stored.exists() {
        // A run that was killed before it saved its first inventory may have stored some.
        let _ =
            session.clean_up(cluster.sweep_renderings(&stored.location, &stored.inventory, &stored.inventory)).await;
    }
    let pruner = Pruner::new(&cluster, &stored, &removals, &events);
    let work = async {
        live_patch::undo(&cluster, &stored, &inventory, &patches, &mut summary.lines).await;
        let is_done = pruner.prune(&inventory).await;
        ledger::after_uninstall(&mut inventory.edit(), &bundles, is_whole, is_done);
    };
    summary.stop = session.hold(stop.clone(), work).await.err();
    events.emit(Event::Ended);
    if !matches!(summary.stop, Some(Stop::LeaseLost(_))) {
        summary.findings.extend(session::unsaved(session.clean_up(inventory.save()).await));
    }
    session.release().await;
    summary.lines.extend(pruner.lines());
    summary.open_waits = pruner.open_waits();
    summary.findings.extend(pruner.unseen());
    Ok(summary)
}
