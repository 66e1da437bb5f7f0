//! `lockstep install`

use std::cell::RefCell;
use std::time::Duration;

use futures::FutureExt;
use semver::Version;

use super::connection::{self, Connection};
use super::context::Context;
use super::input::Input;
use super::installer::{Installed, Installer};
use super::session::Session;
use super::user::{self, User};
use super::{install_watch, rollback};
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Result};
use crate::inventory::Leads;
use crate::observe;
use crate::plan::Options;
use crate::render::Secrets;
use crate::sandbox::{self, Sandbox};
use crate::tools::Kubernetes;

pub struct InstallRequest {
    pub options: Options,
    /// To rehearse in a sandbox: how long its pods take to become ready.
    pub sandbox_pod_start: Option<Duration>,
    /// From `--kubernetes`.
    pub sandbox_kubernetes: Option<Version>,
    pub watches: bool,
    pub rolls_back: bool,
    /// To rehearse an upgrade: what is installed first.
    pub earlier: Option<Input>,
}

/// `show` is given the result of each round.
pub async fn run(
    input: &Input,
    request: InstallRequest,
    connection: &Connection,
    user: &impl User,
    show: &impl Fn(&mut Installed) -> Result<()>,
    context: &Context,
) -> Result<Exit> {
    let (began, events) = (context.began, &context.events);
    // A new sandbox has none of the real cluster's namespaces.
    let leads = match request.sandbox_pod_start {
        Some(_) => Leads::default(),
        None => connection.leads(input.config(), input.namespace()),
    };
    let name = connection::stack_name(input.name().or(request.sandbox_pod_start.map(|_| "rehearsal")), &leads)?;
    // Before signals are caught and progress is drawn, since getting credentials may prompt.
    let mut prepared = match request.sandbox_pod_start {
        Some(_) => None,
        None => Some(connection.prepare(input.context(), events).await),
    };
    let signals = user.signals()?;
    let stop = user::stop_signal(&signals, began, context.timeout);
    let secrets = if request.sandbox_pod_start.is_some() { Secrets::WhereKnown } else { Secrets::Required };
    let (mut own_sandbox, rendering) = (None, &context.rendering().with(secrets));
    let of_stack = input.config().and_then(|config| config.settings.kubernetes.as_ref());
    let kubernetes = Kubernetes::of(request.sandbox_kubernetes.as_ref(), of_stack);
    let earlier = request.earlier.as_ref();
    let mut start = async |is_earlier: bool| {
        let input = earlier.filter(|_| is_earlier).unwrap_or(input);
        let connect = async {
            let prepared = match prepared.take() {
                Some(prepared) => prepared?,
                None => {
                    let options = sandbox::Options {
                        pod_start: request.sandbox_pod_start.unwrap_or_default(),
                        kubernetes: kubernetes.clone(),
                        offline: context.offline,
                    };
                    let started = match &mut own_sandbox {
                        Some(started) => started,
                        none => none.insert(Sandbox::start(options, events).await?),
                    };
                    connection.prepare_sandbox(started.kubeconfig(), events)?
                }
            };
            events.notice(format!("Installing {name} in {}", prepared.endpoint()));
            prepared.connect().await
        };
        let open = async |cluster: Cluster| {
            let location = observe::locate_or_place(&cluster, &name, &leads).await?;
            Session::open(cluster, location, events).await
        };
        let prepare = connection::stage_beside(
            (input, &leads),
            (context, rendering),
            request.sandbox_pod_start.is_some(),
            connect,
            open,
        );
        let (target, mut session) = user::unless_stopped(&stop, prepare).await?;
        session.folder = input.project().and_then(|project| project.config.path.parent()).map(Into::into);
        Result::Ok(Installer {
            session,
            target,
            options: request.options.clone(),
            rolls_back: request.rolls_back,
            user,
            revision_guard: RefCell::default(),
        })
    };
    let work = async {
        if earlier.is_some() {
            let mut outcome = async { start(true).await?.install(&stop, began).await }.await;
            if !outcome.as_ref().is_ok_and(|installed| installed.summary.exit() == Exit::Done) {
                events.notice("The earlier stack could not be installed, so the upgrade was not tried.");
                let installed = outcome.as_mut().map_err(|failure| failure.clone())?;
                return show(installed).map(|()| installed.summary.exit());
            }
            events.notice("The earlier stack is installed. The upgrade follows.");
        }
        let mut installer = start(false).await?;
        if request.watches {
            return install_watch::run(&mut installer, &signals, show, context).await;
        }
        let mut installed = installer.install(&stop, began).await?;
        if request.rolls_back {
            let (Installer { session, target, .. }, Installed { plan, summary, .. }) = (&mut installer, &installed);
            installed.rollback =
                rollback::after_failure(session, plan, summary, target.is_rehearsal, &signals, context)
                    .boxed_local()
                    .await;
        }
        show(&mut installed).map(|()| installed.summary.exit())
    };
    let result = work.await;
    if let Some(sandbox) = own_sandbox {
        sandbox.stop().await;
    }
    result
}
