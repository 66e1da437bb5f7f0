//! What every command is given.

use std::time::Duration;

use crate::apply::Stop;
use crate::diagnostic::{Finding, Result};
use crate::event::Events;
use crate::render::RenderContext;
use crate::source::Sources;

pub struct Context {
    pub offline: bool,
    /// The limit for the whole run.
    pub timeout: Duration,
    pub events: Events,
}

impl Context {
    pub(super) fn sources(&self) -> Sources {
        Sources::new(self.offline, &self.events)
    }

    pub(super) fn rendering(&self) -> RenderContext {
        RenderContext::new(self.offline, &self.events)
    }

    /// Gives up on fetching and rendering at the timeout.
    pub(super) async fn fetch_in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(self.timeout);
            Err(Finding::error(format!("the sources were not fetched and rendered within {limit}"))
                .hint("raise --timeout; what has been fetched is kept in the cache")
                .failed())
        })
    }

    /// Gives up on the work at the timeout.
    pub(super) async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| Err(Stop::Timeout(self.timeout).failure()))
    }

    pub(super) fn warn(&self, warnings: &[Finding]) {
        warnings.iter().for_each(|warning| self.events.warn(warning.clone()));
    }
}
