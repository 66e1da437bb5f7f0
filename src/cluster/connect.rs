//! The first requests to a cluster.

use std::sync::Arc;

use semver::Version;

use super::client::Cluster;
use super::kubeconfig::{self, Endpoint, Options};
use super::transport::Transport;
use crate::diagnostic::Result;
use crate::event::Events;

/// A client that has not spoken to its cluster yet.
pub struct Prepared(Cluster);

impl Prepared {
    /// Reads the kubeconfig and gets credentials, which may prompt: call it before drawing progress.
    pub async fn new(options: &Options, events: &Events) -> Result<Self> {
        let (client, endpoint) = kubeconfig::client(options).await?;
        let transport = Arc::new(Transport::new(client, options.concurrency, events.clone()));
        let (version, apis) = (Version::new(0, 0, 0), Arc::default());
        Ok(Self(Cluster { transport, endpoint: Arc::new(endpoint), version, apis, priority: 0 }))
    }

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
