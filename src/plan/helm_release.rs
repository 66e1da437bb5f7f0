//! Helm's record of a release outlives its adoption, and `helm uninstall` would still delete all that it lists. Helm
//! finds records by their label `owner: helm`, so another value retires them, and the old one brings them back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::planned::Plan;
use crate::api::{MANAGER, Projection, Selector, Write};
use crate::diagnostic::{Check, Finding, abridge};
use crate::manifest::{self, GroupKind, Id, Json};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::stack::Patch;

const RETIRED: &str = "helm-retired";

/// A release that lists objects of the stack.
pub struct Release {
    pub name: String,
    namespace: String,
    /// One for each revision, the newest last. Or why the release has to stay.
    pub retirement: Result<Vec<Write>, String>,
}

impl Release {
    pub fn command_to_restore(&self) -> String {
        self.relabel(RETIRED, "helm")
    }

    pub fn warning(&self, cause: &str) -> Finding {
        let message =
            format!("Helm still has the release {}: `helm uninstall` would delete what is adopted", self.name);
        let hint = format!("to make Helm forget it all the same: {}", self.relabel("helm", RETIRED));
        Finding::warning(Check::HelmRelease, message).note(cause).hint(hint)
    }

    fn relabel(&self, from: &str, to: &str) -> String {
        format!("kubectl label secret -n {} -l owner={from},name={} owner={to} --overwrite", self.namespace, self.name)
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
    let mut namespaces = BTreeSet::from_iter(annotated.iter().map(|(at, _)| *at).chain(of_objects).chain(of_bundles));
    namespaces.retain(|namespace| is_plain(namespace) && !snapshot.lacks_namespace(namespace));
    let lists = snapshot::all(namespaces.iter().map(|namespace| {
        let selector = Selector::within(namespace).labelled("owner=helm");
        snapshot.list_kind(&GroupKind::new("", "Secret"), selector, Projection::Full)
    }))?;
    let (mut records, mut found) = (BTreeMap::<_, Vec<&Value>>::new(), Vec::new());
    for (namespace, listed) in namespaces.into_iter().zip(lists) {
        for record in listed.iter().flat_map(|records| *records) {
            records.entry((namespace, record["metadata"]["labels"]["name"].text())).or_default().push(record);
        }
        if let Err(error) = listed {
            found.extend(annotated.iter().filter(|(at, _)| *at == namespace).map(|(_, name)| Release {
                name: name.to_string(),
                namespace: namespace.into(),
                retirement: Err(format!("its record cannot be read: {}", error.message)),
            }));
        }
    }
    let judged = snapshot::all(records.into_iter().map(|(key @ (namespace, name), mut records)| {
        records.sort_by_key(|record| record["metadata"]["labels"]["version"].text().parse::<u64>().ok());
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
) -> Asking<Option<Result<Vec<Write>, String>>> {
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
    let patch = Patch::Merge(json!({"metadata": {"labels": {"owner": RETIRED}}}));
    let write = |record: &&Value| Write {
        reply: Projection::Metadata,
        ..Write::patch(secrets, &Id::of(&secrets.api.group_kind(), record), &patch, MANAGER)
    };
    Ok(Some(Ok(records.iter().map(write).collect())))
}

/// Those of the deployed revision, and of any after it, since a failed upgrade may be half applied.
fn listed_objects(snapshot: &Snapshot, namespace: &str, records: &[&Value]) -> Option<BTreeSet<Id>> {
    let deployed = records.iter().rposition(|record| record["metadata"]["labels"]["status"] == "deployed");
    let mut ids = BTreeSet::new();
    for record in &records[deployed.unwrap_or(0)..] {
        let packed = STANDARD.decode(STANDARD.decode(record["data"]["release"].text()).ok()?).ok()?;
        let json = flate2::read::GzDecoder::new(packed.as_slice()).take(manifest::MOST_BYTES as u64);
        let release: Value = serde_json::from_reader(std::io::BufReader::new(json)).ok()?;
        for object in manifest::read("release", release["manifest"].text().as_bytes()).ok()?.objects {
            let namespace = match snapshot.resource(&object.id, "") {
                Some(resource) if !resource.namespaced => "",
                _ => object.value()["metadata"]["namespace"].text_or(namespace),
            };
            ids.insert(Id { namespace: namespace.into(), ..object.id.clone() });
        }
    }
    Some(ids)
}
