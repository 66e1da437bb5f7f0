//! `lockstep vendor`

use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Write all locked sources to a folder, for an install with no network
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep vendor sources\n  lockstep install --offline --vendor sources")]
pub struct Arguments {
    /// The folder; what it holds already stays
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The stack file, or its folder; may be repeated [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Vec<PathBuf>,
}

pub async fn run(Arguments { folder, stack }: Arguments, context: &Context) -> Result<Exit> {
    let stacks = if stack.is_empty() { vec![None] } else { stack.into_iter().map(Some).collect() };
    let sources = workflow::vendor::run(&folder, stacks, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::vendor::json(&folder, &sources))?,
        _ => report::print_success(&report::vendor::text(&folder, &sources))?,
    }
    Ok(Exit::Done)
}
