//! Changes to objects that stay in the stack, and that would destroy data all the same.

use futures::future::join_all;
use serde_json::Value;

use super::data::{self, Holders};
use super::step::{Action, Step, is_terminating};
use super::survey::Found;
use crate::api::{MANAGER, Projection, Selector};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, abridge};
use crate::diff::Change;
use crate::manifest::pod::{self, Pod};
use crate::manifest::{GroupKind, Id, Json, Object, Objects};
use crate::ssa::{self, fields};

const CLAIM: &str = "PersistentVolumeClaim";

/// Also marks the updates that need consent.
pub async fn findings(cluster: &Cluster, objects: &Objects, steps: &mut [Step], delete_data: bool) -> Vec<Finding> {
    let unread = objects.iter().zip(steps.iter()).filter_map(|((_, object), step)| unread_scale(object, step));
    let mut findings = unread.collect::<Vec<_>>();
    let pairs = objects.iter().map(|(_, object)| object).zip(steps.iter_mut());
    let (replaced, updated): (Vec<_>, Vec<_>) = pairs
        .filter(|(_, step)| matches!(step.action, Action::Replace | Action::Update))
        .partition(|(_, step)| step.action == Action::Replace);
    let scaled = updated.into_iter().map(|(object, step)| scale_down(cluster, object, step, delete_data));
    findings.extend(join_all(scaled).await.into_iter().flatten());
    if !replaced.is_empty() {
        let ids: Vec<&Id> = replaced.iter().map(|(object, _)| &object.id).collect();
        let holders: Holders = Holders::find(cluster, &ids).await;
        for (object, step) in replaced {
            findings.extend(step.found.live().and_then(|live| replacement(&holders, object, step, live, delete_data)));
            findings.extend(claim_in_use(cluster, object).await);
        }
    }
    findings
}

/// Without the live StatefulSet, nothing tells whether a write scales it down.
fn unread_scale(object: &Object, step: &Step) -> Option<Finding> {
    let is_unread = step.action.is_change() && step.change.is_none() && !matches!(step.found, Found::Absent);
    let deletes_claims = object.spec()["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    (is_unread && deletes_claims && !step.found.live().is_some_and(is_terminating)).then(|| {
        let message =
            format!("{} has `whenScaled: Delete` and cannot be read, so this run might delete claims", object.id);
        let finding = object.blame(Finding::blocked("data-loss", message)).hint("run again once it can be read");
        step.notes.iter().fold(finding, Finding::note)
    })
}

fn refusal(object: &Object, message: String, is_marked: bool) -> Finding {
    let finding: Finding = object.blame(Finding::blocked("data-loss", message));
    if is_marked {
        finding
            .note("it or its data is marked helm.sh/resource-policy: keep")
            .hint("undo the change, or remove that mark")
    } else {
        finding.hint("undo the change; or save the data, and use --delete-data")
    }
}

/// Judges a replacement or a StatefulSet's update again, on `live` as it is just before the write.
pub async fn review(
    cluster: &Cluster,
    object: &Object,
    step: &Step,
    live: &Value,
    delete_data: bool,
) -> Option<Finding> {
    if step.action == Action::Replace {
        return replacement(&Holders::find(cluster, &[&object.id]).await, object, step, live, delete_data);
    }
    let after = ssa::predict(live, &step.desired(object, Some(live)), fields::applied_by(live, MANAGER));
    let change = Change { before: Some(live.clone()), after: Some(after) };
    // Consent was for the loss that the plan showed.
    let (effect, is_marked) = scaled_away(cluster, &object.id, &change).await?;
    (is_marked || !delete_data || !step.notes.contains(&effect)).then(|| scale_refusal(object, &effect, is_marked))
}

fn replacement(holders: &Holders, object: &Object, step: &Step, live: &Value, delete_data: bool) -> Option<Finding> {
    let is_marked: bool =
        data::is_marked_keep(live) || holders.owned_by(live).iter().any(|held| data::is_marked_keep(&held.live));
    let reason: Option<String> = holders.reason(&object.id, live);
    if !is_marked && (delete_data || reason.is_none()) {
        return None;
    }
    let reason: String = reason.map_or_else(String::new, |reason| format!(", and {reason}"));
    let finding: Finding = refusal(object, format!("{} would have to be replaced{reason}", object.id), is_marked);
    Some(step.notes.iter().fold(finding, Finding::note))
}

/// A claim is not deleted while a scheduled pod uses it, and that pod's workload would wait for the new claim.
async fn claim_in_use(cluster: &Cluster, object: &Object) -> Option<Finding> {
    if !object.id.is("", CLAIM) {
        return None;
    }
    let pods: Vec<Value> =
        cluster.list(&pod::resource(), &Selector::within(&object.id.namespace), Projection::Full).await.ok()?;
    let user = |live: &Value| {
        let id: Id = Id::of(&GroupKind::new("", "Pod"), live);
        let is_user: bool = live["spec"]["nodeName"].is_string()
            && Pod::of_value(&id, live)?.references().iter().any(|named| named.id == object.id);
        is_user.then_some(id)
    };
    let users: Vec<Id> = pods.iter().filter_map(user).collect();
    let message: String = format!("{} would have to be replaced, and {} uses it", object.id, abridge(&users, 3));
    let hint: &str = "undo the change; or give the new claim another name; or scale its workload to 0 first";
    (!users.is_empty()).then(|| object.blame(Finding::blocked("claim-in-use", message)).hint(hint))
}

async fn scale_down(cluster: &Cluster, object: &Object, step: &mut Step, delete_data: bool) -> Option<Finding> {
    let (effect, is_marked) = scaled_away(cluster, &object.id, step.change.as_ref()?).await?;
    let finding = (is_marked || !delete_data).then(|| scale_refusal(object, &effect, is_marked));
    step.notes.push(effect);
    step.is_lossy = true;
    finding
}

fn scale_refusal(object: &Object, effect: &str, is_marked: bool) -> Finding {
    refusal(object, format!("{} has `whenScaled: Delete`, so {effect}", object.id), is_marked)
}

/// Which claims a change deletes, in words, and whether one of them has a keep mark.
async fn scaled_away(cluster: &Cluster, id: &Id, change: &Change) -> Option<(String, bool)> {
    let names = claims_scaled_away(id, change);
    let claims = cluster.apis().preferred(&GroupKind::new("", CLAIM))?.clone();
    let look = async |name: String| {
        // One that cannot be read may well be there.
        let found = cluster.get(&claims, &id.namespace, &name, Projection::Metadata).await;
        found.unwrap_or(Some(Value::Null)).map(|live| (name, live))
    };
    let doomed: Vec<(String, Value)> = join_all(names.into_iter().map(look)).await.into_iter().flatten().collect();
    if doomed.is_empty() {
        return None;
    }
    let effect: String = format!("scaling it down deletes the claims {}", abridge(doomed.iter().map(|one| &one.0), 6));
    Some((effect, doomed.iter().any(|(_, live)| data::is_marked_keep(live))))
}

/// The claims of the pods that a StatefulSet has now and will not have afterwards, if it deletes those.
fn claims_scaled_away(id: &Id, change: &Change) -> Vec<String> {
    const MOST: usize = 1000;
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return Vec::new() };
    if !id.is("apps", "StatefulSet") || after["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] != "Delete"
    {
        return Vec::new();
    }
    let ordinals = |set: &Value| {
        let start: u64 = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        start..start.saturating_add(set["spec"]["replicas"].as_u64().unwrap_or(1))
    };
    let (had, has): (std::ops::Range<u64>, std::ops::Range<u64>) = (ordinals(before), ordinals(after));
    let gone = (had.start..had.end.min(has.start)).chain(had.start.max(has.end)..had.end).take(MOST);
    let templates: &[Value] = before["spec"]["volumeClaimTemplates"].items();
    let names = |ordinal: u64| {
        templates.iter().map(move |template| format!("{}-{}-{ordinal}", template["metadata"]["name"].text(), id.name))
    };
    gone.flat_map(names).collect()
}
