//! A stack file with its lock.

use super::stale::Stale;
use crate::diagnostic::{Finding, Result};
use crate::lockfile::Lockfile;
use crate::stack::config::Config;

pub struct Project {
    pub config: Config,
    /// None if there is no lockfile.
    pub locked: Option<Lockfile>,
    /// From `-n`, for bundles that name none.
    pub namespace: Option<String>,
}

impl Project {
    /// For a command that renders. A stack with no bundles is refused, since installing it would prune everything.
    pub fn lock(&self) -> Result<&Lockfile> {
        if self.config.bundles.is_empty() {
            return Err(Finding::error(format!("{} has no bundles", self.config.path.display()))
                .hint("add one with `lockstep add`; to remove all that it installed, run `lockstep uninstall`")
                .bad_input());
        }
        self.locked.as_ref().ok_or_else(|| Stale::NoLockfile.finding(&self.config, "").blocks())
    }
}
