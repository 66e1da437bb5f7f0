//! `lockstep tools`

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Find or fetch the programs that lockstep runs, and print their paths
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep tools helm kustomize")]
pub struct Arguments {
    /// The programs [default: all]
    #[arg(value_name = "NAME", value_parser = workflow::tools::names())]
    tools: Vec<String>,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let found = workflow::tools::run(&arguments.tools, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::tools::json(&found))?,
        _ => report::print(&report::tools::text(&found))?,
    }
    Ok(Exit::Done)
}
