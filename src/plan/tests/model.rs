//! A cluster in memory, just faithful enough to answer a planner: lists are owned whole, and nothing has defaults.

use crate::api::ApiResult;
use crate::loss::{Permit, Propagation};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::objects::{self, NAMESPACE};
use crate::api::{ApiError, MANAGER, Projection, Selector, Verb, Write};
use crate::inventory::{Hash, Inventory, InventoryRef, StoredInventory};
use crate::manifest::discovery::Discovery;
use crate::manifest::{Id, Json};
use crate::snapshot::{Asking, DryRun, NotAsked, Observed, Query, Snapshot};
use crate::ssa::fields;

const IMMUTABLE: [(&str, &str); 5] = [
    ("Secret", "/type"),
    ("Job", "/spec/template"),
    ("PersistentVolumeClaim", "/spec/accessModes"),
    ("StatefulSet", "/spec/selector"),
    ("StatefulSet", "/spec/volumeClaimTemplates"),
];

#[derive(Clone, Default)]
pub struct Model {
    pub objects: BTreeMap<Id, Value>,
    pub inventory: Inventory,
    /// The Secrets that hold its renderings.
    pub renderings: BTreeMap<Id, Value>,
    /// The inventory of the stack `other`.
    pub other: Inventory,
    /// API groups that do not answer.
    pub stale: Vec<String>,
    /// The error for each query whose description starts with the key.
    pub faults: BTreeMap<String, ApiError>,
    /// The requests so far.
    pub requests: RefCell<Vec<String>>,
    /// The request with this number fails, and so does each repetition of it.
    pub anomaly: Option<(usize, ApiError)>,
    pub has_lost_inventory: bool,
    /// Counts writes, for uids and versions.
    clock: u64,
}

pub fn location(name: &str) -> InventoryRef {
    InventoryRef::new(name, "kube-system").unwrap()
}

fn stored(name: &str, inventory: &Inventory) -> StoredInventory {
    StoredInventory {
        inventory: inventory.clone(),
        metadata: json!({"resourceVersion": Hash::of(json!(inventory).to_string().as_bytes())}),
        ..StoredInventory::empty(location(name))
    }
}

impl Model {
    pub fn new() -> Self {
        let mut model = Self::default();
        for name in ["kube-system", NAMESPACE] {
            model.edit(&format!("Namespace/{name}"), &json!({}));
        }
        model
    }

    /// With nothing asked yet.
    pub fn snapshot(&self) -> Snapshot {
        let mut apis = Discovery::default();
        let has_crd = self.objects.contains_key(&objects::id("CRD"));
        objects::resources().filter(|one| has_crd || one.api.kind != "Widget").for_each(|one| apis.insert(one, true));
        apis.stale.extend(self.stale.clone());
        Snapshot::new(
            Arc::new(apis),
            semver::Version::new(1, 34, 0),
            NAMESPACE,
            Arc::new(if self.has_lost_inventory {
                StoredInventory::empty(location("demo"))
            } else {
                stored("demo", &self.inventory)
            }),
        )
    }

    pub fn resolve<T>(&self, snapshot: &mut Snapshot, judge: impl Fn(&Snapshot) -> Asking<T>) -> T {
        loop {
            match judge(snapshot) {
                Ok(result) => return result,
                Err(NotAsked(queries)) => queries.into_iter().for_each(|query| self.answer(snapshot, query)),
            }
        }
    }

    pub fn request(&self, description: String) -> ApiResult<()> {
        let mut requests = self.requests.borrow_mut();
        requests.push(description.clone());
        let fault = self.faults.iter().find(|(start, _)| description.starts_with(*start)).map(|(_, error)| error);
        let anomaly = self.anomaly.iter().find(|(number, _)| requests.get(*number) == Some(&description));
        fault.or(anomaly.map(|(_, error)| error)).map_or(Ok(()), |error| Err(error.clone()))
    }

    fn answer(&self, snapshot: &mut Snapshot, query: Query) {
        let sent = self.request(query.to_string());
        match query {
            Query::Get(get) => {
                let live = self.objects.get(&get.id).or(self.renderings.get(&get.id));
                let found = sent.map(|()| live.map(|live| Arc::new(projected(live, get.projection))));
                snapshot.record_get(get, Observed::of(found));
            }
            Query::List(list) => {
                let of_kind = self.objects.iter().filter(|(id, _)| id.group_kind() == list.resource.api.group_kind());
                let selected = of_kind.filter(|(id, live)| selects(&list.selector, id, live));
                let listed = sent.map(|()| selected.map(|(_, live)| projected(live, list.projection)).collect());
                snapshot.record_list(list, listed);
            }
            Query::DryRun(name, write) => {
                let is_taken = matches!(name, DryRun::Successor(_)) && self.objects.contains_key(&write.id);
                let result = if is_taken { Err(ApiError::from_reply(409, b"")) } else { self.written(&write) };
                snapshot.record_dry_run(name, sent.and(result));
            }
            Query::Access(access) => snapshot.record_access(
                access,
                sent.map(|()| true).or_else(|error| if error.is(403) { Ok(false) } else { Err(error) }),
            ),
            Query::Inventory(set_id) => {
                let found = sent.map(|()| (set_id == location("other").set_id()).then(|| stored("other", &self.other)));
                snapshot.record_inventory(set_id, Observed::of(found));
            }
        }
    }

    /// The object as a write leaves it.
    fn written(&self, write: &Write) -> ApiResult<Value> {
        let mut body: Value = serde_json::from_str(&write.body).unwrap();
        let mut live = self.objects.get(&write.id).cloned().unwrap_or(json!({"metadata": {"uid": write.id}}));
        for key in ["uid", "resourceVersion"].into_iter().filter(|_| write.verb == Verb::Apply) {
            let wanted = body["metadata"].as_object_mut().unwrap().remove(key).unwrap_or_default();
            if !wanted.is_null() && self.objects.contains_key(&write.id) && wanted != live["metadata"][key] {
                return Err(ApiError::from_reply(409, b""));
            }
        }
        match write.verb {
            Verb::Apply => {
                let ours = fields::applied_by(&live, &write.manager).clone();
                fields::leaves(&ours).iter().for_each(|field| drop(live.remove_at(&field.plain_pointer())));
                set_fields(&mut live, &body, &write.manager, "Apply");
            }
            Verb::MergePatch | Verb::StatusPatch => set_fields(&mut live, &body, &write.manager, "Update"),
            Verb::JsonPatch => {
                json_patch::patch(&mut live, &serde_json::from_value::<json_patch::Patch>(body).unwrap()).unwrap()
            }
            Verb::Create | Verb::Update => live = body,
        }
        if write.id.is_secret() && live["type"].is_null() {
            live["type"] = "Opaque".into();
        }
        let old = self.objects.get(&write.id).filter(|_| write.verb == Verb::Apply);
        let changes = |(kind, field): &&(&str, &str)| {
            write.id.kind == *kind && old.is_some_and(|old| old.pointer(field) != live.pointer(field))
        };
        let Some((_, field)) = IMMUTABLE.iter().find(changes) else { return Ok(live) };
        let causes = json!([{"field": field[1..].replace('/', "."), "message": "field is immutable"}]);
        Err(ApiError::from_reply(
            422,
            json!({"message": "it is invalid", "details": {"causes": causes}}).to_string().as_bytes(),
        ))
    }

    /// The error that a request is answered with, if it has no effect; or the answer, which may be lost on the way.
    fn change(&self, description: String) -> ApiResult<ApiResult<()>> {
        match self.request(description) {
            Err(error) if error.code.is_some() => Err(error),
            answer => Ok(answer),
        }
    }

    pub fn save(&mut self, inventory: &Inventory) -> ApiResult<()> {
        let answer = self.change(format!("save the inventory {}", self.clock))?;
        (self.inventory, self.has_lost_inventory) = (inventory.clone(), false);
        answer
    }

    pub fn send(&mut self, write: &Write) -> ApiResult<Value> {
        let answer = self.change(format!("write {}", write.id))?;
        let live = self.written(write)?;
        self.store(&write.id, live);
        let written = self.objects[&write.id].clone();
        self.run_controllers();
        answer.map(|()| written)
    }

    fn store(&mut self, id: &Id, mut live: Value) {
        self.clock += 1;
        if id.is_secret() && live["type"].is_null() {
            live["type"] = "Opaque".into();
        }
        live["metadata"]["resourceVersion"] = (self.clock + 1).to_string().into();
        self.objects.insert(id.clone(), live);
    }

    pub fn delete(&mut self, permit: &Permit) -> ApiResult<()> {
        let id = &permit.object().id;
        let answer = self.change(format!("delete {id}"))?;
        let Some(live) = self.objects.remove(id) else { return answer };
        let deletes_claims = live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
        self.objects.retain(|other, dependent| {
            let is_owned = dependent["metadata"]["ownerReferences"][0]["uid"] == live["metadata"]["uid"];
            if permit.propagation() == Propagation::Orphan {
                is_owned.then(|| dependent.remove_at("/metadata/ownerReferences"));
                return true;
            }
            !(deletes_claims && claim_ordinal(id, other).is_some())
        });
        self.run_controllers();
        answer
    }

    /// Deletes what Kubernetes would, and completes each Job.
    fn run_controllers(&mut self) {
        let all = self.objects.clone();
        let is_scaled_away = |claim: &Id| {
            all.iter().any(|(id, set)| {
                set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
                    && claim_ordinal(id, claim)
                        .is_some_and(|ordinal| ordinal >= set["spec"]["replicas"].as_u64().unwrap_or(1))
            })
        };
        self.objects.retain(|id, live| {
            let owner = &live["metadata"]["ownerReferences"][0]["uid"];
            (owner.is_null() || all.values().any(|other| other["metadata"]["uid"] == *owner))
                && (id.namespace.is_empty() || all.contains_key(&Id::namespace(&id.namespace)))
                && (id.kind != "Widget" || all.contains_key(&objects::id("CRD")))
                && !is_scaled_away(id)
        });
        for (id, live) in &mut self.objects {
            if id.is_job() && live["status"].is_null() {
                live["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
            } else if let (true, Some(spec), Some(crd)) =
                (id.kind == "Widget", live.get_mut("spec").and_then(Value::as_object_mut), all.get(&objects::id("CRD")))
            {
                let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
                spec.retain(|field, _| !schema["properties"][field].is_null());
            }
        }
        if self.objects.len() < all.len() {
            self.run_controllers();
        }
    }

    /// What someone else does: creates or changes an object, or with null deletes it.
    pub fn edit(&mut self, key: &str, fields: &Value) {
        let id = objects::id(key);
        let (mut live, patch) = match self.objects.remove(&id) {
            _ if fields.is_null() => return,
            Some(live) => (live, objects::expanded(fields)),
            None => (json!({"metadata": {"uid": id}}), objects::build(key, fields)),
        };
        set_fields(&mut live, &patch, fields["by"].text_or("kubectl-edit"), "Update");
        self.store(&id, live);
    }
}

fn claim_ordinal(set: &Id, claim: &Id) -> Option<u64> {
    let ordinal = claim.name.strip_prefix(&format!("data-{}-", set.name))?.parse().ok();
    ordinal.filter(|_| set.kind == "StatefulSet" && claim.kind == "PersistentVolumeClaim")
}

fn projected(live: &Value, projection: Projection) -> Value {
    let is_sent = |(key, _): &(&str, &Value)| {
        projection != Projection::Metadata || ["apiVersion", "kind", "metadata"].contains(key)
    };
    live.entries().filter(is_sent).map(|(key, value)| (key, value.clone())).collect()
}

fn selects(selector: &Selector, id: &Id, live: &Value) -> bool {
    let has = |pair: &str| pair.split_once('=').is_none_or(|(key, value)| live["metadata"]["labels"][key] == value);
    ["", &id.namespace].contains(&selector.namespace.as_str()) && selector.labels.split(',').all(has)
}

/// Merges `patch` in, and makes `manager` the owner of its fields. Others lose those whose values change.
fn set_fields(live: &mut Value, patch: &Value, manager: &str, operation: &str) {
    fn field_set(value: &Value) -> Value {
        let is_owned =
            |(key, _): &(&str, &Value)| !["apiVersion", "kind", "name", "namespace", "status", "uid"].contains(key);
        let is_empty_metadata = |(key, set): &(String, Value)| key == "f:metadata" && *set == json!({});
        let sets = value.entries().filter(is_owned).map(|(key, below)| (format!("f:{key}"), field_set(below)));
        sets.filter(|entry| !is_empty_metadata(entry)).collect()
    }
    let set = field_set(patch);
    let mut entries = fields::entries(live).to_vec();
    entries.retain(|entry| entry["manager"] != manager || (operation == "Update" && manager != MANAGER));
    for field in fields::leaves(&set) {
        let pointer = field.plain_pointer();
        if live.pointer(&pointer) != patch.pointer(&pointer) {
            entries.iter_mut().for_each(|entry| drop(entry["fieldsV1"].remove_at(&pointer.replace('/', "/f:"))));
        }
    }
    entries.push(json!({"manager": manager, "operation": operation, "fieldsV1": set}));
    json_patch::merge(live, patch);
    live["metadata"]["managedFields"] = entries.into();
}
