//! The words in which a plan is reported.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    /// Delete, then create.
    Replace,
    /// Change someone else's object.
    Patch,
    Delete,
    /// Forget it, and leave it running without the stack's marks.
    Orphan,
    /// It has left the stack, and stays because it holds data.
    Keep,
    Unchanged,
}

impl Action {
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Keep | Self::Unchanged)
    }

    pub fn past(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Create => ("create", "created"),
            Self::Update => ("update", "updated"),
            Self::Replace => ("replace", "replaced"),
            Self::Patch => ("patch", "patched"),
            Self::Delete => ("delete", "deleted"),
            Self::Orphan => ("orphan", "orphaned"),
            Self::Keep => ("keep", "kept"),
            Self::Unchanged => ("unchanged", "unchanged"),
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.words().0)
    }
}

/// How far a new or changed object has been checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    /// By a dry run.
    Server,
    /// Against its kind's schema, the incoming one if the CRD is in the stack.
    Schema,
    Unchecked,
}
