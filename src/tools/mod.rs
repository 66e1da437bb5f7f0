//! Finds the programs that lockstep runs, or fetches them: PATH, the cache, conda-forge, the official downloads.

mod conda;
mod download;
pub mod http;
mod pins;
pub mod retry;
mod store;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Finding, Result};
use crate::event::{Events, Task};
use pins::Package;
use store::{Attempt, Slot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm,
    Kustomize,
    Crane,
}

impl Tool {
    pub const ALL: [Self; 7] =
        [Self::Etcd, Self::ApiServer, Self::ControllerManager, Self::Kubectl, Self::Helm, Self::Kustomize, Self::Crane];

    /// The name of the executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Kustomize => "kustomize",
            Self::Crane => "crane",
        }
    }
}

/// The absolute path of the program, which is fetched first if need be and allowed.
pub async fn find(tool: Tool, offline: bool, events: &Events) -> Result<PathBuf> {
    if let Some(path) = on_path(tool.name()) {
        return Ok(path);
    }
    let package: &Package = pins::package(tool);
    let slot = Slot::new(&cache_dir()?, package);
    if slot.is_filled() {
        return Ok(slot.program(tool));
    }
    if offline {
        return Err(Finding::error(format!("{} is neither on PATH nor in the cache", tool.name()))
            .note("--offline forbids fetching it")
            .hint(format!("put it on PATH, or run this once with a network: lockstep tools {}", tool.name()))
            .failed());
    }
    fetch(tool, package, &slot, events).await.map_err(Finding::failed)?;
    Ok(slot.program(tool))
}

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

async fn fetch(tool: Tool, package: &Package, slot: &Slot, events: &Events) -> std::result::Result<(), Finding> {
    let _lock: std::fs::File = slot.lock().await?;
    if slot.is_filled() {
        return Ok(());
    }
    slot.sweep();
    let mut failure = Finding::error(format!("{} is not on PATH, and could not be fetched", tool.name()));
    if let Some(manager) = conda::Manager::find() {
        let _task: Task = events.task(format!("fetching {} from conda-forge", package.conda_spec()));
        let _turn: std::fs::File = slot.lock_package_manager().await?;
        let attempt: Attempt = slot.attempt()?;
        match manager.install(package, attempt.path()).await {
            Ok(programs) => return slot.fill(attempt, &programs),
            Err(cause) => {
                events.detail(&cause);
                failure = failure.note(cause);
            }
        }
    }
    let _task: Task = events.task(format!("downloading {} {}", package.name, package.version));
    let attempt: Attempt = slot.attempt()?;
    let programs: PathBuf = attempt.path().to_owned();
    match download::install(package, &programs).await {
        Ok(()) => slot.fill(attempt, &programs),
        Err(cause) => Err(failure.note(cause).hint(format!(
            "put {} on PATH, or set {} to a mirror of the official downloads",
            tool.name(),
            download::MIRROR
        ))),
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    let path: OsString = std::env::var_os("PATH")?;
    // An empty or relative entry would let the folder of a fetched source supply the program.
    std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
