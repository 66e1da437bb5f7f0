//! `lockstep status`

use clap::Args;
use serde_json::json;

use super::Context;
use super::options::{Input, Output};
use super::session::{self, Connection};
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::inventory::InventoryRef;
use crate::plan::status::Report;
use crate::{observe, plan, report};

/// Show the health and the drift of an installed stack; exit 4 if either is off
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep status --name demo")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Arguments { input, connection }: Arguments, context: &Context) -> Result<Exit> {
    let (home, guard): (InventoryRef, Option<String>) = session::identify(&input, &connection, context)?;
    let work = async {
        let cluster: Cluster = connection.prepare(context, guard.as_deref(), None).await?.connect().await?;
        let observer = observe::start(&cluster, &home).await?;
        if !observer.snapshot().stored.exists() && !observer.snapshot().is_inventory_forbidden {
            return Err(not_installed(&cluster, &home).await);
        }
        let is_rehearsal = session::is_sandbox(cluster.endpoint());
        observer.resolve(|snapshot| plan::status::reports(snapshot, &input.only, is_rehearsal)).await
    };
    let reports: Vec<Report> = session::in_time(context, work).await?;
    let is_well: bool = reports.iter().all(Report::is_well);
    if context.global.output == Output::Json {
        report::print_json(
            &json!({"result": if is_well { "healthy" } else { "out-of-date" }, "name": home.name, "objects": reports}),
        )?;
    } else {
        report::print(&report::status::text(&home.name, &reports))?;
    }
    Ok(if is_well { Exit::Done } else { Exit::OutOfDate })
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
