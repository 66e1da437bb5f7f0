//! `lockstep install`

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;

use super::options::{Input, Output, duration};
use super::session::{self, Connection, Licence};
use super::{Context, input};
use crate::cluster::{Cluster, Prepared};
use crate::diagnostic::{Exit, Failure, Finding, Place, Result};
use crate::install::summary::Stop;
use crate::install::watch::{self, Backoff};
use crate::install::{Confirm, Installed, Installer, Session, Stopper};
use crate::inventory::InventoryRef;
use crate::plan::{self, Purpose, SUPERSEDED};
use crate::report::{self, closing, html};
use crate::sandbox::{self, Sandbox};
use crate::stack::Rendered;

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
    /// Delete and replace without asking
    #[arg(short, long)]
    yes: bool,
    /// Keep running: wait for missing APIs, install, then repair drift; --timeout limits each run
    #[arg(long)]
    watch: bool,
    /// Write the graph page, with a timeline of the run and its critical path
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    licence: Licence,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let sandbox: RefCell<Option<Sandbox>> = RefCell::new(None);
    let result: Result<Exit> = install(&arguments, context, &sandbox).await;
    if let Some(sandbox) = sandbox.take() {
        sandbox.stop().await;
    }
    result
}

async fn install(arguments: &Arguments, context: &Context, sandbox: &RefCell<Option<Sandbox>>) -> Result<Exit> {
    let began: Instant = Instant::now();
    let opened = input::open(&arguments.input)?;
    let home: InventoryRef = arguments.connection.home(opened.name().or(arguments.sandbox.then_some("rehearsal")))?;
    if let Some(folder) = arguments
        .report
        .as_deref()
        .and_then(std::path::Path::parent)
        .filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir())
    {
        return Err(Finding::error(format!("there is no folder {} for the report", folder.display()))
            .hint("create it first")
            .bad_input());
    }
    // Before signals are caught and progress is drawn, since getting credentials may prompt.
    let prepared: Option<Result<Prepared>> = if arguments.sandbox {
        None
    } else {
        Some(arguments.connection.prepare(context, opened.context(), None).await)
    };
    let signals: Stopper = session::signals()?;
    let stop: Stopper = session::stopper(&signals, context.global.timeout);
    let connect = async {
        let prepared: Prepared = match prepared {
            Some(prepared) => prepared?,
            None => {
                let options = sandbox::Options {
                    pod_start: arguments.pod_start.unwrap_or_default(),
                    offline: context.global.offline,
                };
                let started: Sandbox = Sandbox::start(options, &context.events).await?;
                let kubeconfig: PathBuf = started.kubeconfig().into();
                sandbox.replace(Some(started));
                arguments.connection.prepare(context, None, Some(&kubeconfig)).await?
            }
        };
        context.events.notice(format!("Installing {} in {}", home.name, prepared.endpoint()));
        prepared.connect().await
    };
    let open = async |cluster: Cluster| Session::open(cluster, home.clone(), &context.events).await;
    let (mut rendered, mut session): (Rendered, Session) =
        session::unless_stopped(&stop, session::load_beside(&opened, context, connect, open)).await?;

    let options: plan::Options = arguments.licence.options(&arguments.input, Purpose::Install);
    let yes: bool = arguments.yes;
    let confirm: Confirm<'_> = &move |losses| session::confirm(losses, yes);
    let is_rehearsal: bool = arguments.sandbox || session::is_sandbox(session.cluster.endpoint());
    if is_rehearsal {
        rendered.stand_in_for_assumed_apis();
    }
    let installer =
        Installer { rendered: &rendered, options: &options, is_rehearsal, confirm, revision_guard: RefCell::default() };
    if arguments.watch {
        return keep_watch(arguments, context, &installer, &mut session, &signals).await;
    }
    show(&installer.install(&mut session, &stop).await?, arguments, context, began)
}

fn show(installed: &Installed, arguments: &Arguments, context: &Context, began: Instant) -> Result<Exit> {
    let Installed { plan, summary, timeline } = installed;
    closing::show(summary, closing::Verb::Install, began.elapsed(), context.global.output == Output::Json)?;
    if let Some(path) = &arguments.report {
        std::fs::write(path, html::page(&plan.stack, &plan.graph, Some(timeline))).map_err(|error| {
            Finding::error(format!("cannot write the report: {error}"))
                .at(Place::file(path.display().to_string()))
                .failed()
        })?;
    }
    Ok(summary.exit())
}

fn lacks_api(failure: &Failure) -> bool {
    failure.exit == Exit::Blocked
        && failure
            .findings
            .iter()
            .any(|finding| !finding.is_warning() && matches!(finding.check, Some("missing-api" | "requires")))
}

fn is_final(failure: &Failure) -> bool {
    matches!(failure.exit, Exit::Passed(_)) || failure.findings.iter().any(|finding| finding.check == Some(SUPERSEDED))
}

/// Ends on a signal, if another run changes the stack, or if the first run is blocked by what waiting cannot cure.
async fn keep_watch(
    arguments: &Arguments,
    context: &Context,
    installer: &Installer<'_>,
    session: &mut Session,
    signals: &Stopper,
) -> Result<Exit> {
    let mut backoff = Backoff::default();
    let (mut has_run, mut failures): (bool, u32) = (false, 0);
    let mut shown: Vec<Finding> = Vec::new();
    loop {
        let began: Instant = Instant::now();
        let outcome: Result<Installed> =
            installer.install(session, &session::stopper(signals, context.global.timeout)).await;
        let exit: Exit = match &outcome {
            Ok(installed) => show(installed, arguments, context, began)?,
            Err(failure) if is_final(failure) || !(has_run || lacks_api(failure)) => {
                return Err(failure.clone());
            }
            Err(failure) => failure.exit,
        };
        if matches!(exit, Exit::Passed(_)) {
            return Ok(exit);
        }
        let findings: Vec<Finding> = outcome.as_ref().err().map(|failure| failure.findings.clone()).unwrap_or_default();
        let is_news: bool = findings != shown;
        findings.iter().filter(|_| is_news).for_each(|finding| report::say(&report::finding::text(finding)));
        (shown, has_run, failures) =
            (findings, has_run || outcome.is_ok(), if exit == Exit::Done { 0 } else { failures + 1 });
        let wait = async {
            match &outcome {
                Ok(installed) if exit == Exit::Done => {
                    context.events.notice("Watching for drift.");
                    watch::await_drift(&session.cluster, &installed.plan, &mut backoff, &context.events).await;
                }
                Err(failure) if lacks_api(failure) => {
                    if is_news {
                        context.events.notice("Blocked until the cluster serves what is missing. Waiting for it.");
                    }
                    watch::await_new_api(&session.cluster).await;
                }
                _ => {
                    let pause: Duration = Duration::from_secs((1 << failures.min(9)).min(300));
                    context.events.notice(format!("Trying again in {}.", humantime::format_duration(pause)));
                    tokio::time::sleep(pause).await;
                }
            }
            // The next run reports a cluster that does not answer.
            let _ = session.refresh().await;
        };
        if let futures::future::Either::Right((Stop::Signal(_), _)) =
            futures::future::select(std::pin::pin!(wait), signals.clone()).await
        {
            return Ok(exit);
        }
    }
}
