//! `lockstep uninstall`

use std::time::Instant;

use clap::Args;

use super::Context;
use super::options::{Input, Output};
use super::session::{self, Connection};
use crate::cluster::Prepared;
use crate::diagnostic::{Exit, Finding, Result};
use crate::install::summary::Summary;
use crate::install::{self, Confirm, Session, Stopper};
use crate::inventory::InventoryRef;
use crate::plan::UninstallOptions;
use crate::report::closing;

/// Remove a stack in reverse dependency order; data stays unless --delete-data
#[derive(Args)]
#[command(mut_arg("files", |flag| flag.hide(true)), mut_arg("namespace", |flag| flag.hide(true)))]
#[command(after_help = "Examples:\n  lockstep uninstall --name demo\n  lockstep uninstall --delete-data --yes")]
pub struct Arguments {
    /// Also delete CRDs, Namespaces, claims, volumes and their owners, with all that is in them
    #[arg(long)]
    delete_data: bool,
    /// Delete without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let Arguments { delete_data, yes, input, connection } = arguments;
    if !input.files.is_empty() || input.namespace.is_some() {
        let finding: Finding =
            Finding::error("uninstall takes neither -f nor -n: it removes all that the stack installed");
        return Err(finding.hint("give --name alone; or --only BUNDLE to remove one bundle").bad_input());
    }
    let began: Instant = Instant::now();
    let (home, guard): (InventoryRef, Option<String>) = session::identify(&input, &connection, context)?;
    let prepared: Prepared = connection.prepare(context, guard.as_deref(), None).await?;
    context.events.notice(format!("Uninstalling {} from {}", home.name, prepared.endpoint()));
    let stop: Stopper = session::stopper(&session::signals()?, context.global.timeout);
    let open = async { Session::open(prepared.connect().await?, home, &context.events).await };
    let mut session: Session = session::unless_stopped(&stop, open).await?;
    let confirm: Confirm<'_> = &move |losses| session::confirm(losses, yes);
    let removing = UninstallOptions { only: input.only, delete_data, allow: input.allow };
    let summary: Summary = install::uninstall(&mut session, &removing, confirm, &stop).await?;
    closing::show(&summary, closing::Verb::Uninstall, began.elapsed(), context.global.output == Output::Json)?;
    Ok(summary.exit())
}
