//! What has left the stack: whether it is deleted or kept, and in which order it goes.

use std::collections::{BTreeMap, HashSet};

use futures::future::join_all;

use super::data::{self, Held, Holders};
use super::ownership::{self, Owner};
use super::survey::{Found, Survey};
use super::{Action, orphans};
use crate::cluster::inventory::{self, Entry, Stored};
use crate::cluster::{Cluster, Outcome};
use crate::diagnostic::{Finding, abridge, count};
use crate::manifest::builtin::RBAC;
use crate::manifest::{Id, Json};

pub struct Removal {
    pub object: Held,
    pub bundle: String,
    pub stage: usize,
    /// `Delete` or `Keep`.
    pub action: Action,
    pub notes: Vec<String>,
    /// What goes with it.
    pub takes: Vec<Held>,
}

/// Objects that can be deleted at once, each with its bundle.
pub type Batch<'a> = Vec<(&'a Held, &'a str)>;

#[derive(Default)]
pub struct Removals {
    /// In the order of their deletion.
    pub list: Vec<Removal>,
    /// Entries whose objects are gone, shared, or no longer ours. Only the inventory changes.
    pub forgotten: Vec<Id>,
    /// How many could not be read, and stay in the inventory.
    pub unreadable: usize,
    pub findings: Vec<Finding>,
}

impl Removals {
    /// `leaving` are entries of the inventory, and `staying` is what the stack still holds.
    pub async fn plan(
        cluster: &Cluster,
        stored: &Stored,
        survey: &Survey,
        leaving: &[&Id],
        staying: &HashSet<&Id>,
        delete_data: bool,
    ) -> Self {
        let mut removals = Self::default();
        for (id, entry) in leaving.iter().filter_map(|id| stored.inventory.objects.get_key_value(*id)) {
            removals.consider(cluster, id, entry, survey.get(id), &stored.home.set_id());
        }
        if removals.list.is_empty() {
            return removals;
        }
        let holders: Holders =
            Holders::find(cluster, &removals.list.iter().map(|removal| &removal.object.id).collect::<Vec<&Id>>()).await;
        let set_id: String = stored.home.set_id();
        let judge = Judge { cluster, holders: &holders, staying, set_id: &set_id, delete_data };
        join_all(removals.list.iter_mut().map(|removal| judge.settle(removal))).await;
        removals
            .list
            .sort_by_key(|removal| (!has_operator_finalizer(&removal.object), std::cmp::Reverse(removal.stage)));
        let deleted: Vec<&Id> = removals.deleted().map(|removal| &removal.object.id).collect();
        let orphaned: Vec<Finding> = orphans::webhooks(cluster, &deleted).await;
        removals.findings.extend(orphaned);
        removals
    }

    fn consider(&mut self, cluster: &Cluster, id: &Id, entry: &Entry, found: &Found, set_id: &str) {
        let warn = |message: String, hint: &str| Finding::warning("not-pruned", message).about(id).hint(hint);
        match (found, cluster.apis().preferred(&id.group_kind())) {
            (Found::Unknown(error), _) if !entry.shared => {
                let message: String = format!("{id} has left the stack, but cannot be read: {}", error.message);
                self.unreadable += 1;
                self.findings.push(warn(message, "it stays in the inventory, and a later run removes it"));
            }
            (Found::Present(live), Some(resource)) if !entry.shared => {
                let is_recorded: bool = if entry.uid.is_empty() {
                    ownership::owner(live, None, set_id) == Owner::Us
                } else {
                    entry.uid == live["metadata"]["uid"].text()
                };
                if is_recorded && ownership::owner(live, Some(entry), set_id) == Owner::Us {
                    let object = Held { id: id.clone(), resource: resource.clone(), live: live.clone() };
                    let (bundle, stage): (String, usize) = (entry.bundle.clone(), entry.stage);
                    return self.list.push(Removal {
                        object,
                        bundle,
                        stage,
                        action: Action::Delete,
                        notes: Vec::new(),
                        takes: Vec::new(),
                    });
                }
                if !entry.uid.is_empty() && !is_recorded {
                    let message: String =
                        format!("{id} has left the stack, and is no longer the object that lockstep made");
                    self.findings.push(warn(message, "it is left alone; delete it yourself if it is not needed"));
                }
                self.forgotten.push(id.clone());
            }
            _ => self.forgotten.push(id.clone()),
        }
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Removal> + Clone {
        self.list.iter().filter(|removal| removal.action == Action::Delete)
    }

    /// What to delete, in batches: each must be gone before the next starts.
    ///
    /// Whatever has an operator's finalizer goes first, while that operator and its permissions are still there. That
    /// includes other people's custom resources, which would otherwise go last, with their CRD or Namespace.
    pub fn batches(&self) -> Vec<Batch<'_>> {
        let mut seen: HashSet<&Id> = self.list.iter().map(|removal| &removal.object.id).collect();
        let mut batches: BTreeMap<(u8, std::cmp::Reverse<usize>), Batch<'_>> = BTreeMap::new();
        for removal in self.deleted() {
            let phase: u8 = if has_operator_finalizer(&removal.object) { 1 } else { 3 };
            batches
                .entry((phase, std::cmp::Reverse(removal.stage)))
                .or_default()
                .push((&removal.object, &removal.bundle));
            for held in removal.takes.iter().filter(|held| has_operator_finalizer(held) && seen.insert(&held.id)) {
                // What has an owner would be made again if it went before that owner.
                let phase: u8 = if held.live["metadata"]["ownerReferences"].items().is_empty() { 0 } else { 2 };
                batches.entry((phase, std::cmp::Reverse(0))).or_default().push((held, &removal.bundle));
            }
        }
        batches.into_values().collect()
    }
}

/// An operator's own account and permissions stay in their place in the order, whatever finalizers they have.
fn has_operator_finalizer(held: &Held) -> bool {
    let is_builtin = |finalizer: &str| {
        let domain: &str = finalizer.split('/').next().unwrap_or(finalizer);
        domain.ends_with("kubernetes.io") || matches!(finalizer, "kubernetes" | "orphan" | "foregroundDeletion")
    };
    let Held { id, live, .. } = held;
    !(id.group == RBAC || id.is("", "ServiceAccount") || data::is_data(id))
        && live["metadata"]["finalizers"].texts().any(|finalizer| id.is_custom() || !is_builtin(finalizer))
}

struct Judge<'a> {
    cluster: &'a Cluster,
    holders: &'a Holders,
    staying: &'a HashSet<&'a Id>,
    set_id: &'a str,
    delete_data: bool,
}

impl Judge<'_> {
    async fn settle(&self, removal: &mut Removal) {
        let Held { id, live, .. } = &removal.object;
        let reason: Option<String> = self.holders.reason(id, live);
        // A Namespace takes a request for each kind, so it is counted only when it is to go.
        let is_counted: bool = id.is_crd() || (id.is_namespace() && self.delete_data);
        let contents: Outcome<Vec<Held>> =
            if is_counted { data::contents(self.cluster, id).await } else { Ok(Vec::new()) };
        let takes: Vec<Held> = contents.iter().flatten().chain(self.holders.owned_by(live)).cloned().collect();
        let kept_because: Option<String> = match (reason, contents) {
            _ if data::is_marked_keep(live) => Some("it is marked helm.sh/resource-policy: keep".into()),
            (None, _) => None,
            (Some(_), Ok(all)) if !self.delete_data && id.is_crd() => {
                Some(format!("it has {}; --delete-data deletes it", count(all.len(), "object")))
            }
            (Some(reason), _) if !self.delete_data => Some(format!("{reason}; --delete-data deletes it")),
            (Some(_), Err(error)) => Some(format!("what it holds cannot be listed: {}", error.message)),
            (Some(_), Ok(_)) => takes.iter().find_map(|held| self.protection(held)),
        };
        if let Some(reason) = kept_because {
            removal.action = Action::Keep;
            removal.notes.push(reason);
        } else if !takes.is_empty() {
            let mut kinds: BTreeMap<&str, usize> = BTreeMap::new();
            takes.iter().for_each(|held| *kinds.entry(&held.id.kind).or_default() += 1);
            let mut kinds: Vec<(&str, usize)> = kinds.into_iter().collect();
            kinds.sort_by_key(|(kind, _)| !kind.starts_with("PersistentVolume"));
            let listed: String = abridge(kinds.iter().map(|(kind, number)| format!("{number} {kind}")), 6);
            removal.notes.push(format!("it takes {} with it: {listed}", count(takes.len(), "object")));
            removal.takes = takes;
        }
    }

    /// Why not even `--delete-data` may take this along.
    fn protection(&self, held: &Held) -> Option<String> {
        let reason: &str = if self.staying.contains(&held.id) {
            "is still in the stack"
        } else if data::is_marked_keep(&held.live) {
            "is marked helm.sh/resource-policy: keep"
        } else if !["", self.set_id].contains(&inventory::set_of(&held.live)) {
            "belongs to another stack"
        } else {
            return None;
        };
        Some(format!("it would take {} with it, which {reason}", held.id))
    }
}
