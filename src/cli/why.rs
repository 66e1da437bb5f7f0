//! `lockstep why`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::report::{self, order};
use crate::workflow;

/// Show what an object waits for and what waits for it, each with its reason
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep why Deployment/web/api -f manifests/")]
pub struct Arguments {
    /// Kind.group/namespace/name; parts may be left out while only one object fits
    object: String,
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let input = input::open(&arguments.input)?;
    let (stack, graph, index) = workflow::why::run(&input, &arguments.object, &context.workflow()).await?;
    match context.global.output {
        Output::Json => report::print_json(&order::why_json(&stack, &graph, index))?,
        _ => report::print(&order::why_text(&stack, &graph, index))?,
    }
    Ok(Exit::Done)
}
