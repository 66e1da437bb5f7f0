//! Judges what has left the stack: what is deleted, what is kept, and what goes along.

use super::disowning::Disowned;
use super::on_demand::BundleHooks;
use super::orphans::{self, Orphans};
use super::ownership::{self, Owner};
use super::removal::{Removal, Removals, is_aggregated, with_pods};
use super::turns::Turns;
use super::{backup, members, stranded};
use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding, abridge};
use crate::inventory::{Entry, State, StoredInventory};
use crate::loss::{Gate, Refusal, Scope, has_operator_finalizer};
use crate::manifest::{Id, Json, pod, service};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};
use crate::ssa::tracking;
use crate::stack::Waiver;
use serde_json::Value;
use std::sync::Arc;

impl Removals {
    pub fn plan(snapshot: &Snapshot, scope: &Scope) -> Asking<Self> {
        let stranded = stranded::find(snapshot)?;
        let is_stranded = |id: &Id| stranded.iter().any(|webhook| webhook.id == *id);
        let (forgotten, leaving) = scope.leaving.iter().cloned().partition::<Vec<_>, _>(is_stranded);
        let mut scope = scope.clone();
        scope.changing_namespaces.extend(with_pods(leaving.iter()));
        Self { stranded, forgotten, scope, ..Self::default() }.judged(snapshot, &leaving)
    }

    /// For `uninstall --orphan`, which deletes nothing.
    pub fn orphan(snapshot: &Snapshot, scope: &Scope) -> Asking<Self> {
        let mut removals = Self { scope: scope.clone(), ..Self::default() };
        let found = snapshot::all(scope.leaving.iter().map(|id| snapshot.object(id, "", Projection::Metadata)))?;
        for (id, found) in scope.leaving.iter().zip(found) {
            let Some(entry) = snapshot.stored.inventory.objects.get(id) else { continue };
            let object = match found {
                Observed::Present(_) if entry.shared && !entry.is_only_needed() => snapshot.seen(id),
                found => removals.own_object(snapshot, id, entry, found),
            };
            removals.disowned.extend(object.map(|object| Disowned {
                object,
                bundle: entry.bundle.clone(),
                taken_by: None,
            }));
        }
        Ok(removals)
    }

    /// With the delete hooks of these bundles. A run that is going to write tries each of them first.
    pub fn with_hooks<'a>(
        mut self,
        snapshot: &Snapshot,
        bundles: impl Iterator<Item = &'a String>,
        allow: &[Waiver],
        will_write: bool,
    ) -> Asking<Self> {
        let staying = self.scope.staying.iter().chain(self.disowned.iter().map(|one| &one.object.id));
        let bundles = Vec::from_iter(bundles);
        let staying = staying.filter(|_| !bundles.is_empty()).cloned().collect();
        let (hooks, findings) = BundleHooks::to_delete(snapshot, bundles.into_iter(), &staying, allow)?;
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
            let Some(object) = self.own_object(snapshot, id, entry, found) else { continue };
            let (bundle, stage) = (entry.bundle.clone(), entry.stage);
            match tracking::other_tool(&object.live) {
                None => ours.push(Removal { object, bundle, cause: None, stage, verdict: Ok(Vec::new()) }),
                taken_by => self.disowned.push(Disowned { object, bundle, taken_by }),
            }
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
}

fn not_pruned(id: &Id, message: String) -> Finding {
    Finding::warning(Check::NotPruned, message).about(id).hint("it stays in the inventory, and a later run removes it")
}
