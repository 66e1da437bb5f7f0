//! What every command is given.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::apply::Stop;
use crate::diagnostic::{Finding, Result, Waiver};
use crate::event::{Event, Events};
use crate::render::RenderContext;
use crate::source::Sources;

pub struct Context {
    pub offline: bool,
    pub vendor: Option<PathBuf>,
    pub began: Instant,
    /// The limit for the whole run, from when it began.
    pub timeout: Duration,
    pub events: Events,
}

impl Context {
    pub(super) fn sources(&self) -> Sources {
        Sources::new(self.offline, self.vendor.clone(), &self.events)
    }

    pub(super) fn rendering(&self) -> RenderContext {
        RenderContext::new(self.sources())
    }

    fn deadline(&self) -> tokio::time::Instant {
        (self.began + self.timeout).into()
    }

    /// Gives up on fetching and rendering at the timeout.
    pub(super) async fn fetch_in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.deadline(), work).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(self.timeout);
            Err(Finding::error(format!("the sources were not fetched and rendered within {limit}"))
                .hint("raise --timeout; what has been fetched is kept in the cache")
                .failed())
        })
    }

    /// Gives up on the work at the timeout.
    pub(super) async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.deadline(), work)
            .await
            .unwrap_or_else(|_| Err(Stop::Timeout(self.timeout).failure()))
    }

    /// From now on, no warning that these cover is shown.
    pub(super) fn waive(&self, allow: &[Waiver]) {
        self.events.emit(Event::Waivers(allow.to_vec()));
    }

    pub(super) fn warn(&self, warnings: &[Finding]) {
        warnings.iter().for_each(|warning| self.events.warn(warning.clone()));
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_later_phase_has_only_the_time_that_is_left() {
        let timeout = Duration::from_millis(20);
        let context =
            Context { offline: true, vendor: None, began: Instant::now(), timeout, events: Events::new(drop) };
        assert!(context.fetch_in_time(pending::<Result<()>>()).await.is_err());
        assert!(context.fetch_in_time(pending::<Result<()>>()).now_or_never().is_some());
        assert!(context.in_time(pending::<Result<()>>()).now_or_never().is_some());
    }
}
