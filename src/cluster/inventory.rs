//! Reads and writes the inventory.
//!
//! Parts are named by their content and written before the parent that lists them, so a write is atomic.

use serde_json::{Value, json};

use super::client::Cluster;
use super::write;
use crate::api::{ApiError, ApiResult, Projection, Selector, Write};
use crate::diagnostic::Result;
use crate::inventory::{
    Inventory, InventoryRef, NAME, PART, SET_ID, Sighting, StoredInventory, decode, encode, resource,
};
use crate::manifest::{Id, Json};

impl Cluster {
    pub async fn read_inventory(&self, location: &InventoryRef) -> Result<StoredInventory> {
        let unreadable =
            |error: ApiError| error.finding(&format!("cannot read the inventory of {}", location.name)).failed();
        let get = async |name: &str| {
            self.get(&resource(), &location.namespace, name, Projection::Full).await.map_err(unreadable)
        };
        let mut before = None;
        loop {
            let Some(parent) = get(&location.object_name()).await? else {
                return Ok(StoredInventory::empty(location.clone()));
            };
            let parts = futures::future::try_join_all(parent["data"]["parts"].text().lines().map(get)).await?;
            // Another run may have replaced the parts since the parent was read.
            if parts.iter().all(Option::is_some) || before.as_ref() == Some(&parent) {
                let has_parts = !parts.is_empty();
                let inventory = decode(location, &parent, &parts.into_iter().flatten().collect::<Vec<_>>())?;
                return Ok(StoredInventory {
                    location: location.clone(),
                    inventory,
                    metadata: parent["metadata"].clone(),
                    has_parts,
                });
            }
            before = Some(parent);
        }
    }

    /// The stacks whose state is in a namespace, or with "" in any. One name in one namespace needs no right to list.
    pub async fn inventories(&self, namespace: &str, name: Option<&str>) -> ApiResult<Vec<Sighting>> {
        if let Some(location) = name.and_then(|name| InventoryRef::new(name, namespace).ok()) {
            let parent = self.get(&resource(), namespace, &location.object_name(), Projection::Metadata).await?;
            return Ok(parent.iter().filter_map(Sighting::of).collect());
        }
        let label = name.map_or(NAME.into(), |name| format!("{NAME}={name}"));
        self.sightings(Selector::within(namespace).labelled(format!("{label},{SET_ID}"))).await
    }

    /// The inventory that an ApplySet id belongs to. None only if it is certain that there is none.
    pub async fn find_inventory(&self, set_id: &str, likely_namespace: &str) -> ApiResult<Option<InventoryRef>> {
        let find = async |namespace: &str| {
            let found =
                self.sightings(Selector::within(namespace).labelled(format!("{NAME},{SET_ID}={set_id}"))).await?;
            Ok(found.into_iter().next().map(|one| one.location))
        };
        match find("").await {
            Err(error) => find(likely_namespace).await?.map(Some).ok_or(error),
            found => found,
        }
    }

    async fn sightings(&self, selector: Selector) -> ApiResult<Vec<Sighting>> {
        Ok(self.list(&resource(), &selector, Projection::Metadata).await?.iter().filter_map(Sighting::of).collect())
    }

    /// Whether no other run has written the inventory since it was read.
    pub async fn is_current(&self, stored: &StoredInventory) -> ApiResult<bool> {
        let parent = self.parent(stored, Projection::Metadata).await?;
        Ok(parent.unwrap_or_default()["metadata"]["resourceVersion"] == stored.metadata["resourceVersion"])
    }

    async fn parent(&self, stored: &StoredInventory, projection: Projection) -> ApiResult<Option<Value>> {
        self.get(&resource(), &stored.location.namespace, &stored.location.object_name(), projection).await
    }

    /// Writes nothing if nothing has changed. An empty inventory is deleted.
    pub async fn save_inventory(&self, stored: &mut StoredInventory, inventory: Inventory) -> ApiResult<()> {
        if inventory == stored.inventory && stored.exists() != inventory.is_empty() {
            return Ok(());
        }
        let cluster = self.with_priority(u64::MAX);
        let (parent, parts) = encode(&stored.location, &inventory);
        let sweep =
            async |stored: &StoredInventory| match inventory.rendering_refs() == stored.inventory.rendering_refs() {
                true => Ok(()),
                false => cluster.sweep_renderings(&stored.location, &stored.inventory, &inventory).await,
            };
        if inventory.is_empty() {
            sweep(stored).await?;
            cluster.delete_parts(stored, &parts, true).await?;
            stored.metadata = Value::Null;
        } else {
            for part in &parts {
                let created = write::send(&cluster, &Write::create(&resource(), part)).await;
                created.map(drop).or_else(|error| if error.is(409) { Ok(()) } else { Err(error) })?;
            }
            stored.metadata = cluster.write_parent(stored, parent).await?["metadata"].take();
            cluster.delete_parts(stored, &parts, false).await?;
            sweep(stored).await?;
        }
        (stored.inventory, stored.has_parts) = (inventory, !parts.is_empty());
        Ok(())
    }

    async fn write_parent(&self, stored: &StoredInventory, mut parent: Value) -> ApiResult<Value> {
        let change = if stored.exists() {
            parent["metadata"]["resourceVersion"] = stored.metadata["resourceVersion"].clone();
            Write::update(&resource(), &parent)
        } else {
            Write::create(&resource(), &parent)
        };
        match write::send(self, &change).await {
            // The conflict may be with this very write, sent twice because its answer was lost.
            Err(error) if error.is(409) => {
                let live = self.parent(stored, Projection::Full).await?;
                live.filter(|live| live["data"] == parent["data"] && live["binaryData"] == parent["binaryData"])
                    .ok_or(error)
            }
            other => other.map(|written| written.object),
        }
    }

    /// Deletes the parts that are no longer listed, a killed run's too, and perhaps the parent before them.
    async fn delete_parts(&self, stored: &StoredInventory, keep: &[Value], with_parent: bool) -> ApiResult<()> {
        let mut unlisted =
            Vec::from_iter((with_parent && stored.exists()).then(|| json!({"metadata": stored.metadata})));
        if stored.has_parts || !keep.is_empty() {
            let selector =
                Selector::within(&stored.location.namespace).labelled(format!("{PART}={}", stored.location.name));
            unlisted.extend(self.list(&resource(), &selector, Projection::Metadata).await?);
        }
        unlisted.retain(|part| !keep.iter().any(|kept| kept["metadata"]["name"] == part["metadata"]["name"]));
        for part in &unlisted {
            let id = Id::of(&resource().api.group_kind(), part);
            write::delete_by_uid(self, &resource(), &id, part["metadata"]["uid"].text()).await?;
        }
        Ok(())
    }
}
