//! `lockstep status`

use super::connection::{self, Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::inventory::InventoryRef;
use crate::observe;
use crate::plan::status::{self, Report};

/// The stack's name, and a report for each of its objects.
pub async fn run(input: &InputRequest, connection: &Connection, context: &Context) -> Result<(String, Vec<Report>)> {
    let Identity { location, guard, .. } = connection.identify(input)?;
    let work = async {
        let cluster = connection.prepare(guard.as_deref(), &context.events).await?.connect().await?;
        let observer = observe::start(&cluster, &location).await?;
        if !observer.snapshot().stored.exists() && !observer.snapshot().is_inventory_forbidden {
            return Err(not_installed(&cluster, &location).await);
        }
        let is_rehearsal = connection::is_sandbox(cluster.endpoint());
        observer.resolve(|snapshot| status::reports(snapshot, &input.only, is_rehearsal)).await
    };
    context.in_time(work).await.map(|reports| (location.name, reports))
}

async fn not_installed(cluster: &Cluster, location: &InventoryRef) -> Failure {
    let others = cluster.inventories_in(&location.namespace).await.unwrap_or_default();
    let hint = if others.is_empty() {
        "check --context and --state-namespace".into()
    } else {
        format!("installed here: {}", abridge(others.iter().map(|other| &other.name), 10))
    };
    let finding = Finding::error(format!("no stack named {} is installed in {}", location.name, cluster.endpoint()));
    Failure::new(Exit::OutOfDate, vec![finding.hint(hint)])
}
