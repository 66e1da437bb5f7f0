//! What a plan starts from: the inventory and its members, read while the manifests are still being parsed.

use futures::future::join_all;

use super::data::Held;
use super::survey::Survey;
use super::{backends, permissions};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result};
use crate::inventory::{InventoryRef, StoredInventory};
use crate::stack::Rendered;

pub struct Start {
    pub stored: StoredInventory,
    pub survey: Survey,
    pub is_administrator: bool,
    /// False if the stack had to be guessed, in which case nothing is pruned.
    pub is_named: bool,
    /// Webhooks to remove before anything else. The survey has them as absent.
    pub stranded: Vec<Held>,
    pub findings: Vec<Finding>,
}

impl Start {
    pub async fn read(cluster: &Cluster, home: &InventoryRef) -> Result<Self> {
        let (loaded, is_administrator): (Result<StoredInventory>, bool) =
            tokio::join!(cluster.read_inventory(home), permissions::is_administrator(cluster));
        let mut findings: Vec<Finding> = Vec::new();
        let stored: StoredInventory = match loaded {
            // The permission check names this with everything else that is missing.
            Err(_)
                if cluster
                    .may("get", "", "configmaps", &home.namespace, &home.object_name())
                    .await
                    .is_ok_and(|may| !may) =>
            {
                let message: String =
                    format!("the inventory in {} may not be read, so nothing is known of earlier runs", home.namespace);
                findings.push(
                    Finding::warning("unreadable", message).hint("ask for access, or choose another --state-namespace"),
                );
                StoredInventory::empty(home.clone())
            }
            other => other?,
        };
        let mut survey: Survey = Survey::of_members(cluster, &stored).await;
        let stranded: Vec<Held> = backends::stranded(cluster, &stored, &survey).await;
        stranded.iter().for_each(|held| survey.count_as_absent(&held.id));
        Ok(Self { stored, survey, is_administrator, is_named: true, stranded, findings })
    }

    /// For a preview with no name: starts from the stack that holds most of these objects, if any does.
    pub async fn guess(cluster: &Cluster, namespace: &str, rendered: &Rendered) -> Result<Self> {
        let unnamed: InventoryRef = InventoryRef::new("unnamed", namespace)?;
        let homes: Vec<InventoryRef> = cluster.inventories_in(namespace).await.unwrap_or_default();
        let stacks: Vec<StoredInventory> =
            join_all(homes.iter().map(|home| cluster.read_inventory(home))).await.into_iter().flatten().collect();
        let overlap = |stored: &StoredInventory| {
            let holds = |id: &crate::manifest::Id, namespace: &str| {
                let moved = |namespace: &str| crate::manifest::Id { namespace: namespace.into(), ..id.clone() };
                [id.clone(), moved(namespace), moved("")]
                    .iter()
                    .any(|id| stored.inventory.objects.get(id).is_some_and(|entry| !entry.shared))
            };
            let objects = rendered
                .bundles
                .iter()
                .flat_map(|(bundle, objects)| objects.iter().map(move |object| (bundle, object)));
            objects
                .filter(|(bundle, object)| {
                    holds(&object.id, bundle.namespace.as_deref().unwrap_or(&cluster.endpoint().namespace))
                })
                .count()
        };
        let best: Option<StoredInventory> = stacks
            .into_iter()
            .map(|stored| (overlap(&stored), stored))
            .filter(|(shared, _)| *shared > 0)
            .max_by_key(|(shared, _)| *shared)
            .map(|(_, stored)| stored);
        let stored: StoredInventory = best.unwrap_or_else(|| StoredInventory::empty(unnamed));
        let (survey, is_administrator): (Survey, bool) =
            tokio::join!(Survey::of_members(cluster, &stored), permissions::is_administrator(cluster));
        Ok(Self { stored, survey, is_administrator, is_named: false, stranded: Vec::new(), findings: Vec::new() })
    }
}
