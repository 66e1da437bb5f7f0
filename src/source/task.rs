//! Work that concurrent tasks share, or that would hold them up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::diagnostic::{Finding, Result};

/// Does each piece of work once, however many tasks ask for it at the same time.
pub struct Memo<K, V>(Mutex<BTreeMap<K, Arc<OnceCell<Result<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    pub async fn get(&self, key: K, work: impl Future<Output = Result<V>>) -> Result<V> {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| Box::pin(work)).await.clone()
    }
}

/// Runs work that would hold up other tasks on a thread of its own.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.unwrap_or_else(|error| Err(Finding::error(format!("a task ended early: {error}")).failed()))
}
