//! Retries what failed for a transient reason.

use std::time::Duration;

use crate::event::Events;
use crate::stack::redact;

const TRIES: u32 = 3;

pub enum Fault {
    /// A lost connection, a timeout, 429 or 5xx.
    Transient(String),
    Permanent(String),
}

/// The first success, or the last cause.
pub async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
    what: &str,
    events: &Events,
    attempt: impl Fn() -> F,
) -> Result<T, String> {
    let mut tries: u32 = 1;
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(Fault::Transient(cause)) if tries < TRIES => {
                events.detail(format!("trying {what} again: {}", redact::text(&cause)));
                tokio::time::sleep(Duration::from_millis(200) * tries * tries).await;
            }
            Err(Fault::Transient(cause) | Fault::Permanent(cause)) => return Err(cause),
        }
        tries += 1;
    }
}
