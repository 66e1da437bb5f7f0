//! `lockstep plan` and `lockstep diff`

use std::path::{Path, PathBuf};

use clap::Args;

use super::context::Context;
use super::options::{Connection, Input, Output, OwnershipFlags};
use super::{input, rollback};
use crate::diagnostic::{Exit, Result};
use crate::plan::Purpose;
use crate::report::plan::{Outcome, Preview};
use crate::report::{self, plan_markdown, plan_text};
use crate::workflow;

/// Show what install would do, by stage, and write nothing
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep plan\n  lockstep plan --check --name demo -f operator.yaml")]
pub struct Arguments {
    /// Exit with 4 if anything would change
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    ownership: OwnershipFlags,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
#[group(skip)]
#[command(
    about = "Show the plan with the fields that would change",
    after_help = "Examples:\n  lockstep diff\n  lockstep diff --from-lock old.lock -o markdown"
)]
pub struct DiffArguments {
    /// Compare with the stack as this lockfile pins it, and use no cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["files", "adopt", "delete_data"])]
    from_lock: Option<PathBuf>,
    /// Compare with an earlier copy of the stack, such as a checkout of main, and use no cluster
    #[arg(long, value_name = "PATH", conflicts_with_all = ["files", "adopt", "delete_data", "from_lock"])]
    from_stack: Option<PathBuf>,
    /// Show what a rollback to this revision would change
    #[arg(long, value_name = "N", conflicts_with_all = ["from_lock", "from_stack"])]
    revision: Option<u32>,
    #[command(flatten)]
    plan: Arguments,
}

pub async fn plan(arguments: Arguments, context: &Context) -> Result<Exit> {
    show(against_cluster(&arguments, false, context).await, &arguments, context)
}

pub async fn diff(
    DiffArguments { from_lock, from_stack, revision, plan }: DiffArguments,
    context: &Context,
) -> Result<Exit> {
    let preview = if from_lock.is_some() || from_stack.is_some() {
        let earlier =
            Input { stack: from_stack.into_iter().chain(plan.input.stack.clone()).collect(), ..plan.input.clone() };
        against_earlier(&plan.input, &earlier, from_lock.as_deref(), context).await
    } else if revision.is_some() {
        against_revision(revision, &plan, context).await
    } else {
        against_cluster(&plan, true, context).await
    };
    show(preview, &plan, context)
}

async fn against_cluster(arguments: &Arguments, with_diffs: bool, context: &Context) -> Result<Preview> {
    let options = input::plan_options(&arguments.input, &arguments.ownership, Purpose::Preview);
    let connection = input::connection(&arguments.connection, context);
    let plan = workflow::plan::run(&input::open(&arguments.input)?, options, &connection, &context.workflow()).await?;
    Ok(Preview::of_plan(&plan, with_diffs))
}

async fn against_revision(revision: Option<u32>, arguments: &Arguments, context: &Context) -> Result<Preview> {
    let request = rollback::request(revision, &arguments.input, &arguments.ownership, Purpose::Preview)?;
    let (input, connection) = (input::request(&arguments.input), input::connection(&arguments.connection, context));
    Ok(Preview::of_plan(&workflow::rollback::preview(&input, &request, &connection, &context.workflow()).await?, true))
}

async fn against_earlier(input: &Input, earlier: &Input, lock: Option<&Path>, context: &Context) -> Result<Preview> {
    let earlier = input::open(earlier)?;
    Ok(Preview::between(
        workflow::diff::run(&input::open(input)?, &earlier, lock, &context.workflow()).await?,
        &input.only,
    ))
}

fn show(preview: Result<Preview>, arguments: &Arguments, context: &Context) -> Result<Exit> {
    let output = context.global.output;
    if let (Err(failure), Output::Markdown) = (&preview, output)
        && failure.exit == Exit::Blocked
    {
        report::print(&plan_markdown::blocked(&failure.findings))?;
    }
    let preview = preview?;
    preview.findings.iter().for_each(|warning| context.events.warn(warning.clone()));
    match output {
        Output::Text => report::print(&plan_text::text(&preview, context.global.verbose > 0))?,
        Output::Json => report::print_json(&preview)?,
        Output::Markdown => report::print(&plan_markdown::markdown(&preview))?,
    }
    Ok(if arguments.check && preview.result == Outcome::OutOfDate { Exit::OutOfDate } else { Exit::Done })
}
