//! Retries what failed for a transient reason.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use crate::event::Events;
use crate::redact;

/// Three tries within a second.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_factor(4.0).with_max_times(2);

pub enum Fault {
    /// A lost connection, a timeout, 429 or 5xx.
    Transient(String),
    Permanent(String),
}

impl Fault {
    fn cause(&self) -> &str {
        let (Self::Transient(cause) | Self::Permanent(cause)) = self;
        cause
    }
}

/// The first success, or the last cause.
pub async fn retry<T, F: Future<Output = Result<T, Fault>>>(
    what: &str,
    events: &Events,
    attempt: impl Fn() -> F,
) -> Result<T, String> {
    attempt
        .retry(BACKOFF)
        .when(|fault| matches!(fault, Fault::Transient(_)))
        .notify(|fault, _| events.detail(format!("trying {what} again: {}", redact::text(fault.cause()))))
        .await
        .map_err(|fault| fault.cause().into())
}
