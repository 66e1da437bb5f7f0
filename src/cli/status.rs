//! `lockstep status`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Connection, Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::plan::status::Report;
use crate::{report, workflow};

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
    let connection = input::connection(&connection, context);
    let (name, reports) = workflow::status::run(&input::request(&input), &connection, &context.workflow()).await?;
    match context.global.output {
        Output::Json => report::print_json(&report::status::json(&name, &reports))?,
        _ => report::print(&report::status::text(&name, &reports))?,
    }
    Ok(if reports.iter().all(Report::is_well) { Exit::Done } else { Exit::OutOfDate })
}
