//! The cache of sources. An entry is named by its content and appears by one rename, so runs need no lock,
//! and a kill leaves nothing but scratch.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use ring::digest;
use tempfile::{NamedTempFile, TempDir};

use crate::diagnostic::{Failure, Finding, Result};
use crate::tools;

/// Scratch this old belongs to no running process.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

pub(super) fn unwritable(error: io::Error) -> Failure {
    let finding: Finding = Finding::error(format!("cannot write to the cache: {error}"));
    finding.hint("free some space, or set LOCKSTEP_CACHE_DIR to a folder that you can write to").failed()
}

/// Where an entry is, or would be.
pub(super) fn path(section: &str, name: &str) -> Result<PathBuf> {
    Ok(tools::cache_dir()?.join("sources").join(section).join(name))
}

/// A folder on the cache's file system that is removed when it is dropped.
pub(super) fn scratch() -> Result<TempDir> {
    static SWEEP: Once = Once::new();
    let folder: PathBuf = path("scratch", "")?;
    std::fs::create_dir_all(&folder).map_err(unwritable)?;
    SWEEP.call_once(|| {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED))
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    });
    TempDir::new_in(folder).map_err(unwritable)
}

/// Moves a finished file or folder into place. Another run may have been first, with the same content.
pub(super) fn publish(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(unwritable)?;
    std::fs::rename(from, to).or_else(|error| if to.is_dir() { Ok(()) } else { Err(unwritable(error)) })
}

pub(super) fn store(section: &str, name: &str, bytes: &[u8]) -> Result<()> {
    let folder: TempDir = scratch()?;
    let mut file = NamedTempFile::new_in(&folder).map_err(unwritable)?;
    file.write_all(bytes).map_err(unwritable)?;
    publish(file.path(), &path(section, name)?)
}

/// Keeps a download, and gives its sha256.
pub(super) fn store_file(bytes: &[u8]) -> Result<String> {
    let name: String = sha256(bytes);
    store("files", &name, bytes).map(|()| name)
}

/// A download, unless it is missing or damaged.
pub(super) fn file(name: &str) -> Result<Option<Vec<u8>>> {
    Ok(std::fs::read(path("files", name)?).ok().filter(|bytes| sha256(bytes) == name))
}

/// A renderer's earlier output. The caller checks it against the lock.
pub fn rendering(key: &str) -> Option<Vec<u8>> {
    std::fs::read(path("rendered", key).ok()?).ok()
}

/// It only saves time, so a cache that cannot be written is no error.
pub fn store_rendering(key: &str, bytes: &[u8]) {
    let _ = store("rendered", key, bytes);
}
