//! What all importers give: one thing that another tool installs, in no tool's terms.

use std::collections::BTreeSet;

use serde_json::Value;

use super::source::Source;
use super::values::Layer;
use crate::diagnostic::{Check, Finding, Place};
use crate::manifest::Object;

#[derive(Default)]
pub struct Found {
    pub candidates: Vec<Candidate>,
    /// For each that cannot be imported at all.
    pub failures: Vec<Finding>,
    /// Settings for how the other tool goes about its work, which say nothing of what is installed.
    pub tool_settings: BTreeSet<String>,
}

pub struct Candidate {
    /// How messages name it, and how `needs` do.
    pub label: String,
    pub place: Option<Place>,
    pub name: String,
    pub namespace: Option<String>,
    pub is_enabled: bool,
    pub source: Source,
    pub content: Content,
    /// As the stack file has them.
    pub patches: Vec<Value>,
    pub ignore: Vec<Value>,
    pub needs: Vec<String>,
    pub warnings: Vec<Finding>,
}

/// What to make of a source. Which part counts depends on the files that are there.
#[derive(Default)]
pub struct Content {
    pub chart: Chart,
    /// What it is taken for if the source cannot be read: `helm`, `kustomize` or `manifests`.
    pub likeliest: &'static str,
    /// Whether it is that even if the files say otherwise.
    pub is_certain: bool,
    /// Whether the engine builds the kustomizations in the folders below, where the source has none at its top.
    pub builds_nested: bool,
    /// The commit that runs, if that is known.
    pub synced: String,
    /// Keys for a kustomization around the source's own.
    pub overlay: serde_json::Map<String, Value>,
    /// Of plain manifests: whether those in folders below are left out, and globs that choose among the files.
    pub is_flat: bool,
    pub include: String,
    pub exclude: String,
}

#[derive(Default)]
pub struct Chart {
    pub release: String,
    /// Each overrides those before it.
    pub layers: Vec<Layer>,
    /// Secret texts that the tool may have put into them.
    pub secrets: Vec<String>,
    /// What Helm made of them, if it has recorded that.
    pub installed: Option<Vec<Object>>,
    /// How to see the values that are secret.
    pub values_command: Option<String>,
}

impl Content {
    pub fn of_chart(chart: Chart) -> Self {
        Self { chart, likeliest: "helm", is_certain: true, ..Self::default() }
    }
}

impl Candidate {
    pub fn new(label: String, name: &str, namespace: &str, source: Source, content: Content) -> Self {
        Self {
            label,
            place: None,
            name: name.into(),
            namespace: Some(namespace.into()).filter(|_| !namespace.is_empty()),
            is_enabled: true,
            source,
            content,
            patches: Vec::new(),
            ignore: Vec::new(),
            needs: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn warn(&mut self, message: impl std::fmt::Display, hint: impl Into<String>) {
        let finding = Finding::warning(Check::NotImported, format!("{}: {message}", self.label)).hint(hint);
        self.warnings.push(Finding { place: self.place.clone(), ..finding });
    }
}
