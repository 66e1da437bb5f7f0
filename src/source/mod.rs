//! Where manifests and images come from: files, git, URLs, chart repositories and registries, and the cache of them.

pub mod cache;
mod chart_index;
mod chart_repository;
pub mod charts;
mod credentials;
pub mod dependencies;
pub mod downloads;
pub mod files;
mod gaps;
pub mod git;
mod git_command;
mod git_login;
mod git_settings;
mod network;
mod pack;
pub mod refs;
pub mod registry;
mod seal;
pub mod sops;
mod task;
pub mod unpack;
pub mod vendor;
pub mod worktree;

use std::path::PathBuf;
use std::sync::Arc;

use crate::event::Events;
use charts::Charts;
use downloads::Downloads;
use git::Git;
pub use network::Network;
use registry::Registry;
pub use task::{Memo, blocking};

/// One run's access to sources. Each asks a question once, so a run sees one answer even if a tag moves meanwhile.
pub struct Sources {
    pub network: Network,
    pub git: Git,
    pub downloads: Arc<Downloads>,
    pub registry: Arc<Registry>,
    pub charts: Charts,
}

impl Sources {
    pub fn new(offline: bool, vendor: Option<PathBuf>, events: &Events) -> Self {
        let network = Network::new(offline, vendor, events);
        let (downloads, registry) = (Arc::new(Downloads::new(&network)), Arc::new(Registry::new(&network)));
        let charts = Charts::new(&network, &downloads, &registry);
        Self { git: Git::new(&network), downloads, registry, charts, network }
    }
}
