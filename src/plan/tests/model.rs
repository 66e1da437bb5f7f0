//! A cluster in memory, just faithful enough to answer a planner: lists are owned whole, and nothing has defaults.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::objects::{self, NAMESPACE};
use crate::api::{ApiError, MANAGER, Projection, Selector, Verb, Write};
use crate::inventory::{Hash, Inventory, InventoryRef, State, StoredInventory};
use crate::manifest::discovery::Discovery;
use crate::manifest::{Id, Json, hook};
use crate::plan::{self, Operation, Plan, Precondition, ledger};
use crate::snapshot::{Asking, DryRun, NotAsked, Observed, Query, Snapshot};
use crate::ssa::fields;

pub struct Model {
    pub objects: BTreeMap<Id, Value>,
    pub inventory: Inventory,
    /// The inventory of the stack `other`.
    pub other: Inventory,
    /// API groups that do not answer.
    pub stale: Vec<String>,
    /// The error for each query whose description starts with the key.
    pub faults: BTreeMap<String, ApiError>,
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
        let (inventory, other) = Default::default();
        let mut model = Self { objects: BTreeMap::new(), inventory, other, stale: Vec::new(), faults: BTreeMap::new() };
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
            Arc::new(stored("demo", &self.inventory)),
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

    fn answer(&self, snapshot: &mut Snapshot, query: Query) {
        let description = query.to_string();
        let fault = self.faults.iter().find(|(start, _)| description.starts_with(*start));
        let sent = fault.map_or(Ok(()), |(_, error)| Err(error.clone()));
        match query {
            Query::Get(get) => {
                let found =
                    sent.map(|()| self.objects.get(&get.id).map(|live| Arc::new(projected(live, get.projection))));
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
                let result = if is_taken { Err(ApiError::from_reply(409, b"")) } else { Ok(self.written(&write)) };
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
    fn written(&self, write: &Write) -> Value {
        let body: Value = serde_json::from_str(&write.body).unwrap();
        let mut live = self.objects.get(&write.id).cloned().unwrap_or(json!({"metadata": {"uid": write.id}}));
        match write.verb {
            Verb::Apply => {
                let ours = fields::applied_by(&live, &write.manager).clone();
                fields::leaves(&ours).iter().for_each(|field| drop(live.remove_at(&field.plain_pointer())));
                set_fields(&mut live, &body, &write.manager, "Apply");
            }
            Verb::MergePatch => set_fields(&mut live, &body, &write.manager, "Update"),
            Verb::JsonPatch => {
                json_patch::patch(&mut live, &serde_json::from_value::<json_patch::Patch>(body).unwrap()).unwrap()
            }
            Verb::Create | Verb::Update => live = body,
        }
        live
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
        self.objects.insert(id, live);
    }

    /// Applies a plan's steps as a run does in which all goes well.
    pub fn install(&mut self, plan: &Plan) {
        self.inventory = ledger::widened(plan);
        for (index, (object, step)) in plan.objects().enumerate().filter(|(_, (_, step))| step.writes()) {
            if matches!(step.operation, Operation::Replace(_)) {
                self.objects.remove(&object.id);
            }
            let resource = objects::resources().find(|resource| resource.api == object.api()).unwrap();
            let mut live = self.written(&step.apply(
                &resource,
                object,
                self.objects.get(&object.id),
                &plan.stored.location,
                Precondition::None,
            ));
            ledger::applied(&mut self.inventory, plan, index, None, &live);
            ledger::reached(
                &mut self.inventory,
                &object.id,
                if plan::is_task(object) { State::Finished } else { State::Applied },
            );
            if object.id.is_job() {
                live["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
            }
            if hook::is_deleted_after(object, true) {
                ledger::reached(&mut self.inventory, &object.id, State::Finished);
            } else {
                self.objects.insert(object.id.clone(), live);
            }
        }
        (0..plan.bundles.len()).for_each(|bundle| ledger::bundle_installed(&mut self.inventory, plan, bundle));
    }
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
