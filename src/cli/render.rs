//! `lockstep render`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Print the pinned manifests in dependency order, with the values of Secrets
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep render > rendered.yaml")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let (stack, graph) = workflow::render::run(&input::open(&arguments.input)?, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::manifests::print_json(&stack, &graph)?,
        _ => report::manifests::print_yaml(&stack, &graph)?,
    }
    Ok(Exit::Done)
}
