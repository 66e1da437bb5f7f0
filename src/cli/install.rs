//! `lockstep install`

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use semver::Version;

use super::context::Context;
use super::input;
use super::options::{Connection, Input, Output, OwnershipFlags, duration, kubernetes};
use super::user::Terminal;
use crate::diagnostic::{Exit, Finding, Result};
use crate::plan::Purpose;
use crate::report::closing;
use crate::workflow::install::InstallRequest;
use crate::workflow::{self, InputRequest, Installed};

/// Check, plan, apply in dependency order, wait until all is ready, and prune
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lockstep install --name demo -f operator.yaml -f site/\n  lockstep install --sandbox"
)]
pub struct Arguments {
    /// Rehearse in a throwaway cluster, and leave the real one alone
    #[arg(long)]
    sandbox: bool,
    /// How long a pod in the sandbox takes to become ready [default: 0s]
    #[arg(long, requires = "sandbox", value_parser = duration, value_name = "DURATION")]
    pod_start: Option<Duration>,
    /// The sandbox's Kubernetes version, such as 1.31 [default: the stack's]
    #[arg(long, requires = "sandbox", value_parser = kubernetes, value_name = "VERSION")]
    kubernetes: Option<Version>,
    /// Rehearse an upgrade: first install this earlier copy of the stack, such as a checkout of main
    #[arg(long, requires = "sandbox", conflicts_with = "files", value_name = "PATH")]
    from_stack: Option<PathBuf>,
    /// Delete and replace without asking
    #[arg(short, long)]
    yes: bool,
    /// Keep running: wait for missing APIs, install, then repair drift; --timeout limits each run
    #[arg(long)]
    watch: bool,
    /// If an upgrade fails, go back to the last good revision, and still exit with 1
    #[arg(long, conflicts_with = "watch")]
    rollback_on_failure: bool,
    /// How many revisions the cluster keeps [default: the stack's keepRevisions, or 10]
    #[arg(long, value_name = "N")]
    keep_revisions: Option<NonZeroU16>,
    /// Write the graph page, with a timeline of the run and its critical path
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    ownership: OwnershipFlags,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let input = workflow::Input::open(InputRequest {
        keep_revisions: arguments.keep_revisions,
        ..input::request(&arguments.input)
    })?;
    let folder = arguments.report.as_deref().and_then(Path::parent);
    if let Some(folder) = folder.filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        return Err(Finding::error(format!("there is no folder {} for the report", folder.display()))
            .hint("create it first")
            .bad_input());
    }
    let open_earlier =
        |path: &PathBuf| input::open(&Input { stack: vec![path.clone()], only: Vec::new(), ..arguments.input.clone() });
    let request = InstallRequest {
        options: input::plan_options(&arguments.input, &arguments.ownership, Purpose::Install),
        sandbox_pod_start: arguments.sandbox.then(|| arguments.pod_start.unwrap_or_default()),
        sandbox_kubernetes: arguments.kubernetes.clone(),
        watches: arguments.watch,
        rolls_back: arguments.rollback_on_failure,
        earlier: arguments.from_stack.as_ref().map(open_earlier).transpose()?,
    };
    let show = |installed: &mut Installed| {
        arguments.report.iter().for_each(|path| closing::write_page(path, installed));
        closing::show_install(installed, context.global.output == Output::Json)
    };
    let (connection, user) = (
        input::connection(&arguments.connection, context),
        Terminal { has_agreed: arguments.yes, is_quiet: context.global.quiet },
    );
    workflow::install::run(&input, request, &connection, &user, &show, &context.workflow()).await
}
