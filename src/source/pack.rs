//! One commit as a git pack. Unlike its files, that can be checked against the commit's hash.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::cache;
use super::git_command::{git, local};
use crate::diagnostic::{Finding, Result};
use crate::tools::program::{self, Completed};

/// A bare repository that is removed when it is dropped.
pub struct Scratch {
    pub folder: TempDir,
    pub repository: PathBuf,
}

impl Scratch {
    /// For a commit with such a hash.
    pub async fn new(commit: &str) -> Result<Self> {
        let folder = cache::scratch()?;
        let repository = folder.path().join("repository");
        // An old git refuses `--object-format`, and passes over the variable.
        let format = [("GIT_DEFAULT_HASH", if commit.len() == 64 { "sha256" } else { "sha1" })];
        local(git(None).envs(format).args(["init", "--quiet", "--bare", "--template="]).arg(&repository)).await?;
        Ok(Self { folder, repository })
    }

    /// None unless the pack holds the commit with all its files.
    pub async fn from_pack(pack: &Path, commit: &str) -> Result<Option<Self>> {
        let scratch = Self::new(commit).await?;
        let copy = scratch.repository.join("objects/pack/pack-vendored.pack");
        std::fs::copy(pack, &copy).map_err(cache::unwritable)?;
        std::fs::write(scratch.repository.join("shallow"), format!("{commit}\n")).map_err(cache::unwritable)?;
        let indexed = program::run(git(Some(&scratch.repository)).arg("index-pack").arg(&copy), &[]).await?;
        Ok((indexed.is_ok() && scratch.objects(commit).await?.is_ok()).then_some(scratch))
    }

    async fn objects(&self, commit: &str) -> Result<Completed> {
        let arguments = ["rev-list", "--objects", "--no-object-names", "--no-walk", commit];
        program::run(git(Some(&self.repository)).args(arguments), &[]).await
    }

    /// A file that lasts as long as this.
    pub async fn pack(&self, commit: &str) -> Result<PathBuf> {
        let failed = |said: String| {
            Finding::error(format!("git cannot pack commit {commit}")).note(said).hint("check the free space").failed()
        };
        let (objects, mut command) = (self.objects(commit).await?.map_err(failed)?, git(Some(&self.repository)));
        command.args(["pack-objects", "--quiet"]).arg(self.folder.path().join("commit"));
        let name = program::run(&mut command, &objects).await?.map_err(failed)?;
        Ok(self.folder.path().join(format!("commit-{}.pack", String::from_utf8_lossy(&name).trim())))
    }
}
