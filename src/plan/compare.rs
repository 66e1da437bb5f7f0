//! Settles what may differ: by a dry run where one can work, else by working out what the server would do.

use std::sync::Arc;

use serde_json::Value;

use super::action::Validation;
use super::deferral::DeferredPins;
use super::ownership;
use super::reason::Reason;
use super::rewrite::{self, Rewrite};
use super::step::{Operation, Precondition, Step};
use crate::api::{ApiError, ApiResult, Projection, Write};
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Json, Object, hook};
use crate::snapshot::{Asking, DryRun, Observed, Snapshot, is_terminating};
use crate::ssa::adoption::{as_adopted, dropped_fields, without_leftovers};
use crate::ssa::{self, immutable};

pub struct Comparison<'a> {
    pub snapshot: &'a Snapshot,
    pub object: &'a Object,
    /// None where a dry run would be about a cluster that this run is going to change.
    pub dry_run_as: Option<&'a Resource>,
}

impl Comparison<'_> {
    pub fn settle(&self, step: Step) -> Asking<Step> {
        let Self { snapshot, object, dry_run_as } = *self;
        match (&step.operation, snapshot.resource(&object.id, &object.version), dry_run_as) {
            (Operation::Create, _, Some(resource)) if !step.found.live().is_some_and(is_terminating) => {
                let write = || step.apply(resource, object, None, &snapshot.stored.location, Precondition::None);
                let result = snapshot.dry_run(DryRun::Apply(object.id.clone()), write)?;
                Ok(checked(step, result.err()))
            }
            (Operation::Update(_) | Operation::Adopt(_) | Operation::Replace(_), Some(resource), _)
                if step.found.live().is_some() =>
            {
                match snapshot.get(resource, &object.id, Projection::Full)? {
                    Observed::Present(live) => {
                        self.existing(Step { found: Observed::Present(live.clone()), ..step }, live)
                    }
                    Observed::Absent => Ok(Step { operation: Operation::Create, found: Observed::Absent, ..step }),
                    Observed::Unknown(error) => Ok(step.because([Reason::Unreadable(error)])),
                }
            }
            _ => Ok(step),
        }
    }

    fn existing(&self, step: Step, live: &Value) -> Asking<Step> {
        let (object, location) = (self.object, &self.snapshot.stored.location);
        let is_rerun = matches!(step.operation, Operation::Replace(_));
        let needs_address =
            immutable::stops_being_headless(&object.id, live, &step.payload.desired(object, Some(live)))
                && !step.payload.ignored.pointers().iter().any(|pointer| pointer.starts_with("/spec/clusterIP"));
        let (step, applied) = match self.dry_run_as {
            _ if is_rerun || needs_address => (step, None),
            Some(resource) => self.try_update(resource, rewrite::foreseen(step, object, live), live)?,
            None => (rewrite::foreseen(step, object, live), None),
        };
        let predict = |step: &Step| {
            let apply = |live: &Value| step.predict(object, live, location);
            Arc::new(if step.is_foreign() {
                as_adopted(live, &step.payload.spared(object, live), apply)
            } else {
                apply(live)
            })
        };
        let (after, fixed, step) = match applied {
            Some(Ok(after)) => (after, Vec::new(), checked(step, None)),
            None if needs_address => {
                let mut after = Value::clone(&predict(&step));
                ["/spec/clusterIP", "/spec/clusterIPs"].into_iter().for_each(|pointer| drop(after.remove_at(pointer)));
                (Arc::new(after), vec!["spec.clusterIP".into()], step)
            }
            Some(Err(error)) if self.needs_successor(&step, &error)? => {
                (predict(&step), immutable::fields_in(&error), step)
            }
            untried => {
                let step = if let Some(Err(error)) = untried { checked(step, Some(error)) } else { step };
                let after = predict(&step);
                let is_open = !is_rerun && step.rejection.is_none();
                let fixed = if is_open { immutable::changed(&object.id, live, &after) } else { Vec::new() };
                (after, fixed, step)
            }
        };
        let (step, after) =
            if is_rerun || !fixed.is_empty() { (step, after) } else { self.defer_pins(step, live, after)? };
        let adoption = if step.is_foreign() { adoption_reasons(&object.id, live, &after) } else { Vec::new() };
        let cleared = step.obstacles.clone().filter(|obstacles| !obstacles.is_empty() && fixed.is_empty());
        let step = step.because(cleared.map(Reason::Obstacles));
        if is_rerun || !fixed.is_empty() {
            let is_repeated = !is_rerun && object.id.is_job() && !hook::is_hook(object);
            let step = step
                .because(is_repeated.then_some(Reason::RunsAgain))
                .because((!fixed.is_empty()).then_some(Reason::Immutable(fixed)))
                .because(adoption);
            self.try_successor(Step { operation: Operation::Replace(Some(after)), obstacles: None, ..step })
        } else if step.is_foreign() {
            Ok(Step { operation: Operation::Adopt(Some(after)), ..step }.because(adoption))
        } else if step.rejection.is_none() && ssa::is_equivalent(live, &after) {
            Ok(Step { operation: Operation::Reclaim, reasons: Vec::new(), ..step })
        } else {
            Ok(Step { operation: Operation::Update(Some(after)), ..step })
        }
    }

    /// The step without the pins that can wait, and the object as that leaves it.
    fn defer_pins(&self, step: Step, live: &Value, after: Arc<Value>) -> Asking<(Step, Arc<Value>)> {
        let (id, entries) = (&self.object.id, &self.snapshot.stored.inventory.objects);
        let may_wait = |digest: &str| {
            step.is_foreign() || entries.get(id).is_some_and(|entry| entry.deferred_pins.contains(digest))
        };
        let deferred_pins = DeferredPins::find(self.snapshot, id, [live, &after], may_wait)?;
        if deferred_pins.digests.is_empty() {
            return Ok((step, after));
        }
        let after = Arc::new(deferred_pins.undo(id, Value::clone(&after)));
        Ok((Step { deferred_pins, ..step }.because([Reason::PinsDeferred]), after))
    }

    /// The step with what stands in its way, and the result of its dry run.
    fn try_update(
        &self,
        resource: &Resource,
        step: Step,
        live: &Value,
    ) -> Asking<(Step, Option<ApiResult<Arc<Value>>>)> {
        let rewrite = Rewrite { resource, object: self.object, live };
        let result = match step.obstacles {
            Some(_) => rewrite.dry_run(self.snapshot, &step)?,
            None => self.try_apply(resource, &step, live)?,
        };
        let cured = result.as_ref().err().map(|refusal| rewrite.cure(self.snapshot, &step, refusal)).transpose()?;
        Ok(cured.flatten().map_or((step, Some(result)), |(step, after)| (step, Some(Ok(after)))))
    }

    /// Beside an immutable field, other faults may come from what the old object holds. A successor shows that.
    fn needs_successor(&self, step: &Step, refusal: &ApiError) -> Asking<bool> {
        Ok(!self.object.id.is_crd()
            && immutable::is_among(refusal)
            && (immutable::refuses(refusal) || self.try_successor(step.clone())?.rejection.is_none()))
    }

    /// The object as the apply would leave it, and the adoption too if there is one.
    fn try_apply(&self, resource: &Resource, step: &Step, live: &Value) -> Asking<ApiResult<Arc<Value>>> {
        let Self { snapshot, object, .. } = *self;
        let write = || Write {
            reply: Projection::Full,
            ..step.apply(resource, object, Some(live), &snapshot.stored.location, Precondition::None)
        };
        match snapshot.dry_run(DryRun::Apply(object.id.clone()), write)? {
            Ok(applied) if step.is_foreign() => {
                let left = || without_leftovers(&applied, &step.payload.spared(object, live));
                // The server puts back what was only a default.
                let updated =
                    snapshot.dry_run(DryRun::Adoption(object.id.clone()), || Write::update(resource, &left()))?;
                Ok(Ok(updated.unwrap_or_else(|_| Arc::new(left()))))
            }
            result => Ok(result),
        }
    }

    /// Nothing may be deleted for a successor that the server will refuse.
    fn try_successor(&self, step: Step) -> Asking<Step> {
        let Self { snapshot, object, dry_run_as: Some(resource) } = *self else { return Ok(step) };
        let write = || step.successor(resource, object, &snapshot.stored.location);
        let result = snapshot.dry_run(DryRun::Successor(object.id.clone()), write)?;
        Ok(checked(step, result.err().filter(|error| !is_held_by_predecessor(error))))
    }
}

/// Whether a successor is refused only for what the old object still holds. The server validates an object before
/// it notices that the name is taken.
pub fn is_held_by_predecessor(error: &ApiError) -> bool {
    error.is(409) || ["already allocated", "exceeded quota"].iter().any(|sign| error.message.contains(sign))
}

/// An answer that says nothing about the object, such as a missing permission, leaves it as checked as it was.
fn checked(step: Step, error: Option<ApiError>) -> Step {
    match error {
        None => Step { validation: Validation::Server, ..step },
        Some(error)
            if error.code.is_none()
                || error.is_transient()
                || error.is_unauthorized()
                || error.is(404)
                || error.is(409) =>
        {
            step
        }
        rejection => Step { rejection, ..step },
    }
}

/// What a Secret loses is for the guards to say.
fn adoption_reasons(id: &Id, live: &Value, after: &Value) -> Vec<Reason> {
    let dropped = Some(dropped_fields(live, after)).filter(|fields| !fields.is_empty() && !id.is_secret());
    std::iter::once(Reason::Adopted(ownership::made_by(live))).chain(dropped.map(Reason::DropsFields)).collect()
}
