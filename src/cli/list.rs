//! `lockstep list`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Connection, Output};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Show the stacks that are installed in the cluster
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep list")]
pub struct Arguments {
    /// Only the stacks that have something in this namespace
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Arguments { namespace, connection }: Arguments, context: &Context) -> Result<Exit> {
    let connection = input::connection(&connection, context);
    let stacks = workflow::list::run(namespace.as_deref(), &connection, &context.workflow()).await?;
    match context.global.output {
        Output::Json => report::print_json(&report::history::stacks_json(&stacks))?,
        _ => report::print(&report::history::stacks_text(&stacks))?,
    }
    Ok(Exit::Done)
}
