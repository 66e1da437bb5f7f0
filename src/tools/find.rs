//! Finds a program, or fetches it: PATH, the cache, conda-forge, the official downloads.

use std::path::PathBuf;

use semver::Version;

use super::paths::{cache_dir, on_path};
use super::pins::{self, Package};
use super::retry::{Fault, NO_SPACE};
use super::store::Slot;
use super::{Tool, conda, download};
use crate::diagnostic::{Finding, Result};
use crate::event::Events;

/// The absolute path of the program, which is fetched first if need be and allowed.
pub async fn find(tool: Tool, offline: bool, events: &Events) -> Result<PathBuf> {
    if let Some(path) = on_path(tool.name()) {
        return Ok(path);
    }
    obtain(tool, &pins::package(tool), offline, events).await
}

/// One version of the program, from the cache or fetched. PATH is the caller's to look at.
pub async fn find_version(tool: Tool, version: &Version, offline: bool, events: &Events) -> Result<PathBuf> {
    obtain(tool, &pins::package(tool).at(version), offline, events).await
}

pub fn cached(tool: Tool, version: &Version) -> Option<PathBuf> {
    let slot = Slot::new(&cache_dir().ok()?, &pins::package(tool).at(version));
    slot.is_filled().then(|| slot.program(tool))
}

async fn obtain(tool: Tool, package: &Package, offline: bool, events: &Events) -> Result<PathBuf> {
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

async fn fetch(tool: Tool, package: &Package, slot: &Slot, events: &Events) -> std::result::Result<(), Finding> {
    let _lock = slot.lock().await?;
    if slot.is_filled() {
        return Ok(());
    }
    slot.sweep();
    let mut failure = Finding::error(format!("{} is not on PATH, and could not be fetched", tool.name()));
    if let Some(manager) = conda::Manager::find() {
        let _task = events.task(format!("fetching {} from conda-forge", package.conda_spec()));
        let _turn = slot.lock_package_manager().await?;
        let attempt = slot.attempt()?;
        match manager.install(package, attempt.path()).await {
            Ok(programs) => return slot.fill(attempt, &programs),
            Err(cause) => {
                events.detail(&cause);
                failure = failure.note(cause);
            }
        }
    }
    let _task = events.task(format!("downloading {} {}", package.name, package.version));
    let attempt = slot.attempt()?;
    let programs = attempt.path().to_owned();
    match download::install(package, &programs, events).await {
        Ok(()) => slot.fill(attempt, &programs),
        Err(fault @ Fault::Storage(_)) => Err(failure.note(fault.cause()).hint(NO_SPACE)),
        Err(fault) => Err(failure.note(fault.cause()).hint(format!(
            "put {} on PATH, or set {} to a mirror of the official downloads",
            tool.name(),
            download::MIRROR
        ))),
    }
}
