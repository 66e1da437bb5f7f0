//! The API server establishes CRDs one at a time, and more slowly while it takes other writes. So while CRDs on the
//! critical path are being established, less urgent writes wait, and go in while that path's pods are starting.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::manifest::Index;

/// How much shorter, in the graph's milliseconds, a chain must be to have time to spare: about one pod's start.
const SLACK: u64 = 4000;
/// A CRD that takes longer than this is stuck, and must not hold up what does not need it.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct CrdThrottle {
    /// The CRDs under way, each with the length of its remaining chain.
    establishing: RefCell<BTreeSet<(u64, Index)>>,
    longest: watch::Sender<u64>,
    /// Counts the CRDs that have ended.
    ended: Cell<usize>,
}

impl CrdThrottle {
    pub fn begin(&self, crd: Index, remaining: u64) {
        self.establishing.borrow_mut().insert((remaining, crd));
        self.publish();
    }

    pub fn end(&self, crd: Index, remaining: u64) {
        if self.establishing.borrow_mut().remove(&(remaining, crd)) {
            self.ended.set(self.ended.get() + 1);
            self.publish();
        }
    }

    fn publish(&self) {
        let now = self.establishing.borrow().last().map_or(0, |(remaining, _)| *remaining);
        self.longest.send_if_modified(|longest| std::mem::replace(longest, now) != now);
    }

    pub async fn wait_for_turn(&self, remaining: u64) {
        let mut longest = self.longest.subscribe();
        loop {
            let ended = self.ended.get();
            let is_clear = timeout(PATIENCE, longest.wait_for(|longest| *longest < remaining + SLACK)).await.is_ok();
            if is_clear || self.ended.get() == ended {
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
    async fn only_a_write_with_time_to_spare_waits_and_only_until_the_crd_is_through() {
        let throttle = CrdThrottle::default();
        throttle.begin(0, 10_000);
        assert!(poll!(throttle.wait_for_turn(9000).boxed_local()).is_ready());
        let mut spare = throttle.wait_for_turn(20).boxed_local();
        assert!(poll!(&mut spare).is_pending());
        throttle.end(0, 10_000);
        assert!(poll!(&mut spare).is_ready());
    }
}
