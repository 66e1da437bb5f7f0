//! What one read found.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{ApiError, ApiResult};
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Json};

#[derive(Clone)]
pub enum Observed<T> {
    Present(T),
    Absent,
    /// It could not be read, which does not make it absent.
    Unknown(ApiError),
}

impl<T> Observed<T> {
    pub fn of(result: ApiResult<Option<T>>) -> Self {
        result.map_or_else(Self::Unknown, |found| found.map_or(Self::Absent, Self::Present))
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Observed<U> {
        match self {
            Self::Present(found) => Observed::Present(change(found)),
            Self::Absent => Observed::Absent,
            Self::Unknown(error) => Observed::Unknown(error),
        }
    }

    pub fn error(&self) -> Option<&ApiError> {
        if let Self::Unknown(error) = self { Some(error) } else { None }
    }
}

impl Observed<Arc<Value>> {
    /// For a caller to which absent and unknown mean the same. A guard matches on all three instead.
    pub fn live(&self) -> Option<&Value> {
        if let Self::Present(live) = self { Some(live) } else { None }
    }
}

/// An object that is in the cluster.
#[derive(Clone)]
pub struct LiveObject {
    pub id: Id,
    pub resource: Resource,
    /// As the server returned it, which may be its metadata alone.
    pub live: Arc<Value>,
}

impl LiveObject {
    pub fn new(resource: &Resource, live: Arc<Value>) -> Self {
        Self { id: Id::of(&resource.api.group_kind(), &live), resource: resource.clone(), live }
    }

    pub fn uid(&self) -> &str {
        self.live["metadata"]["uid"].text()
    }
}

pub fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}
