//! The handle through which all requests go.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use semver::Version;

use super::kubeconfig::Endpoint;
use super::limiter::locked;
use super::reply::Reply;
use super::request::Request;
use super::transport::Transport;
use crate::api::ApiResult;
use crate::event::Events;
use crate::manifest::discovery::Discovery;

/// Cheap to clone. All clones share one bound on requests in flight.
#[derive(Clone)]
pub struct Cluster {
    pub(super) transport: Arc<Transport>,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) version: Version,
    pub(super) apis: Arc<Mutex<Arc<Discovery>>>,
    /// When requests queue, the higher goes first.
    pub(super) priority: u64,
}

impl Cluster {
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Without any vendor suffix.
    pub fn version(&self) -> Version {
        Version::new(self.version.major, self.version.minor, self.version.patch)
    }

    pub fn full_version(&self) -> Version {
        self.version.clone()
    }

    /// What the cluster served when it was last asked.
    pub fn apis(&self) -> Arc<Discovery> {
        locked(&self.apis).clone()
    }

    /// Whether the server takes writes at present, so that one which keeps failing has a cause of its own.
    pub fn is_well(&self) -> bool {
        self.transport.has_written_within(Duration::from_secs(5))
    }

    pub fn events(&self) -> &Events {
        &self.transport.events
    }

    pub fn with_priority(&self, priority: u64) -> Self {
        Self { priority, ..self.clone() }
    }

    pub(super) async fn send(&self, request: &Request) -> ApiResult<Reply> {
        self.transport.send(request, self.priority).await
    }
}
