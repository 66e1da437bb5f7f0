//! The API server establishes CRDs one at a time. That slows its other writes, and they slow it. So while CRDs on the
//! critical path are being established, less urgent writes wait, and go in while that path's pods are starting. A CRD
//! also waits for the other writes of a more urgent path.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::manifest::Index;

/// How much shorter, in the graph's milliseconds, a chain must be to have time to spare: most of one pod's start.
const SLACK: u64 = 3000;
/// A write that takes longer than this is stuck, and must not hold up what does not need it.
const PATIENCE: Duration = Duration::from_secs(3);

/// A write, which for a CRD lasts until that is established. They sort by urgency.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// The length of the chain that starts with it.
    pub remaining: u64,
    pub index: Index,
    pub is_crd: bool,
}

#[derive(Default)]
pub struct CrdThrottle {
    crds: Writes,
    others: Writes,
    /// Counts the writes that have ended.
    ended: Cell<usize>,
}

#[derive(Default)]
struct Writes {
    under_way: RefCell<BTreeSet<Turn>>,
    longest: watch::Sender<u64>,
}

impl Writes {
    fn change(&self, change: impl FnOnce(&mut BTreeSet<Turn>) -> bool) -> bool {
        let mut under_way = self.under_way.borrow_mut();
        let is_changed = change(&mut under_way);
        let now = under_way.last().map_or(0, |turn| turn.remaining);
        self.longest.send_if_modified(|longest| std::mem::replace(longest, now) != now);
        is_changed
    }

    async fn until_clear_for(&self, turn: Turn) {
        // The sender outlives this wait.
        let _ = self.longest.subscribe().wait_for(|longest| *longest < turn.remaining + SLACK).await;
    }
}

impl CrdThrottle {
    fn writes(&self, turn: Turn) -> &Writes {
        if turn.is_crd { &self.crds } else { &self.others }
    }

    pub fn begin(&self, turn: Turn) {
        self.writes(turn).change(|under_way| under_way.insert(turn));
    }

    pub fn end(&self, turn: Turn) {
        let has_ended = self.writes(turn).change(|under_way| under_way.remove(&turn));
        self.ended.set(self.ended.get() + usize::from(has_ended));
    }

    pub async fn wait_for(&self, turn: Turn) {
        let clear = async || {
            if turn.is_crd {
                self.others.until_clear_for(turn).await;
            }
            self.crds.until_clear_for(turn).await;
        };
        loop {
            let ended = self.ended.get();
            if timeout(PATIENCE, clear()).await.is_ok() || self.ended.get() == ended {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, poll};

    use super::*;

    #[tokio::test]
    async fn a_write_with_time_to_spare_waits_if_it_or_the_urgent_one_is_a_crd() {
        for (is_urgent_crd, is_crd) in [(true, false), (true, true), (false, true), (false, false)] {
            let (throttle, urgent) =
                (CrdThrottle::default(), Turn { remaining: 10_000, index: 0, is_crd: is_urgent_crd });
            throttle.begin(urgent);
            let wait = |remaining| throttle.wait_for(Turn { remaining, index: 1, is_crd }).boxed_local();
            assert!(poll!(wait(9000)).is_ready());
            let mut spare = wait(20);
            assert_eq!(poll!(&mut spare).is_pending(), is_urgent_crd || is_crd);
            throttle.end(urgent);
            assert!(!(is_urgent_crd || is_crd) || poll!(&mut spare).is_ready());
        }
    }
}
