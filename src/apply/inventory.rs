//! The inventory while a run changes it.

use std::cell::{RefCell, RefMut};

use futures::future::join_all;
use tokio::sync::Mutex;

use crate::api::{ApiError, ApiResult};
use crate::cluster::Cluster;
use crate::inventory::{Inventory, Rendering, State, StoredInventory};
use crate::manifest::Id;
use crate::plan::{Plan, ledger};

pub struct InventoryWriter {
    cluster: Cluster,
    current: RefCell<Inventory>,
    /// As it was last saved.
    stored: Mutex<StoredInventory>,
    /// The renderings that the next save stores first: see [`Inventory::refer_to`].
    unstored: RefCell<Vec<(String, Rendering, bool)>>,
}

impl InventoryWriter {
    /// `intent` must be saved before anything else is written.
    pub fn new(cluster: &Cluster, stored: &StoredInventory, intent: Inventory) -> Self {
        Self {
            cluster: cluster.clone(),
            current: RefCell::new(intent),
            stored: Mutex::new(stored.clone()),
            unstored: RefCell::default(),
        }
    }

    pub fn for_install(cluster: &Cluster, plan: &Plan) -> Self {
        let unstored = RefCell::new(plan.recording.renderings(plan).collect());
        Self { unstored, ..Self::new(cluster, &plan.stored, ledger::widened(plan)) }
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
        let store = async |(bundle, rendering, is_same): (String, Rendering, bool)| {
            let reference = self.cluster.store_rendering(&stored.location, rendering).await?;
            self.edit().refer_to(&bundle, &reference, is_same);
            ApiResult::Ok(())
        };
        // All of them end before a failure is reported, so that none is written after the clean-up.
        if let Some(error) =
            join_all(self.unstored.take().into_iter().map(store)).await.into_iter().find_map(Result::err)
        {
            let unsaved = self.current.borrow().clone();
            let _ = self.cluster.sweep_renderings(&stored.location, &unsaved, &stored.inventory).await;
            return Err(ApiError { message: format!("its revision cannot be stored: {}", error.message), ..error });
        }
        let current = self.current.borrow().clone();
        self.cluster.save_inventory(&mut stored, current).await
    }

    pub async fn saved(&self) -> StoredInventory {
        self.stored.lock().await.clone()
    }
}
