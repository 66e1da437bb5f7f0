//! A stack file and its lockfile, on disk.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::diagnostic::{Finding, Result};
use crate::lockfile::Lockfile;
use crate::render::stale::Stale;
use crate::source::files;
use crate::stack::config::{Config, FILE_NAME};
use crate::stack::definition::Definition;

pub struct Project {
    pub config: Config,
    /// None if there is no lockfile.
    pub locked: Option<Lockfile>,
    /// From `-n`, for bundles that name none.
    pub namespace: Option<String>,
}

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
    let hint: &str = "start one with `lockstep init`, name one with --stack, or name manifests with -f";
    Err(Finding::error(format!("there is no stack file {}", path.display())).hint(hint).bad_input())
}

pub fn read_lock(path: &Path) -> Result<Lockfile> {
    Lockfile::parse(&path.display().to_string(), &files::read(path)?)
}

impl Project {
    pub fn open(stack: Option<&Path>, namespace: Option<String>) -> Result<Self> {
        let path: PathBuf = stack_file(stack);
        let config: Config = Config::parse(&path, &read_stack(&path)?, &files::read)?;
        let locked: Option<Lockfile> = config.lockfile.exists().then(|| read_lock(&config.lockfile)).transpose()?;
        Ok(Self { config, locked, namespace })
    }

    /// For a command that renders. A stack with no bundles is refused, since installing it would prune everything.
    pub fn lock(&self) -> Result<&Lockfile> {
        if self.config.bundles.is_empty() {
            let finding: Finding = Finding::error(format!("{} has no bundles", self.config.path.display()));
            return Err(finding
                .hint("add one with `lockstep add`; to remove all that it installed, run `lockstep uninstall`")
                .bad_input());
        }
        self.locked.as_ref().ok_or_else(|| Stale::NoLockfile.finding(self, "").blocks())
    }

    pub fn bundle(&self, name: &str) -> Option<&Definition> {
        self.config.bundles.iter().find(|bundle| bundle.name == name)
    }
}

/// Replaces a file in one step, so that a reader or a kill never finds half of it.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let replace = || -> io::Result<()> {
        let path: PathBuf = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let existing: Option<fs::Metadata> = path.metadata().ok();
        // Such as /dev/stdout, which must not be replaced.
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return fs::write(path, text);
        }
        let folder: &Path = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let mut file: NamedTempFile =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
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
