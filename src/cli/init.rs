//! `lockstep init`

use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Start a stack file, with a JSON Schema beside it for editors
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep init --name platform")]
pub struct Arguments {
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Option<PathBuf>,
    /// The name of the install [default: the folder's name]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

pub fn run(Arguments { stack, name }: Arguments, context: &Context) -> Result<Exit> {
    let created = workflow::init::run(stack, name)?;
    match context.global.output {
        Output::Json => report::print_json(&report::init::json(&created))?,
        _ => report::print_success(&report::init::text(&created))?,
    }
    Ok(Exit::Done)
}
