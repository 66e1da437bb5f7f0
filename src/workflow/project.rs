//! A stack file and its lockfile, on disk.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Finding, Result};
use crate::lockfile::Lockfile;
use crate::render::Project;
use crate::source::files;
use crate::stack::config::{Config, FILE_NAME};

/// The file that `--stack` means.
pub fn stack_file(given: Option<&Path>) -> PathBuf {
    match given {
        Some(folder) if folder.is_dir() => folder.join(FILE_NAME),
        Some(file) => file.into(),
        None => FILE_NAME.into(),
    }
}

pub fn read_stack(path: &Path) -> Result<Vec<u8>> {
    if path.exists() {
        return files::read(path);
    }
    let hint = "start one with `lockstep init`, name one with --stack, or name manifests with -f";
    Err(Finding::error(format!("there is no stack file {}", path.display())).hint(hint).bad_input())
}

pub fn read_lock(path: &Path) -> Result<Lockfile> {
    Lockfile::parse(&path.display().to_string(), &files::read(path)?)
}

pub fn open(stack: Option<&Path>, namespace: Option<String>) -> Result<Project> {
    let path = stack_file(stack);
    let config = Config::parse(&path, &read_stack(&path)?, &files::read)?;
    let locked = config.lockfile.exists().then(|| read_lock(&config.lockfile)).transpose()?;
    Ok(Project { config, locked, namespace })
}

/// Replaces a file in one step, so that a reader or a kill never finds half of it.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let replace = || -> io::Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let existing = path.metadata().ok();
        // Such as /dev/stdout, which must not be replaced.
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return fs::write(path, text);
        }
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        existing.map_or(Ok(()), |found| file.as_file().set_permissions(found.permissions()))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error| {
        Finding::error(format!("cannot write {}: {error}", path.display()))
            .hint("check the folder's permissions and free space")
            .failed()
    })
}
