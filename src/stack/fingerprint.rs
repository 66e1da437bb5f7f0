//! All that a chart's rendering for one cluster depends on. A stored rendering holds these types.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Finding;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fingerprint {
    /// A hash of the chart, its values, its patches and its pins. It covers secret values.
    pub inputs: String,
    /// A hash of the version and the APIs that the chart was told of.
    pub capabilities: String,
    pub is_upgrade: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<(Lookup, Option<String>)>,
    /// The APIs that the chart defines in the rendering that the lock knows.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub defines: BTreeSet<String>,
    /// They hold for as long as the rendering does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Finding>,
}

/// What a chart asked for. A fingerprint pairs it with a hash of the answer, or with None if there was no such object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    /// Empty for a kind that has none, and for a list of all of them.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
}

impl fmt::Display for Lookup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.api_version, &self.kind, &self.name].into_iter().filter(|part| !part.is_empty());
        write!(out, "{}", Vec::from_iter(parts.cloned()).join(" "))?;
        if self.namespace.is_empty() { Ok(()) } else { write!(out, " in {}", self.namespace) }
    }
}

/// How a bundle's objects came about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Novelty {
    /// They are its stored rendering.
    Stored,
    /// They were rendered now, and nothing shows that their inputs have changed.
    #[default]
    Same,
    /// They were rendered now, since their inputs have changed.
    New,
}
