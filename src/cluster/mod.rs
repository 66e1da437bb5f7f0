//! The connection to a cluster: requests, discovery, watches, and lockstep's own state there.

mod connect;
mod discovery;
mod error;
pub mod inventory;
pub mod lease;
mod limiter;
mod read;
mod request;
mod transport;
mod watch;
mod write;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use semver::Version;

use crate::diagnostic::Result;
use crate::event::Events;
use crate::manifest::apis::Apis;
pub use connect::{Endpoint, Options};
pub use error::{Error, Outcome};
pub use read::Query;
pub use request::Shape;
use transport::Transport;
pub use watch::Seen;
pub use write::{Apply, Written};

/// The field manager of everything that lockstep applies.
pub const MANAGER: &str = "lockstep";

/// Cheap to clone. All clones share one bound on requests in flight.
#[derive(Clone)]
pub struct Cluster {
    transport: Arc<Transport>,
    endpoint: Arc<Endpoint>,
    version: Version,
    apis: Arc<Mutex<Arc<Apis>>>,
    /// When requests queue, the higher goes first.
    priority: u64,
}

impl Cluster {
    /// Reads the kubeconfig and gets credentials, which may prompt: call it before drawing progress.
    pub async fn prepare(options: &Options, events: &Events) -> Result<Prepared> {
        let (client, endpoint): (kube::Client, Endpoint) = connect::client(options).await?;
        let transport = Arc::new(Transport::new(client, options.concurrency, events.clone()));
        let (version, apis) = (Version::new(0, 0, 0), Arc::default());
        Ok(Prepared(Self { transport, endpoint: Arc::new(endpoint), version, apis, priority: 0 }))
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Without any vendor suffix.
    pub fn version(&self) -> Version {
        self.version.clone()
    }

    /// What the cluster served when it was last asked.
    pub fn apis(&self) -> Arc<Apis> {
        locked(&self.apis).clone()
    }

    pub async fn refresh_apis(&self) -> Outcome<Arc<Apis>> {
        let apis: Arc<Apis> = Arc::new(self.discover().await?);
        *locked(&self.apis) = apis.clone();
        Ok(apis)
    }

    pub fn with_priority(&self, priority: u64) -> Self {
        Self { priority, ..self.clone() }
    }
}

/// A client that has not spoken to its cluster yet.
pub struct Prepared(Cluster);

impl Prepared {
    pub fn endpoint(&self) -> &Endpoint {
        &self.0.endpoint
    }

    pub async fn connect(self) -> Result<Cluster> {
        let Self(cluster) = self;
        match tokio::try_join!(cluster.read_version(), cluster.refresh_apis()) {
            Ok((version, _)) => Ok(Cluster { version, ..cluster }),
            Err(error) => Err(error.finding(&format!("cannot use {}", cluster.endpoint)).failed()),
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
