//! Follows one object that the run has applied.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::run::{AppliedObject, Run};
use crate::diagnostic::Finding;
use crate::manifest::Index;
use crate::observe::{ObjectState, Tracker, Update};
use crate::readiness;
use crate::snapshot::LiveObject;

pub struct Follower<'a> {
    run: &'a Run<'a>,
    index: Index,
    written: &'a LiveObject,
    /// An object that is ready at once costs no watch.
    tracker: Option<Tracker>,
}

impl<'a> Follower<'a> {
    pub fn new(run: &'a Run<'a>, index: Index, applied: &'a AppliedObject) -> Self {
        Self { run, index, written: &applied.object, tracker: None }
    }

    pub fn has_begun(&self) -> bool {
        self.tracker.is_some()
    }

    /// Its next state, or after `patience` the `last` one. None if it is gone and its end was not seen.
    pub async fn next(&mut self, last: &Arc<Value>, patience: Duration) -> Result<Option<ObjectState>, Finding> {
        let Self { run, index, written, .. } = *self;
        let tracker = match &mut self.tracker {
            Some(tracker) => tracker,
            none => none.insert(run.informers.track(&written.resource, &written.id).await),
        };
        match tracker.next(patience).await {
            Ok(Update::Seen(next)) if is_current(&written.live, &next.live) => {
                // A new timestamp in the status is no progress.
                let verdict = |live| readiness::judge(&written.id, live, run.plan.stack.ready_when(index));
                if verdict(&next.live) != verdict(last) {
                    run.set_moving(index, true);
                }
                Ok(Some(next))
            }
            Ok(Update::Missing) => Ok(None),
            Err(error) if !error.is_transient() => {
                Err(run.failure(index, &format!("it cannot be read: {}", error.message)))
            }
            _ => Ok(Some(ObjectState { live: last.clone(), is_deleted: false })),
        }
    }
}

/// An event about an earlier object of that name, or an earlier generation, must not say "ready".
pub fn is_current(written: &Value, seen: &Value) -> bool {
    let generation = |object: &Value| object["metadata"]["generation"].as_i64();
    seen["metadata"]["uid"] == written["metadata"]["uid"] && generation(seen) >= generation(written)
}
