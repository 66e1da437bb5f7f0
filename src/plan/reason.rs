//! Why an object changes, where its diff does not say.

use std::collections::BTreeSet;
use std::fmt;

use crate::api::ApiError;
use crate::diagnostic::abridge;
use crate::manifest::Id;
use crate::ssa::drift::Drift;
use crate::ssa::fields::Field;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Unreadable(ApiError),
    Deleted,
    Terminating,
    Drift(Drift),
    RunsAgain,
    Failed,
    /// A webhook configuration that is made again needs it.
    InjectsCa(Id),
    Immutable(Vec<String>),
    /// Says who made it.
    Adopted(String),
    /// Adoption drops these fields.
    DropsFields(BTreeSet<Field>),
    /// Adoption overwrites or drops these keys of a Secret.
    LosesValues(Vec<String>),
    NewPrivateKey,
    DeletesClaims(Vec<String>),
    /// A changed CRD loses these values of its objects.
    DropsStored(Vec<String>),
    PatchLeft,
    /// Of a live patch's target.
    NotThereYet,
    LastWrittenBy(String),
}

impl Reason {
    /// Whether the change destroys something, so that it needs consent as a deletion does.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::LosesValues(_) | Self::NewPrivateKey | Self::DeletesClaims(_) | Self::DropsStored(_))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(error) => write!(out, "its live state is unknown: {}", error.message),
            Self::Deleted => write!(out, "it was deleted"),
            Self::Terminating => write!(out, "it is being deleted, and is made again once it is gone"),
            Self::Drift(drift) => write!(out, "{drift}"),
            Self::RunsAgain => write!(out, "it runs again"),
            Self::Failed => write!(out, "it failed, and runs again"),
            Self::InjectsCa(configuration) => write!(out, "it is needed again, to give {configuration} its CA"),
            Self::Immutable(fields) => write!(out, "{} cannot be changed in place", fields.join(", ")),
            Self::Adopted(origin) => write!(out, "it is adopted, having been {origin}"),
            Self::DropsFields(fields) => write!(out, "it loses what the manifest lacks: {}", abridge(fields, 5)),
            Self::LosesValues(keys) => write!(out, "it loses its present values of {}", abridge(keys, 10)),
            Self::NewPrivateKey => {
                write!(out, "its private key is made anew, since a certificate of its chart is missing")
            }
            Self::DeletesClaims(names) => write!(out, "scaling it down deletes the claims {}", abridge(names, 6)),
            Self::DropsStored(notes) => write!(out, "its objects lose values: {}", abridge(notes, 3)),
            Self::PatchLeft => write!(out, "its live patch has left the stack"),
            Self::NotThereYet => write!(out, "it does not exist yet, and is waited for"),
            Self::LastWrittenBy(manager) => write!(out, "it was last written by {manager}"),
        }
    }
}
