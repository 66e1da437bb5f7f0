//! `lockstep lock` and `lockstep lock update`

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Finding, Result};
use crate::report;
use crate::workflow::lock::{self, SummaryFile};

/// Pin what is not pinned yet, and keep the other pins
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep lock\n  lockstep lock --check")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, global = true, value_name = "PATH")]
    stack: Option<PathBuf>,
    /// Write nothing, and exit 4 if the lock is missing or stale
    #[arg(long, conflicts_with = "summary")]
    check: bool,
    /// Ask no registry: images that have no digest yet are recorded as unpinned
    #[arg(long, global = true)]
    skip_images: bool,
    /// Write what changed to this file, as Markdown for a pull request
    #[arg(long, global = true, value_name = "FILE")]
    summary: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Action {
    /// Move pins to the newest versions that the stack allows
    #[command(
        after_help = "Examples:\n  lockstep lock update cert-manager\n  lockstep lock update --summary update.md"
    )]
    Update {
        /// The bundles to move [default: all]
        #[arg(value_name = "BUNDLE")]
        bundles: Vec<String>,
    },
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    match (arguments.check, &arguments.action) {
        (true, None) => check(arguments.stack, context).await,
        (true, Some(_)) => {
            Err(Finding::error("--check does not go with `update`").hint("run: lockstep lock --check").bad_input())
        }
        (false, _) => write(&arguments, context).await,
    }
}

async fn check(stack: Option<PathBuf>, context: &Context) -> Result<Exit> {
    lock::check(stack, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::lock::current_json())?,
        _ => report::print(report::lock::CURRENT)?,
    }
    Ok(Exit::Done)
}

async fn write(arguments: &Arguments, context: &Context) -> Result<Exit> {
    let options = lock::Options {
        stack: arguments.stack.as_deref(),
        moving: arguments.action.as_ref().map(|Action::Update { bundles }| bundles.as_slice()),
        skips_images: arguments.skip_images,
        summary: arguments.summary.as_deref().map(|path| SummaryFile { path, format: report::summary::markdown }),
    };
    let locked = lock::run(&options, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::lock::json(&locked))?,
        _ => report::print(&report::lock::text(&locked))?,
    }
    Ok(Exit::Done)
}
