//! Which cluster a command works on, and the guard that keeps a stack to its own context.

use std::path::{Path, PathBuf};

use futures::FutureExt;

use super::context::Context;
use super::input::{Input, InputRequest};
use super::project;
use crate::cluster::{self, Cluster, Endpoint, Prepared};
use crate::diagnostic::{Exit, Failure, Finding, Result, Waiver};
use crate::event::Events;
use crate::inventory::InventoryRef;
use crate::sandbox::VARIABLE;
use crate::source::files;
use crate::stack::Rendered;
use crate::stack::config::Config;

pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    /// From `--context`.
    pub context: Option<String>,
    /// Where the inventory and the Lease are kept.
    pub state_namespace: String,
    /// The most requests in flight.
    pub concurrency: usize,
}

/// An installed stack, and what its stack file says of it, if that is at hand.
pub(super) struct Identity {
    pub location: InventoryRef,
    /// The stack's `context`.
    pub guard: Option<String>,
    /// With `--allow`.
    pub allow: Vec<Waiver>,
}

impl Connection {
    /// `guard` is the stack's own `context`.
    pub(super) async fn prepare(&self, guard: Option<&str>, events: &Events) -> Result<Prepared> {
        let prepare =
            async |context: Option<&str>| self.prepare_with(self.kubeconfig.as_deref(), context, events).await;
        // Inside `lockstep sandbox`, a stack that is bound to a real cluster can still be rehearsed.
        if guard.is_some()
            && self.context.is_none()
            && std::env::var_os(VARIABLE).is_some()
            && let Ok(current) = prepare(None).await
            && is_sandbox(current.endpoint())
        {
            return Ok(current);
        }
        match (guard, self.context.as_deref()) {
            (Some(guard), Some(chosen)) if guard != chosen => {
                let finding =
                    Finding::error(format!("the stack is for the context `{guard}`, and --context names `{chosen}`"));
                Err(finding.hint("leave out --context, or change `context` in the stack file").bad_input())
            }
            (guard, chosen) => prepare(guard.or(chosen)).await,
        }
    }

    pub(super) async fn prepare_with(
        &self,
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        events: &Events,
    ) -> Result<Prepared> {
        let options = cluster::Options {
            kubeconfig: kubeconfig.map(Into::into),
            context: context.map(Into::into),
            concurrency: self.concurrency,
        };
        Prepared::new(&options, events).await
    }

    pub(super) fn location(&self, name: Option<&str>) -> Result<InventoryRef> {
        let unnamed = || {
            Finding::error("this install has no name")
                .hint("give it one with --name: later runs find its objects by that")
                .bad_input()
        };
        InventoryRef::new(name.ok_or_else(unnamed)?, &self.state_namespace)
    }

    /// For a command that needs no manifest and no lock.
    pub(super) fn identify(&self, input: &InputRequest) -> Result<Identity> {
        let (settings, guard) =
            self.config_of(input)?.map(|config| (config.settings, config.context)).unwrap_or_default();
        let location = self.location(input.name.as_deref().or(settings.name.as_deref()))?;
        Ok(Identity { location, guard, allow: settings.allow.into_iter().chain(input.waivers()).collect() })
    }

    fn config_of(&self, input: &InputRequest) -> Result<Option<Config>> {
        let (name, path) = (input.name.as_deref(), project::stack_file(input.stack.as_deref()));
        let read = || Config::parse(&path, &project::read_stack(&path)?, &files::read);
        if !input.files.is_empty() {
            return Ok(None);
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

/// Whether this is the cluster of an enclosing `lockstep sandbox`.
pub fn is_sandbox(endpoint: &Endpoint) -> bool {
    std::env::var(VARIABLE).is_ok_and(|server| server.trim_end_matches('/') == endpoint.server)
}

/// The input as `plan` and `install` take it for one cluster.
pub struct Target {
    pub rendered: Rendered,
    /// In a sandbox, where no operator acts.
    pub is_rehearsal: bool,
}

/// Renders the input while `meanwhile` talks to the cluster. A fault in the input goes before any other.
pub async fn render_beside<T>(
    input: &Input,
    context: &Context,
    is_own_sandbox: bool,
    connect: impl Future<Output = Result<Cluster>>,
    meanwhile: impl AsyncFnOnce(Cluster) -> Result<T>,
) -> Result<(Target, T)> {
    let meanwhile =
        async |cluster: Cluster| Ok((is_own_sandbox || is_sandbox(cluster.endpoint()), meanwhile(cluster).await?));
    let (other, mut rendered) = if input.wants_apis() {
        let cluster = connect.await?;
        let apis = cluster.apis();
        tokio::try_join!(meanwhile(cluster).map(Ok), input.for_target(Some(&apis), context))?
    } else {
        // `connect` is polled first, so what it announces does not depend on how soon the input fails.
        tokio::try_join!(async { meanwhile(connect.await?).await }.map(Ok), input.for_target(None, context))?
    };
    let (is_rehearsal, other) = other?;
    if is_rehearsal {
        rendered.stand_in_for_assumed_apis();
    }
    Ok((Target { rendered, is_rehearsal }, other))
}
