//! `lockstep catalog`

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// List the built-in bundles, or print one's definition
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep catalog\n  lockstep catalog cert-manager")]
pub struct Arguments {
    /// The bundle to print
    name: Option<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let catalog = workflow::catalog::run(arguments.name.as_deref())?;
    match context.global.output {
        Output::Json => report::print_json(&report::catalog::json(&catalog))?,
        _ => report::print(&report::catalog::text(&catalog))?,
    }
    Ok(Exit::Done)
}
