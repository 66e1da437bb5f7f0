//! Why an object changes, where its diff does not say.

use std::collections::BTreeSet;
use std::fmt;

use crate::api::ApiError;
use crate::diagnostic::abridge;
use crate::loss::Loss;
use crate::manifest::{Id, Migration};
use crate::ssa::drift::Drift;
use crate::ssa::fields::Field;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Unreadable(ApiError),
    Deleted,
    Terminating,
    Drift(Drift),
    /// An unfinished run left it with no backend.
    Stranded,
    HookIsDue,
    /// A Job that has done its work once, and is no hook.
    RunsAgain,
    Failed,
    /// A webhook configuration that is made again needs it.
    InjectsCa(Id),
    Immutable(Vec<String>),
    /// Says who made it.
    Adopted(String),
    PinsDeferred,
    /// Adoption drops these fields.
    DropsFields(BTreeSet<Field>),
    /// The manifest cannot be applied beside these.
    Obstacles(Vec<Field>),
    Loses(Loss),
    NewPrivateKey,
    /// These fields get a random value that stands for no earlier one.
    NewRandomValues(Vec<String>),
    /// A changed CRD loses these values of its objects.
    DropsStored(Vec<String>),
    Migrates(Migration),
    PatchLeft,
    /// A StatefulSet is made again around its pods.
    KeepsPods,
    /// The pods that it keeps have the subdomain of its earlier `serviceName`.
    KeepsSubdomain,
    GrowsClaims(Vec<Id>),
    /// Of a live patch's target.
    NotThereYet,
    LastWrittenBy(String),
}

impl Reason {
    /// Whether the change destroys something, so that it needs consent as a deletion does.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::Loses(_) | Self::NewPrivateKey | Self::RunsAgain | Self::DropsStored(_))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(error) => write!(out, "its live state is unknown: {}", error.message),
            Self::Deleted => write!(out, "it was deleted"),
            Self::Terminating => write!(out, "it is being deleted, and is made again once it is gone"),
            Self::Drift(drift) => write!(out, "{drift}"),
            Self::Stranded => write!(out, "an unfinished run left it with no backend, so it is removed first"),
            Self::HookIsDue => write!(out, "it runs again"),
            Self::RunsAgain => write!(out, "it has run before, and runs again"),
            Self::Failed => write!(out, "it failed, and runs again"),
            Self::InjectsCa(configuration) => write!(out, "it is needed again, to give {configuration} its CA"),
            Self::Immutable(fields) => write!(out, "{} cannot be changed in place", fields.join(", ")),
            Self::Adopted(origin) => write!(out, "it is adopted, having been {origin}"),
            Self::PinsDeferred => {
                write!(out, "its images are pinned at its next change, so that no pod restarts for that")
            }
            Self::DropsFields(fields) => write!(out, "it loses what the manifest lacks: {}", abridge(fields, 5)),
            Self::Obstacles(fields) => write!(out, "it loses what the manifest excludes: {}", abridge(fields, 5)),
            Self::Loses(loss) => write!(out, "{loss}"),
            Self::NewPrivateKey => {
                write!(
                    out,
                    "its private key is made anew, since a certificate of its chart is missing, old or for other names"
                )
            }
            Self::NewRandomValues(fields) => write!(out, "it gets a new random value in {}", abridge(fields, 5)),
            Self::DropsStored(notes) => write!(out, "its objects lose values: {}", abridge(notes, 3)),
            Self::Migrates(migration) => write!(out, "{migration}"),
            Self::PatchLeft => write!(out, "its live patch has left the stack"),
            Self::KeepsPods => write!(out, "its pods keep running, and the new one takes them over"),
            Self::KeepsSubdomain => write!(out, "they get names under the new Service only when they restart"),
            Self::GrowsClaims(claims) => {
                write!(out, "its claims grow: {}", abridge(claims.iter().map(|id| &id.name), 6))
            }
            Self::NotThereYet => write!(out, "it does not exist yet, and is waited for"),
            Self::LastWrittenBy(manager) => write!(out, "it was last written by {manager}"),
        }
    }
}
