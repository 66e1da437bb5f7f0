//! Finds the stacks of a cluster, as far as the user may look, and a place for a new one's state.

use futures::future::join_all;
use serde_json::json;

use crate::api::{ApiError, ApiResult, Projection, Write};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result, abridge};
use crate::inventory::{self, Inventory, InventoryRef, Leads, Sighting};

/// The stacks that the user can see.
pub struct Visible {
    pub stacks: Vec<Sighting>,
    /// The namespaces that were searched. None if all were.
    pub searched: Option<Vec<String>>,
}

pub enum Located {
    At(InventoryRef),
    Absent,
    /// It is not in the namespaces that could be searched.
    Unseen(Finding),
}

/// All stacks, or those of one name. It takes one request where ConfigMaps may be listed in all namespaces, and else
/// one more for each likely namespace.
pub async fn visible_stacks(cluster: &Cluster, name: Option<&str>, leads: &Leads) -> ApiResult<Visible> {
    match cluster.inventories("", name).await {
        Err(error) if error.is(403) => {}
        listed => return Ok(Visible { stacks: listed?, searched: None }),
    }
    let likely = leads.likely(&cluster.endpoint().namespace);
    let answers = join_all(likely.iter().map(|namespace| cluster.inventories(namespace, name))).await;
    let (mut stacks, mut searched) = (Vec::new(), Vec::new());
    for (namespace, answer) in likely.into_iter().zip(answers) {
        if !answer.as_ref().is_err_and(|error| error.is(403)) {
            stacks.extend(answer?);
            searched.push(namespace.into());
        }
    }
    Ok(Visible { stacks, searched: Some(searched) })
}

/// Where a stack's state is. In the usual place, that takes one request.
pub async fn locate(cluster: &Cluster, name: &str, leads: &Leads) -> Result<Located> {
    let first = InventoryRef::new(name, leads.first())?;
    let unreadable = |error: ApiError| error.finding(&format!("cannot read the inventory of {name}")).failed();
    match cluster.get(&inventory::resource(), &first.namespace, &first.object_name(), Projection::Metadata).await {
        Ok(None) => {}
        Ok(Some(parent)) if Sighting::of(&parent).is_some_and(|there| !leads.is_sure_of(&there)) => {}
        Err(error) if error.is(403) && leads.required.is_none() => {}
        Err(error) if !error.is(403) => return Err(unreadable(error)),
        _ => return Ok(Located::At(first)),
    }
    let Visible { stacks, searched } = visible_stacks(cluster, Some(name), leads).await.map_err(unreadable)?;
    Ok(match (leads.pick(&stacks, &cluster.endpoint().namespace)?, searched) {
        (Some(location), _) => {
            let (found, preferred) = (&location.namespace, &first.namespace);
            if leads.preferred.is_some() && location != first {
                cluster
                    .events()
                    .notice(format!("The state of {name} is in {found}, not {preferred}, and stays there."));
            } else if leads.is_guess(&location) {
                cluster.events().notice(format!("The state of {name} is in {found}."));
            }
            if leads.is_guess(&location) && !leads.bundles.is_empty() {
                let objects = cluster.read_inventory(&location).await?.inventory.objects;
                let shares = objects.is_empty() || objects.values().any(|entry| leads.bundles.contains(&entry.bundle));
                leads.confirm(&location, shares, "bundle")?;
            }
            Located::At(location)
        }
        (None, Some(searched)) if leads.required.is_none() => {
            let finding = Finding::error(format!("cannot tell whether {name} is installed in {}", cluster.endpoint()));
            let note = match searched.is_empty() {
                true => format!(
                    "ConfigMaps may not be read in {}",
                    abridge(leads.likely(&cluster.endpoint().namespace), 10)
                ),
                false => {
                    format!("its state is not in {}, and other namespaces cannot be searched", abridge(searched, 10))
                }
            };
            let hint = match leads.namespaces.is_empty() {
                true => "name its namespace with -n, or that of its state with --state-namespace",
                false => "if you know where its state would be, say so with --state-namespace",
            };
            Located::Unseen(finding.note(note).hint(hint))
        }
        (None, _) => Located::Absent,
    })
}

/// Where a stack's state is, or else where it would go.
pub async fn locate_or_place(cluster: &Cluster, name: &str, leads: &Leads) -> Result<InventoryRef> {
    match locate(cluster, name, leads).await? {
        Located::At(location) => return Ok(location),
        Located::Unseen(Finding { notes, .. }) => {
            cluster.events().notice(format!("{name} is taken for a new stack: {}.", notes.join("; ")));
        }
        Located::Absent => {}
    }
    let location = place(cluster, name, leads).await?;
    if location.namespace != leads.first() {
        let (chosen, closed) = (&location.namespace, leads.first());
        cluster.events().notice(format!("The state of {name} goes to {chosen}, since {closed} does not take it."));
    }
    Ok(location)
}

/// The first place that takes both an inventory and a Lease. Failing that, the one that is nearest to it, for the
/// permission check to say what is missing there.
pub async fn place(cluster: &Cluster, name: &str, leads: &Leads) -> Result<InventoryRef> {
    let places = leads.places(&cluster.endpoint().namespace);
    let mut best = (0, InventoryRef::new(name, leads.first())?);
    for location in places.iter().filter(|_| places.len() > 1).filter_map(|place| InventoryRef::new(name, place).ok()) {
        let parent = inventory::encode(&location, &Inventory::default()).0;
        let metadata = json!({"namespace": location.namespace, "name": location.object_name()});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
        let writes =
            [Write::create(&inventory::resource(), &parent), Write::create(&inventory::lease_resource(), &lease)];
        // An access review would miss a namespace that admission closes.
        let tried = join_all(writes.iter().map(|write| cluster.dry_run(write))).await;
        let is_closed = |error: &ApiError| error.is(403) || error.is(404) || error.is_denial();
        let taken = tried.iter().filter(|result| !result.as_ref().is_err_and(is_closed)).count();
        if taken > best.0 {
            best = (taken, location);
        }
        if taken == writes.len() {
            break;
        }
    }
    Ok(best.1)
}
