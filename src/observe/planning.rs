//! The reads of a plan, in the order that lets most of them overlap.

use std::sync::Arc;

use futures::future::join_all;

use super::observer::Observer;
use super::secrets;
use super::stacks::visible_stacks;
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::inventory::{InventoryRef, Leads, StoredInventory};
use crate::plan::{self, Draft, Options, Plan};
use crate::snapshot::{self, Snapshot};
use crate::stack::Rendered;

/// Reads the inventory and lists its members. This needs no manifest, so it runs while they are being rendered.
pub async fn start(cluster: &Cluster, location: &InventoryRef) -> Result<Observer> {
    let observer = Observer::new(cluster, Arc::new(StoredInventory::empty(location.clone())));
    let (read, _) = tokio::join!(cluster.read_inventory(location), observer.resolve(Snapshot::is_administrator));
    match read {
        Ok(stored) => observer.snapshot.borrow_mut().stored = Arc::new(stored),
        // The permission check names this with everything else that is missing.
        Err(_)
            if cluster.may("get", "", "configmaps", &location.namespace, &location.object_name()).await
                == Ok(false) =>
        {
            observer.snapshot.borrow_mut().is_inventory_forbidden = true;
        }
        Err(failure) => return Err(failure),
    }
    secrets::declare_names(&observer.snapshot(), cluster.events());
    observer.resolve(plan::list_members).await;
    Ok(observer)
}

/// For a preview with no name: starts from the stack that holds most of these objects, if any does.
pub async fn guess(cluster: &Cluster, leads: &Leads, rendered: &Rendered) -> Result<Observer> {
    let unnamed = StoredInventory::empty(InventoryRef::new("unnamed", leads.first())?);
    let mut seen = visible_stacks(cluster, None, leads).await.map(|visible| visible.stacks).unwrap_or_default();
    seen.retain(|one| leads.admits(&one.location));
    let stacks = join_all(seen.iter().map(|one| cluster.read_inventory(&one.location))).await;
    let best = plan::likeliest_stack(stacks.into_iter().flatten(), rendered, &cluster.endpoint().namespace);
    let observer = Observer::new(cluster, Arc::new(best.unwrap_or(unnamed)));
    secrets::declare_names(&observer.snapshot(), cluster.events());
    observer.resolve(|snapshot| snapshot::both(plan::list_members(snapshot), snapshot.is_administrator())).await;
    Ok(observer)
}

/// Fails with exit 3 and every finding if any check blocks.
pub async fn plan(observer: &Observer, rendered: &Rendered, options: &Options) -> Result<Plan> {
    let assemble =
        async || observer.resolve(|snapshot| plan::assemble(rendered, snapshot, options)).await.map(Arc::new);
    let mut stack = assemble().await?;
    if let Some(rebuilt) = observer.resolve(|snapshot| plan::rebuild(&stack, snapshot)).await {
        observer
            .cluster
            .events()
            .notice("The stack's objects are there and its inventory is not, so that is rebuilt from them.");
        observer.snapshot.borrow_mut().stored = Arc::new(rebuilt);
        stack = assemble().await?;
    }
    let draft = observer.resolve(|snapshot| Draft::new(&stack, snapshot, options)).await?;
    // Each chain goes at its own pace, so one slow dry run holds up no other.
    let follow = async |chain| observer.resolve(|snapshot| draft.follow(&chain, snapshot)).await;
    join_all(draft.chains().into_iter().map(follow)).await;
    let plan = observer.resolve(|snapshot| plan::plan(&draft, snapshot)).await?;
    plan.items().iter().for_each(|item| observer.cluster.events().trace(item.decision()));
    Ok(plan)
}
