//! `lockstep status`

use super::connection::{self, Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::inventory::{InventoryRef, Leads};
use crate::observe::{self, Located};
use crate::plan::status::{self, Report};

/// The stack's name, and a report for each of its objects.
pub async fn run(input: &InputRequest, connection: &Connection, context: &Context) -> Result<(String, Vec<Report>)> {
    let work = async {
        let (cluster, Identity { name, leads, .. }, location) = find(input, connection, context).await?;
        let observer = observe::start(&cluster, &location).await?;
        if !observer.snapshot().stored.exists() && !observer.snapshot().is_inventory_forbidden {
            return Err(not_installed(&cluster, &name, &leads).await);
        }
        let is_rehearsal = connection::is_sandbox(cluster.endpoint());
        Ok((name, observer.resolve(|snapshot| status::reports(snapshot, &input.only, is_rehearsal)).await?))
    };
    context.in_time(work).await
}

/// Connects, and finds an installed stack. It fails with exit 4 if there is none.
pub(super) async fn find(
    input: &InputRequest,
    connection: &Connection,
    context: &Context,
) -> Result<(Cluster, Identity, InventoryRef)> {
    let identity = connection.identify(input)?;
    let cluster = connection.prepare(identity.guard.as_deref(), &context.events).await?.connect().await?;
    match observe::locate(&cluster, &identity.name, &identity.leads).await? {
        Located::At(location) => Ok((cluster, identity, location)),
        Located::Absent => Err(not_installed(&cluster, &identity.name, &identity.leads).await),
        Located::Unseen(finding) => Err(Failure::new(Exit::OutOfDate, vec![finding])),
    }
}

pub(super) async fn not_installed(cluster: &Cluster, name: &str, leads: &Leads) -> Failure {
    let mut others = observe::visible_stacks(cluster, None, leads).await.map(|seen| seen.stacks).unwrap_or_default();
    others.retain(|other| leads.admits(&other.location));
    let hint = if others.is_empty() {
        "check --context and --state-namespace".into()
    } else {
        format!("installed here: {}", abridge(others.iter().map(|other| &other.location.name), 10))
    };
    let finding = Finding::error(format!("no stack named {name} is installed in {}", cluster.endpoint()));
    Failure::new(Exit::OutOfDate, vec![finding.hint(hint)])
}
