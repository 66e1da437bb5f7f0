//! Changes to objects that stay in the stack, and that would destroy something all the same. Each is judged for the
//! plan, and again on the object as it is just before its write.

use serde_json::Value;

use super::ownership::{self, Owner};
use super::reason::Reason;
use super::step::{Operation, Step};
use super::{backup, claims};
use crate::diagnostic::{Check, Finding};
use crate::inventory::{Inventory, Uid};
use crate::loss::{self, Gate, Loss, Permit, Propagation, Refusal, Scope, Successor};
use crate::manifest::{Id, Json, Migration, Object};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot, is_terminating};
use crate::ssa::{self, adoption, desired};

/// The step with what it would lose, and the findings about that.
pub fn guard(snapshot: &Snapshot, scope: &Scope, object: &Object, step: Step) -> Asking<(Step, Vec<Finding>)> {
    let mut findings = Vec::from_iter(unread(object, &step));
    if !step.action().is_change() || !findings.is_empty() {
        return Ok((step, findings));
    }
    let step = with_migration(object, step);
    let loss = loss_of(snapshot, object, &step, step.found.live().zip(step.after()))?;
    findings.extend(loss.iter().filter(|loss| loss.is_marked() || !scope.delete_data).map(|loss| lossy(object, loss)));
    let mut reasons = Vec::from_iter(loss.map(Reason::Loses));
    if let (Operation::Replace(_), Observed::Present(live), Some(resource)) =
        (&step.operation, &step.found, snapshot.resource(&object.id, &object.version))
        && !step.is_stranded()
        && findings.is_empty()
    {
        let permit = replacement(snapshot, scope, object, &step, &LiveObject::new(resource, live.clone()));
        let (permit, growth) = snapshot::both(permit, claims::growth(snapshot, object, live))?;
        if permit.as_ref().is_ok_and(|permit| permit.propagation() == Propagation::Orphan) {
            reasons.push(Reason::KeepsPods);
            reasons.extend(
                (live["spec"]["serviceName"].text() != object.spec()["serviceName"].text())
                    .then_some(Reason::KeepsSubdomain),
            );
        }
        let grown = Vec::from_iter(growth.patches.into_iter().map(|patch| patch.id));
        reasons.extend((!grown.is_empty()).then_some(Reason::GrowsClaims(grown)));
        findings.extend(permit.err().into_iter().chain(claims::not_grown(object, growth.refused)));
    }
    Ok((step.because(reasons), findings))
}

/// The server refuses a CRD that drops a stored version only until its objects have been migrated.
fn with_migration(object: &Object, mut step: Step) -> Step {
    let old = step.found.live().filter(|live| object.id.is_crd() && !is_terminating(live));
    let Some(migration) = old.and_then(|old| Migration::between(old, object.value())) else { return step };
    step.rejection.take_if(|error| {
        !error.causes.is_empty() && error.causes.iter().all(|(field, _)| field.starts_with("status.storedVersions"))
    });
    step.because([Reason::Migrates(migration)])
}

/// Whether an update of this object can lose something, so that it is read and judged again before its write.
pub fn is_reviewed(id: &Id) -> bool {
    id.is_secret() || id.is_crd() || id.is("apps", "StatefulSet")
}

/// `live` is the object just before its write, or None if it is absent. `inventory` has what this run has applied.
pub fn review_write(
    snapshot: &Snapshot,
    inventory: &Inventory,
    object: &Object,
    step: &Step,
    live: Option<&Value>,
) -> Asking<Result<(), Finding>> {
    let refuse = |message: &str, hint: &str| Ok(Err(object.blame(Finding::error(message)).hint(hint)));
    let location = &snapshot.stored.location;
    let Some(live) = live else { return Ok(Ok(())) };
    let after = step.predict(object, live, location);
    if step.found.live().is_none_or(|planned| Uid::of(planned) != Uid::of(live)) && !step.is_shared {
        let is_ours =
            ownership::owner(&object.id, live, snapshot.stored.inventory.objects.get(&object.id), &location.set_id())
                == Owner::Us;
        if !is_ours && !ownership::is_by_product(&object.id, live, inventory, &location.set_id()) {
            return refuse(
                &format!("it exists already, {}", ownership::made_by(live)),
                "run again, with --adopt to take it over",
            );
        }
        // A write whose answer was lost is sent again, and finds what it made.
        if !object.generated.is_empty() && !ssa::is_equivalent(live, &after) {
            return refuse(
                "it has generated values that the plan did not see, and that would be overwritten",
                "run again",
            );
        }
    } else if step.found.live().is_some_and(|planned| has_other_values(object, planned, live)) {
        return refuse("its generated values have changed since the plan, and would be overwritten", "run again");
    }
    let after = if step.is_foreign() {
        adoption::as_adopted(live, &step.payload.spared(object, live), |live| step.predict(object, live, location))
    } else {
        after
    };
    Ok(unplanned(snapshot, object, step, live, &after)?.map_or(Ok(()), Err))
}

pub fn review_replacement(
    snapshot: &Snapshot,
    scope: &Scope,
    object: &Object,
    step: &Step,
    old: &LiveObject,
) -> Asking<Result<Permit, Finding>> {
    if step.found.live().is_some_and(|planned| has_other_values(object, planned, &old.live)) {
        return Ok(Err(object
            .blame(Finding::error("its generated values have changed since the plan, and would be lost"))
            .hint("run again")));
    }
    let after = step.predict(object, &old.live, &snapshot.stored.location);
    let (loss, permit) = snapshot::both(
        unplanned(snapshot, object, step, &old.live, &after),
        replacement(snapshot, scope, object, step, old),
    )?;
    Ok(loss.map_or(permit, Err))
}

/// Whether someone has changed a Secret's generated values, of which the plan sends the earlier ones.
fn has_other_values(object: &Object, planned: &Value, live: &Value) -> bool {
    let differs = |key: &String| live["data"][key] != planned["data"][key] && !live["data"][key].text().is_empty();
    desired::generated_keys(object).iter().any(differs)
}

/// Consent was for the loss that the plan showed, and for no other.
fn unplanned(
    snapshot: &Snapshot,
    object: &Object,
    step: &Step,
    live: &Value,
    after: &Value,
) -> Asking<Option<Finding>> {
    let loss = loss::overwrite(snapshot, &object.id, live, &Successor::new(after, Some(object)))?;
    Ok(loss.filter(|loss| !step.reasons.contains(&Reason::Loses(loss.clone()))).map(|loss| lossy(object, &loss)))
}

fn loss_of(
    snapshot: &Snapshot,
    object: &Object,
    step: &Step,
    change: Option<(&Value, &Value)>,
) -> Asking<Option<Loss>> {
    let overwritten =
        change.map(|(live, value)| loss::overwrite(snapshot, &object.id, live, &Successor::new(value, Some(object))));
    match overwritten.transpose()?.flatten() {
        None => loss::regeneration(snapshot, &object.id, step.payload.fresh_keys(object)),
        loss => Ok(loss),
    }
}

fn replacement(
    snapshot: &Snapshot,
    scope: &Scope,
    object: &Object,
    step: &Step,
    old: &LiveObject,
) -> Asking<Result<Permit, Finding>> {
    let value = step.payload.desired(object, None);
    Ok(Gate::replace(snapshot, scope, old, &Successor::new(&value, Some(object)))?.map_err(|refusal| {
        let (check, hint) = match refusal {
            Refusal::Data(_) => (Check::DataLoss, WITH_FLAG),
            Refusal::Marked(_) | Refusal::TakenOver(_) => (Check::DataLoss, "undo the change, or remove that mark"),
            Refusal::Takes(..) => (Check::DataLoss, "undo the change, or remove that object's owner reference"),
            Refusal::Unseen(_) => (Check::DataLoss, "run again once that can be listed"),
            Refusal::InUse(_) | Refusal::UsedWhileEnding(_) => (
                Check::ClaimInUse,
                "undo the change; or give the new claim another name; or scale its workload to 0 first",
            ),
        };
        explained(
            object
                .blame(Finding::blocked(check, format!("{} would have to be replaced, and {refusal}", object.id)))
                .hint(hint),
            step,
        )
    }))
}

const WITH_FLAG: &str = "undo the change; or save the data, and use --delete-data, with `plan` first";

fn lossy(object: &Object, loss: &Loss) -> Finding {
    let finding = |message: String| object.blame(Finding::blocked(Check::DataLoss, message));
    match loss {
        Loss::Claims(claims) => {
            let finding = finding(format!("{} has `whenScaled: Delete`, so {loss}", object.id));
            match &claims.veto {
                Some(veto) => finding.note(veto).hint("undo the change, or remove any keep mark"),
                None => finding.hint(WITH_FLAG),
            }
        }
        Loss::Values(_) => finding(format!("{}: {loss}, of which there is no other copy", object.id))
            .hint("give those values in the input; or save them, and use --delete-data, with `plan` first"),
        Loss::Regenerated(_) => finding(format!("{}: {loss}", object.id))
            .hint("restore the Secret from a backup, and use --adopt; or have new values made, with --delete-data"),
    }
}

/// Without the live object, nothing tells whether a write scales it down or overwrites its generated values.
fn unread(object: &Object, step: &Step) -> Option<Finding> {
    let is_unread = match &step.found {
        Observed::Present(live) => step.after().is_none() && !is_terminating(live) && step.action().is_change(),
        Observed::Absent => false,
        Observed::Unknown(_) => true,
    };
    let risk = if object.spec()["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
        && step.action().is_change()
    {
        "has `whenScaled: Delete` and cannot be read, so this run might delete claims"
    } else if backup::is_needed(object) {
        "has generated values and cannot be read, so this run might overwrite them"
    } else {
        return None;
    };
    let finding = object.blame(Finding::blocked(Check::DataLoss, format!("{} {risk}", object.id)));
    (is_unread && step.writes()).then(|| explained(finding.hint("run again once it can be read"), step))
}

fn explained(finding: Finding, step: &Step) -> Finding {
    step.reasons.iter().map(Reason::to_string).fold(finding, Finding::note)
}
