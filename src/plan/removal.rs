//! What has left the stack: whether it is deleted or kept, and in which order it goes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::action::Action;
use super::ownership::{self, Owner};
use super::{members, orphans, stranded};
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::inventory::Entry;
use crate::loss::{self, Kept, Permit, Retention, Scope};
use crate::manifest::builtin::RBAC;
use crate::manifest::{Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};

#[derive(Clone)]
pub struct Removal {
    pub object: LiveObject,
    pub bundle: String,
    stage: usize,
    pub retention: Retention,
}

impl Removal {
    pub fn action(&self) -> Action {
        if matches!(self.retention, Retention::Keep(_)) { Action::Keep } else { Action::Delete }
    }

    /// Why it stays, or what goes with it.
    pub fn notes(&self) -> Vec<String> {
        match &self.retention {
            Retention::Keep(kept) if has_operator_finalizer(&self.object) => {
                vec![kept.to_string(), "its finalizer needs its operator, if it is ever to be deleted".into()]
            }
            Retention::Keep(kept) => vec![kept.to_string()],
            Retention::Delete { takes, .. } => Vec::from_iter((!takes.is_empty()).then(|| tally(takes))),
        }
    }
}

/// Objects that can be deleted at once, each with its bundle.
pub type Batch<'a> = Vec<(&'a Permit, &'a str)>;

#[derive(Clone, Default)]
pub struct Removals {
    /// In the order of their deletion.
    pub list: Vec<Removal>,
    /// Webhooks that an unfinished run left with no backend. They are removed before anything else is written.
    pub stranded: Vec<Permit>,
    /// Entries whose objects are gone, shared, or no longer ours. Only the inventory changes.
    pub forgotten: Vec<Id>,
    /// How many stay in the inventory because they, or what they hold, could not be read.
    pub unreadable: usize,
    pub findings: Vec<Finding>,
    scope: Scope,
}

impl Removals {
    pub fn plan(snapshot: &Snapshot, scope: &Scope) -> Asking<Self> {
        let stranded = stranded::find(snapshot)?;
        let (forgotten, leaving) = scope
            .leaving
            .iter()
            .cloned()
            .partition::<Vec<_>, _>(|id| stranded.iter().any(|permit| permit.object().id == *id));
        let mut removals =
            Self { stranded, forgotten, scope: scope.clone(), ..Self::default() }.judged(snapshot, &leaving)?;
        removals.findings.extend(removals.orphans(snapshot)?);
        Ok(removals)
    }

    /// Judges again, just before the first deletion: minutes may have passed, in which an object got a keep mark, a
    /// claim or another owner. Nothing that was to be kept becomes a deletion.
    pub fn reviewed(&self, snapshot: &Snapshot) -> Asking<Self> {
        let leaving = Vec::from_iter(self.deleted().map(|removal| removal.object.id.clone()));
        if leaving.is_empty() {
            return Ok(self.clone());
        }
        members::list_members(snapshot)?;
        Self { list: self.kept().cloned().collect(), findings: Vec::new(), ..self.clone() }.judged(snapshot, &leaving)
    }

    /// With a removal added for each of `leaving` that is there and is ours.
    fn judged(mut self, snapshot: &Snapshot, leaving: &[Id]) -> Asking<Self> {
        let entries =
            Vec::from_iter(leaving.iter().filter_map(|id| snapshot.stored.inventory.objects.get_key_value(id)));
        let found =
            snapshot::all(entries.iter().map(|(id, _)| snapshot.object(id, "", members::projection_of(id, None))))?;
        let mut ours = Vec::new();
        for ((id, entry), found) in entries.into_iter().zip(found) {
            ours.extend(self.own_object(snapshot, id, entry, found).map(|object| (object, entry)));
        }
        let objects = Vec::from_iter(ours.iter().map(|(object, _)| object));
        let kept = self.kept().map(|removal| removal.object.id.clone()).collect();
        let judged = loss::retention(snapshot, &self.scope, &objects, kept)?;
        for ((object, entry), retention) in ours.into_iter().zip(judged) {
            self.unreadable += usize::from(matches!(retention, Retention::Keep(Kept::Unlisted(_))));
            self.list.push(Removal { object, bundle: entry.bundle.clone(), stage: entry.stage, retention });
        }
        self.list.sort_by_key(|removal| (!has_operator_finalizer(&removal.object), Reverse(removal.stage)));
        Ok(self)
    }

    /// The live object of an entry, if it is the stack's to delete. If not, this records why.
    fn own_object(
        &mut self,
        snapshot: &Snapshot,
        id: &Id,
        entry: &Entry,
        found: Observed<&Arc<Value>>,
    ) -> Option<LiveObject> {
        let warn = |message: String, hint: &str| Finding::warning(Check::NotPruned, message).about(id).hint(hint);
        match (found, snapshot.resource(id, "")) {
            (Observed::Unknown(error), _) if !entry.shared => {
                let message = format!("{id} has left the stack, but cannot be read: {}", error.message);
                self.unreadable += 1;
                self.findings.push(warn(message, "it stays in the inventory, and a later run removes it"));
                return None;
            }
            (Observed::Present(live), _) if !entry.shared && entry.uid.is_some() && !entry.records(live) => {
                let message = format!("{id} has left the stack, and is no longer the object that lockstep made");
                self.findings.push(warn(message, "it is left alone; delete it yourself if it is not needed"));
            }
            (Observed::Present(live), Some(resource)) if !entry.shared => {
                let recorded = Some(entry).filter(|entry| entry.uid.is_some());
                if ownership::owner(id, live, recorded, &snapshot.stored.location.set_id()) == Owner::Us {
                    return Some(LiveObject::new(resource, live.clone()));
                }
            }
            _ => {}
        }
        self.forgotten.push(id.clone());
        None
    }

    /// A warning for each thing that stays, and calls a Service that goes.
    pub fn orphans(&self, snapshot: &Snapshot) -> Asking<Vec<Finding>> {
        let deleted = Vec::from_iter(self.deleted().map(|removal| &removal.object.id));
        orphans::find(snapshot, &deleted, &Vec::from_iter(self.kept().map(|removal| &removal.object.id)))
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Removal> {
        self.list.iter().filter(|removal| removal.action() == Action::Delete)
    }

    pub fn kept(&self) -> impl Iterator<Item = &Removal> {
        self.list.iter().filter(|removal| removal.action() == Action::Keep)
    }

    /// What to delete, in batches: each must be gone before the next starts.
    ///
    /// Whatever has an operator's finalizer goes first, while that operator and its permissions are still there. That
    /// includes other people's custom resources, which would otherwise go last, with their CRD or Namespace.
    pub fn batches(&self) -> Vec<Batch<'_>> {
        let mut seen = HashSet::<_>::from_iter(self.list.iter().map(|removal| &removal.object.id));
        let mut batches = BTreeMap::<_, Batch<'_>>::new();
        for Removal { object, bundle, stage, retention } in &self.list {
            let Retention::Delete { permit, takes } = retention else { continue };
            let phase = if has_operator_finalizer(object) { 1 } else { 3 };
            batches.entry((phase, Reverse(*stage))).or_default().push((permit, bundle));
            for taken in
                takes.iter().filter(|taken| has_operator_finalizer(taken.object()) && seen.insert(&taken.object().id))
            {
                // What has an owner would be made again if it went before that owner.
                let phase = if taken.object().live["metadata"]["ownerReferences"].items().is_empty() { 0 } else { 2 };
                batches.entry((phase, Reverse(0))).or_default().push((taken, bundle));
            }
        }
        batches.into_values().collect()
    }
}

fn tally(takes: &[Permit]) -> String {
    let mut kinds = BTreeMap::<_, usize>::new();
    takes.iter().for_each(|taken| *kinds.entry(&taken.object().id.kind).or_default() += 1);
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(kind, _)| !kind.starts_with("PersistentVolume"));
    let listed = abridge(kinds.iter().map(|(kind, number)| format!("{number} {kind}")), 6);
    format!("it takes {} with it: {listed}", count(takes.len(), "object"))
}

/// An operator's own account and permissions stay in their place in the order, whatever finalizers they have.
fn has_operator_finalizer(LiveObject { id, live, .. }: &LiveObject) -> bool {
    let is_builtin = |finalizer: &str| {
        let domain = finalizer.split('/').next().unwrap_or(finalizer);
        domain.ends_with("kubernetes.io") || matches!(finalizer, "kubernetes" | "orphan" | "foregroundDeletion")
    };
    !(id.group == RBAC || id.is("", "ServiceAccount") || loss::is_data(id))
        && live["metadata"]["finalizers"].texts().any(|finalizer| id.is_custom() || !is_builtin(finalizer))
}
