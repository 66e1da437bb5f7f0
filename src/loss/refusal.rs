//! Why an object may not be deleted.

use std::fmt;

use crate::api::ApiError;
use crate::diagnostic::abridge;
use crate::manifest::Id;

#[derive(Clone)]
pub enum Refusal {
    /// Names the keep mark, which no flag overrides.
    Marked(&'static str),
    /// Names the tool that has it now.
    TakenOver(&'static str),
    /// Says why it is data. `--delete-data` overrides this.
    Data(String),
    /// It would take along an object that must stay. Says why that must.
    Takes(Id, String),
    /// What would go with it, or what uses it, cannot be read.
    Unseen(ApiError),
    /// These pods use it.
    InUse(Vec<Id>),
    /// These pods use it, and are on their way out.
    UsedWhileEnding(Vec<Id>),
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Marked(mark) => write!(out, "it is marked {mark}"),
            Self::TakenOver(tool) => write!(out, "{tool} has taken it over"),
            Self::Data(reason) => write!(out, "{reason}"),
            Self::Takes(id, reason) => write!(out, "it would take {id} with it, which {reason}"),
            Self::Unseen(error) => write!(out, "what it holds or serves cannot be listed: {}", error.message),
            Self::InUse(pods) => write!(out, "{} uses it", abridge(pods, 3)),
            Self::UsedWhileEnding(pods) => write!(out, "{} uses it, and has not ended yet", abridge(pods, 3)),
        }
    }
}
