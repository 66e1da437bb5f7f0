//! Where manifests and images come from: files, git, HTTP, registries, the renderers, and the cache of them all.

pub mod address;
pub mod files;
pub mod http;
mod retry;

use crate::diagnostic::{Finding, Result};

/// Runs work that would hold up other tasks on a thread of its own.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.unwrap_or_else(|error| Err(Finding::error(format!("a task ended early: {error}")).failed()))
}
