//! What has left the stack: whether it is deleted or kept, and in which order it goes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::action::Action;
use super::on_demand::BundleHooks;
use super::orphans::{self, Orphans};
use super::ownership::{self, Owner};
use super::turns::Turns;
use super::{backup, members, stranded};
use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::inventory::{Entry, State, StoredInventory};
use crate::loss::{Gate, Refusal, Scope, has_operator_finalizer};
use crate::manifest::builtin::RBAC;
use crate::manifest::{Id, Json, pod, service};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};
use crate::ssa::fields::Field;
use crate::stack::Waiver;

#[derive(Clone)]
pub struct Removal {
    pub object: LiveObject,
    /// Empty for what no inventory lists.
    pub bundle: String,
    /// Why it goes, if no inventory lists it.
    cause: Option<&'static str>,
    stage: usize,
    /// What goes with it; or why it stays.
    pub verdict: Result<Vec<LiveObject>, Refusal>,
}

impl Removal {
    /// For what is no member of the stack, and goes with it all the same.
    fn of_stranger(object: LiveObject, cause: Option<&'static str>) -> Self {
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
    fn position(&self) -> (u8, Reverse<usize>, bool) {
        (if has_operator_finalizer(&self.object) { 1 } else { 3 }, Reverse(self.stage), !is_aggregated(&self.object))
    }
}

#[derive(Clone, Default)]
pub struct Removals {
    /// In the order of their deletion.
    pub list: Vec<Removal>,
    /// Webhooks that an unfinished run left with no backend. They are removed before anything else is written.
    pub stranded: Vec<LiveObject>,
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
    pub fn plan(snapshot: &Snapshot, scope: &Scope) -> Asking<Self> {
        let stranded = stranded::find(snapshot)?;
        let is_stranded = |id: &Id| stranded.iter().any(|webhook| webhook.id == *id);
        let (forgotten, leaving) = scope.leaving.iter().cloned().partition::<Vec<_>, _>(is_stranded);
        let mut scope = scope.clone();
        scope.changing_namespaces.extend(with_pods(leaving.iter()));
        Self { stranded, forgotten, scope, ..Self::default() }.judged(snapshot, &leaving)
    }

    /// With the delete hooks of these bundles. A run that is going to write tries each of them first.
    pub fn with_hooks<'a>(
        mut self,
        snapshot: &Snapshot,
        bundles: impl Iterator<Item = &'a String>,
        allow: &[Waiver],
        will_write: bool,
    ) -> Asking<Self> {
        let (hooks, findings) = BundleHooks::to_delete(snapshot, bundles, &self.scope.staying, allow)?;
        self.findings.extend(findings);
        self.findings.extend(if will_write { BundleHooks::refusals(&hooks, snapshot)? } else { Vec::new() });
        if hooks.iter().any(BundleHooks::runs_any) {
            self.turns = Turns::new(&snapshot.stored.inventory);
        }
        Ok(Self { hooks, ..self })
    }

    /// Judges all again before the first deletion: minutes may have passed, in which an object got a keep mark, a claim
    /// or another owner. Nothing that was to be kept becomes a deletion.
    pub fn reviewed(&self, snapshot: &Snapshot) -> Asking<Self> {
        let members = self.deleted().filter(|removal| !removal.bundle.is_empty());
        let leaving = Vec::from_iter(members.map(|removal| removal.object.id.clone()));
        if leaving.is_empty() {
            return Ok(self.clone());
        }
        members::list_members(snapshot)?;
        let is_settled = |removal: &&Removal| {
            removal.verdict.is_err() || (removal.cause.is_some() && removal.object.id.group.is_empty())
        };
        Self { list: self.list.iter().filter(is_settled).cloned().collect(), findings: Vec::new(), ..self.clone() }
            .judged(snapshot, &leaving)
    }

    /// With a removal added for each of `leaving` that is there and is ours, and for what cannot outlive those.
    fn judged(mut self, snapshot: &Snapshot, leaving: &[Id]) -> Asking<Self> {
        let entries =
            Vec::from_iter(leaving.iter().filter_map(|id| snapshot.stored.inventory.objects.get_key_value(id)));
        let projection =
            |id: &Id| if id.is("", "Service") { Projection::Full } else { members::projection_of(id, None) };
        let found = snapshot::all(entries.iter().map(|(id, _)| snapshot.object(id, "", projection(id))))?;
        let mut ours = Vec::new();
        for ((id, entry), found) in entries.into_iter().zip(found) {
            let removal = |object| Removal {
                object,
                bundle: entry.bundle.clone(),
                cause: None,
                stage: entry.stage,
                verdict: Ok(Vec::new()),
            };
            ours.extend(self.own_object(snapshot, id, entry, found).map(removal));
        }
        self.add(snapshot, ours)?;
        for id in leaving.iter().filter(|id| snapshot.seen(id).is_none()) {
            self.add_remains(snapshot, id)?;
        }
        self.findings.extend(self.left_without_operator());
        let Orphans { callers, findings } = self.orphans(snapshot)?;
        self.findings.extend(findings);
        self.add(
            snapshot,
            callers
                .into_iter()
                .map(|caller| Removal::of_stranger(caller, Some("it would be left with no backend")))
                .collect(),
        )?;
        for Removal { object, bundle, verdict, .. } in &self.list {
            let LiveObject { id, live, .. } = object;
            if let Err(refusal @ Refusal::Unseen(_)) = verdict {
                self.findings.push(not_pruned(id, format!("{id} has left the stack, but {refusal}")));
            } else if let (Err(_), "", Some(port)) =
                (verdict, bundle.as_str(), service::called_by_value(id, live).first())
            {
                self.findings.push(orphans::left_behind(id, live, &port.service));
            }
        }
        self.list.sort_by_key(Removal::position);
        Ok(self)
    }

    /// What a run that ended between the delete and the create of a replacement has left of an object.
    fn add_remains(&mut self, snapshot: &Snapshot, id: &Id) -> Asking<()> {
        let StoredInventory { inventory, location, .. } = &*snapshot.stored;
        let Some(entry) = inventory.objects.get(id).filter(|entry| entry.state == State::Pending) else {
            return Ok(());
        };
        let copy = backup::id(id, location);
        if entry.generated
            && let Observed::Present(live) = snapshot.object(&copy, "", Projection::Full)?
        {
            let mut removal = Removal::of_stranger(
                LiveObject::new(&backup::resource(), live.clone()),
                Some("it is the backup of a Secret that goes"),
            );
            if !self.scope.delete_data {
                removal.verdict = Err(Refusal::Data(format!("it holds the only copy of the generated values of {id}")));
                self.forgotten.retain(|forgotten| forgotten != id);
            }
            self.list.push(removal);
        } else if id.is("apps", "StatefulSet") {
            let pods = snapshot
                .list(&pod::resource(), Selector::within(&id.namespace), Projection::Metadata)?
                .unwrap_or_default();
            let is_orphan = |pod: &&Arc<Value>| {
                pod["metadata"]["generateName"] == format!("{}-", id.name)
                    && pod["metadata"]["ownerReferences"].items().is_empty()
            };
            let orphan = |pod: &Arc<Value>| {
                Removal::of_stranger(LiveObject::new(&pod::resource(), pod.clone()), Some("its StatefulSet is gone"))
            };
            self.add(snapshot, pods.iter().filter(is_orphan).map(orphan).collect())?;
        }
        Ok(())
    }

    /// A finalizer can be cleared only by its operator, which may be among the workloads that go.
    fn left_without_operator(&self) -> Option<Finding> {
        let mut kept =
            self.kept().map(|removal| &removal.object).filter(|object| has_operator_finalizer(object)).peekable();
        let workload =
            self.deleted().find(|removal| removal.object.id.group == "apps").filter(|_| kept.peek().is_some())?;
        let message = format!(
            "{} will stay, perhaps with no operator: {} goes",
            abridge(kept.map(|object| &object.id), 3),
            workload.object.id
        );
        let hint =
            "to delete it too, use --delete-data now; afterwards you would have to install its operator again first";
        Some(Finding::warning(Check::OrphanedFinalizer, message).hint(hint))
    }

    /// Adds these as the gate judges them. What is kept keeps whatever would take it along, which may keep more.
    fn add(&mut self, snapshot: &Snapshot, mut removals: Vec<Removal>) -> Asking<()> {
        let gate =
            Gate::around(snapshot, &self.scope, &Vec::from_iter(removals.iter().map(|removal| &removal.object)))?;
        loop {
            let kept = self.scope.kept.len();
            let open = Vec::from_iter(removals.iter_mut().filter(|removal| removal.verdict.is_ok()));
            let verdicts =
                snapshot::all(open.iter().map(|removal| gate.prune(snapshot, &self.scope, &removal.object)))?;
            for (removal, verdict) in open.into_iter().zip(verdicts) {
                removal.verdict = match verdict {
                    Ok(permit) => Ok(permit.takes().to_vec()),
                    Err(Refusal::UsedWhileEnding(_)) => Ok(Vec::new()),
                    Err(refusal) => Err(refusal),
                };
                self.scope.kept.extend(removal.verdict.is_err().then(|| removal.object.id.clone()));
            }
            if self.scope.kept.len() == kept {
                self.list.extend(removals);
                return Ok(());
            }
        }
    }

    /// The live object of an entry, if it is the stack's to delete. If not, this records why.
    fn own_object(
        &mut self,
        snapshot: &Snapshot,
        id: &Id,
        entry: &Entry,
        found: Observed<&Arc<Value>>,
    ) -> Option<LiveObject> {
        match (found, snapshot.resource(id, "")) {
            (Observed::Unknown(error), _) if !entry.shared => {
                self.findings
                    .push(not_pruned(id, format!("{id} has left the stack, but cannot be read: {}", error.message)));
                self.unreadable.push(id.clone());
                self.scope.kept.insert(id.clone());
                return None;
            }
            (Observed::Present(live), _) if !entry.shared && entry.uid.is_some() && !entry.records(live) => {
                let message = format!("{id} has left the stack, and is no longer the object that lockstep made");
                self.findings
                    .push(not_pruned(id, message).hint("it is left alone; delete it yourself if it is not needed"));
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

    fn orphans(&self, snapshot: &Snapshot) -> Asking<Orphans> {
        let members = self.deleted().filter(|removal| !removal.bundle.is_empty());
        orphans::find(snapshot, &self.scope, &members.map(|removal| &removal.object.id).collect())
    }

    /// What has come back while the deletions ran: a webhook that an operator registered before it ended, or an
    /// aggregated role that Kubernetes wrote just after its deletion.
    pub fn leftovers(&self, snapshot: &Snapshot) -> Asking<Vec<Removal>> {
        let roles =
            self.deleted().filter(|removal| is_aggregated(&removal.object)).map(|Removal { object, .. }| {
                Ok(match snapshot.get(&object.resource, &object.id, Projection::Metadata)? {
                    Observed::Present(live) if ownership::is_made_by_kubernetes(live) => {
                        Some(LiveObject::new(&object.resource, live.clone()))
                    }
                    _ => None,
                })
            });
        let (roles, orphans) = snapshot::both(snapshot::all(roles), self.orphans(snapshot))?;
        Ok(roles
            .into_iter()
            .flatten()
            .chain(orphans.callers)
            .map(|object| Removal::of_stranger(object, None))
            .collect())
    }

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

fn is_aggregated(object: &LiveObject) -> bool {
    object.id.is(RBAC, "ClusterRole") && !Field(vec!["f:aggregationRule".into()]).managers(&object.live).is_empty()
}

fn not_pruned(id: &Id, message: String) -> Finding {
    Finding::warning(Check::NotPruned, message).about(id).hint("it stays in the inventory, and a later run removes it")
}

fn tally(takes: &[LiveObject]) -> String {
    let mut kinds = BTreeMap::<_, usize>::new();
    takes.iter().for_each(|taken| *kinds.entry(&taken.id.kind).or_default() += 1);
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(kind, _)| !kind.starts_with("PersistentVolume"));
    let listed = abridge(kinds.iter().map(|(kind, number)| format!("{number} {kind}")), 6);
    format!("it takes {} with it: {listed}", count(takes.len(), "object"))
}
