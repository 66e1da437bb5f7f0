//! The person or the program that runs a command which changes a cluster: it agrees to losses, and it may interrupt.

use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};

use crate::apply::Stop;
use crate::diagnostic::Result;
use crate::plan::Item;

/// Resolves to the number of the first signal that asks the run to stop.
pub type Signals = Shared<LocalBoxFuture<'static, u8>>;

pub trait User {
    /// From now on, signals no longer end the process by themselves.
    fn signals(&self) -> Result<Signals>;

    /// Fails unless these may be deleted or replaced.
    async fn confirm(&self, losses: &[Item<'_>]) -> Result<()>;
}

/// Resolves when the run must stop.
pub type StopSignal = Shared<LocalBoxFuture<'static, Stop>>;

/// On a signal, or once `limit` has passed since `began`.
pub fn stop_signal(signals: &Signals, began: Instant, limit: Duration) -> StopSignal {
    let over = tokio::time::timeout_at((began + limit).into(), signals.clone());
    over.map(move |signal| signal.map_or(Stop::Timeout(limit), Stop::Signal)).boxed_local().shared()
}

pub async fn unless_stopped<T>(stop: &StopSignal, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! { done = work => done, stop = stop.clone() => Err(stop.failure()) }
}
