//! Changes to objects that stay in the stack, and that would destroy data all the same.

use std::sync::Arc;

use serde_json::Value;

use super::action::Action;
use super::ownership::{self, Owner};
use super::reason::Reason;
use super::step::{Operation, Step};
use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding, abridge};
use crate::inventory::StoredInventory;
use crate::loss::{self, LostClaims, Permit, Refusal};
use crate::manifest::pod::{self, Pod};
use crate::manifest::{GroupKind, Id, Object};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot, is_terminating};
use crate::ssa;

/// The step with what it would lose, and the findings that block it.
pub fn guard(snapshot: &Snapshot, object: &Object, step: Step, delete_data: bool) -> Asking<(Step, Vec<Finding>)> {
    let mut findings = Vec::from_iter(unread_scale(object, &step));
    match (&step.operation, &step.found, snapshot.resource(&object.id, &object.version)) {
        (Operation::Replace(_), Observed::Present(live), Some(resource)) => {
            let permit =
                review_replacement(snapshot, object, &step, &LiveObject::new(resource, live.clone()), delete_data);
            let (permit, in_use) = snapshot::both(permit, claim_in_use(snapshot, object))?;
            findings.extend(permit.err().into_iter().chain(in_use));
        }
        (Operation::Update(Some(after)) | Operation::Adopt(Some(after)), Observed::Present(live), _) => {
            if let Some(lost) = loss::scale_down(snapshot, &object.id, live, after)? {
                findings.extend((lost.is_marked || !delete_data).then(|| scale_refusal(object, &lost)));
                return Ok((step.because([Reason::DeletesClaims(lost.names)]), findings));
            }
        }
        _ => {}
    }
    Ok((step, findings))
}

/// Is asked for the plan, and again on `old` as it is just before the delete.
pub fn review_replacement(
    snapshot: &Snapshot,
    object: &Object,
    step: &Step,
    old: &LiveObject,
    delete_data: bool,
) -> Asking<Result<Permit, Finding>> {
    Ok(loss::replacement(snapshot, old, delete_data)?.map_err(|Refusal { reason, is_marked }| {
        let reason = reason.map_or_else(String::new, |reason| format!(", and {reason}"));
        explained(refusal(object, format!("{} would have to be replaced{reason}", object.id), is_marked), step)
    }))
}

/// Judges a StatefulSet's update again, on `live` as it is just before the write. Consent was for the loss that the
/// plan showed, and for no other.
pub fn review_scale(snapshot: &Snapshot, object: &Object, step: &Step, live: &Value) -> Asking<Option<Finding>> {
    let lost = loss::scale_down(snapshot, &object.id, live, &step.predict(object, live, &snapshot.stored.location))?;
    let is_refused =
        |lost: &LostClaims| lost.is_marked || !step.reasons.contains(&Reason::DeletesClaims(lost.names.clone()));
    Ok(lost.filter(is_refused).map(|lost| scale_refusal(object, &lost)))
}

/// Whether an object may be written over that the plan did not see, or that has appeared since.
pub fn review_owner(stored: &StoredInventory, object: &Object, step: &Step, live: &Value) -> Result<(), Finding> {
    let owner = ownership::owner(&object.id, live, stored.inventory.objects.get(&object.id), &stored.location.set_id());
    let is_by_product = step.action() == Action::Create && ownership::is_by_product(&object.id, live);
    // A write whose answer was lost is sent again, and finds what it made.
    let is_own_write = || ssa::is_equivalent(live, &step.predict(object, live, &stored.location));
    let refuse = |message: &str, hint: &str| Err(object.blame(Finding::error(message)).hint(hint));
    if step.is_shared {
        Ok(())
    } else if owner != Owner::Us && !is_by_product {
        refuse(&format!("it exists already, {}", ownership::made_by(live)), "run again, with --adopt to take it over")
    } else if !object.generated.is_empty() && !is_own_write() {
        refuse("its generated values could not be read for the plan, and would be overwritten", "run again")
    } else {
        Ok(())
    }
}

/// Without the live StatefulSet, nothing tells whether a write scales it down.
fn unread_scale(object: &Object, step: &Step) -> Option<Finding> {
    let is_unread = match &step.found {
        Observed::Present(live) => step.after().is_none() && !is_terminating(live),
        Observed::Absent => false,
        Observed::Unknown(_) => true,
    };
    let deletes_claims = object.spec()["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    (is_unread && deletes_claims && step.action().is_change()).then(|| {
        let message =
            format!("{} has `whenScaled: Delete` and cannot be read, so this run might delete claims", object.id);
        explained(object.blame(Finding::blocked(Check::DataLoss, message)).hint("run again once it can be read"), step)
    })
}

fn explained(finding: Finding, step: &Step) -> Finding {
    step.reasons.iter().map(Reason::to_string).fold(finding, Finding::note)
}

fn scale_refusal(object: &Object, lost: &LostClaims) -> Finding {
    let message = format!("{} has `whenScaled: Delete`, so {}", object.id, Reason::DeletesClaims(lost.names.clone()));
    refusal(object, message, lost.is_marked)
}

fn refusal(object: &Object, message: String, is_marked: bool) -> Finding {
    let finding = object.blame(Finding::blocked(Check::DataLoss, message));
    if is_marked {
        finding
            .note("it or its data is marked helm.sh/resource-policy: keep")
            .hint("undo the change, or remove that mark")
    } else {
        finding.hint("undo the change; or save the data, and use --delete-data")
    }
}

/// A claim is not deleted while a scheduled pod uses it, and that pod's workload would wait for the new claim.
fn claim_in_use(snapshot: &Snapshot, object: &Object) -> Asking<Option<Finding>> {
    if !object.id.is("", "PersistentVolumeClaim") {
        return Ok(None);
    }
    let pods =
        snapshot.list(&pod::resource(), Selector::within(&object.id.namespace), Projection::Full)?.unwrap_or_default();
    let user = |live: &Arc<Value>| {
        let id = Id::of(&GroupKind::new("", "Pod"), live);
        let is_user = live["spec"]["nodeName"].is_string()
            && Pod::of_value(&id, live)?.references().iter().any(|named| named.id == object.id);
        is_user.then_some(id)
    };
    let users = Vec::from_iter(pods.iter().filter_map(user));
    let message = format!("{} would have to be replaced, and {} uses it", object.id, abridge(&users, 3));
    let hint = "undo the change; or give the new claim another name; or scale its workload to 0 first";
    Ok((!users.is_empty()).then(|| object.blame(Finding::blocked(Check::ClaimInUse, message)).hint(hint)))
}
