//! A package's place in the cache.
//!
//! Each attempt to fetch gets a new folder, and a symbolic link to it is the last thing written. So a reader
//! needs no lock, a kill leaves nothing that looks whole, and a conda prefix never has to move.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Tool;
use super::paths::is_executable;
use super::pins::Package;
use super::retry::NO_SPACE;
use crate::diagnostic::Finding;

pub struct Slot {
    root: PathBuf,
    name: String,
    tools: &'static [Tool],
}

/// A folder that is removed unless it fills the slot.
pub type Attempt = TempDir;

impl Slot {
    pub fn new(cache: &Path, package: &Package) -> Self {
        Self { root: cache.join("tools"), name: package.label(), tools: package.tools }
    }

    pub fn program(&self, tool: Tool) -> PathBuf {
        self.root.join(&self.name).join(tool.file_name())
    }

    pub fn is_filled(&self) -> bool {
        self.tools.iter().all(|tool| is_executable(&self.program(*tool)))
    }

    /// Waits until no other run fetches this package. The lock ends with the file, or with the process.
    pub async fn lock(&self) -> Result<File, Finding> {
        self.lock_file(&self.name).await
    }

    /// Package managers keep a cache of their own, which not all of them can share between processes.
    pub async fn lock_package_manager(&self) -> Result<File, Finding> {
        self.lock_file("package-manager").await
    }

    async fn lock_file(&self, name: &str) -> Result<File, Finding> {
        let folder = self.root.join("locks");
        let path = folder.join(name);
        let locking = tokio::task::spawn_blocking(move || {
            fs::create_dir_all(folder)?;
            let file = File::options().create(true).append(true).open(path)?;
            file.lock().map(|()| file)
        });
        locking.await.unwrap_or_else(|error| Err(io::Error::other(error))).map_err(|error| self.unwritable(error))
    }

    /// Removes what killed runs left. The caller holds the lock, and the slot is not filled.
    pub fn sweep(&self) {
        // What cannot be removed only takes space: no later attempt uses its name.
        let _ = fs::remove_dir_all(self.attempts());
        let _ = fs::remove_dir_all(self.root.join(&self.name));
    }

    pub fn attempt(&self) -> Result<Attempt, Finding> {
        fs::create_dir_all(self.attempts())
            .and_then(|()| tempfile::Builder::new().prefix("").tempdir_in(self.attempts()))
            .map_err(|error| self.unwritable(error))
    }

    /// Publishes `programs`, a folder inside the attempt.
    pub fn fill(&self, attempt: Attempt, programs: &Path) -> Result<(), Finding> {
        // A relative link still works when CI restores the cache under another path.
        let target = programs.strip_prefix(&self.root).unwrap_or(programs);
        std::os::unix::fs::symlink(target, self.root.join(&self.name)).map_err(|error| self.unwritable(error))?;
        let _kept = attempt.keep();
        Ok(())
    }

    fn attempts(&self) -> PathBuf {
        self.root.join("store").join(&self.name)
    }

    fn unwritable(&self, error: io::Error) -> Finding {
        Finding::error(format!("cannot write to the cache {}: {error}", self.root.display())).hint(NO_SPACE)
    }
}
