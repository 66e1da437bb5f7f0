//! `lockstep remove`

use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Take a bundle out of the stack file, and keep its comments; it changes no cluster
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep remove cert-manager")]
pub struct Arguments {
    /// The bundle's name; several may be given
    #[arg(required = true, value_name = "BUNDLE")]
    bundles: Vec<String>,
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Option<PathBuf>,
}

pub fn run(Arguments { bundles, stack }: Arguments, context: &Context) -> Result<Exit> {
    let removed = workflow::remove::run(stack.as_deref(), &bundles)?;
    match context.global.output {
        Output::Json => report::print_json(&report::remove::json(&removed))?,
        _ => report::print_success(&report::remove::text(&removed))?,
    }
    Ok(Exit::Done)
}
