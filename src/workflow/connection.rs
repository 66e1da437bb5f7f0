//! Which cluster a command works on, and the guard that keeps a stack to its own context.

use std::cell::Ref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::context::Context;
use super::input::{Input, InputRequest};
use super::project;
use crate::cluster::{self, Cluster, Endpoint, Prepared};
use crate::diagnostic::{Exit, Failure, Finding, Result, Waiver};
use crate::event::Events;
use crate::inventory::{InventoryRef, Leads};
use crate::observe::{self, Observer};
use crate::plan::{Options, Plan};
use crate::render::{Destination, Reader, RenderContext, Staged};
use crate::sandbox::VARIABLE;
use crate::snapshot::{Query, Snapshot};
use crate::source::files;
use crate::stack::config::Config;

/// Goes before the stack file's `stateNamespace`.
const STATE_NAMESPACE: &str = "LOCKSTEP_STATE_NAMESPACE";

pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    /// From `--context`.
    pub context: Option<String>,
    /// From `--state-namespace`.
    pub state_namespace: Option<String>,
    /// The most requests in flight.
    pub concurrency: usize,
    /// From `--as` and `--as-group`.
    pub user: Option<String>,
    pub groups: Vec<String>,
    pub request_timeout: Option<Duration>,
    /// That of the whole run.
    pub timeout: Duration,
}

/// An installed stack, and what its stack file says of it, if that is at hand.
pub(super) struct Identity {
    pub name: String,
    pub leads: Leads,
    /// The stack's `context`.
    pub guard: Option<String>,
    /// With `--allow`.
    pub allow: Vec<Waiver>,
}

impl Connection {
    /// `guard` is the stack's own `context`.
    pub(super) async fn prepare(&self, guard: Option<&str>, events: &Events) -> Result<Prepared> {
        let prepare = |context: Option<&str>| {
            Prepared::new(&cluster::Options { context: context.map(Into::into), ..self.options() }, events)
        };
        // Inside `lockstep sandbox`, a stack that is bound to a real cluster can still be rehearsed.
        if guard.is_some()
            && self.context.is_none()
            && std::env::var_os(VARIABLE).is_some()
            && let Ok(current) = prepare(None)
            && is_sandbox(current.endpoint())
        {
            return current.log_in().await;
        }
        match (guard, self.context.as_deref()) {
            (Some(guard), Some(chosen)) if guard != chosen => {
                let finding =
                    Finding::error(format!("the stack is for the context `{guard}`, and --context names `{chosen}`"));
                Err(finding.hint("leave out --context, or change `context` in the stack file").bad_input())
            }
            (guard, chosen) => prepare(guard.or(chosen))?.log_in().await,
        }
    }

    /// For a sandbox of the run's own, which knows none of the real cluster's users.
    pub(super) fn prepare_sandbox(&self, kubeconfig: &Path, events: &Events) -> Result<Prepared> {
        let kubeconfig = Some(kubeconfig.into());
        Prepared::new(&cluster::Options { kubeconfig, user: None, groups: Vec::new(), ..self.options() }, events)
    }

    fn options(&self) -> cluster::Options {
        cluster::Options {
            kubeconfig: self.kubeconfig.clone(),
            context: None,
            user: self.user.clone(),
            groups: self.groups.clone(),
            concurrency: self.concurrency,
            request_timeout: self.request_timeout,
            login_timeout: self.timeout,
        }
    }

    /// `namespace` is that of `-n`.
    pub(super) fn leads(&self, config: Option<&Config>, namespace: Option<&str>) -> Leads {
        let variable = std::env::var(STATE_NAMESPACE).ok().filter(|name| !name.is_empty());
        let of_bundles = config.iter().flat_map(|config| &config.bundles).filter_map(|one| one.bundle(None).namespace);
        Leads {
            required: self.state_namespace.clone(),
            preferred: variable.or_else(|| config?.state_namespace.clone()),
            namespaces: of_bundles.chain(namespace.map(String::from)).collect(),
            bundles: config.iter().flat_map(|config| &config.bundles).map(|bundle| bundle.name.clone()).collect(),
        }
    }

    /// For a command that needs no manifest and no lock.
    pub(super) fn identify(&self, input: &InputRequest) -> Result<Identity> {
        let config = self.config_of(input)?;
        let leads = self.leads(config.as_ref(), input.namespace.as_deref());
        let (settings, guard) = config.map(|config| (config.settings, config.context)).unwrap_or_default();
        let name = stack_name(input.name.as_deref().or(settings.name.as_deref()), &leads)?;
        Ok(Identity { name, leads, guard, allow: settings.allow.into_iter().chain(input.waivers()).collect() })
    }

    fn config_of(&self, input: &InputRequest) -> Result<Option<Config>> {
        let (name, path) = (input.name.as_deref(), project::stack_file(input.stack.as_deref()));
        let read = || Config::parse(&path, &project::read_stack(&path)?, &files::read);
        if !input.files.is_empty() {
            return Ok(None);
        }
        if name.is_none() && input.stack.is_none() && path.symlink_metadata().is_err() {
            let finding = Finding::error(format!("there is no stack file {}", path.display()));
            return Err(finding
                .hint("name the installed stack with --name; `lockstep list` shows the names")
                .bad_input());
        }
        if name.is_none() || input.stack.is_some() {
            return read().map(Some);
        }
        // The name is enough, but a stack file here that has that name still guards against the wrong cluster.
        match path.symlink_metadata().is_ok().then(read) {
            Some(Ok(config)) if config.settings.name.as_deref() == name => Ok(Some(config)),
            Some(Err(mut failure)) if self.context.is_none() => {
                let finding =
                    Finding::error(format!("{} may bind this stack to a context, and cannot be read", path.display()));
                failure.findings.push(finding.hint("correct it, or name the cluster with --context"));
                Err(Failure::new(Exit::BadInput, failure.findings))
            }
            _ => Ok(None),
        }
    }
}

/// Refuses what can name no inventory, before any request.
pub(super) fn stack_name(name: Option<&str>, leads: &Leads) -> Result<String> {
    let unnamed = || {
        Finding::error("this install has no name")
            .hint("give it one with --name: later runs find its objects by that")
            .bad_input()
    };
    InventoryRef::new(name.ok_or_else(unnamed)?, leads.first()).map(|location| location.name)
}

/// Whether this is the cluster of an enclosing `lockstep sandbox`.
pub fn is_sandbox(endpoint: &Endpoint) -> bool {
    std::env::var(VARIABLE).is_ok_and(|server| server.trim_end_matches('/') == endpoint.server)
}

/// The input as `plan` and `install` take it for one cluster.
pub struct Target<'a> {
    input: &'a Input,
    context: &'a Context,
    leads: &'a Leads,
    pub staged: Staged<'a>,
    /// In a sandbox, where no operator acts.
    pub is_rehearsal: bool,
}

impl Reader for Observer {
    fn snapshot(&self) -> Ref<'_, Snapshot> {
        self.snapshot()
    }

    fn answer(&self, queries: Vec<Query>) -> LocalBoxFuture<'_, ()> {
        self.answer(queries).boxed_local()
    }
}

impl Target<'_> {
    /// Renders the charts for the cluster as `observer` finds it, and plans from that same state.
    pub async fn plan(&self, observer: &Observer, options: &Options) -> Result<Plan> {
        let destination = Destination { reader: observer, options, is_rehearsal: self.is_rehearsal };
        let rendered = self.input.complete(self.staged.for_target(&destination).boxed_local().await?, self.context);
        let plan = observe::plan(observer, &rendered, options).await?;
        let installed = &plan.stored.inventory.objects;
        let own = plan.objects().map(|(object, _)| object).chain(&plan.stack.omitted).map(|object| &object.id);
        let shares = own.filter(|id| !id.is_namespace()).any(|id| installed.contains_key(id));
        let shares = shares || installed.is_empty() || !options.is_named;
        self.leads.confirm(&plan.stored.location, shares, "object").map(|()| plan)
    }
}

/// Reads the input while `meanwhile` talks to the cluster. A fault in the input goes before any other.
pub async fn stage_beside<'a, T>(
    (input, leads): (&'a Input, &'a Leads),
    (context, rendering): (&'a Context, &'a RenderContext),
    is_own_sandbox: bool,
    connect: impl Future<Output = Result<Cluster>>,
    meanwhile: impl AsyncFnOnce(Cluster) -> Result<T>,
) -> Result<(Target<'a>, T)> {
    let other = async {
        let cluster = connect.await?;
        Ok((is_own_sandbox || is_sandbox(cluster.endpoint()), meanwhile(cluster).await?))
    };
    // `connect` is polled first, so what it announces does not depend on how soon the input fails.
    let (other, staged) =
        tokio::try_join!(other.map(Ok::<Result<_>, Failure>), input.stage(rendering, context).boxed_local())?;
    let (is_rehearsal, other) = other?;
    Ok((Target { input, context, leads, staged, is_rehearsal }, other))
}
