//! `lockstep config`

use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Print the stack with all that it extends and uses, and the file that each value came from
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep config --stack prod")]
pub struct Arguments {
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let merged = workflow::config::run(arguments.stack, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&merged)?,
        _ => report::print(&report::config::text(&merged))?,
    }
    Ok(Exit::Done)
}
