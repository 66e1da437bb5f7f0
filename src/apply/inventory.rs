//! The inventory while a run changes it.

use std::cell::{RefCell, RefMut};

use tokio::sync::Mutex;

use crate::api::ApiResult;
use crate::cluster::Cluster;
use crate::inventory::{Inventory, State, StoredInventory};
use crate::manifest::Id;

pub struct InventoryWriter {
    cluster: Cluster,
    current: RefCell<Inventory>,
    /// As it was last saved.
    stored: Mutex<StoredInventory>,
}

impl InventoryWriter {
    /// `intent` must be saved before anything else is written.
    pub fn new(cluster: &Cluster, stored: &StoredInventory, intent: Inventory) -> Self {
        Self { cluster: cluster.clone(), current: RefCell::new(intent), stored: Mutex::new(stored.clone()) }
    }

    pub fn edit(&self) -> RefMut<'_, Inventory> {
        self.current.borrow_mut()
    }

    pub fn state_of(&self, id: &Id) -> Option<State> {
        self.current.borrow().objects.get(id).map(|entry| entry.state)
    }

    pub fn forget(&self, id: &Id) {
        self.edit().objects.remove(id);
    }

    pub async fn save(&self) -> ApiResult<()> {
        let mut stored = self.stored.lock().await;
        let current = self.current.borrow().clone();
        self.cluster.save_inventory(&mut stored, current).await
    }

    pub async fn saved(&self) -> StoredInventory {
        self.stored.lock().await.clone()
    }
}
