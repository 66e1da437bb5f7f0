//! `lockstep tools`

use clap::Args;
use semver::Version;

use super::context::Context;
use super::options::{Output, kubernetes};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Find or fetch the programs that lockstep runs, and print their paths
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep tools helm kustomize")]
pub struct Arguments {
    /// The programs [default: all]
    #[arg(value_name = "NAME", value_parser = workflow::tools::names())]
    tools: Vec<String>,
    /// The Kubernetes version of the two servers, such as 1.31
    #[arg(long, value_parser = kubernetes, value_name = "VERSION")]
    kubernetes: Option<Version>,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let found = workflow::tools::run(&arguments.tools, arguments.kubernetes.as_ref(), &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::tools::json(&found))?,
        _ => report::print(&report::tools::text(&found))?,
    }
    Ok(Exit::Done)
}
