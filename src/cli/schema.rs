//! `lockstep schema`

use clap::Args;

use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Print the JSON Schema of the stack file
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep schema > lockstep.schema.json")]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<Exit> {
    report::print(&workflow::schema::run()).map(|()| Exit::Done)
}
