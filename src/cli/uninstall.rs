//! `lockstep uninstall`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Connection, Input, Output};
use super::user::Terminal;
use crate::diagnostic::{Exit, Finding, Result};
use crate::report::closing;
use crate::workflow;

/// Remove a stack in reverse dependency order; data stays unless --delete-data
#[derive(Args)]
#[command(mut_arg("files", |flag| flag.hide(true)), mut_arg("namespace", |flag| flag.help("The namespace that all of the stack is in")))]
#[command(
    after_help = "Examples:\n  lockstep uninstall --name demo\n  lockstep uninstall --delete-data --yes\n  lockstep uninstall --orphan --only database"
)]
pub struct Arguments {
    /// Also delete CRDs, Namespaces, claims, volumes and their owners, with all that is in them
    #[arg(long)]
    delete_data: bool,
    /// Delete nothing: forget the objects, remove lockstep's marks, and leave all running
    #[arg(long, conflicts_with = "delete_data")]
    orphan: bool,
    /// Delete without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let Arguments { delete_data, orphan, yes, input, connection } = arguments;
    if !input.files.is_empty() {
        let finding = Finding::error("uninstall takes no -f: it removes all that the stack installed");
        return Err(finding.hint("give --name alone; or --only BUNDLE to remove one bundle").bad_input());
    }
    let (connection, user) =
        (input::connection(&connection, context), Terminal { has_agreed: yes, is_quiet: context.global.quiet });
    let removal = workflow::uninstall::RemovalFlags { delete_data, orphans: orphan };
    let summary =
        workflow::uninstall::run(input::request(&input), removal, &connection, &user, &context.workflow()).await?;
    closing::show(&summary, closing::Verb::Uninstall, context.global.output == Output::Json)?;
    Ok(summary.exit())
}
