//! The inventory as ConfigMaps: gzipped JSON in an ApplySet parent, and in further parts if it is large.
//!
//! Parts are named by their content and written before the parent that lists them, so a write is atomic.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{Home, Inventory, hash};
use crate::cluster::{Cluster, Error, Outcome, Query, Shape};
use crate::diagnostic::{Failure, Finding, Result};
use crate::manifest::apis::Resource;
use crate::manifest::{Api, Id, Json};

const FORMAT: &str = "1";
const KEY: &str = "inventory.json.gz";
const PART_BYTES: usize = 700 << 10;
const MOST_BYTES: u64 = 1 << 30;
const SET_ID: &str = "applyset.kubernetes.io/id";
const NAME: &str = "lockstep.dev/stack";
const PART: &str = "lockstep.dev/inventory-part";

pub fn resource() -> Resource {
    Resource { api: Api::new("v1", "ConfigMap"), plural: "configmaps".into(), namespaced: true }
}

/// An inventory as it is in the cluster.
#[derive(Clone)]
pub struct Stored {
    pub home: Home,
    pub inventory: Inventory,
    /// The parent's metadata. Null if there is none.
    metadata: Value,
    has_parts: bool,
}

impl Stored {
    pub fn empty(home: Home) -> Self {
        Self { home, inventory: Inventory::default(), metadata: Value::Null, has_parts: false }
    }

    pub fn exists(&self) -> bool {
        !self.metadata.is_null()
    }

    pub async fn load(cluster: &Cluster, home: &Home) -> Result<Self> {
        let unreadable = |error: Error| error.finding(&format!("cannot read the inventory of {}", home.name)).failed();
        let get =
            async |name: &str| cluster.get(&resource(), &home.namespace, name, Shape::Full).await.map_err(unreadable);
        let mut before: Option<Value> = None;
        loop {
            let Some(parent) = get(&home.object_name()).await? else { return Ok(Self::empty(home.clone())) };
            let parts: Vec<Option<Value>> =
                futures::future::try_join_all(parent["data"]["parts"].text().lines().map(get)).await?;
            // Another run may have replaced the parts since the parent was read.
            if parts.iter().all(Option::is_some) || before.as_ref() == Some(&parent) {
                let (has_parts, parts): (bool, Vec<Value>) = (!parts.is_empty(), parts.into_iter().flatten().collect());
                let inventory: Inventory = decode(home, &parent, &parts)?;
                return Ok(Self { home: home.clone(), inventory, metadata: parent["metadata"].clone(), has_parts });
            }
            before = Some(parent);
        }
    }

    /// The stacks whose inventories are in a namespace.
    pub async fn homes(cluster: &Cluster, namespace: &str) -> Outcome<Vec<Home>> {
        find(cluster, Query::within(namespace).labelled(format!("{NAME},{SET_ID}"))).await
    }

    /// The stack that an ApplySet id belongs to. None only if it is certain that no inventory has that id.
    pub async fn home_of(cluster: &Cluster, set_id: &str, likely_namespace: &str) -> Outcome<Option<Home>> {
        let query = |namespace: &str| Query::within(namespace).labelled(format!("{NAME},{SET_ID}={set_id}"));
        match find(cluster, query("")).await {
            Ok(homes) => Ok(homes.into_iter().next()),
            Err(error) => find(cluster, query(likely_namespace)).await?.into_iter().next().map(Some).ok_or(error),
        }
    }

    /// Whether both were read, or saved, with no write in between.
    pub fn is_same_write(&self, other: &Self) -> bool {
        self.metadata["resourceVersion"] == other.metadata["resourceVersion"]
    }

    /// Whether no other run has written it since it was read.
    pub async fn is_current(&self, cluster: &Cluster) -> Outcome<bool> {
        let parent: Option<Value> =
            cluster.get(&resource(), &self.home.namespace, &self.home.object_name(), Shape::Metadata).await?;
        Ok(parent.unwrap_or_default()["metadata"]["resourceVersion"] == self.metadata["resourceVersion"])
    }

    /// Writes nothing if nothing has changed. An empty inventory is deleted.
    pub async fn save(&mut self, cluster: &Cluster, inventory: Inventory) -> Outcome<()> {
        if inventory == self.inventory && self.exists() != is_empty(&inventory) {
            return Ok(());
        }
        let cluster: Cluster = cluster.with_priority(u64::MAX);
        let (mut parent, parts): (Value, Vec<Value>) = encode(&self.home, &inventory);
        if is_empty(&inventory) {
            self.sweep(&cluster, &parts, true).await?;
            self.metadata = Value::Null;
        } else {
            for part in &parts {
                cluster
                    .create(&resource(), part, false)
                    .await
                    .or_else(|error| if error.is(409) { Ok(Value::Null) } else { Err(error) })?;
            }
            self.metadata = self.write_parent(&cluster, &mut parent).await?["metadata"].take();
            self.sweep(&cluster, &parts, false).await?;
        }
        (self.inventory, self.has_parts) = (inventory, !parts.is_empty());
        Ok(())
    }

    async fn write_parent(&self, cluster: &Cluster, parent: &mut Value) -> Outcome<Value> {
        let written: Outcome<Value> = if self.exists() {
            parent["metadata"]["resourceVersion"] = self.metadata["resourceVersion"].clone();
            cluster.update(&resource(), parent, false).await
        } else {
            cluster.create(&resource(), parent, false).await
        };
        match written {
            // The conflict may be with this very write, sent twice because its answer was lost.
            Err(error) if error.is(409) => {
                let live: Option<Value> =
                    cluster.get(&resource(), &self.home.namespace, &self.home.object_name(), Shape::Full).await?;
                live.filter(|live| live["data"] == parent["data"] && live["binaryData"] == parent["binaryData"])
                    .ok_or(error)
            }
            other => other,
        }
    }

    /// Deletes the parts that are no longer listed, a killed run's too, and perhaps the parent before them.
    async fn sweep(&self, cluster: &Cluster, keep: &[Value], with_parent: bool) -> Outcome<()> {
        let mut doomed: Vec<Value> =
            if with_parent && self.exists() { vec![json!({"metadata": self.metadata})] } else { Vec::new() };
        if self.has_parts || !keep.is_empty() {
            let query: Query = Query::within(&self.home.namespace).labelled(format!("{PART}={}", self.home.name));
            doomed.extend(cluster.list(&resource(), &query, Shape::Metadata).await?);
        }
        for part in
            doomed.iter().filter(|part| !keep.iter().any(|kept| kept["metadata"]["name"] == part["metadata"]["name"]))
        {
            cluster
                .delete(&resource(), &Id::of(&resource().api.group_kind(), part), part["metadata"]["uid"].text())
                .await?;
        }
        Ok(())
    }
}

fn is_empty(inventory: &Inventory) -> bool {
    inventory.objects.is_empty() && inventory.patches.is_empty()
}

async fn find(cluster: &Cluster, query: Query) -> Outcome<Vec<Home>> {
    let home = |parent: &Value| {
        Home::new(parent["metadata"]["labels"][NAME].text(), parent["metadata"]["namespace"].text()).ok()
    };
    Ok(cluster.list(&resource(), &query, Shape::Metadata).await?.iter().filter_map(home).collect())
}

/// The parent, and the further parts.
pub(super) fn encode(home: &Home, inventory: &Inventory) -> (Value, Vec<Value>) {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    // Neither can fail: the keys are strings, and the sink is memory.
    let _ = packer.write_all(&serde_json::to_vec(inventory).unwrap_or_default());
    let packed: Vec<u8> = packer.finish().unwrap_or_default();
    let map = |name: String, labels: Value, chunk: &[u8]| {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": home.namespace, "name": name, "labels": labels},
            "binaryData": {KEY: BASE64_STANDARD.encode(chunk)},
        })
    };
    let mut chunks = packed.chunks(PART_BYTES);
    let mut parent: Value =
        map(home.object_name(), json!({NAME: home.name, SET_ID: home.set_id()}), chunks.next().unwrap_or_default());
    let parts: Vec<Value> = chunks
        .map(|chunk| map(format!("{}.{}", home.object_name(), hash(chunk)), json!({PART: home.name}), chunk))
        .collect();
    let names: Vec<&str> = parts.iter().map(|part| part["metadata"]["name"].text()).collect();
    parent["data"] = json!({"format": FORMAT, "parts": names.join("\n")});

    let joined =
        |items: BTreeSet<String>| items.into_iter().filter(|item| !item.is_empty()).collect::<Vec<String>>().join(",");
    let kinds: String = joined(inventory.objects.keys().map(|id| id.group_kind().to_string()).collect());
    let namespaces: String = joined(
        inventory.objects.keys().map(|id| id.namespace.clone()).filter(|name| *name != home.namespace).collect(),
    );
    parent["metadata"]["annotations"] =
        json!({"applyset.kubernetes.io/tooling": concat!("lockstep/v", env!("CARGO_PKG_VERSION"))});
    // These are hints for other tools, and all annotations together may take 256 KiB.
    for (key, list) in [("contains-group-kinds", kinds), ("additional-namespaces", namespaces)] {
        if list.len() < 120 << 10 {
            parent["metadata"]["annotations"][format!("applyset.kubernetes.io/{key}")] = list.into();
        }
    }
    (parent, parts)
}

pub(super) fn decode(home: &Home, parent: &Value, parts: &[Value]) -> Result<Inventory> {
    let id: Id = Id::core("ConfigMap", &home.namespace, &home.object_name());
    let refuse = |cause: String, hint: &str| -> Failure {
        Finding::error(format!("{id} {cause}")).about(&id).hint(hint).blocks()
    };
    if parent["metadata"]["labels"][SET_ID] != home.set_id() {
        return Err(refuse(
            "exists, and is not this stack's inventory".into(),
            "choose another --name or --state-namespace",
        ));
    }
    let format: &str = parent["data"]["format"].text();
    if format != FORMAT {
        return Err(refuse(
            format!("holds an inventory of format `{format}`, which this lockstep cannot read"),
            "upgrade lockstep",
        ));
    }
    let damaged = |cause: String| {
        let hint: &str = "restore it from a backup, or delete it: the next install finds its objects by their label, and prunes nothing";
        refuse(format!("holds a damaged inventory: {cause}"), hint)
    };
    let mut packed: Vec<u8> = Vec::new();
    for part in std::iter::once(parent).chain(parts) {
        BASE64_STANDARD
            .decode_vec(part["binaryData"][KEY].text(), &mut packed)
            .map_err(|error| damaged(error.to_string()))?;
    }
    let mut text: Vec<u8> = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice())
        .take(MOST_BYTES)
        .read_to_end(&mut text)
        .map_err(|error| damaged(error.to_string()))?;
    serde_json::from_slice(&text).map_err(|error| damaged(error.to_string()))
}
