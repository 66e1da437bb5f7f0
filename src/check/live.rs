//! What the checks know of a cluster. They ask questions, and `plan::facts` fetches the answers.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde_json::Value;

use crate::manifest::apis::Apis;
use crate::manifest::{Api, Id, Index, Json};

pub struct Live {
    pub apis: Apis,
    pub version: Version,
    /// The objects that this run creates or changes.
    pub writes: BTreeSet<Index>,
    /// The objects that each question found. None if the read was refused or failed, which proves nothing.
    pub answers: BTreeMap<Question, Option<Vec<Value>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Object(Id),
    /// As `Object`, but the metadata is enough.
    Metadata(Id),
    /// Every object of a kind, in all namespaces.
    All(Api),
    /// The EndpointSlices of a Service.
    Endpoints(Id),
}

#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    Found(&'a Value),
    Absent,
    Unknown,
}

impl Live {
    /// With no question answered yet.
    pub fn new(apis: Apis, version: Version, writes: BTreeSet<Index>) -> Self {
        Self { apis, version, writes, answers: BTreeMap::new() }
    }

    pub(super) fn answer(&self, question: &Question) -> Option<&[Value]> {
        self.answers.get(question)?.as_deref()
    }

    pub(super) fn object(&self, id: &Id) -> Lookup<'_> {
        let answer: Option<&[Value]> =
            self.answer(&Question::Object(id.clone())).or_else(|| self.answer(&Question::Metadata(id.clone())));
        answer.map_or(Lookup::Unknown, |found| found.first().map_or(Lookup::Absent, Lookup::Found))
    }

    pub(super) fn namespace(&self, name: &str) -> Lookup<'_> {
        match self.answer(&all_namespaces()) {
            Some(all) => {
                all.iter().find(|one| one["metadata"]["name"].text() == name).map_or(Lookup::Absent, Lookup::Found)
            }
            None => self.object(&Id::namespace(name)),
        }
    }

    /// What to ask next to learn of a Namespace: one list serves for all, unless it is forbidden.
    pub(super) fn namespace_question(&self, name: &str) -> Question {
        match self.answers.get(&all_namespaces()) {
            Some(None) => Question::Metadata(Id::namespace(name)),
            _ => all_namespaces(),
        }
    }
}

fn all_namespaces() -> Question {
    Question::All(Api::new("v1", "Namespace"))
}

/// Whether the run writes an object. On an empty cluster it writes them all.
pub fn is_written(live: Option<&Live>, index: Index) -> bool {
    live.is_none_or(|live| live.writes.contains(&index))
}
