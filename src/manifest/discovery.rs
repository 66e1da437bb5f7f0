//! The kinds that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use super::{GroupKind, Gvk};

/// How a kind is addressed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub api: Gvk,
    pub plural: String,
    pub namespaced: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// Each kind in each version that is served, the preferred version first.
    kinds: BTreeMap<GroupKind, Vec<Resource>>,
    /// The kinds that can be listed and deleted.
    stored: BTreeSet<GroupKind>,
    /// Groups whose discovery failed. Their kinds are unknown, which is not the same as absent.
    pub stale: BTreeSet<String>,
}

impl Discovery {
    pub fn insert(&mut self, resource: Resource, stored: bool) {
        if stored {
            self.stored.insert(resource.api.group_kind());
        }
        self.kinds.entry(resource.api.group_kind()).or_default().push(resource);
    }

    pub fn versions(&self, kind: &GroupKind) -> &[Resource] {
        self.kinds.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn preferred(&self, kind: &GroupKind) -> Option<&Resource> {
        self.versions(kind).first()
    }

    pub fn find(&self, api: &Gvk) -> Option<&Resource> {
        self.versions(&api.group_kind()).iter().find(|resource| resource.api.version == api.version)
    }

    pub fn serves(&self, api: &Gvk) -> bool {
        self.find(api).is_some()
    }

    /// Every kind in every version.
    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.values().flatten()
    }

    /// The preferred version of each kind that can be listed and deleted.
    pub fn stored(&self) -> impl Iterator<Item = &Resource> {
        self.stored.iter().filter_map(|kind| self.preferred(kind))
    }
}
