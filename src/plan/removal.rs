//! What has left the stack, and the order in which it goes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::action::Action;
use super::disowning::Disowned;
use super::on_demand::BundleHooks;
use super::turns::Turns;
use crate::diagnostic::{Finding, abridge, count};
use crate::loss::{Refusal, Scope, has_operator_finalizer};
use crate::manifest::builtin::RBAC;
use crate::manifest::{Id, Json};
use crate::snapshot::LiveObject;
use crate::ssa::fields::Field;

#[derive(Clone)]
pub struct Removal {
    pub object: LiveObject,
    /// Empty for what no inventory lists.
    pub bundle: String,
    /// Why it goes, if no inventory lists it.
    pub(super) cause: Option<&'static str>,
    pub(super) stage: usize,
    /// What goes with it; or why it stays.
    pub verdict: Result<Vec<LiveObject>, Refusal>,
}

impl Removal {
    /// For what is no member of the stack, and goes with it all the same.
    pub(super) fn of_stranger(object: LiveObject, cause: Option<&'static str>) -> Self {
        Self { object, bundle: String::new(), cause, stage: usize::MAX, verdict: Ok(Vec::new()) }
    }

    pub fn action(&self) -> Action {
        if self.verdict.is_ok() { Action::Delete } else { Action::Keep }
    }

    /// It stays only because something could not be read.
    pub fn is_unseen(&self) -> bool {
        matches!(self.verdict, Err(Refusal::Unseen(_)))
    }

    /// Why it stays, or what goes with it.
    pub fn notes(&self) -> Vec<String> {
        let note = match &self.verdict {
            Err(refusal @ Refusal::Data(_)) if has_operator_finalizer(&self.object) => {
                format!("{refusal}; --delete-data deletes it, while its operator runs")
            }
            Err(refusal @ Refusal::Data(_)) => format!("{refusal}; --delete-data deletes it"),
            Err(refusal @ (Refusal::InUse(_) | Refusal::UsedWhileEnding(_))) => {
                format!("{refusal}; a later run deletes it")
            }
            Err(refusal) => refusal.to_string(),
            Ok(takes) if takes.is_empty() => return Vec::from_iter(self.cause.map(String::from)),
            Ok(takes) => tally(takes),
        };
        vec![note]
    }

    /// Whatever has an operator's finalizer goes first, while that operator and its permissions are still there. An
    /// aggregated role goes before its parts, or Kubernetes would make it again as they go.
    pub(super) fn position(&self) -> (u8, Reverse<usize>, bool) {
        (if has_operator_finalizer(&self.object) { 1 } else { 3 }, Reverse(self.stage), !is_aggregated(&self.object))
    }
}

#[derive(Clone, Default)]
pub struct Removals {
    /// In the order of their deletion.
    pub list: Vec<Removal>,
    /// Webhooks that an unfinished run left with no backend. They are removed before anything else is written.
    pub stranded: Vec<LiveObject>,
    /// They stay in the cluster, and leave the inventory.
    pub disowned: Vec<Disowned>,
    /// Entries whose objects are gone, shared, or no longer ours. Only the inventory changes.
    pub forgotten: Vec<Id>,
    /// Entries whose objects could not be read. They stay in the inventory.
    pub unreadable: Vec<Id>,
    pub findings: Vec<Finding>,
    pub scope: Scope,
    /// Of the bundles that go.
    pub hooks: Vec<BundleHooks>,
    pub turns: Turns,
}

impl Removals {
    /// Records what the judgement just before its deletion has found.
    pub fn keep(&mut self, id: &Id, refusal: Refusal) {
        self.scope.kept.insert(id.clone());
        self.list
            .iter_mut()
            .filter(|removal| removal.object.id == *id)
            .for_each(|removal| removal.verdict = Err(refusal.clone()));
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Removal> {
        self.list.iter().filter(|removal| removal.verdict.is_ok())
    }

    pub fn kept(&self) -> impl Iterator<Item = &Removal> {
        self.list.iter().filter(|removal| removal.verdict.is_err())
    }

    /// How many are still there only because something could not be read.
    pub fn unseen(&self) -> usize {
        self.unreadable.len() + self.list.iter().filter(|removal| removal.is_unseen()).count()
    }

    /// What to delete, in batches: each must be gone before the next starts. Other people's custom resources with a
    /// finalizer are among them, since they would otherwise go last, with their CRD or Namespace.
    pub fn batches(&self) -> Vec<Vec<Removal>> {
        let mut seen = HashSet::<_>::from_iter(self.list.iter().map(|removal| &removal.object.id));
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for removal in self.deleted() {
            let (phase, stage, is_late) = removal.position();
            let turn = |object| self.turns.of(&removal.bundle, object);
            batches.entry((phase, turn(&removal.object), stage, is_late)).or_default().push(removal.clone());
            for taken in
                removal.verdict.iter().flatten().filter(|taken| has_operator_finalizer(taken) && seen.insert(&taken.id))
            {
                // What has an owner would be made again if it went before that owner.
                let phase = if taken.live["metadata"]["ownerReferences"].items().is_empty() { 0 } else { 2 };
                let early = Removal { bundle: removal.bundle.clone(), ..Removal::of_stranger(taken.clone(), None) };
                batches.entry((phase, turn(taken), Reverse(0), true)).or_default().push(early);
            }
        }
        batches.into_values().collect()
    }

    /// The scope in which to judge a deletion just before its request, when `later` are still to come. Pods now hold
    /// back what they use, unless they go afterwards with their owner or their Namespace.
    pub fn scope_before(&self, later: &[Vec<Removal>]) -> Scope {
        let later = || later.iter().flatten().map(|removal| &removal.object);
        Scope {
            changing_namespaces: later()
                .filter(|object| object.id.is_namespace())
                .map(|object| object.id.name.clone())
                .collect(),
            deleted_later: later().map(|object| object.uid().to_owned()).collect(),
            ..self.scope.clone()
        }
    }
}

/// The namespaces in which a change to these objects may end pods.
pub fn with_pods<'a>(ids: impl Iterator<Item = &'a Id>) -> BTreeSet<String> {
    let namespace = |id: &Id| match id {
        _ if id.is_namespace() => Some(id.name.clone()),
        _ => (["apps", "batch"].contains(&id.group.as_str()) || id.is("", "Pod") || id.is_custom())
            .then(|| id.namespace.clone()),
    };
    ids.filter_map(namespace).collect()
}

pub(super) fn is_aggregated(object: &LiveObject) -> bool {
    object.id.is(RBAC, "ClusterRole") && !Field(vec!["f:aggregationRule".into()]).managers(&object.live).is_empty()
}

fn tally(takes: &[LiveObject]) -> String {
    let mut kinds = BTreeMap::<_, usize>::new();
    takes.iter().for_each(|taken| *kinds.entry(&taken.id.kind).or_default() += 1);
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(kind, _)| !kind.starts_with("PersistentVolume"));
    let listed = abridge(kinds.iter().map(|(kind, number)| format!("{number} {kind}")), 6);
    format!("it takes {} with it: {listed}", count(takes.len(), "object"))
}
