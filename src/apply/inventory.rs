//! The inventory while a run changes it.

use std::cell::{RefCell, RefMut};
use std::sync::Arc;

use futures::future::try_join_all;
use tokio::sync::Mutex;

use crate::api::ApiResult;
use crate::cluster::Cluster;
use crate::inventory::{Inventory, Rendering, State, StoredInventory};
use crate::manifest::Id;
use crate::plan::{Plan, ledger};

pub struct InventoryWriter {
    cluster: Cluster,
    current: RefCell<Inventory>,
    /// As it was last saved.
    stored: Mutex<StoredInventory>,
    /// By bundle: the renderings that the next save stores first.
    unstored: RefCell<Vec<(String, Arc<Rendering>)>>,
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
        let new = plan.renderings.iter().filter_map(|(bundle, new)| Some((bundle.clone(), new.clone()?)));
        Self { unstored: RefCell::new(new.collect()), ..Self::new(cluster, &plan.stored, ledger::widened(plan)) }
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
        let store = async |(bundle, rendering): (String, Arc<Rendering>)| {
            self.cluster.store_rendering(&stored.location, &rendering).await.map(|reference| (bundle, reference))
        };
        let references = try_join_all(self.unstored.take().into_iter().map(store)).await?;
        self.edit().renderings.extend(references);
        let current = self.current.borrow().clone();
        self.cluster.save_inventory(&mut stored, current).await
    }

    pub async fn saved(&self) -> StoredInventory {
        self.stored.lock().await.clone()
    }
}
