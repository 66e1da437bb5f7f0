//! Retries what failed for a transient reason.

use std::io;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use crate::diagnostic::{Failure, Finding};
use crate::event::Events;
use crate::redact;

/// Three tries within a second.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_factor(4.0).with_max_times(2);

pub const NO_SPACE: &str = "free some space, or set LOCKSTEP_CACHE_DIR to a folder that you can write to";

pub enum Fault {
    /// A lost connection, a timeout or 5xx.
    Transient(String),
    /// A host has answered 429 for longer than is worth waiting.
    Limited(String),
    Denied(String),
    /// The answer could not be written to the cache.
    Storage(io::Error),
    Permanent(String),
}

impl Fault {
    pub fn cause(&self) -> String {
        match self {
            Self::Storage(error) => format!("cannot write to the cache: {error}"),
            Self::Transient(cause) | Self::Limited(cause) | Self::Denied(cause) | Self::Permanent(cause) => {
                redact::text(cause)
            }
        }
    }

    /// Of a request over HTTP.
    pub fn failure(&self, message: String) -> Failure {
        let finding = Finding::error(message).note(self.cause());
        let hint = match self {
            Self::Storage(_) => return finding.hint(NO_SPACE).failed(),
            Self::Limited(_) => "wait and run it again, or log in to that host, which tends to raise the limit",
            Self::Denied(_) => "check your credentials for this host",
            _ if self.cause().contains("invalid peer certificate") => {
                "for a private CA, name its certificate in SSL_CERT_FILE, or with `helm repo add --ca-file`"
            }
            _ => "check the address, your network and HTTPS_PROXY",
        };
        finding.hint(hint).outage()
    }
}

/// The first success, or the last fault.
pub async fn retry<T, F: Future<Output = Result<T, Fault>>>(
    what: &str,
    events: &Events,
    attempt: impl Fn() -> F,
) -> Result<T, Fault> {
    attempt
        .retry(BACKOFF)
        .when(|fault| matches!(fault, Fault::Transient(_)))
        .notify(|fault, _| events.detail(format!("trying {what} again: {}", fault.cause())))
        .await
}
