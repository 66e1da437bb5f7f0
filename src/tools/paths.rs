//! Where things are on this machine.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Finding, Result};

/// Where lockstep keeps what it has fetched. The folder may not exist yet.
pub fn cache_dir() -> Result<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("LOCKSTEP_CACHE_DIR")
        // The XDG specification says to ignore a relative path.
        .or_else(|| variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).map(|path| path.join("lockstep")))
        .or_else(|| std::env::home_dir().map(|home| home.join(".cache/lockstep")))
        .and_then(|path| std::path::absolute(path).ok())
        .ok_or_else(|| {
            Finding::error("there is no folder for the cache, because HOME is not set")
                .hint("set LOCKSTEP_CACHE_DIR to a folder that you can write to")
                .failed()
        })
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    // An empty or relative entry would let the folder of a fetched source supply the program.
    std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|file| is_executable(file))
}

pub fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

pub fn is_out_of_space(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
