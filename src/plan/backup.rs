//! While an object with generated values is replaced, a Secret beside it holds them, so that a run can be killed
//! between the delete and the create.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::step::{self, Step};
use crate::api::{Projection, Verb, Write};
use crate::inventory::{BACKUP_OF, Hash, Inventory, InventoryRef, State, StoredInventory};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json, Object};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::stack::Stack;

const KEY: &str = "object.json";

pub fn resource() -> Resource {
    Resource { api: Gvk::new("v1", "Secret"), plural: "secrets".into(), namespaced: true }
}

pub fn id(of: &Id, location: &InventoryRef) -> Id {
    let namespace = if of.namespace.is_empty() { &location.namespace } else { &of.namespace };
    Id::core("Secret", namespace, &format!("lockstep-backup-{}", Hash::of(of.to_string().as_bytes()).as_str()))
}

/// Whether an object has random values that last from one run to the next.
pub fn is_needed(object: &Object) -> bool {
    !object.generated.is_empty() && !step::is_task(object)
}

/// Whether a backup may be left from a run that did not get through.
pub fn may_exist(object: &Object, inventory: &Inventory) -> bool {
    is_needed(object) && inventory.objects.get(&object.id).is_some_and(|entry| entry.state == State::Pending)
}

pub fn write(object: &Object, step: &Step, location: &InventoryRef) -> Write {
    let id = id(&object.id, location);
    let content = BASE64_STANDARD.encode(step.payload.desired(object, None).to_string());
    let metadata = json!({"namespace": id.namespace, "name": id.name, "labels": {BACKUP_OF: location.set_id()}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {KEY: content}});
    Write { verb: Verb::Apply, reply: Projection::Metadata, ..Write::create(&resource(), &secret) }
}

/// Where each object's live random values are: in itself, or in its backup if it is gone.
pub fn sources(
    stack: &Stack,
    snapshot: &Snapshot,
    found: &[Observed<Arc<Value>>],
) -> Asking<Vec<Observed<Arc<Value>>>> {
    let StoredInventory { inventory, location, .. } = &*snapshot.stored;
    snapshot::all(stack.objects.iter().zip(found).map(|((_, object), found)| match found {
        Observed::Absent if may_exist(object, inventory) => {
            let content = |backup: &Arc<Value>| {
                let text = BASE64_STANDARD.decode(backup["data"][KEY].text()).unwrap_or_default();
                Arc::new(serde_json::from_slice(&text).unwrap_or_default())
            };
            Ok(snapshot.object(&id(&object.id, location), "", Projection::Full)?.map(content))
        }
        found => Ok(found.clone()),
    }))
}
