//! Taking over the fields that an installer set: kubectl, Helm, Argo CD or Flux.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fields::{self, Field};
use super::{obstacles, tracking};
use crate::api::MANAGER;
use crate::manifest::{self, Json, Step};

/// The managers under which kubectl installs. What `kubectl edit`, `scale` or `rollout` set is not theirs.
const INSTALLERS: [&str; 4] = ["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace"];

/// The server gives this manager all of an object that had no record of owners, whoever set it.
const UNKNOWN_MANAGER: &str = "before-first-apply";

/// The manager of the patch that comes before an apply that could not go through alone.
pub const REWRITER: &str = "lockstep-rewrite";

/// The `managedFields` without that patch's, which would keep its fields when the manifest drops them. None if it has none.
pub fn without_rewriter(live: &Value) -> Option<Value> {
    let others = Vec::from_iter(fields::entries(live).iter().filter(|entry| entry["manager"] != REWRITER).cloned());
    (others.len() < fields::entries(live).len()).then(|| others.into())
}

/// As a library, Helm writes under the name of the program that it runs in, such as Flux's `helm-controller`.
pub(super) fn is_helm(manager: &str) -> bool {
    manager.starts_with("helm") || manager.starts_with("terraform-provider-helm")
}

/// Under any other name, a tool is known by the mark that it sets. People set those with kubectl too.
fn is_installer(entry: &Value) -> bool {
    let manager = entry["manager"].text();
    let sets_mark = tracking::sets_mark(entry)
        && !["kubectl", MANAGER, UNKNOWN_MANAGER].iter().any(|other| manager.starts_with(other));
    (INSTALLERS.contains(&manager) || is_helm(manager) || sets_mark || tracking::synced_by(entry).is_some())
        && entry["subresource"].is_null()
}

/// The fields of these entries, less those at the `spared` JSON pointers. A status is its controller's.
fn united<'a>(entries: impl Iterator<Item = &'a Value>, spared: &[String]) -> Value {
    let mut set = json!({});
    entries.for_each(|entry| fields::unite(&mut set, &entry["fieldsV1"]));
    spared.iter().for_each(|pointer| drop(set.remove_at(&pointer.replace('/', "/f:"))));
    set.remove_at("/f:status");
    set
}

/// The `managedFields` in which what an installer set is ours, so that a field that the manifest lacks really goes. So
/// are the tracking marks, whoever set them. The `spared` fields become nobody's, and so stay. None if there is
/// nothing to take.
pub fn taken_over(live: &Value, spared: &[String]) -> Option<Value> {
    let is_dropped = |entry: &Value| is_installer(entry) || entry["manager"] == UNKNOWN_MANAGER;
    let marks = Vec::from_iter(tracking::marks(live).map(|(mark, _)| mark));
    let dropped = fields::entries(live).iter().find(|entry| is_dropped(entry));
    let version = &dropped.or((!marks.is_empty()).then_some(live))?["apiVersion"];
    let is_taken =
        |entry: &&Value| is_installer(entry) || (entry["manager"] == MANAGER && entry["operation"] == "Apply");
    let mut set = united(fields::entries(live).iter().filter(is_taken), spared);
    let mut others =
        Vec::from_iter(fields::entries(live).iter().filter(|entry| !is_taken(entry) && !is_dropped(entry)).cloned());
    for Field(keys) in &marks {
        let path = Vec::from_iter(keys.iter().map(|key| Step::Key(key)));
        others.iter_mut().for_each(|entry| drop(entry["fieldsV1"].remove_at(&manifest::pointer(&path))));
        set.set(&Vec::from_iter(keys.iter().map(String::as_str)), json!({}));
    }
    let ours = json!({
        "manager": MANAGER, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": set,
    });
    Some(others.into_iter().chain([ours]).collect())
}

/// What `apply` makes of a live object once it has been taken over.
pub fn as_adopted(live: &Value, spared: &[String], apply: impl Fn(&Value) -> Value) -> Value {
    let mut ours = live.clone();
    taken_over(live, spared).into_iter().for_each(|entries| ours.set(&["metadata", "managedFields"], entries));
    apply(&ours)
}

/// The fields that only an installer still holds after a dry run: adoption will drop those.
fn leftovers(applied: &Value, spared: &[String]) -> Vec<Field> {
    let entries = || fields::entries(applied).iter();
    let theirs = united(entries().filter(|entry| is_installer(entry)), spared);
    let is_above_spared = |field: &Field| {
        let prefix = field.plain_pointer() + "/";
        spared.iter().any(|pointer| pointer.starts_with(&prefix))
    };
    let lost = fields::difference(&theirs, &united(entries().filter(|entry| !is_installer(entry)), &[])).into_iter();
    lost.flat_map(|field| if is_above_spared(&field) { fields::leaves_below(&theirs, field) } else { vec![field] })
        .filter(|field| !is_above_spared(field))
        .collect()
}

/// The outcome of a dry run as it will be after adoption.
pub fn without_leftovers(applied: &Value, spared: &[String]) -> Value {
    let is_unwanted = |mark: &Field| mark.within(fields::applied_by(applied, MANAGER)).is_none();
    let marks = tracking::marks(applied).map(|(mark, _)| mark).filter(is_unwanted);
    obstacles::without(applied, &Vec::from_iter(BTreeSet::from_iter(marks.chain(leftovers(applied, spared)))))
}

/// The topmost fields outside the metadata that an installer set, and that are gone afterwards.
pub fn dropped_fields(live: &Value, after: &Value) -> BTreeSet<Field> {
    let theirs = united(fields::entries(live).iter().filter(|entry| is_installer(entry)), &[]);
    let is_dropped = |field: &Field| {
        field.0.first().is_some_and(|top| top != "f:metadata")
            && field.pointer_in(live).is_some()
            && field.pointer_in(after).is_none()
    };
    let topmost = |leaf: Field| (1..=leaf.0.len()).map(|depth| Field(leaf.0[..depth].to_vec())).find(is_dropped);
    fields::leaves(&theirs).into_iter().filter_map(topmost).collect()
}
