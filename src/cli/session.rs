//! From the flags to a cluster, and what the commands that use one share.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use clap::Args;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::options::{Global, Input};
use super::{Context, input};
use crate::cluster::{self, Cluster, Prepared};
use crate::diagnostic::{Exit, Failure, Finding, Result, count};
use crate::install::Stopper;
use crate::install::summary::Stop;
use crate::inventory::InventoryRef;
use crate::observe::{self, Observer};
use crate::plan::{self, Item, Plan, Purpose};
use crate::report::{self, closing};
use crate::sandbox;
use crate::source::files;
use crate::stack::Rendered;
use crate::stack::config::Config;
use crate::workflow::{self, project};

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// Where the inventory and the Lease are kept
    #[arg(long, default_value = "kube-system", value_name = "NAMESPACE")]
    pub state_namespace: String,
    /// The most requests in flight
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=512), value_name = "N")]
    pub concurrency: u16,
}

/// What a plan may do to objects that exist.
#[derive(Args, Clone)]
#[command(next_help_heading = "Existing objects")]
pub struct Licence {
    /// Take over objects that kubectl or Helm installed
    #[arg(long)]
    pub adopt: bool,
    /// Allow CRDs, Namespaces, claims, volumes and their owners to be deleted or replaced
    #[arg(long)]
    pub delete_data: bool,
}

impl Licence {
    pub fn options(&self, input: &Input, purpose: Purpose) -> plan::Options {
        plan::Options {
            purpose,
            is_named: true,
            only: input.only.clone(),
            adopt: self.adopt,
            delete_data: self.delete_data,
        }
    }
}

impl Connection {
    /// `guard` is the stack's own `context`. `sandbox` is a kubeconfig that goes before everything else.
    pub async fn prepare(&self, context: &Context, guard: Option<&str>, sandbox: Option<&Path>) -> Result<Prepared> {
        let Global { kubeconfig, context: chosen, .. } = &context.global;
        let prepare = async |kubeconfig: Option<&Path>, name: Option<&str>| {
            let options = cluster::Options {
                kubeconfig: kubeconfig.map(Into::into),
                context: name.map(Into::into),
                concurrency: self.concurrency.into(),
            };
            Prepared::new(&options, &context.events).await
        };
        if sandbox.is_some() {
            return prepare(sandbox, None).await;
        }
        // Inside `lockstep sandbox`, a stack that is bound to a real cluster can still be rehearsed.
        if guard.is_some() && chosen.is_none() && std::env::var_os(sandbox::VARIABLE).is_some() {
            let current: Option<Prepared> = prepare(kubeconfig.as_deref(), None).await.ok();
            if let Some(current) = current.filter(|current| is_sandbox(current.endpoint())) {
                return Ok(current);
            }
        }
        match (guard, chosen.as_deref()) {
            (Some(guard), Some(chosen)) if guard != chosen => {
                let finding: Finding =
                    Finding::error(format!("the stack is for the context `{guard}`, and --context names `{chosen}`"));
                Err(finding.hint("leave out --context, or change `context` in the stack file").bad_input())
            }
            (guard, chosen) => prepare(kubeconfig.as_deref(), guard.or(chosen)).await,
        }
    }

    pub fn home(&self, name: Option<&str>) -> Result<InventoryRef> {
        let unnamed = || {
            Finding::error("this install has no name")
                .hint("give it one with --name: later runs find its objects by that")
                .bad_input()
        };
        InventoryRef::new(name.ok_or_else(unnamed)?, &self.state_namespace)
    }
}

/// Whether this is the cluster of an enclosing `lockstep sandbox`.
pub fn is_sandbox(endpoint: &cluster::Endpoint) -> bool {
    std::env::var(sandbox::VARIABLE).is_ok_and(|server| server.trim_end_matches('/') == endpoint.server)
}

/// Reads the input while `meanwhile` talks to the cluster. A fault in the input goes before any other.
pub async fn load_beside<T>(
    opened: &workflow::Input,
    context: &Context,
    connect: impl Future<Output = Result<Cluster>>,
    meanwhile: impl AsyncFnOnce(Cluster) -> Result<T>,
) -> Result<(Rendered, T)> {
    let context = context.workflow();
    let (rendered, other): (Rendered, Result<T>) = if opened.wants_apis() {
        let cluster: Cluster = connect.await?;
        let apis = cluster.apis();
        tokio::try_join!(opened.for_target(Some(&apis), &context), meanwhile(cluster).map(Ok))?
    } else {
        tokio::try_join!(opened.for_target(None, &context), async { meanwhile(connect.await?).await }.map(Ok))?
    };
    Ok((rendered, other?))
}

/// The plan for `plan` and `diff`.
pub async fn preview(input: &Input, connection: &Connection, licence: &Licence, context: &Context) -> Result<Plan> {
    let opened = input::open(input)?;
    let home: Option<InventoryRef> = opened.name().map(|name| connection.home(Some(name))).transpose()?;
    let work = async {
        let connect = async { connection.prepare(context, opened.context(), None).await?.connect().await };
        let read = async |cluster: Cluster| {
            let start: Option<Observer> =
                if let Some(home) = &home { Some(observe::start(&cluster, home).await?) } else { None };
            Ok((cluster, start))
        };
        let (rendered, (cluster, start)): (Rendered, (Cluster, Option<Observer>)) =
            load_beside(&opened, context, connect, read).await?;
        context.events.notice(format!("Comparing with {}", cluster.endpoint()));
        let start = if let Some(start) = start {
            start
        } else {
            observe::guess(&cluster, &connection.state_namespace, &rendered).await?
        };
        observe::plan(
            &start,
            &rendered,
            &plan::Options { is_named: home.is_some(), ..licence.options(input, Purpose::Preview) },
        )
        .await
    };
    in_time(context, work).await
}

pub async fn in_time<T>(context: &Context, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(context.global.timeout, work)
        .await
        .unwrap_or_else(|_| Err(Stop::Timeout(context.global.timeout).failure()))
}

/// Resolves on Ctrl-C, or on SIGTERM. From now on those no longer end the process by themselves.
pub fn signals() -> Result<Stopper> {
    let listen = |kind: SignalKind| {
        signal(kind).map_err(|error| Finding::error(format!("cannot listen for signals: {error}")).failed())
    };
    let (mut interrupt, mut terminate): (Signal, Signal) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let received = async move {
        tokio::select! { _ = interrupt.recv() => Stop::Signal(2), _ = terminate.recv() => Stop::Signal(15) }
    };
    Ok(received.boxed_local().shared())
}

/// Resolves on a signal, or once `limit` has passed from now.
pub fn stopper(signals: &Stopper, limit: Duration) -> Stopper {
    let over = tokio::time::timeout(limit, signals.clone());
    over.map(move |stop| stop.unwrap_or(Stop::Timeout(limit))).boxed_local().shared()
}

pub async fn unless_stopped<T>(stop: &Stopper, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! { done = work => done, stop = stop.clone() => Err(stop.failure()) }
}

/// Shows what would be lost, and asks. With no terminal, only `--yes` lets the run go on.
pub fn confirm<'a>(losses: &'a [Item<'a>], yes: bool) -> LocalBoxFuture<'a, Result<()>> {
    let lines: Vec<String> = closing::losses(losses);
    let share: &str = if losses.iter().any(|item| item.is_lossy) { "all or part of " } else { "" };
    let refusal: Finding = Finding::blocked(
        "needs-confirmation",
        format!("this run would delete or replace {share}{}", count(losses.len(), "object")),
    );
    let asked = async move {
        let can_ask: bool = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        if !yes && !can_ask {
            return Err(Finding { notes: lines, ..refusal }
                .hint("there is no terminal to ask on: use --yes to agree")
                .blocks());
        }
        lines.iter().for_each(|line| report::say(&report::printable(&format!("  {line}"))));
        if yes {
            return Ok(());
        }
        report::say("Go on? [y/N]");
        let read = || {
            let mut line = String::new();
            std::io::stdin().read_line(&mut line).map(|_| line).unwrap_or_default()
        };
        match tokio::task::spawn_blocking(read).await.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(refusal.note("you did not agree").blocks()),
        }
    };
    asked.boxed_local()
}

/// The name and the context for a command that works from the inventory alone.
pub fn identify(input: &Input, connection: &Connection, context: &Context) -> Result<(InventoryRef, Option<String>)> {
    if !input.files.is_empty() {
        return Ok((connection.home(input.name.as_deref())?, None));
    }
    let (name, path) = (input.name.as_deref(), project::stack_file(input.stack.as_deref()));
    let read = || Config::parse(&path, &project::read_stack(&path)?, &files::read);
    if name.is_none() || input.stack.is_some() {
        let config = read()?;
        return Ok((connection.home(name.or(config.settings.name.as_deref()))?, config.context));
    }
    // The name is enough, but a stack file here that has that name still guards against the wrong cluster.
    let guard = match path.symlink_metadata().is_ok().then(read) {
        Some(Ok(config)) if config.settings.name.as_deref() == name => config.context,
        Some(Err(mut failure)) if context.global.context.is_none() => {
            let finding =
                Finding::error(format!("{} may bind this stack to a context, and cannot be read", path.display()));
            failure.findings.push(finding.hint("correct it, or name the cluster with --context"));
            return Err(Failure::new(Exit::BadInput, failure.findings));
        }
        _ => None,
    };
    Ok((connection.home(name)?, guard))
}
