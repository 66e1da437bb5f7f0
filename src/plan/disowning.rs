//! Objects that the stack lets go of and leaves running: by `uninstall --orphan`, or since another tool has them now.

use serde_json::{Value, json};

use crate::api::{MANAGER, Projection, Write};
use crate::inventory::{self, InventoryRef, PART_OF};
use crate::manifest::{Json, hook};
use crate::snapshot::LiveObject;
use crate::ssa::adoption::REWRITER;
use crate::ssa::{drift, fields};
use crate::stack::Patch;

#[derive(Clone)]
pub struct Disowned {
    pub object: LiveObject,
    pub bundle: String,
    /// The tool that has taken it over, if that is the reason.
    pub taken_by: Option<&'static str>,
}

impl Disowned {
    pub fn note(&self) -> Option<String> {
        self.taken_by.map(|tool| format!("{tool} has taken it over, so it is not deleted"))
    }

    /// Removes the stack's label and its entries in `managedFields` from the object as it is in `live`. Its fields keep
    /// their values, and become nobody's. None if it has no such mark, or is another object by now.
    pub fn write(&self, live: &Value, location: &InventoryRef) -> Option<Write> {
        let is_member = inventory::set_of(live) == location.set_id();
        let is_ours = |entry: &Value| {
            entry["manager"] == drift::manager(location, true)
                || ((is_member || inventory::set_of(live).is_empty())
                    && [MANAGER, REWRITER].contains(&entry["manager"].text()))
        };
        let others = Vec::from_iter(fields::entries(live).iter().filter(|entry| !is_ours(entry)).cloned());
        if live["metadata"]["uid"] != self.object.uid() || (!is_member && others.len() == fields::entries(live).len()) {
            return None;
        }
        // To the server an empty list means no change, and one empty entry means none.
        let entries = if others.is_empty() { json!([{}]) } else { others.into() };
        let mut metadata = json!({"managedFields": entries, "resourceVersion": live["metadata"]["resourceVersion"]});
        if is_member {
            metadata["labels"] = json!({PART_OF: null});
            metadata["annotations"] = json!({hook::COPY: null});
        }
        let (LiveObject { resource, id, .. }, patch) = (&self.object, Patch::Merge(json!({"metadata": metadata})));
        Some(Write { reply: Projection::Metadata, ..Write::patch(resource, id, &patch, MANAGER) })
    }
}
