//! Removes a stack, from its inventory alone.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use super::remove::Remover;
use super::session::{self, Confirm, Decision, Session, Stopper};
use super::summary::{Stop, Summary};
use crate::api::ApiResult;
use crate::check;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result, abridge, count};
use crate::event::{Event, Events};
use crate::inventory::{Entry, Inventory, State, StoredInventory};
use crate::manifest::{Id, Json};
use crate::plan::permissions::Needs;
use crate::plan::survey::Wanted;
use crate::plan::{Action, Item, Removals, Scope, Start};
use crate::stack::Waiver;

/// What to remove.
pub struct Removing<'a> {
    /// These bundles, or with none the whole stack.
    pub only: &'a [String],
    pub delete_data: bool,
    pub allow: &'a [String],
}

impl Removing<'_> {
    fn takes(&self, bundle: &String) -> bool {
        self.only.is_empty() || self.only.contains(bundle)
    }

    /// An object stays for as long as any bundle that holds a copy does.
    fn scope(&self, inventory: &Inventory) -> Scope {
        let is_leaving = |entry: &Entry| self.takes(&entry.bundle) && entry.copies.iter().all(|copy| self.takes(copy));
        let (leaving, staying): (Vec<Id>, Vec<Id>) =
            inventory.objects.keys().cloned().partition(|id| is_leaving(&inventory.objects[id]));
        Scope { leaving, staying: HashSet::from_iter(staying), delete_data: self.delete_data }
    }

    /// One finding for each bundle that stays and needs what goes.
    fn still_needed(&self, inventory: &Inventory, removals: &Removals) -> Vec<Finding> {
        let mut needs: BTreeMap<&String, Vec<&Id>> = BTreeMap::new();
        let stays = |bundle: &&String| {
            !self.takes(bundle)
                && inventory.objects.values().any(|entry| entry.bundle == **bundle && entry.state != State::Kept)
        };
        // A CRD that is kept is of no use without its operator.
        let lost = removals.list.iter().filter(|one| one.action == Action::Delete || one.object.id.is_crd());
        for (id, entry) in lost.filter_map(|one| inventory.objects.get_key_value(&one.object.id)) {
            let users = entry.needed_by.iter().filter(stays);
            users.for_each(|user| needs.entry(user).or_default().push(id));
        }
        let finding = |(user, needed): (&String, Vec<&Id>)| {
            Finding::blocked("still-needed", format!("the bundle {user} stays, and needs {}", abridge(needed, 3)))
                .hint(format!("add --only {user}; or go on all the same, with --allow still-needed"))
        };
        needs.into_iter().map(finding).collect()
    }

    /// The inventory without the bundles that go. It is saved before the first deletion.
    fn intent(&self, mut inventory: Inventory) -> Inventory {
        inventory.bundles.retain(|name, _| !self.takes(name));
        inventory.patches.retain(|record| !self.takes(&record.bundle));
        for entry in inventory.objects.values_mut() {
            entry.copies.retain(|copy| !self.takes(copy));
            entry.needed_by.retain(|user| !self.takes(user));
            if self.takes(&entry.bundle) && !entry.copies.is_empty() {
                entry.bundle = entry.copies.remove(0);
            } else if self.takes(&entry.bundle) && entry.state == State::Finished {
                // If this run is killed, a later install must not take a deleted Job for one that has done its work.
                entry.hash.clear();
            }
        }
        inventory
    }
}

struct Uninstall {
    stored: StoredInventory,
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

async fn decide(cluster: &Cluster, start: Start, removing: &Removing<'_>) -> Result<Uninstall> {
    let Start { stored, mut survey, is_administrator, mut findings, .. } = start;
    let inventory: &Inventory = &stored.inventory;
    let is_installed =
        |name: &String| inventory.objects.values().any(|entry| entry.bundle == *name || entry.copies.contains(name));
    if let Some(name) = removing.only.iter().find(|name| !is_installed(name)) {
        let finding: Finding =
            Finding::error(format!("the stack {} has no bundle named `{name}` installed", stored.location.name));
        return Err(finding.hint("`lockstep status` lists its bundles").bad_input());
    }
    let scope: Scope = removing.scope(inventory);
    survey.complete(cluster, scope.leaving.iter().map(Wanted::any_version).collect()).await;
    let removals: Removals = Removals::plan(cluster, &stored, &survey, scope).await;
    findings.extend(removals.findings.iter().cloned().chain(removing.still_needed(inventory, &removals)));
    if !is_administrator {
        findings.extend(Needs::to_remove(&stored.location, &removals).check(cluster, true).await);
    }
    let allow: Vec<Waiver> = removing.allow.iter().map(|check| Waiver::of(check)).collect();
    Ok(Uninstall { warnings: check::verdict(findings, &allow)?, stored, removals })
}

pub async fn uninstall(
    session: &mut Session,
    removing: &Removing<'_>,
    confirm: Confirm<'_>,
    stop: &Stopper,
) -> Result<Summary> {
    let make = async |cluster: &Cluster, start: Start| decide(cluster, start, removing).await;
    let Uninstall { mut stored, removals, warnings } = session.decide(confirm, stop, make).await?;
    let (cluster, events): (Cluster, Events) = (session.cluster.clone(), session.events.clone());
    let mut summary = Summary { name: stored.location.name.clone(), findings: warnings, ..Summary::default() };
    if !stored.exists() {
        let finding: Finding =
            Finding::warning("not-installed", format!("no stack named {} is installed here", stored.location.name));
        summary.findings.push(finding.hint("check --name, --context and --state-namespace"));
        events.warn(summary.findings[summary.findings.len() - 1].clone());
    }
    let planned_from: StoredInventory = stored.clone();
    let remover = Remover::new(&cluster, &planned_from, &removals, &events);
    let intent = removing.intent(stored.inventory.clone());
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
