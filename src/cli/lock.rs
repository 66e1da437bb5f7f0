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
#[command(after_help = "Examples:\n  lockstep lock\n  lockstep lock --check\n  lockstep lock --stack prod --from dev")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, global = true, value_name = "PATH")]
    stack: Option<PathBuf>,
    /// Take the pins of this stack's lock, and nothing newer
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// With --from: the bundles to take [default: all]
    #[arg(value_name = "BUNDLE", requires = "from")]
    promoted: Vec<String>,
    /// Write nothing, and exit 4 if the lock is missing or stale, or if --from would change it
    #[arg(long, conflicts_with = "summary")]
    check: bool,
    /// Ask no registry: images that have no digest yet are recorded as unpinned
    #[arg(long, global = true)]
    skip_images: bool,
    /// Look images up at their `mirrors`, not at their own registries
    #[arg(long, global = true, conflicts_with = "skip_images")]
    use_mirrors: bool,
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
    let refuse = |flag: &str| Finding::error(format!("{flag} does not go with `update`"));
    match (arguments.check, &arguments.from, &arguments.action) {
        (_, Some(_), Some(_)) => Err(refuse("--from").hint("update that stack, and then promote from it").bad_input()),
        (true, _, Some(_)) => Err(refuse("--check").hint("run: lockstep lock --check").bad_input()),
        (true, None, None) => check(arguments.stack, context).await,
        _ => resolve(&arguments, context).await,
    }
}

async fn check(stack: Option<PathBuf>, context: &Context) -> Result<Exit> {
    lock::check(stack, &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::lock::current_json())?,
        _ => report::print_success(report::lock::CURRENT)?,
    }
    Ok(Exit::Done)
}

async fn resolve(arguments: &Arguments, context: &Context) -> Result<Exit> {
    let options = lock::Options {
        stack: arguments.stack.as_deref(),
        moving: arguments.action.as_ref().map(|Action::Update { bundles }| bundles.as_slice()),
        from: arguments.from.as_deref().map(|stack| (stack, arguments.promoted.as_slice())),
        is_check: arguments.check,
        skips_images: arguments.skip_images,
        uses_mirrors: arguments.use_mirrors,
        summary: arguments.summary.as_deref().map(|path| SummaryFile { path, format: report::summary::markdown }),
    };
    let locked = lock::run(&options, &context.workflow()).await?;
    let is_behind = locked.is_check && locked.has_changed;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::lock::json(&locked))?,
        _ if is_behind => report::print(&report::lock::text(&locked))?,
        _ => report::print_success(&report::lock::text(&locked))?,
    }
    Ok(if is_behind { Exit::OutOfDate } else { Exit::Done })
}
