//! `lockstep outdated`

use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Show each bundle's locked version, the newest that can be taken, and the newest of all
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep outdated\n  lockstep outdated cert-manager -o json")]
pub struct Arguments {
    /// The bundles to look at [default: all]
    #[arg(value_name = "BUNDLE")]
    bundles: Vec<String>,
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Option<PathBuf>,
    /// Ask no registry, and so judge no version by its images
    #[arg(long)]
    skip_images: bool,
}

pub async fn run(Arguments { bundles, stack, skip_images }: Arguments, context: &Context) -> Result<Exit> {
    let all = workflow::outdated::run(stack.as_deref(), &bundles, skip_images, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::outdated::json(&all))?,
        _ => report::print(&report::outdated::text(&all))?,
    }
    Ok(Exit::Done)
}
