//! The stable name of every finding. A released name never changes, since stack files hold it under `allow`.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// docs/checks.md describes each of them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    // Input
    ConflictingDefinitions,
    DuplicateKey,
    Cycle,
    DependsOn,
    UnusedRule,
    UnknownHook,
    ImplicitNamespace,
    EmptyFile,
    ReleaseRenamed,
    // APIs and prerequisites
    MissingApi,
    RemovedApi,
    UncertainApi,
    UndeclaredApi,
    NamedApi,
    MissingNamespace,
    MissingReference,
    Requires,
    SkippedMinor,
    // Wiring
    MissingService,
    ServicePort,
    ServiceSelector,
    TargetPort,
    WebhookDeadlock,
    DeadWebhook,
    // Content
    UnknownField,
    WrongType,
    MissingField,
    InvalidValue,
    DuplicateEntry,
    TooLarge,
    Ciphertext,
    // CRD upgrades
    CrdStoredVersion,
    CrdScope,
    CrdFieldInUse,
    CrdDowngrade,
    CrdTightened,
    CrdStorageMoves,
    // Things that float
    UnpinnedImage,
    FloatingSubscription,
    // The lockfile and sources
    StaleLock,
    RendererDrift,
    SourceChanged,
    ReleaseMissing,
    ImageMissing,
    ImagePairing,
    MovedTag,
    FloatingBase,
    ImageInText,
    ImageUnused,
    NotMirrored,
    NotPromoted,
    ChartCapabilities,
    // Import and export
    NotImported,
    NotExported,
    // The plan and the run
    Rejected,
    DeleteHook,
    Permissions,
    NotOurs,
    OtherStack,
    DataLoss,
    ClaimInUse,
    ClaimSize,
    NeedsConfirmation,
    Superseded,
    StillNeeded,
    StillManaged,
    HelmRelease,
    GeneratedField,
    NotCompared,
    Unreadable,
    NotPruned,
    NotUndone,
    NotRolledBack,
    NotInstalled,
    OrphanedFinalizer,
    OrphanedWebhook,
    ServerWarning,
    SandboxControl,
}

impl Check {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it is about the step from one state of a cluster to the next, so that a waiver of it says nothing of
    /// another step.
    pub fn is_about_change(self) -> bool {
        matches!(
            self,
            Self::SkippedMinor
                | Self::DeadWebhook
                | Self::CrdFieldInUse
                | Self::CrdDowngrade
                | Self::DeleteHook
                | Self::GeneratedField
                | Self::Unreadable
                | Self::NotRolledBack
                | Self::StillManaged
                | Self::OrphanedWebhook
        )
    }

    /// Whether it blocks in spite of a waiver, because going on could not work, or could lose data.
    pub fn is_firm(self) -> bool {
        matches!(
            self,
            Self::ConflictingDefinitions
                | Self::Cycle
                | Self::MissingApi
                | Self::RemovedApi
                | Self::DuplicateEntry
                | Self::CrdStoredVersion
                | Self::CrdScope
                | Self::StaleLock
                | Self::RendererDrift
                | Self::SourceChanged
                | Self::ReleaseMissing
                | Self::NotPromoted
                | Self::ImageMissing
                | Self::ImagePairing
                | Self::NotOurs
                | Self::OtherStack
                | Self::DataLoss
                | Self::ClaimInUse
                | Self::NeedsConfirmation
                | Self::Superseded
        )
    }
}

/// Findings are sorted by name.
impl Ord for Check {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Check {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_has_a_row_for_each_name() {
        let rows = include_str!("../../docs/checks.md").lines().filter_map(|line| line.strip_prefix("| `"));
        let names = BTreeSet::from_iter(rows.filter_map(|row| row.split('`').next()));
        assert_eq!(names, BTreeSet::from_iter(Check::VARIANTS.iter().copied()));
    }
}
