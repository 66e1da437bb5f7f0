//! The removal of a stack, planned from its inventory alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::on_demand::PRE_DELETE;
use super::patches::{self, PatchStep};
use super::permissions::{self, Needs};
use super::removal::{Removal, Removals};
use super::{members, rebuild, recording};
use crate::check;
use crate::diagnostic::{Check, Finding, Result, abridge};
use crate::inventory::{Entry, Inventory, State, StoredInventory};
use crate::loss::{Refusal, Scope};
use crate::manifest::Id;
use crate::snapshot::{Asking, Snapshot};
use crate::stack::Waiver;

/// What to remove.
pub struct UninstallOptions {
    /// These bundles, or with none the whole stack.
    pub only: Vec<String>,
    pub delete_data: bool,
    /// Forget them, and leave all as it is.
    pub orphans: bool,
    pub allow: Vec<Waiver>,
}

impl UninstallOptions {
    fn takes(&self, bundle: &String) -> bool {
        self.only.is_empty() || self.only.contains(bundle)
    }

    /// An object stays for as long as any bundle that holds a copy does.
    fn scope(&self, inventory: &Inventory) -> Scope {
        let is_leaving = |entry: &Entry| self.takes(&entry.bundle) && entry.copies.iter().all(|copy| self.takes(copy));
        let (leaving, staying) = inventory.objects.keys().cloned().partition(|id| is_leaving(&inventory.objects[id]));
        Scope {
            leaving,
            staying: Arc::new(HashSet::from_iter(staying)),
            delete_data: self.delete_data,
            ..Scope::default()
        }
    }

    /// One finding for each bundle that stays and needs what goes.
    fn still_needed(&self, inventory: &Inventory, removals: &Removals) -> Vec<Finding> {
        let mut needs: BTreeMap<&String, Vec<&Id>> = BTreeMap::new();
        let stays = |bundle: &&String| {
            !self.takes(bundle)
                && inventory.objects.values().any(|entry| entry.bundle == **bundle && entry.state != State::Kept)
        };
        // A CRD that is kept is of no use without its operator, and what is in use goes with a later run.
        let is_lost = |one: &&Removal| matches!(one.verdict, Ok(_) | Err(Refusal::InUse(_))) || one.object.id.is_crd();
        let lost = removals.list.iter().filter(is_lost);
        for (id, entry) in lost.filter_map(|one| inventory.objects.get_key_value(&one.object.id)) {
            let users = entry.needed_by.iter().filter(stays);
            users.for_each(|user| needs.entry(user).or_default().push(id));
        }
        let finding = |(user, needed): (&String, Vec<&Id>)| {
            Finding::blocked(Check::StillNeeded, format!("the bundle {user} stays, and needs {}", abridge(needed, 3)))
                .hint(format!("add --only {user}; or go on all the same, with --allow still-needed"))
        };
        needs.into_iter().map(finding).collect()
    }

    /// The inventory without the bundles that go.
    fn intent(&self, mut inventory: Inventory, undone: &[PatchStep], removals: &Removals) -> Inventory {
        patches::record_unchanged(&mut inventory, undone);
        if let Some(revision) = recording::without(&inventory, &self.only).filter(|_| !self.only.is_empty()) {
            inventory.begin(revision);
        }
        // A pre-delete hook may refuse, and its bundle is then as installed as it was.
        let may_stay =
            |name| removals.hooks.iter().any(|hooks| hooks.bundle == name && hooks.on(PRE_DELETE).count() > 0);
        inventory.bundles.retain(|name, _| !self.takes(name) || may_stay(name.clone()));
        inventory.patches.retain(|record| !self.takes(&record.bundle));
        inventory.patched.retain(|effect| !(self.orphans && self.takes(&effect.bundle)));
        for entry in inventory.objects.values_mut() {
            entry.copies.retain(|copy| !self.takes(copy));
            entry.needed_by.retain(|user| !self.takes(user));
            if self.takes(&entry.bundle) && !entry.copies.is_empty() {
                entry.bundle = entry.copies.remove(0);
            } else if self.takes(&entry.bundle) && entry.state == State::Finished {
                // If this run is killed, a later install must not take a deleted Job for one that has done its work.
                entry.hash = None;
            }
        }
        inventory
    }
}

pub struct Uninstall {
    /// The inventory that the plan was made from.
    pub stored: Arc<StoredInventory>,
    /// To be saved before the first deletion.
    pub intent: Inventory,
    /// False with `--only`. The intent then ends with a new revision, if the stack has any.
    pub is_whole: bool,
    /// The bundles that go, and that have a stored rendering. That stays until their objects are gone.
    pub bundles: Vec<String>,
    /// The live patches, which are undone first.
    pub patches: Vec<PatchStep>,
    pub removals: Removals,
    pub warnings: Vec<Finding>,
}

impl Uninstall {
    pub fn plan(snapshot: &Snapshot, options: &UninstallOptions) -> Asking<Result<Self>> {
        let StoredInventory { inventory, location, .. } = &*snapshot.stored;
        let is_installed = |name: &String| {
            inventory.objects.values().any(|entry| entry.bundle == *name || entry.copies.contains(name))
                || inventory.leaving.contains(name)
                || patches::on_record(inventory).iter().any(|(bundle, _)| *bundle == name)
        };
        if let Some(name) = options.only.iter().find(|name| !is_installed(name)) {
            let finding = Finding::error(format!("the stack {} has no bundle named `{name}` installed", location.name));
            return Ok(Err(finding.hint("`lockstep status` lists its bundles").bad_input()));
        }
        let orphans = if snapshot.stored.exists() { BTreeSet::new() } else { rebuild::labelled(snapshot)? };
        if !orphans.is_empty() {
            let finding = Finding::error(format!(
                "the stack {} has lost its inventory, and still has {}",
                location.name,
                abridge(orphans, 5)
            ));
            return Ok(Err(finding
                .hint("run `lockstep install` to rebuild the inventory, and then uninstall")
                .failed()));
        }
        members::list_members(snapshot)?;
        let bundles = Vec::from_iter(inventory.renderings.keys().filter(|bundle| options.takes(bundle)).cloned());
        let scope = options.scope(inventory);
        let (removals, (patches, refusals)) = match options.orphans {
            true => (Removals::orphan(snapshot, &scope)?, Default::default()),
            false => (
                Removals::plan(snapshot, &scope)?.with_hooks(snapshot, bundles.iter(), &options.allow, true)?,
                patches::undo(snapshot, |bundle| options.takes(bundle), options.delete_data)?,
            ),
        };
        let mut findings = [refusals, removals.findings.clone(), options.still_needed(inventory, &removals)].concat();
        findings.extend(permissions::missing(
            snapshot,
            || Needs::to_remove(&snapshot.stored, &removals, &patches, &snapshot.apis),
            true,
        )?);
        findings.extend(members::forbidden_inventory(snapshot));
        Ok(check::verdict(findings, &options.allow).map(|warnings| Self {
            stored: snapshot.stored.clone(),
            intent: options.intent(inventory.clone(), &patches, &removals),
            is_whole: options.only.is_empty(),
            bundles,
            patches,
            removals,
            warnings,
        }))
    }
}
