//! Removes a stack, from its inventory alone.

use std::cell::RefCell;

use super::remove::Remover;
use super::session::{self, Confirm, Decision, Session, Stopper};
use super::summary::{Stop, Summary};
use crate::api::ApiResult;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result, count};
use crate::event::{Event, Events};
use crate::inventory::StoredInventory;
use crate::manifest::Json;
use crate::observe::Observer;
use crate::plan::{Action, Item, Removals, Uninstall, UninstallOptions};

impl Decision for Uninstall {
    fn losses(&self) -> Vec<Item<'_>> {
        self.removals.items().filter(|item| item.action == Action::Delete).collect()
    }

    fn removals(&self) -> &Removals {
        &self.removals
    }

    fn announce(&self, events: &Events) {
        self.warnings.iter().for_each(|warning| events.warn(warning.clone()));
        let deleted: usize = self.removals.deleted().count();
        events.notice(format!("Plan: {deleted} to delete, {} to keep.", self.removals.list.len() - deleted));
    }
}

pub async fn uninstall(
    session: &mut Session,
    options: &UninstallOptions,
    confirm: Confirm<'_>,
    stop: &Stopper,
) -> Result<Summary> {
    let make = async |observer: &Observer| observer.resolve(|snapshot| Uninstall::plan(snapshot, options)).await;
    let Uninstall { stored: planned_from, intent, removals, redactor, warnings } =
        session.decide(confirm, stop, make).await?;
    let mut stored = StoredInventory::clone(&planned_from);
    let (cluster, events): (Cluster, Events) = (session.cluster.clone(), session.events.clone());
    let mut summary = Summary { name: stored.location.name.clone(), findings: warnings, ..Summary::default() };
    if !stored.exists() {
        let finding: Finding =
            Finding::warning("not-installed", format!("no stack named {} is installed here", stored.location.name));
        summary.findings.push(finding.hint("check --name, --context and --state-namespace"));
        events.warn(summary.findings[summary.findings.len() - 1].clone());
    }
    let remover = Remover::new(&cluster, &planned_from, &removals, &redactor, &events);
    let saved = session
        .hold(stop.clone(), cluster.save_inventory(&mut stored, intent.clone()))
        .await
        .map_err(|stop| stop.failure());
    if let Err(failure) =
        saved.and_then(|saved| saved.map_err(|error| error.finding("cannot write the inventory").failed()))
    {
        session.release().await;
        return Err(failure);
    }
    let inventory = RefCell::new(intent);
    summary.stop = session.hold(stop.clone(), remover.remove(&inventory)).await.err();
    events.emit(Event::Ended);
    if !matches!(summary.stop, Some(Stop::LeaseLost(_))) {
        let saved: std::result::Result<ApiResult<()>, Stop> =
            session.tidy(cluster.save_inventory(&mut stored, inventory.into_inner())).await;
        summary.findings.extend(session::unsaved(saved));
    }
    session.release().await;
    summary.lines = remover.lines();
    if remover.removals().unreadable > 0 {
        let finding: Finding = Finding::error(format!(
            "{} could not be read or looked into, and may still be there",
            count(remover.removals().unreadable, "object")
        ));
        summary.findings.push(finding.hint("run again once they can be"));
    }
    Ok(summary)
}
