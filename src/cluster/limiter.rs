//! Bounds the requests in flight, lets the most urgent go first, and backs off while the server says 429.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct Limiter(Arc<Mutex<State>>);

struct State {
    most: usize,
    /// Halves on a 429, and grows by one for each window of successes.
    limit: usize,
    successes: usize,
    /// Counts the halvings, so that one burst of 429s halves only once.
    round: u64,
    in_flight: usize,
    arrivals: u64,
    waiting: BTreeMap<(Reverse<u64>, u64), oneshot::Sender<Slot>>,
}

pub struct Slot {
    limiter: Limiter,
    round: u64,
}

impl Limiter {
    pub fn new(most: usize) -> Self {
        let most = most.max(1);
        let state =
            State { most, limit: most, successes: 0, round: 0, in_flight: 0, arrivals: 0, waiting: BTreeMap::new() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub async fn acquire(&self, priority: u64) -> Option<Slot> {
        let (sender, receiver) = oneshot::channel();
        {
            let mut state = locked(&self.0);
            state.arrivals += 1;
            let key = (Reverse(priority), state.arrivals);
            state.waiting.insert(key, sender);
        }
        self.admit();
        receiver.await.ok()
    }

    fn admit(&self) {
        let mut admitted = Vec::new();
        let mut state = locked(&self.0);
        while state.in_flight < state.limit {
            let Some((_, sender)) = state.waiting.pop_first() else { break };
            if !sender.is_closed() {
                state.in_flight += 1;
                admitted.push((sender, Slot { limiter: self.clone(), round: state.round }));
            }
        }
        // A slot that nobody takes is dropped, which needs the lock.
        drop(state);
        admitted.into_iter().for_each(|(sender, slot)| drop(sender.send(slot)));
    }
}

impl Slot {
    pub fn report(&self, throttled: bool) {
        let mut state = locked(&self.limiter.0);
        if !throttled {
            state.successes += 1;
            if state.successes >= state.limit {
                (state.limit, state.successes) = (state.most.min(state.limit + 1), 0);
            }
        } else if state.round == self.round {
            (state.limit, state.successes, state.round) = (state.limit.div_ceil(2), 0, state.round + 1);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        locked(&self.limiter.0).in_flight -= 1;
        self.limiter.admit();
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, poll};

    use super::*;

    #[tokio::test]
    async fn the_most_urgent_goes_first() {
        let limiter = Limiter::new(1);
        let held = limiter.acquire(0).await;
        let (mut low, mut high) = (limiter.acquire(1).boxed(), limiter.acquire(9).boxed());
        assert!(poll!(&mut low).is_pending() && poll!(&mut high).is_pending());
        drop(held);
        assert!(poll!(&mut low).is_pending());
        drop(high.await);
        assert!(low.await.is_some());
    }

    #[tokio::test]
    async fn a_burst_of_429s_halves_the_limit_once_and_successes_restore_it() {
        let limiter = Limiter::new(8);
        let burst = futures::future::join_all((0..8).map(|_| limiter.acquire(0))).await;
        burst.into_iter().flatten().for_each(|slot| slot.report(true));
        assert_eq!(locked(&limiter.0).limit, 4);
        for _ in 0..50 {
            limiter.acquire(0).await.unwrap().report(false);
        }
        assert_eq!(locked(&limiter.0).limit, 8);
    }
}
