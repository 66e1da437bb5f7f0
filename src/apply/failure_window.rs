//! Operators try again, so a failure that one reports has to last before it ends a run.

use std::time::{Duration, Instant};

use super::activity::Status;
use super::run::Run;
use crate::diagnostic::Finding;
use crate::manifest::Index;

const LASTING: Duration = Duration::from_secs(30);
/// For the operator to notice what the rest of the run did last.
const CALM: Duration = Duration::from_secs(10);
/// An operator may report progress for a moment at each new try.
const RECOVERY: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct FailureWindow {
    /// When the failure was first and last seen.
    seen: Option<(Instant, Instant)>,
    busy_at: Option<Instant>,
}

impl FailureWindow {
    /// Called about once a second while the object reports a failure.
    pub fn check(&mut self, run: &Run<'_>, index: Index, reason: &str) -> Result<(), Finding> {
        run.set_status(index, Status::Troubled);
        run.set_moving(index, false);
        run.say(index, reason.into());
        let activity = run.activity.borrow();
        let busy_at = if activity.is_busy(index) { Instant::now() } else { activity.moved_at() };
        if self.has_lasted(busy_at, Instant::now()) { Err(run.failure(index, reason)) } else { Ok(()) }
    }

    /// Whether a failure was seen so lately that progress may be only another try.
    pub fn is_open(&self) -> bool {
        self.seen.is_some_and(|(_, last)| last.elapsed() < RECOVERY)
    }

    fn has_lasted(&mut self, busy_at: Instant, now: Instant) -> bool {
        let since = self.seen.filter(|(_, last)| now - *last < RECOVERY).map_or(now, |(since, _)| since);
        self.seen = Some((since, now));
        self.busy_at = self.busy_at.max(Some(busy_at));
        now - since >= LASTING && self.busy_at.is_some_and(|at| now - at >= CALM)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_must_last_through_retries_and_outlast_other_work() {
        // The second of each sighting, and the last one in which something else was at work.
        let ends = |sightings: &[(u64, u64)]| {
            let (mut window, began) = (FailureWindow::default(), Instant::now());
            let at = |second| began + Duration::from_secs(second);
            sightings.iter().find(|(now, busy)| window.has_lasted(at(*busy), at(*now))).map(|(now, _)| *now)
        };
        assert_eq!(ends(&[(0, 0), (15, 0), (29, 0), (30, 0)]), Some(30));
        assert_eq!(ends(&[(0, 0), (15, 0), (40, 0), (55, 0), (70, 0)]), Some(70));
        assert_eq!(ends(&[(0, 0), (15, 15), (30, 30), (39, 0), (40, 0)]), Some(40));
    }
}
