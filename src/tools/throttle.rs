//! How many requests go out at once, and how fast to a host that has answered 429.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use url::Url;

use super::retry::Fault;
use crate::event::Events;

const MOST_REQUESTS: usize = 48;
/// How long a host may refuse everything.
const PATIENCE: Duration = Duration::from_secs(70);
const FIRST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(16);

/// By origin, those that have answered 429. Requests to one go one at a time, in the order in which they came.
static SLOWED: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Pace>>>> = Mutex::new(BTreeMap::new());

struct Pace {
    next: Instant,
    /// The time between requests, which doubles with each refusal and shrinks with each answer.
    gap: Duration,
    /// Since the last answer.
    first_refusal: Option<Instant>,
}

impl Pace {
    fn new(now: Instant) -> Self {
        Self { next: now, gap: Duration::ZERO, first_refusal: None }
    }

    /// `sent` is when the request went out. Those that were in flight together count as one.
    fn refused(&mut self, sent: Instant, now: Instant, retry_after: Option<Duration>) {
        if sent >= self.next || self.gap.is_zero() {
            self.gap = (self.gap * 2).clamp(FIRST_GAP, LONGEST_GAP);
        }
        self.first_refusal.get_or_insert(now);
        self.next = self.next.max(now + retry_after.unwrap_or_default().max(self.gap));
    }

    fn answered(&mut self, now: Instant) {
        self.gap = self.gap.min(FIRST_GAP * 8) * 7 / 8;
        (self.first_refusal, self.next) = (None, now + self.gap);
    }

    fn is_hopeless(&self, now: Instant) -> bool {
        self.next > now && self.first_refusal.is_some_and(|first| self.next - first > PATIENCE)
    }
}

/// Whether any host has answered 429 in this run.
pub fn has_met_limit() -> bool {
    !SLOWED.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
}

/// The first answer that is no 429. A request that waits for its host takes no turn from those to others.
pub(super) async fn send<F: Future<Output = Result<Response, Fault>>>(
    url: &Url,
    events: &Events,
    attempt: impl Fn() -> F,
) -> Result<Response, Fault> {
    static TURNS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(MOST_REQUESTS)));
    let (origin, slowed) =
        (url.origin().ascii_serialization(), || SLOWED.lock().unwrap_or_else(PoisonError::into_inner));
    loop {
        let known = slowed().get(&origin).cloned();
        let mut held = match known {
            Some(pace) => Some(pace.lock_owned().await),
            None => None,
        };
        if let Some(pace) = &held {
            if pace.is_hopeless(Instant::now()) {
                return Err(limited(&origin, pace.next - Instant::now()));
            }
            tokio::time::sleep_until(pace.next).await;
        }
        let turn = TURNS.clone().acquire_owned().await.ok();
        if held.is_none() && slowed().contains_key(&origin) {
            continue;
        }
        let (sent, mut response) = (Instant::now(), attempt().await?);
        if response.status() != StatusCode::TOO_MANY_REQUESTS {
            held.iter_mut().for_each(|pace| pace.answered(Instant::now()));
            // The turn lasts until the body has been read.
            response.extensions_mut().insert(Arc::new(turn));
            return Ok(response);
        }
        let asked =
            response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, Timestamp::now()));
        drop((response, turn));
        let first = || {
            events.notice(format!("{origin} limits requests, so they now go one at a time."));
            Arc::new(Pace::new(sent).into())
        };
        let mut pace = match held {
            Some(pace) => pace,
            None => {
                let pace = slowed().entry(origin.clone()).or_insert_with(first).clone();
                pace.lock_owned().await
            }
        };
        pace.refused(sent, Instant::now(), asked);
    }
}

fn limited(origin: &str, wait: Duration) -> Fault {
    let wait = humantime::format_duration(Duration::from_secs(wait.as_secs() + 1));
    Fault::Limited(format!("{origin} answers 429 Too Many Requests, and is not to be asked for another {wait}"))
}

/// Seconds or a date.
fn retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    let until = || DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now).try_into().ok();
    let wait = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until);
    wait.map(|wait| wait.min(Duration::from_secs(365 * 24 * 3600)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |text: &str| Some(retry_after(text, "2026-03-01T08:00:00Z".parse().unwrap())?.as_secs());
        assert_eq!(["3", "Sun, 01 Mar 2026 08:00:30 GMT"].map(seconds), [Some(3), Some(30)]);
        assert_eq!(["Sun, 01 Mar 2026 07:00:00 GMT", "-1", "soon", "NaN"].map(seconds), [None; 4]);
        assert_eq!(seconds("18000000000000000000"), Some(365 * 24 * 3600));
    }

    #[test]
    fn a_host_that_only_refuses_is_given_up_after_about_a_minute() {
        let start = Instant::now();
        let (mut pace, mut now, mut tries) = (Pace::new(start), start, 0);
        while !pace.is_hopeless(now) {
            now = pace.next;
            pace.refused(now, now, None);
            tries += 1;
        }
        assert_eq!((tries, (now - start).as_secs()), (10, 63));
        assert!(!pace.is_hopeless(pace.next));
    }

    #[test]
    fn refusals_in_flight_count_once_and_an_answer_renews_the_patience() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut pace = Pace::new(start);
        (0..40).for_each(|_| pace.refused(start, start, None));
        assert_eq!(pace.next - start, FIRST_GAP);
        for round in 1..10 {
            let now = start + second * 61 * round;
            pace.answered(now);
            pace.refused(pace.next, now + second, Some(second * 60));
            assert!(pace.next == now + second * 61 && !pace.is_hopeless(now));
        }
        pace.refused(start, start, Some(second * 3600));
        assert!(pace.is_hopeless(start));
    }
}
