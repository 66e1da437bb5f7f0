//! `lockstep check`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Run every check that needs no cluster, as if the cluster were empty
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lockstep check\n  lockstep check -f operator.yaml -f site/ --allow unpinned-image"
)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let (stack, warnings) = workflow::check::run(&input::open(&arguments.input)?, &context.workflow()).await?;
    match context.global.output {
        Output::Json => report::print_json(&report::check::json(&stack, &warnings))?,
        _ => report::print(&report::check::text(&stack, &warnings))?,
    }
    Ok(Exit::Done)
}
