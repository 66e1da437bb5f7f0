//! An edge: who waits for whom, until when, and why.

use serde::Serialize;

use crate::manifest::Index;

/// The moment of the prerequisite that is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    Applied,
    Ready,
}

impl std::fmt::Display for Wait {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(if *self == Self::Applied { "applied" } else { "ready" })
    }
}

/// The dry run that shows that the API server can reach a webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Probe {
    /// Of the object that waits.
    Object,
    /// Of a pod from its template.
    Pod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The prerequisite.
    pub from: Index,
    pub to: Index,
    pub wait: Wait,
    pub reason: &'static str,
    pub probe: Option<Probe>,
}

impl Edge {
    pub fn applied(from: Index, to: Index, reason: &'static str) -> Self {
        Self { from, to, wait: Wait::Applied, reason, probe: None }
    }

    pub fn ready(from: Index, to: Index, reason: &'static str) -> Self {
        Self { from, to, wait: Wait::Ready, reason, probe: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dropped {
    pub edge: Edge,
    /// Whether an edge in the other direction took its place.
    pub reversed: bool,
}
