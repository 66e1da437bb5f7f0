//! A throwaway cluster: a real control plane on loopback, and a simulated node on which no container runs.

mod answer;
mod api;
mod authority;
mod backend;
mod controls;
mod inject;
mod node;
mod objects;
mod plane;
mod random;
mod reaper;
mod relay;
mod server;
mod view;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::diagnostic::{Failure, Finding, Result};
use crate::event::Events;
use crate::tools::{Kubernetes, Tool};
use api::Api;
use authority::Authority;
use plane::Plane;
use reaper::Reaper;
use server::Server;
use view::ClusterView;

/// Set for a command that runs in a sandbox, to the server's URL as the kubeconfig spells it.
pub const VARIABLE: &str = "LOCKSTEP_SANDBOX";

pub struct Options {
    /// How long a pod takes to become ready.
    pub pod_start: Duration,
    pub kubernetes: Kubernetes,
    pub offline: bool,
}

/// Ways to observe and slow a client, for tests and benchmarks.
#[derive(Default)]
pub struct Instruments {
    pub audit_log: Option<PathBuf>,
    pub round_trip: Duration,
}

/// Dropping it ends every process and removes every file.
pub struct Sandbox {
    kubeconfig: PathBuf,
    server: String,
    /// Before `reaper`, which is dropped later: no task may restart a server that the reaper has ended.
    tasks: JoinSet<()>,
    reaper: Reaper,
}

impl Sandbox {
    pub async fn start(options: Options, events: &Events) -> Result<Self> {
        Self::start_with(options, Instruments::default(), events).await
    }

    pub async fn start_with(options: Options, instruments: Instruments, events: &Events) -> Result<Self> {
        let find = |tool: Tool| options.kubernetes.find(tool, options.offline, events);
        let (etcd, api_server, controllers) =
            tokio::try_join!(find(Tool::Etcd), find(Tool::ApiServer), find(Tool::ControllerManager))?;
        let _task = events.task("starting a sandbox");
        let audit_log = instruments.audit_log.as_deref().map(create_audit_log).transpose()?;

        let reaper = Reaper::start().map_err(cannot_prepare)?;
        let mut tasks = JoinSet::new();
        let authority = Arc::new(Authority::new().map_err(cannot_prepare)?);
        let plane = Plane::prepare(reaper.home(), &authority, audit_log).map_err(cannot_prepare)?;
        let api = Api::new(plane.address(), &plane.own_token, &authority).map_err(cannot_prepare)?;
        let view: Arc<ClusterView> = Arc::default();
        let egress = plane.listen_for_egress().map_err(cannot_prepare)?;
        tasks.spawn(backend::serve(egress, api.clone(), view.clone(), authority.clone()));

        let mut etcd = Server::start(Tool::Etcd, etcd, plane.etcd_flags(), &reaper)?;
        etcd.until("opening its socket", async || plane.etcd_listens()).await?;
        let mut api_server = Server::start(Tool::ApiServer, api_server, plane.api_server_flags(), &reaper)?;
        tokio::select! {
            healthy = api_server.until("becoming healthy", async || api.get("/healthz").await.is_ok()) => healthy?,
            ended = etcd.ended() => return Err(ended.failed()),
        }
        let mut controllers = Server::start(Tool::ControllerManager, controllers, plane.controller_flags(), &reaper)?;
        for (path, object) in plane::first_objects().into_iter().chain(node::first_objects()) {
            api_server.until("taking its first objects", async || api.create(path, &object).await.is_ok()).await?;
        }
        tasks.spawn(node::run(api.clone(), view.clone(), options.pod_start, events.clone()));
        tasks.spawn(inject::run(api.clone(), view, authority.bundle()));
        api_server.until("becoming ready", async || api.get("/readyz").await.is_ok()).await?;
        // No pod can be created before the controllers have made its namespace's account.
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        controllers.until("starting its controllers", async || api.get(account).await.is_ok()).await?;

        let mut address = plane.address();
        if !instruments.round_trip.is_zero() {
            let listener = tokio::net::TcpListener::bind((address.ip(), 0)).await.map_err(cannot_prepare)?;
            address = listener.local_addr().map_err(cannot_prepare)?;
            tasks.spawn(relay::serve(listener, plane.address(), instruments.round_trip));
        }
        let kubeconfig = plane.write_user_kubeconfig(address, &authority).map_err(cannot_prepare)?;
        tasks.spawn(etcd.supervise(events.clone()));
        tasks.spawn(controllers.supervise(events.clone()));
        let events = events.clone();
        tasks.spawn(async move {
            // The plane holds the port for as long as the server may need it again.
            let _plane = plane;
            api_server.supervise(events).await;
        });
        Ok(Self { kubeconfig, server: plane::url(address), tasks, reaper })
    }

    /// Its user is bound to `cluster-admin`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The API server's URL, as in the kubeconfig.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// A private folder that is removed with the sandbox.
    pub fn home(&self) -> &Path {
        self.reaper.home()
    }

    /// Names a process that is to be ended if lockstep is killed. Call it with `None` once that process has ended.
    pub fn set_guest(&self, pid: Option<u32>) {
        self.reaper.set_guest(pid);
    }

    /// Returns when the servers have been killed and the files are gone.
    pub async fn stop(self) {
        let Self { mut tasks, reaper, .. } = self;
        tasks.shutdown().await;
        let _ = tokio::task::spawn_blocking(move || drop(reaper)).await;
    }
}

fn create_audit_log(file: &Path) -> Result<PathBuf> {
    std::fs::File::create(file).and_then(|_| std::path::absolute(file)).map_err(|error| {
        Finding::error(format!("cannot create the audit log {}: {error}", file.display()))
            .hint("give --audit-log a file in a folder that you can write to")
            .bad_input()
    })
}

fn cannot_prepare(error: io::Error) -> Failure {
    Finding::error(format!("cannot prepare a sandbox in {}: {error}", std::env::temp_dir().display()))
        .hint("a sandbox needs /bin/sh, a loopback interface, and a folder that it can write to, which TMPDIR names")
        .failed()
}
