//! What all sources of a run share: whether they may fetch, and how much at once.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::diagnostic::{Finding, Result};
use crate::event::Events;

const MOST_REQUESTS: usize = 48;

#[derive(Clone)]
pub struct Network {
    pub offline: bool,
    pub events: Events,
    requests: Arc<Semaphore>,
}

impl Network {
    pub(super) fn new(offline: bool, events: &Events) -> Self {
        Self { offline, events: events.clone(), requests: Arc::new(Semaphore::new(MOST_REQUESTS)) }
    }

    /// Refuses under `--offline`. `what` is the thing that would be fetched.
    pub fn require_online(&self, what: &str) -> Result<()> {
        if !self.offline {
            return Ok(());
        }
        Err(Finding::error(format!("--offline forbids fetching {what}"))
            .hint("run once without --offline: what the lock pins is then kept in the cache")
            .outage())
    }

    /// A turn for one run of git. Requests over HTTP have their own.
    pub(super) async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.requests.acquire().await.ok()
    }
}
