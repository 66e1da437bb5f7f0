//! What has left the stack: whether it is deleted or kept, and in which order it goes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::data::{self, Held};
use super::ownership::{self, Owner};
use super::step::Action;
use super::survey::{Found, Survey, Wanted};
use super::{keeping, orphans};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::inventory::{Entry, StoredInventory};
use crate::manifest::builtin::RBAC;
use crate::manifest::{Id, Json};
use crate::redact::Redactor;

#[derive(Clone)]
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

impl Removal {
    pub fn keep(&mut self, reason: String) {
        (self.action, self.notes, self.takes) = (Action::Keep, vec![reason], Vec::new());
        if has_operator_finalizer(&self.object) {
            self.notes.push("its finalizer needs its operator, if it is ever to be deleted".into());
        }
    }
}

/// What a run is asked to remove.
#[derive(Clone, Default)]
pub struct Scope {
    /// Entries of the inventory.
    pub leaving: Vec<Id>,
    /// What the stack still holds.
    pub staying: HashSet<Id>,
    pub delete_data: bool,
}

/// Objects that can be deleted at once, each with its bundle.
pub type Batch<'a> = Vec<(&'a Held, &'a str)>;

#[derive(Clone, Default)]
pub struct Removals {
    /// In the order of their deletion.
    pub list: Vec<Removal>,
    /// Entries whose objects are gone, shared, or no longer ours. Only the inventory changes.
    pub forgotten: Vec<Id>,
    /// How many stay in the inventory because they, or what they hold, could not be read.
    pub unreadable: usize,
    pub findings: Vec<Finding>,
    /// For the stack's live Secrets, whose values a refusal may quote.
    pub redactor: Arc<Redactor>,
    scope: Scope,
}

impl Removals {
    /// The survey must have looked for all that is leaving.
    pub async fn plan(cluster: &Cluster, stored: &StoredInventory, survey: &Survey, scope: Scope) -> Self {
        let mut removals: Self = Self::judge(cluster, stored, survey, scope, &[]).await;
        let orphaned: Vec<Finding> = removals.orphans(cluster).await;
        removals.findings.extend(orphaned);
        removals
    }

    /// Judges again, just before the first deletion: minutes may have passed, in which an object got a keep mark, a
    /// claim or another owner. Nothing that was to be kept becomes a deletion.
    pub async fn reviewed(&self, cluster: &Cluster, stored: &StoredInventory) -> Self {
        let (deleted, kept): (Vec<Removal>, Vec<Removal>) =
            self.list.iter().cloned().partition(|removal| removal.action == Action::Delete);
        if deleted.is_empty() {
            return self.clone();
        }
        let leaving: Vec<Id> = deleted.into_iter().map(|removal| removal.object.id).collect();
        let mut survey: Survey = Survey::of_members(cluster, stored).await;
        survey.complete(cluster, leaving.iter().map(Wanted::any_version).collect()).await;
        let mut now: Self = Self::judge(cluster, stored, &survey, Scope { leaving, ..self.scope.clone() }, &kept).await;
        now.forgotten.extend(self.forgotten.iter().cloned());
        now.unreadable += self.unreadable;
        now
    }

    async fn judge(
        cluster: &Cluster,
        stored: &StoredInventory,
        survey: &Survey,
        scope: Scope,
        kept: &[Removal],
    ) -> Self {
        let mut removals = Self::default();
        for (id, entry) in scope.leaving.iter().filter_map(|id| stored.inventory.objects.get_key_value(id)) {
            removals.consider(cluster, id, entry, survey.get(id), &stored.location.set_id());
        }
        removals.list.extend_from_slice(kept);
        if removals.deleted().next().is_some() {
            removals.unreadable += keeping::settle(cluster, stored, survey, &scope, &mut removals.list).await;
        }
        removals
            .list
            .sort_by_key(|removal| (!has_operator_finalizer(&removal.object), std::cmp::Reverse(removal.stage)));
        Self { scope, redactor: Redactor::new(survey.secrets()).into(), ..removals }
    }

    /// A warning for each thing that stays, and calls a Service that goes.
    pub async fn orphans(&self, cluster: &Cluster) -> Vec<Finding> {
        let deleted: Vec<&Id> = self.deleted().map(|removal| &removal.object.id).collect();
        let kept = self.list.iter().filter(|removal| removal.action == Action::Keep);
        orphans::find(cluster, &deleted, kept.map(|removal| &removal.object).collect()).await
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
                    ownership::owner(id, live, None, set_id) == Owner::Us
                } else {
                    entry.uid == live["metadata"]["uid"].text()
                };
                if is_recorded && ownership::owner(id, live, Some(entry), set_id) == Owner::Us {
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
