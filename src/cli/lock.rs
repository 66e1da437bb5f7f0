//! `lockstep lock` and `lockstep lock update`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::options::Output;
use super::{Context, input};
use crate::diagnostic::{Exit, Failure, Finding, Result, count};
use crate::resolve::changes::{self, Change};
use crate::resolve::update::{self, HeldBack, LockRequest, Resolution};
use crate::source::Sources;
use crate::workflow::{self, InputRequest, project};
use crate::{check, report};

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
        (true, None) => verify(arguments.stack, context).await,
        (true, Some(_)) => {
            Err(Finding::error("--check does not go with `update`").hint("run: lockstep lock --check").bad_input())
        }
        (false, _) => write(&arguments, context).await,
    }
}

/// Under `--check`, what would block a run means that the pins are out of date.
pub fn out_of_date(failure: Failure) -> Failure {
    if failure.exit == Exit::Blocked { Failure { exit: Exit::OutOfDate, ..failure } } else { failure }
}

async fn verify(stack: Option<PathBuf>, context: &Context) -> Result<Exit> {
    let opened =
        workflow::Input::new(InputRequest { stack, offline: context.global.offline, ..InputRequest::default() })?;
    input::in_time(context, opened.pinned(&context.events)).await.map_err(out_of_date)?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&json!({"result": "current"}))?,
        _ => report::print("The lock is up to date.\n")?,
    }
    Ok(Exit::Done)
}

async fn write(arguments: &Arguments, context: &Context) -> Result<Exit> {
    let project = project::open(arguments.stack.as_deref(), None)?;
    let sources = Sources::new(context.global.offline, &context.events);
    let moving: Option<&[String]> = arguments.action.as_ref().map(|Action::Update { bundles }| bundles.as_slice());
    let request = LockRequest { moving, skips_images: arguments.skip_images };
    let resolution: Resolution = input::in_time(context, update::resolve(&project, &request, &sources)).await?;
    let warnings: Vec<Finding> = check::verdict(resolution.warnings.clone(), &project.config.settings.allow)?;
    let changes: Vec<Change> = changes::list(&project, &resolution);
    // The lock comes last, so that no failure leaves it changed.
    if let Some(path) = &arguments.summary {
        let objects =
            input::in_time(context, async { Ok(changes::objects(&project, &resolution, &changes, &sources).await) })
                .await?;
        project::write(path, &report::summary::markdown(&changes, &objects, &resolution.held, &warnings))?;
    }
    let is_changed: bool = project.locked.as_ref() != Some(&resolution.lock);
    if is_changed {
        project::write(&project.config.lockfile, &resolution.lock.to_yaml()?)?;
    }
    context.progress.clear();
    warnings.iter().for_each(|warning| context.events.warn(warning.clone()));
    let path: String = project.config.lockfile.display().to_string();
    if context.global.output == Output::Json {
        let held: Vec<Value> = resolution
            .held
            .iter()
            .map(|HeldBack { bundle, version, reasons }| json!({"bundle": bundle, "version": version, "reasons": reasons}))
            .collect();
        let result: &str = if is_changed { "written" } else { "current" };
        report::print_json(
            &json!({"result": result, "lockfile": path, "changes": changes, "held": held, "findings": warnings}),
        )?;
        return Ok(Exit::Done);
    }
    let mut text: String = report::lock::text(&changes, &resolution.held);
    text += &if is_changed { format!("Wrote {path}.\n") } else { format!("{path} is unchanged.\n") };
    if let unpinned @ 1.. =
        resolution.lock.bundles.values().flat_map(|pin| &pin.images).filter(|image| image.unpinned).count()
    {
        text += &format!(
            "It has no digest for {}: run `{}` where the registries can be reached.\n",
            count(unpinned, "image"),
            project.config.command("lock")
        );
    }
    report::print(&text).map(|()| Exit::Done)
}
