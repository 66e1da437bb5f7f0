//! What the checks know of a cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::api::{ApiError, Projection, Selector};
use crate::manifest::{Gvk, Id, Index};
use crate::snapshot::{Asking, Observed, Snapshot};

pub struct Live<'a> {
    pub snapshot: &'a Snapshot,
    /// The objects that this run creates or changes.
    pub writes: BTreeSet<Index>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Object(Id),
    /// As `Object`, but the metadata is enough.
    Metadata(Id),
    /// Every object of a kind, in all namespaces.
    All(Gvk),
    /// The EndpointSlices of a Service.
    Endpoints(Id),
}

impl<'a> Live<'a> {
    pub(super) fn ask(&self, question: &Question) -> Asking<()> {
        match question {
            Question::Object(id) => self.snapshot.object(id, "", Projection::Full).map(drop),
            Question::Metadata(id) => self.snapshot.object(id, "", Projection::Metadata).map(drop),
            Question::All(api) => self.list(api).map(drop),
            Question::Endpoints(service) => self.snapshot.endpoints(service).map(drop),
        }
    }

    fn list(&self, api: &Gvk) -> Asking<Option<&'a [Arc<Value>]>> {
        let Some(resource) = self.snapshot.apis.find(api) else { return Ok(None) };
        Ok(self.snapshot.list(resource, Selector::default(), Projection::Full)?.ok())
    }

    /// None if the read was refused or failed, which proves nothing.
    pub(super) fn all(&self, api: &Gvk) -> Option<&'a [Arc<Value>]> {
        self.list(api).ok()?
    }

    pub(super) fn endpoints(&self, service: &Id) -> Option<&'a [Arc<Value>]> {
        self.snapshot.endpoints(service).ok()?.ok()
    }

    pub(super) fn object(&self, id: &Id) -> Observed<&'a Value> {
        self.read(id, Projection::Full)
    }

    pub(super) fn metadata(&self, id: &Id) -> Observed<&'a Value> {
        self.read(id, Projection::Metadata)
    }

    pub(super) fn namespace(&self, name: &str) -> Observed<&'a Value> {
        self.metadata(&Id::namespace(name))
    }

    /// A check also runs to say what it wants to know, before it has its answers.
    fn read(&self, id: &Id, projection: Projection) -> Observed<&'a Value> {
        let found = self.snapshot.object(id, "", projection);
        found.unwrap_or_else(|_| Observed::Unknown(ApiError::other("it has not been read"))).map(|live| &**live)
    }
}

/// Whether the run writes an object. On an empty cluster it writes them all.
pub fn is_written(live: Option<&Live>, index: Index) -> bool {
    live.is_none_or(|live| live.writes.contains(&index))
}
