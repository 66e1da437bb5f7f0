//! `lockstep status`

use clap::Args;
use serde_json::json;

use super::Context;
use super::options::{Input, Output};
use super::session::{self, Connection};
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Result};
use crate::install::status::{self, Report};
use crate::inventory::InventoryRef;
use crate::report;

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
        status::status(&cluster, &home, &input.only, session::is_sandbox(cluster.endpoint())).await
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
