//! Drift, from metadata alone: a field that someone changes or removes leaves our entry in `managedFields`.

use serde_json::Value;

use super::fields::{self, Field};
use super::ignored::IgnoredFields;
use crate::api::MANAGER;
use crate::inventory::{Entry, InventoryRef};
use crate::manifest::{Id, Json, write};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Drift {
    pub field: String,
    pub removed: bool,
    /// Who holds the field now. For a removed field, of which the server keeps no trace: who wrote to the object last.
    pub managers: Vec<String>,
    #[serde(skip)]
    pub lost: Field,
}

impl std::fmt::Display for Drift {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.removed, self.managers.join(", ").as_str()) {
            (false, managers) => write!(out, "{} was changed by {managers}", self.field),
            (true, "") => write!(out, "{} was removed; the API server does not record by whom", self.field),
            (true, manager) => write!(out, "{} was removed; the last recorded writer is {manager}", self.field),
        }
    }
}

/// Two stacks may set labels on one shared Namespace, and under one manager each would remove the other's.
pub fn manager(location: &InventoryRef, shared: bool) -> String {
    if shared { format!("{MANAGER}/{}", location.name) } else { MANAGER.into() }
}

/// The fields that `manager` owns, as the inventory records them.
pub fn owned(live: &Value, manager: &str) -> Option<String> {
    Some(fields::applied_by(live, manager)).filter(|set| !set.is_null()).map(write::json)
}

pub fn find(id: &Id, entry: &Entry, live: &Value, manager: &str, ignored: &IgnoredFields) -> Vec<Drift> {
    let Some(recorded) = entry.fields.as_ref().filter(|_| entry.fields != owned(live, manager)) else {
        return Vec::new();
    };
    let recorded: Value = serde_json::from_str(recorded).unwrap_or_default();
    let ours = fields::applied_by(live, manager);
    let mut found = Vec::new();
    for lost in fields::difference(&recorded, ours) {
        let leaves = fields::leaves_below(&recorded, lost.clone());
        let drifted: Vec<&Field> = leaves.iter().filter(|leaf| !ignored.excuse(id, leaf, live)).collect();
        // A list item that is gone is one finding, not one for each of its fields.
        let is_item_gone = lost.0.last().is_some_and(|key| !key.starts_with("f:")) && lost.managers(live).is_empty();
        for field in if is_item_gone && !drifted.is_empty() { vec![&lost] } else { drifted } {
            let holders = field.managers(live);
            let removed = holders.is_empty();
            let managers = if removed { last_writer(live, manager).into_iter().collect() } else { holders };
            found.push(Drift {
                field: field.to_string(),
                lost: field.clone(),
                removed,
                managers: managers.into_iter().map(String::from).collect(),
            });
        }
    }
    found
}

/// Who has written to the object since `manager` last did.
pub fn last_writer<'a>(live: &'a Value, manager: &str) -> Option<&'a str> {
    let time = |entry: &&'a Value| entry["time"].text();
    let (ours, others): (Vec<&Value>, Vec<&Value>) = fields::entries(live)
        .iter()
        .filter(|entry| entry["subresource"] != "status")
        .partition(|entry| entry["manager"] == manager);
    let last = others.into_iter().max_by_key(time)?;
    (Some(time(&last)) >= ours.iter().map(time).max()).then(|| last["manager"].text())
}
