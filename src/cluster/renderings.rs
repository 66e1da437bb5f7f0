//! Writes and removes stored renderings. They are read as any Secret is.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use ring::rand::{SystemRandom, generate};

use super::client::Cluster;
use super::write;
use crate::api::{ApiError, ApiResult, Projection, Selector, Write};
use crate::inventory::rendering::{RENDERING_OF, resource};
use crate::inventory::{Inventory, InventoryRef, Rendering, RenderingRef};
use crate::manifest::{Id, Json};

impl Cluster {
    /// It counts only once a saved inventory refers to it.
    pub async fn store_rendering(&self, location: &InventoryRef, rendering: Rendering) -> ApiResult<RenderingRef> {
        let salt = generate(&SystemRandom::new()).map_err(|_| ApiError::other("the system gave no random numbers"))?;
        let (reference, parts) = rendering.encode(location, &salt.expose());
        drop(rendering);
        let create = async |part| {
            let create = Write { reply: Projection::Metadata, ..Write::create(&resource(), part) };
            // The conflict is with this very write, sent twice because its answer was lost.
            write::send(self, &create).await.map(drop).or_else(|error| if error.is(409) { Ok(()) } else { Err(error) })
        };
        try_join_all(parts.iter().map(create)).await.map(|_| reference)
    }

    /// Deletes all that `after` does not refer to: those of `before`, and those of a killed run if they may be listed.
    pub async fn sweep_renderings(
        &self,
        location: &InventoryRef,
        before: &Inventory,
        after: &Inventory,
    ) -> ApiResult<()> {
        let ids = |inventory: &Inventory| {
            BTreeSet::from_iter(inventory.rendering_refs().into_iter().flat_map(|one| one.ids(location)))
        };
        let (kept, resource) = (ids(after), resource());
        let selector = Selector::within(&location.namespace).labelled(format!("{RENDERING_OF}={}", location.name));
        let parts = match self.list(&resource, &selector, Projection::Metadata).await {
            Err(error) if error.is(403) => {
                let get = async |id: &Id| self.get(&resource, &id.namespace, &id.name, Projection::Metadata).await;
                try_join_all(ids(before).difference(&kept).map(get)).await?.into_iter().flatten().collect()
            }
            listed => listed?,
        };
        for part in &parts {
            let id = Id::of(&resource.api.group_kind(), part);
            if !kept.contains(&id) {
                write::delete_by_uid(self, &resource, &id, part["metadata"]["uid"].text()).await?;
            }
        }
        Ok(())
    }
}
