//! `lockstep history`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Connection, Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Show the revisions of an installed stack
#[derive(Args)]
#[command(mut_arg("files", |flag| flag.hide(true)), mut_arg("only", |flag| flag.hide(true)), mut_arg("allow", |flag| flag.hide(true)))]
#[command(after_help = "Example:\n  lockstep history --name demo")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Arguments { input, connection }: Arguments, context: &Context) -> Result<Exit> {
    let connection = input::connection(&connection, context);
    let stored = workflow::history::run(&input::request(&input), &connection, &context.workflow()).await?;
    match context.global.output {
        Output::Json => report::print_json(&report::history::json(&stored))?,
        _ => report::print(&report::history::text(&stored))?,
    }
    Ok(Exit::Done)
}
