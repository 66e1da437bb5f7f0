//! The inventory as ConfigMaps: gzipped JSON in an ApplySet parent, and in further parts if it is large.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::format::{Hash, Inventory};
use super::location::InventoryRef;
use crate::diagnostic::{Failure, Finding, Result, abridge};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json};

const FORMAT: &str = "1";
const KEY: &str = "inventory.json.gz";
pub(super) const PART_BYTES: usize = 700 << 10;
pub(super) const MOST_BYTES: u64 = 1 << 30;
pub const SET_ID: &str = "applyset.kubernetes.io/id";
pub const NAME: &str = "lockstep.dev/stack";
pub(super) const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
pub const PART: &str = "lockstep.dev/inventory-part";

pub fn resource() -> Resource {
    Resource { api: Gvk::new("v1", "ConfigMap"), plural: "configmaps".into(), namespaced: true }
}

/// An inventory as it is in the cluster.
#[derive(Clone)]
pub struct StoredInventory {
    pub location: InventoryRef,
    pub inventory: Inventory,
    /// The parent's metadata. Null if there is none.
    pub metadata: Value,
    pub has_parts: bool,
}

impl StoredInventory {
    pub fn empty(location: InventoryRef) -> Self {
        Self { location, inventory: Inventory::default(), metadata: Value::Null, has_parts: false }
    }

    pub fn exists(&self) -> bool {
        !self.metadata.is_null()
    }

    /// For a command that works on all of the stack, where `-n` must not pass for a limit on what it touches.
    pub fn demand_within(&self, namespace: Option<&str>) -> Result<()> {
        let Some(namespace) = namespace else { return Ok(()) };
        let held = self.inventory.objects.keys().map(|id| id.namespace.as_str());
        let others = BTreeSet::from_iter(held.filter(|other| !["", namespace].contains(other)));
        if others.is_empty() {
            return Ok(());
        }
        let InventoryRef { name, namespace: state } = &self.location;
        let finding =
            Finding::error(format!("-n names {namespace}, and the stack {name} has objects in {}", abridge(others, 5)));
        Err(finding
            .hint(format!("for all of it, pass --state-namespace {state} in place of -n; for one bundle, add --only"))
            .bad_input())
    }

    /// Whether both were read, or saved, with no write in between.
    pub fn is_same_write(&self, other: &Self) -> bool {
        self.metadata["resourceVersion"] == other.metadata["resourceVersion"]
    }
}

/// The parent, and the further parts.
pub fn encode(location: &InventoryRef, inventory: &Inventory) -> (Value, Vec<Value>) {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    // Neither can fail: the keys are strings, and the sink is memory.
    let _ = packer.write_all(&serde_json::to_vec(inventory).unwrap_or_default());
    let packed = packer.finish().unwrap_or_default();
    let map = |name: String, labels: Value, chunk: &[u8]| {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": location.namespace, "name": name, "labels": labels},
            "binaryData": {KEY: BASE64_STANDARD.encode(chunk)},
        })
    };
    let mut chunks = packed.chunks(PART_BYTES);
    let mut parent = map(
        location.object_name(),
        json!({NAME: location.name, SET_ID: location.set_id()}),
        chunks.next().unwrap_or_default(),
    );
    let parts: Vec<Value> = chunks
        .map(|chunk| {
            map(format!("{}.{}", location.object_name(), Hash::of(chunk).as_str()), json!({PART: location.name}), chunk)
        })
        .collect();
    let names: Vec<&str> = parts.iter().map(|part| part["metadata"]["name"].text()).collect();
    parent["data"] = json!({"format": FORMAT, "parts": names.join("\n")});

    let joined =
        |items: BTreeSet<String>| items.into_iter().filter(|item| !item.is_empty()).collect::<Vec<String>>().join(",");
    let kinds: String = joined(inventory.objects.keys().map(|id| id.group_kind().to_string()).collect());
    let namespaces = joined(
        inventory.objects.keys().map(|id| id.namespace.clone()).filter(|name| *name != location.namespace).collect(),
    );
    parent["metadata"]["annotations"] =
        json!({"applyset.kubernetes.io/tooling": concat!("lockstep/v", env!("CARGO_PKG_VERSION"))});
    // These are only hints, and all annotations together may take 256 KiB.
    for (key, list) in [("applyset.kubernetes.io/contains-group-kinds", kinds), (NAMESPACES, namespaces)] {
        if list.len() < 120 << 10 {
            parent["metadata"]["annotations"][key] = list.into();
        }
    }
    (parent, parts)
}

pub fn decode(location: &InventoryRef, parent: &Value, parts: &[Value]) -> Result<Inventory> {
    let id = Id::core("ConfigMap", &location.namespace, &location.object_name());
    let refuse = |cause: String, hint: &str| -> Failure {
        Finding::error(format!("{id} {cause}")).about(&id).hint(hint).blocks()
    };
    if parent["metadata"]["labels"][SET_ID] != location.set_id() {
        return Err(refuse(
            "exists, and is not this stack's inventory".into(),
            "choose another --name or --state-namespace",
        ));
    }
    let format = parent["data"]["format"].text();
    if format != FORMAT && format.parse::<u32>().is_ok() {
        return Err(refuse(
            format!("holds an inventory of format `{format}`, which this lockstep cannot read"),
            "upgrade lockstep",
        ));
    }
    let damaged = |cause: String| {
        let hint = "restore it from a backup, or delete it: the next install rebuilds it from the cluster, runs no install hook and prunes nothing";
        refuse(format!("holds a damaged inventory: {cause}"), hint)
    };
    if format != FORMAT {
        return Err(damaged(format!("`{format}` is no format")));
    }
    let mut packed = Vec::new();
    for part in std::iter::once(parent).chain(parts) {
        BASE64_STANDARD
            .decode_vec(part["binaryData"][KEY].text(), &mut packed)
            .map_err(|error| damaged(error.to_string()))?;
    }
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice())
        .take(MOST_BYTES)
        .read_to_end(&mut text)
        .map_err(|error| damaged(error.to_string()))?;
    serde_json::from_slice(&text).map_err(|error| damaged(error.to_string()))
}
