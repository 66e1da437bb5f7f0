//! Helm's record of a release outlives its adoption, and `helm uninstall` would still delete all that it lists. So each
//! record is moved to a Secret that Helm does not know: one word differs, in its name and in its label `owner`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::planned::Plan;
use crate::api::{Projection, Selector, Verb, Write};
use crate::diagnostic::{Check, Finding, abridge};
use crate::interop::release;
use crate::manifest::{GroupKind, Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};

const RETIRED: &str = "helm-retired";
/// Tells the records of one release from those of an earlier one with its name.
const BATCH: &str = "batch";

/// A release that lists objects of the stack.
pub struct Release {
    pub name: String,
    namespace: String,
    /// One for each revision, the newest last. Or why the release has to stay.
    pub retirement: Result<Vec<Record>, String>,
}

pub struct Record {
    pub original: LiveObject,
    /// Makes its copy.
    pub copy: Write,
    batch: String,
}

impl Release {
    /// Base64 has no dash, so nothing changes but that word.
    pub fn command_to_restore(&self) -> String {
        let Self { name, namespace, .. } = self;
        let batch = self.retirement.iter().flatten().next().map_or("", |record| &record.batch);
        format!(
            "kubectl get secret -n {namespace} -l owner={RETIRED},name={name},{BATCH}={batch} -o json | sed s/{RETIRED}/helm/ | kubectl create -f -"
        )
    }

    pub fn warning(&self, cause: &str) -> Finding {
        let Self { name, namespace, .. } = self;
        let message = format!("Helm still has the release {name}: `helm uninstall` would delete what is adopted");
        let hint = format!(
            "to make Helm forget it all the same: kubectl delete secret -n {namespace} -l owner=helm,name={name}"
        );
        Finding::warning(Check::HelmRelease, message).note(cause).hint(hint)
    }
}

/// Adoption removes Helm's annotations, so after an interrupted run only the records say which releases there are.
pub fn releases(plan: &Plan, snapshot: &Snapshot) -> Asking<Vec<Release>> {
    let annotated = BTreeSet::from_iter(plan.steps.iter().filter(|step| step.is_foreign()).filter_map(|step| {
        let annotations = &step.found.live()?["metadata"]["annotations"];
        let [namespace, name] =
            ["namespace", "name"].map(|part| annotations[format!("meta.helm.sh/release-{part}")].as_str());
        namespace.zip(name)
    }));
    let of_objects = plan.objects().map(|(object, _)| object.id.namespace.as_str());
    let of_bundles = plan.stack.bundles.iter().map(|bundle| bundle.default_namespace());
    // Flux keeps the records beside the HelmRelease.
    let of_flux = plan
        .steps
        .iter()
        .filter_map(|step| step.found.live()?["metadata"]["labels"]["helm.toolkit.fluxcd.io/namespace"].as_str());
    let mut namespaces =
        BTreeSet::from_iter(annotated.iter().map(|(at, _)| *at).chain(of_objects).chain(of_bundles).chain(of_flux));
    namespaces.retain(|namespace| is_plain(namespace) && !snapshot.lacks_namespace(namespace));
    let lists = snapshot::all(namespaces.iter().map(|namespace| {
        let selector = Selector::within(namespace).labelled(release::SELECTOR);
        snapshot.list_kind(&GroupKind::new("", "Secret"), selector, Projection::Full)
    }))?;
    let (records, mut found) = (release::histories(lists.iter().flatten().copied().flatten()), Vec::new());
    for (namespace, listed) in namespaces.into_iter().zip(&lists) {
        if let Err(error) = listed {
            found.extend(annotated.iter().filter(|(at, _)| *at == namespace).map(|(_, name)| Release {
                name: name.to_string(),
                namespace: namespace.into(),
                retirement: Err(format!("its record cannot be read: {}", error.message)),
            }));
        }
    }
    let judged = snapshot::all(records.into_iter().map(|(key @ (namespace, name), records)| {
        let retirement = match listed_objects(snapshot, namespace, &records) {
            Some(ids) => retirement(plan, snapshot, &ids, &records)?,
            None => annotated.contains(&key).then(|| Err("its record cannot be decoded".into())),
        };
        Ok(retirement.map(|retirement| Release { name: name.into(), namespace: namespace.into(), retirement }))
    }))?;
    Ok(found.into_iter().chain(judged.into_iter().flatten()).filter(|release| is_plain(&release.name)).collect())
}

/// These come from the cluster, and go into a command that people will paste.
fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// None if the release has nothing to do with the stack.
fn retirement(
    plan: &Plan,
    snapshot: &Snapshot,
    ids: &BTreeSet<Id>,
    records: &[&Value],
) -> Asking<Option<Result<Vec<Record>, String>>> {
    let in_run = |id: &Id| plan.stack.objects.find(id).is_some();
    let secrets = snapshot.apis.preferred(&GroupKind::new("", "Secret"));
    let Some(secrets) = secrets.filter(|_| ids.iter().any(|id| in_run(id) && !id.is_namespace())) else {
        return Ok(None);
    };
    let others = ids.iter().filter(|id| !in_run(id) && !plan.stored.inventory.objects.contains_key(id));
    let others = snapshot::all(others.map(|id| Ok((id, snapshot.object(id, "", Projection::Metadata)?))))?;
    let left = Vec::from_iter(others.iter().filter(|(_, found)| !matches!(found, Observed::Absent)).map(|(id, _)| id));
    if !left.is_empty() {
        return Ok(Some(Err(format!("the stack lacks some of its objects: {}", abridge(left, 10)))));
    }
    let newest = records.last().map_or("", |record| record["metadata"]["uid"].text());
    let batch = String::from_iter(newest.chars().filter(char::is_ascii_alphanumeric).take(8));
    let moved = |record: &&Value| {
        let (metadata, original) = (&record["metadata"], LiveObject::new(secrets, Arc::new(Value::clone(record))));
        let name = format!("sh.{RETIRED}.{}", original.id.name.trim_start_matches("sh.helm."));
        let mut metadata = json!({"namespace": metadata["namespace"], "name": name, "labels": metadata["labels"]});
        metadata["labels"]["owner"] = RETIRED.into();
        metadata["labels"][BATCH] = batch.as_str().into();
        let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": record["type"], "data": record["data"]});
        Record {
            original,
            batch: batch.clone(),
            copy: Write { verb: Verb::Apply, manager: RETIRED.into(), ..Write::create(secrets, &copy) },
        }
    };
    Ok(Some(Ok(records.iter().map(moved).collect())))
}

/// Those of the deployed revision, and of any after it, since a failed upgrade may be half applied.
fn listed_objects(snapshot: &Snapshot, namespace: &str, records: &[&Value]) -> Option<BTreeSet<Id>> {
    let deployed = records.iter().rposition(|record| release::label(record, "status") == "deployed");
    let mut ids = BTreeSet::new();
    for record in &records[deployed.unwrap_or(0)..] {
        let release = release::decode(record)?;
        for object in release::objects(&release)? {
            let namespace = match snapshot.resource(&object.id, "") {
                Some(resource) if !resource.namespaced => "",
                _ => object.value()["metadata"]["namespace"].text_or(release["namespace"].text_or(namespace)),
            };
            ids.insert(Id { namespace: namespace.into(), ..object.id.clone() });
        }
    }
    Some(ids)
}
