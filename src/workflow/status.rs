//! `lockstep status`

use super::connection::{self, Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::inventory::Leads;
use crate::observe::{self, Located};
use crate::plan::status::{self, Report};

/// The stack's name, and a report for each of its objects.
pub async fn run(input: &InputRequest, connection: &Connection, context: &Context) -> Result<(String, Vec<Report>)> {
    let Identity { name, leads, guard, .. } = connection.identify(input)?;
    let work = async {
        let cluster = connection.prepare(guard.as_deref(), &context.events).await?.connect().await?;
        let location = match observe::locate(&cluster, &name, &leads).await? {
            Located::At(location) => location,
            Located::Absent => return Err(not_installed(&cluster, &name, &leads).await),
            Located::Unseen(finding) => return Err(Failure::new(Exit::OutOfDate, vec![finding])),
        };
        let observer = observe::start(&cluster, &location).await?;
        if !observer.snapshot().stored.exists() && !observer.snapshot().is_inventory_forbidden {
            return Err(not_installed(&cluster, &name, &leads).await);
        }
        let is_rehearsal = connection::is_sandbox(cluster.endpoint());
        observer.resolve(|snapshot| status::reports(snapshot, &input.only, is_rehearsal)).await
    };
    context.in_time(work).await.map(|reports| (name, reports))
}

async fn not_installed(cluster: &Cluster, name: &str, leads: &Leads) -> Failure {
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
