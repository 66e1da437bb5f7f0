//! Taking over what kubectl or Helm installed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::ownership;
use super::step::Step;
use crate::api::MANAGER;
use crate::diagnostic::{Finding, abridge};
use crate::diff;
use crate::manifest::fields::{self, Field};
use crate::manifest::{Id, Json};

/// The managers under which kubectl and Helm install. What `kubectl edit`, `scale` or `rollout` set is not theirs.
const INSTALLERS: [&str; 6] =
    ["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "helm", "before-first-apply"];

fn is_installer(entry: &Value) -> bool {
    INSTALLERS.contains(&entry["manager"].text()) && entry["subresource"].is_null()
}

/// The fields of these entries, less those at the `spared` JSON pointers.
fn united<'a>(entries: impl Iterator<Item = &'a Value>, spared: &[String]) -> Value {
    let mut set: Value = json!({});
    entries.for_each(|entry| fields::unite(&mut set, &entry["fieldsV1"]));
    spared.iter().for_each(|pointer| drop(set.remove_at(&pointer.replace('/', "/f:"))));
    set
}

/// The `managedFields` in which what kubectl or Helm set is ours, so that a field that the manifest lacks really
/// goes. The `spared` fields become nobody's, and so stay. None if they set nothing.
pub fn taken_over(live: &Value, spared: &[String]) -> Option<Value> {
    let version: &Value = &fields::entries(live).iter().find(|entry| is_installer(entry))?["apiVersion"];
    let is_taken =
        |entry: &&Value| is_installer(entry) || (entry["manager"] == MANAGER && entry["operation"] == "Apply");
    let set: Value = united(fields::entries(live).iter().filter(is_taken), spared);
    let ours: Value = json!({
        "manager": MANAGER, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": set,
    });
    Some(fields::entries(live).iter().filter(|entry| !is_taken(entry)).cloned().chain([ours]).collect())
}

/// The fields that only kubectl or Helm still hold after a dry run: adoption will drop those.
fn leftovers(applied: &Value, spared: &[String]) -> Vec<Field> {
    let entries = || fields::entries(applied).iter();
    let theirs: Value = united(entries().filter(|entry| is_installer(entry)), spared);
    let is_above_spared = |field: &Field| {
        let prefix: String = field.plain_pointer() + "/";
        spared.iter().any(|pointer| pointer.starts_with(&prefix))
    };
    let lost = fields::difference(&theirs, &united(entries().filter(|entry| !is_installer(entry)), &[])).into_iter();
    lost.flat_map(|field| if is_above_spared(&field) { fields::leaves_below(&theirs, field) } else { vec![field] })
        .filter(|field| !is_above_spared(field))
        .collect()
}

/// The outcome of a dry run as it will be after adoption.
pub fn without_leftovers(applied: &Value, spared: &[String]) -> Value {
    let mut value: Value = applied.clone();
    for field in leftovers(applied, spared) {
        field.pointer_in(&value).map(|pointer| value.remove_at(&pointer));
    }
    value
}

/// Says what adoption does to an object. A Secret's values may exist nowhere else, so losing one needs consent.
pub fn explain(step: &mut Step, id: &Id, live: &Value, after: &Value) {
    step.notes.push(format!("it is adopted, having been {}", ownership::made_by(live)));
    if id.is_secret() {
        let after: Value = diff::comparable(after);
        let is_lost = |(key, value): &(&str, &Value)| !value.text().is_empty() && after["data"][key] != **value;
        let lost: Vec<&str> = live["data"].entries().filter(is_lost).map(|(key, _)| key).collect();
        step.is_lossy |= !lost.is_empty();
        step.notes.extend((!lost.is_empty()).then(|| format!("it loses its present values of {}", abridge(lost, 10))));
        return;
    }
    let theirs: Value = united(fields::entries(live).iter().filter(|entry| is_installer(entry)), &[]);
    let is_dropped = |field: &Field| {
        field.0.first().is_some_and(|top| top != "f:metadata")
            && field.pointer_in(live).is_some()
            && field.pointer_in(after).is_none()
    };
    let topmost = |leaf: Field| (1..=leaf.0.len()).map(|depth| Field(leaf.0[..depth].to_vec())).find(is_dropped);
    let dropped: BTreeSet<Field> = fields::leaves(&theirs).into_iter().filter_map(topmost).collect();
    if !dropped.is_empty() {
        step.notes.push(format!("it loses what the manifest lacks: {}", abridge(dropped, 5)));
    }
}

/// Helm's record of a release outlives the adoption, and `helm uninstall` would still delete all that it lists.
pub fn helm_records(steps: &[Step]) -> Vec<Finding> {
    let release = |step: &Step| {
        let annotations: &Value = &step.found.live()?["metadata"]["annotations"];
        let [name, namespace] =
            ["name", "namespace"].map(|part| annotations[format!("meta.helm.sh/release-{part}")].as_str());
        // These come from the cluster, and go into a command that people will paste.
        let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        Some((name.filter(is_plain)?.to_owned(), namespace.filter(is_plain)?.to_owned()))
    };
    let releases: BTreeSet<(String, String)> = steps.iter().filter(|step| step.adopts()).filter_map(release).collect();
    let warning = |(name, namespace): (String, String)| {
        let message: String =
            format!("Helm still has the release {name}: `helm uninstall` would delete what is adopted");
        let command: String = format!("kubectl delete secret -n {namespace} -l owner=helm,name={name}");
        Finding::warning("helm-release", message).hint(format!("afterwards, make Helm forget it: {command}"))
    };
    releases.into_iter().map(warning).collect()
}
