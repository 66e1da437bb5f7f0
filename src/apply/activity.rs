//! What the run as a whole is doing, so that a waiter can tell whether anything might still help it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::manifest::Index;

/// For this long, something that runs and is not ready counts as on its way.
const WARM_UP: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Working,
    /// It may be warming up, or may be waiting for something broken.
    Unready,
    Troubled,
    /// It can go on only once something else has.
    Stalled,
}

pub struct Activity {
    active: HashMap<Index, (Status, Instant)>,
    moved_at: Instant,
    pub has_unseen_work: bool,
}

impl Activity {
    pub fn new() -> Self {
        Self { active: HashMap::new(), moved_at: Instant::now(), has_unseen_work: false }
    }

    pub fn set(&mut self, index: Index, status: Status) {
        if self.of(index) != Some(status) {
            self.active.insert(index, (status, Instant::now()));
        }
    }

    pub fn of(&self, index: Index) -> Option<Status> {
        self.active.get(&index).map(|(status, _)| *status)
    }

    pub fn end(&mut self, index: Index) {
        self.active.remove(&index);
    }

    /// Something was written or became ready.
    pub fn moved(&mut self) {
        self.moved_at = Instant::now();
    }

    pub fn moved_at(&self) -> Instant {
        self.moved_at
    }

    /// Whether anything but `asking` is on its way.
    pub fn is_busy(&self, asking: Index) -> bool {
        self.active.iter().any(|(index, (status, since))| {
            *index != asking
                && (*status == Status::Working || (*status == Status::Unready && since.elapsed() < WARM_UP))
        })
    }

    /// Whether all that is left has waited this long for something that will not come.
    pub fn is_stuck_for(&self, patience: Duration) -> bool {
        self.moved_at.elapsed() >= patience
            && self.active.values().all(|(status, since)| *status == Status::Stalled && since.elapsed() >= patience)
    }
}
