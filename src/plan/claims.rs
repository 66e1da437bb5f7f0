//! The claims of a StatefulSet whose template asks for more room. Kubernetes itself never resizes them.

use serde_json::{Value, json};

use crate::api::{MANAGER, Projection, Write};
use crate::diagnostic::{Check, Finding, count};
use crate::manifest::{Id, Json, Object};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::stack::Patch;
use crate::{loss, ssa};

const MOST: usize = 1000;

#[derive(Default)]
pub struct Growth {
    pub patches: Vec<Write>,
    /// Each claim that stays smaller than its template, with why.
    pub refused: Vec<String>,
}

fn size(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

pub fn growth(snapshot: &Snapshot, object: &Object, live: &Value) -> Asking<Growth> {
    let templates =
        object.spec()["volumeClaimTemplates"].items().iter().filter(|_| object.id.is("apps", "StatefulSet"));
    let wanted = templates.flat_map(|template| {
        let name = move |ordinal: u64| format!("{}-{}-{ordinal}", template["metadata"]["name"].text(), object.id.name);
        loss::ordinals(live).take(MOST).map(move |ordinal| {
            (Id::core("PersistentVolumeClaim", &object.id.namespace, &name(ordinal)), size(template))
        })
    });
    let mut growth = Growth::default();
    for (id, step) in snapshot::all(wanted.map(|(id, size)| grow(snapshot, &id, size).map(|step| (id, step))))? {
        match step {
            Ok(patch) => growth.patches.extend(patch),
            Err(cause) => growth.refused.push(format!("{id}: {cause}")),
        }
    }
    Ok(growth)
}

fn grow(snapshot: &Snapshot, id: &Id, wanted: &Value) -> Asking<Result<Option<Write>, String>> {
    let (claim, resource) = match (snapshot.object(id, "", Projection::Full)?, snapshot.resource(id, "")) {
        (Observed::Present(claim), Some(resource)) if ssa::nanos(size(claim)) < ssa::nanos(wanted) => (claim, resource),
        (Observed::Unknown(error), _) => return Ok(Err(format!("it cannot be read: {}", error.message))),
        _ => return Ok(Ok(None)),
    };
    let class = Id::new("storage.k8s.io", "StorageClass", "", claim["spec"]["storageClassName"].text());
    let found = if class.name.is_empty() { Observed::Absent } else { snapshot.object(&class, "", Projection::Full)? };
    Ok(match found {
        Observed::Present(found) if found["allowVolumeExpansion"] != true => {
            Err(format!("{class} does not allow expansion"))
        }
        Observed::Absent => Err("it has no class that could expand it".into()),
        // A class that cannot be read may allow it, and the server has the last word.
        _ => {
            let patch = json!({"metadata": {"uid": claim["metadata"]["uid"]}, "spec": {"resources": {"requests": {"storage": wanted}}}});
            Ok(Some(Write::patch(resource, id, &Patch::Merge(patch), MANAGER)))
        }
    })
}

pub fn not_grown(object: &Object, causes: Vec<String>) -> Option<Finding> {
    let message = format!("{} of {} cannot grow to the size in its template", count(causes.len(), "claim"), object.id);
    let finding = Finding::warning(Check::ClaimSize, message)
        .hint("new claims get the new size; to enlarge these, copy their data to new ones");
    (!causes.is_empty()).then(|| object.blame(Finding { notes: causes, ..finding }))
}
