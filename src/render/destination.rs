//! The cluster that a stack is rendered for. `render` reads it only through what `workflow` hands it.

use std::cell::Ref;

use futures::future::LocalBoxFuture;

use crate::plan::Options;
use crate::snapshot::{Asking, NotAsked, Query, Snapshot};

pub trait Reader {
    fn snapshot(&self) -> Ref<'_, Snapshot>;
    /// Adds the answers to the snapshot.
    fn answer(&self, queries: Vec<Query>) -> LocalBoxFuture<'_, ()>;
}

pub struct Destination<'a> {
    /// The plan is made from the same snapshot, so both see one state of the cluster.
    pub reader: &'a dyn Reader,
    pub options: &'a Options,
    /// In a sandbox, which stands in for the APIs that the stack assumes.
    pub is_rehearsal: bool,
}

impl Destination<'_> {
    pub(super) fn snapshot(&self) -> Ref<'_, Snapshot> {
        self.reader.snapshot()
    }

    pub(super) async fn ask<T>(&self, judge: impl Fn(&Snapshot) -> Asking<T>) -> T {
        loop {
            let judged = judge(&self.snapshot());
            match judged {
                Ok(result) => return result,
                Err(NotAsked(queries)) => self.reader.answer(queries).await,
            }
        }
    }
}
