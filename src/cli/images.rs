//! `lockstep images`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// List the images of a stack, one a line, as the cluster will pull them
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep images\n  lockstep images --check\n  lockstep images --copy")]
pub struct Arguments {
    /// Ask the registries, and exit 4 if an image is gone
    #[arg(long)]
    check: bool,
    /// Copy each locked image to its place under `mirrors`
    #[arg(long, conflicts_with = "check")]
    copy: bool,
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    if arguments.copy {
        return copy(&arguments.input, context).await;
    }
    let images = workflow::images::run(&input::open(&arguments.input)?, arguments.check, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::images::json(&images))?,
        _ => report::print(&report::images::text(&images))?,
    }
    Ok(Exit::Done)
}

async fn copy(input: &Input, context: &Context) -> Result<Exit> {
    let images = workflow::image_copy::run(&input::open(input)?, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::images::json(&images))?,
        _ => report::print_success(&report::images::copied_text(&images))?,
    }
    Ok(Exit::Done)
}
