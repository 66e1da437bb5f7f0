//! The first requests to a cluster.

use std::sync::Arc;

use semver::Version;

use super::client::Cluster;
use super::credentials::Credentials;
use super::kubeconfig::{self, Endpoint, Options};
use super::transport::Transport;
use crate::diagnostic::{Finding, Result};
use crate::event::Events;

/// A client that has not spoken to its cluster yet.
pub struct Prepared(Cluster);

impl Prepared {
    /// Reads the kubeconfig.
    pub fn new(options: &Options, events: &Events) -> Result<Self> {
        let (config, endpoint) = kubeconfig::read(options)?;
        let credentials = Credentials::new(config, options.login_timeout, events.clone());
        let transport = Arc::new(Transport::new(credentials, options, events.clone()));
        let (version, apis) = (Version::new(0, 0, 0), Arc::default());
        Ok(Self(Cluster { transport, endpoint: Arc::new(endpoint), version, apis, priority: 0 }))
    }

    /// Gets credentials, which may prompt: call it before drawing progress.
    pub async fn log_in(self) -> Result<Self> {
        if let Err(cause) = self.0.transport.credentials.current().await {
            let finding = Finding::error(format!("cannot get credentials for {}: {cause}", self.endpoint()));
            let hint = "check this context's user in the kubeconfig, and log in again if it has a login";
            return Err(finding.hint(hint).failed());
        }
        Ok(self)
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
