//! Carries a plan out on the model, one object after the other, with the second judgements that a real run makes.

use serde_json::{Value, json};

use super::model::Model;
use crate::api::MANAGER;
use crate::api::{ApiError, Projection, Write};
use crate::diagnostic::Finding;
use crate::inventory::{Inventory, RevisionOutcome, State};
use crate::loss::{Gate, Permit};
use crate::manifest::{Id, Object, hook};
use crate::plan::{self, Operation, Plan, Precondition, Removals, Step, Uninstall, backup, ledger};
use crate::snapshot::{LiveObject, Observed, Snapshot};
use crate::ssa::adoption;
use crate::stack::Patch;

pub type Ended<T = ()> = Result<T, Finding>;

fn failed(error: ApiError) -> Finding {
    Finding::error(error.message)
}

impl Model {
    /// With the inventory that the plan was made from.
    fn afresh(&self, like: &Snapshot) -> Snapshot {
        let mut snapshot = self.snapshot();
        snapshot.stored = like.stored.clone();
        snapshot
    }

    fn read(&self, start: &Snapshot, id: &Id) -> Ended<Option<LiveObject>> {
        let now = &mut self.afresh(start);
        match self.resolve(now, |now| Ok(now.object(id, "", Projection::Full)?.map(Clone::clone))) {
            Observed::Present(live) => Ok(Some(LiveObject::new(now.resource(id, "").unwrap(), live))),
            Observed::Absent => Ok(None),
            Observed::Unknown(error) => Err(failed(error)),
        }
    }

    /// Stores the renderings, and saves the intent.
    pub fn begin(&mut self, plan: &Plan) -> Ended<Inventory> {
        let (mut inventory, location) = (ledger::widened(plan), &plan.stored.location);
        for (bundle, rendering, is_same) in plan.recording.renderings(plan) {
            self.request(format!("store {bundle}")).map_err(failed)?;
            let (reference, parts) = rendering.encode(location, &[0; 16]);
            self.renderings.extend(reference.ids(location).zip(parts));
            inventory.refer_to(&bundle, &reference, is_same);
        }
        self.save(&inventory).map_err(failed).map(|()| inventory)
    }

    pub fn install(&mut self, plan: &Plan) -> Ended {
        let mut start = self.snapshot();
        start.stored = plan.stored.clone();
        let mut inventory = self.begin(plan)?;
        let mut work = || {
            for index in plan.graph.order() {
                self.apply(&start, plan, &plan.stack.objects[index], &plan.steps[index], &mut inventory)?;
            }
            (0..plan.bundles.len()).for_each(|bundle| ledger::bundle_installed(&mut inventory, plan, bundle));
            self.prune(&start, &plan.removals, &mut inventory)?;
            ledger::keep_bundles(&mut inventory, plan);
            Ok(())
        };
        let ended = work();
        if plan.recording.revision.is_some() {
            inventory.conclude(if ended.is_ok() { RevisionOutcome::Succeeded } else { RevisionOutcome::Failed });
        }
        self.save(&inventory).map_err(failed).and(ended)
    }

    pub fn uninstall(&mut self, plan: &Uninstall) -> Ended {
        let (start, mut inventory) = (self.snapshot(), plan.intent.clone());
        self.save(&inventory).map_err(failed)?;
        let ended = self.prune(&start, &plan.removals, &mut inventory);
        self.save(&inventory).map_err(failed).and(ended)
    }

    pub fn apply(
        &mut self,
        start: &Snapshot,
        plan: &Plan,
        object: &Object,
        step: &Step,
        inventory: &mut Inventory,
    ) -> Ended {
        if !step.writes() {
            ledger::reached(inventory, &object.id, State::Applied);
            return Ok(());
        }
        let (location, now) = (&plan.stored.location, &mut self.afresh(start));
        let resource = now.resource(&object.id, "").unwrap().clone();
        if let (Operation::Replace(_), Some(old)) = (&step.operation, self.read(start, &object.id)?) {
            let permit =
                self.resolve(now, |now| plan::review_replacement(now, &plan.removals.scope, object, step, &old))?;
            if backup::is_needed(object) {
                self.send(&backup::write(object, step, location)).map_err(failed)?;
            }
            self.delete(&permit).map_err(failed)?;
        }
        let mut live = self.read(start, &object.id)?.map(|found| Value::clone(&found.live));
        self.resolve(now, |now| plan::review_write(now, inventory, object, step, live.as_ref()))?;
        if let Some(live) = live.as_mut().filter(|_| matches!(step.operation, Operation::Adopt(_)))
            && let Some(entries) = adoption::taken_over(live, &step.payload.spared(object, live))
        {
            let patch = Patch::Merge(json!({"metadata": {"managedFields": entries}}));
            *live = self.send(&Write::patch(&resource, &object.id, &patch, MANAGER)).map_err(failed)?;
        }
        let precondition = live.as_ref().map_or(Precondition::Absent, Precondition::Unchanged);
        let live = self.send(&step.apply(&resource, object, live.as_ref(), location, precondition)).map_err(failed)?;
        if backup::is_needed(object)
            && let Some(saved) = self.read(start, &backup::id(&object.id, location))?
        {
            self.delete(&Permit::to_discard(&saved, location).unwrap()).map_err(failed)?;
        }
        ledger::applied(inventory, location, &object.id, object, step, &live);
        ledger::reached(inventory, &object.id, ledger::state_when_ready(object, None, &live));
        if hook::is_deleted_after(object, true) {
            self.objects.remove(&object.id);
            ledger::reached(inventory, &object.id, State::Finished);
        }
        Ok(())
    }

    fn prune(&mut self, start: &Snapshot, planned: &Removals, inventory: &mut Inventory) -> Ended {
        let mut removals = self.resolve(&mut self.afresh(start), |now| planned.reviewed(now));
        for disowned in &removals.disowned {
            let live = self.read(start, &disowned.object.id)?;
            if let Some(write) = live.and_then(|found| disowned.write(&found.live, &start.stored.location)) {
                self.send(&write).map_err(failed)?;
            }
            inventory.objects.remove(&disowned.object.id);
        }
        let batches = removals.batches();
        for (position, batch) in batches.iter().enumerate() {
            let (scope, now) = (removals.scope_before(&batches[position + 1..]), &mut self.afresh(start));
            let gate = self
                .resolve(now, |now| Gate::around(now, &scope, &Vec::from_iter(batch.iter().map(|one| &one.object))));
            for id in batch.iter().map(|removal| &removal.object.id) {
                match self.read(start, id)?.map(|object| self.resolve(now, |now| gate.prune(now, &scope, &object))) {
                    Some(Err(refusal)) => removals.keep(id, refusal),
                    permit => {
                        permit.and_then(Result::ok).map_or(Ok(()), |permit| self.delete(&permit)).map_err(failed)?;
                        inventory.objects.remove(id);
                    }
                }
            }
        }
        ledger::narrow(inventory, &removals);
        if removals.unseen() > 0 { Err(Finding::error("something could not be read")) } else { Ok(()) }
    }
}
