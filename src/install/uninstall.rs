//! Removes a stack, from its inventory alone.

use std::cell::RefCell;
use std::collections::HashSet;

use super::remove::Remover;
use super::session::{self, Confirm, Decision, Session, Stopper};
use super::summary::{Stop, Summary};
use crate::check;
use crate::cluster::inventory::{Inventory, State, Stored};
use crate::cluster::{Cluster, Outcome};
use crate::diagnostic::{Finding, Result, count};
use crate::event::{Event, Events};
use crate::manifest::Id;
use crate::plan::permissions::Needs;
use crate::plan::survey::Wanted;
use crate::plan::{Action, Item, Removals, Start};

struct Uninstall {
    stored: Stored,
    removals: Removals,
    warnings: Vec<Finding>,
}

impl Decision for Uninstall {
    fn losses(&self) -> Vec<Item<'_>> {
        self.removals.items().filter(|item| item.action == Action::Delete).collect()
    }

    fn announce(&self, events: &Events) {
        self.warnings.iter().for_each(|warning| events.warn(warning.clone()));
        let deleted: usize = self.removals.deleted().count();
        events.notice(format!("Plan: {deleted} to delete, {} to keep.", self.removals.list.len() - deleted));
    }
}

async fn decide(cluster: &Cluster, start: Start, only: &[String], delete_data: bool) -> Result<Uninstall> {
    let Start { stored, mut survey, is_administrator, mut findings, .. } = start;
    let inventory: &Inventory = &stored.inventory;
    if let Some(name) = only.iter().find(|name| !inventory.objects.values().any(|entry| entry.bundle == **name)) {
        let finding: Finding =
            Finding::error(format!("the stack {} has no bundle named `{name}` installed", stored.home.name));
        return Err(finding.hint("`lockstep status` lists its bundles").bad_input());
    }
    let (leaving, staying): (Vec<&Id>, Vec<&Id>) =
        inventory.objects.keys().partition(|id| only.is_empty() || only.contains(&inventory.objects[*id].bundle));
    survey.complete(cluster, leaving.iter().map(|id| Wanted::any_version(id)).collect()).await;
    let removals: Removals = Removals::plan(
        cluster,
        &stored,
        &survey,
        &leaving,
        &staying.into_iter().collect::<HashSet<&Id>>(),
        delete_data,
    )
    .await;
    findings.extend(removals.findings.iter().cloned());
    if !is_administrator {
        findings.extend(Needs::to_remove(&stored.home, &removals).check(cluster, true).await);
    }
    Ok(Uninstall { warnings: check::verdict(findings, &[])?, stored, removals })
}

/// With `only`, just those bundles go.
pub async fn uninstall(
    session: &mut Session,
    only: &[String],
    delete_data: bool,
    confirm: Confirm<'_>,
    stop: &Stopper,
) -> Result<Summary> {
    let make = async |cluster: &Cluster, start: Start| decide(cluster, start, only, delete_data).await;
    let Uninstall { mut stored, removals, warnings } = session.decide(confirm, stop, make).await?;
    let (cluster, events): (Cluster, Events) = (session.cluster.clone(), session.events.clone());
    let mut summary = Summary { name: stored.home.name.clone(), findings: warnings, ..Summary::default() };
    if !stored.exists() {
        let finding: Finding =
            Finding::warning("not-installed", format!("no stack named {} is installed here", stored.home.name));
        summary.findings.push(finding.hint("check --name, --context and --state-namespace"));
        events.warn(summary.findings[summary.findings.len() - 1].clone());
    }
    let remover = Remover::new(&cluster, &removals, &events);
    let inventory: RefCell<Inventory> = RefCell::new(stored.inventory.clone());
    let leaves = |bundle: &String| only.is_empty() || only.contains(bundle);
    inventory.borrow_mut().bundles.retain(|name, _| !leaves(name));
    inventory.borrow_mut().patches.retain(|record| !leaves(&record.bundle));
    // If this run is killed, a later install must not take a deleted Job for one that has done its work.
    inventory
        .borrow_mut()
        .objects
        .values_mut()
        .filter(|entry| leaves(&entry.bundle) && entry.state == State::Finished)
        .for_each(|entry| entry.hash.clear());
    let work = async {
        let intent: Inventory = inventory.borrow().clone();
        // The save at the end reports a failure.
        let _ = stored.save(&cluster, intent).await;
        remover.remove(&inventory).await
    };
    summary.stop = session.hold(stop.clone(), work).await.err();
    events.emit(Event::Ended);
    if !matches!(summary.stop, Some(Stop::LeaseLost(_))) {
        let saved: std::result::Result<Outcome<()>, Stop> =
            session.tidy(stored.save(&cluster, inventory.into_inner())).await;
        summary.findings.extend(session::unsaved(saved));
    }
    session.release().await;
    summary.lines = remover.lines();
    if removals.unreadable > 0 {
        let finding: Finding = Finding::error(format!(
            "{} could not be read, and may still be there",
            count(removals.unreadable, "object")
        ));
        summary.findings.push(finding.hint("run again once they can be"));
    }
    Ok(summary)
}
