//! The servers of one minor version of Kubernetes.

use std::path::PathBuf;

use semver::Version;

use super::find::{cached, find, find_version};
use super::paths::on_path;
use super::{Tool, program};
use crate::diagnostic::{Finding, Result};
use crate::event::Events;

/// For each minor version that is tested, a release that conda-forge has too.
const RELEASES: [Version; 6] = [
    Version::new(1, 29, 4),
    Version::new(1, 30, 3),
    Version::new(1, 31, 4),
    Version::new(1, 32, 3),
    Version::new(1, 33, 4),
    Version::new(1, 34, 3),
];

/// Which Kubernetes a sandbox runs.
#[derive(Clone)]
pub enum Kubernetes {
    /// Whatever is on PATH, or else the newest that is tested.
    Any,
    /// A stack's. If that is neither tested nor on PATH, the nearest that is tested will do.
    Near(Version),
    Exactly(Version),
}

impl Kubernetes {
    /// The flag goes before the stack file.
    pub fn of(flag: Option<&Version>, stack: Option<&Version>) -> Self {
        flag.cloned().map(Self::Exactly).or(stack.cloned().map(Self::Near)).unwrap_or(Self::Any)
    }

    /// As [`find`], but a server on PATH counts only if it is of this version.
    pub async fn find(&self, tool: Tool, offline: bool, events: &Events) -> Result<PathBuf> {
        let (Self::Near(wanted) | Self::Exactly(wanted), Tool::ApiServer | Tool::ControllerManager) = (self, tool)
        else {
            return find(tool, offline, events).await;
        };
        let own = own(tool).await;
        let own_as =
            |version: &Version| own.clone().filter(|(_, found)| minor(found) == minor(version)).map(|(path, _)| path);
        if let Some(path) = own_as(wanted) {
            return Ok(path);
        }
        let release = release(wanted, matches!(self, Self::Near(_)));
        let (asked, taken) = (minor(wanted), minor(&release));
        if asked != taken && tool == Tool::ApiServer {
            events.notice(format!(
                "The sandbox runs Kubernetes {taken}, the tested version that is nearest to the stack's {asked}."
            ));
        }
        match own_as(&release).or_else(|| cached(tool, &release)) {
            Some(path) => Ok(path),
            None if offline => Err(Finding::error(format!(
                "{} {taken} is neither on PATH nor in the cache",
                tool.name()
            ))
            .note("--offline forbids fetching it")
            .hint(format!(
                "choose another with --kubernetes, or run this once with a network: lockstep tools --kubernetes {taken}"
            ))
            .failed()),
            None => find_version(tool, &release, offline, events).await.map_err(|failure| {
                let [oldest, .., newest] = RELEASES.each_ref().map(minor);
                failure.noting(&format!(
                    "this is for Kubernetes {taken}; --kubernetes chooses another, from {oldest} to {newest}"
                ))
            }),
        }
    }
}

fn minor(version: &Version) -> String {
    format!("{}.{}", version.major, version.minor)
}

/// What to fetch for a version.
fn release(wanted: &Version, may_differ: bool) -> Version {
    let [oldest, .., newest] = RELEASES;
    let tested = RELEASES.into_iter().find(|release| minor(release) == minor(wanted));
    let plain = Version::new(wanted.major, wanted.minor, wanted.patch);
    tested.unwrap_or_else(|| if may_differ { plain.clamp(oldest, newest) } else { plain })
}

/// The server on PATH, with its version.
async fn own(tool: Tool) -> Option<(PathBuf, Version)> {
    let path = on_path(tool.name())?;
    let said = program::run(program::command(&path).arg("--version"), &[]).await.ok()?.ok()?;
    let version = String::from_utf8_lossy(&said).trim().strip_prefix("Kubernetes v")?.parse().ok()?;
    Some((path, version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tested_minor_has_one_release_and_only_a_stack_settles_for_another_minor() {
        for (wanted, may_differ, fetched) in [
            ("1.31.0", false, "1.31.4"),
            ("1.31.9-gke.1", true, "1.31.4"),
            ("1.27.0", true, "1.29.4"),
            ("1.99.0", true, "1.34.3"),
            ("1.35.2", false, "1.35.2"),
        ] {
            assert_eq!(release(&wanted.parse().unwrap(), may_differ).to_string(), fetched, "{wanted}");
        }
    }

    #[test]
    fn the_newest_is_the_one_that_is_fetched_by_default() {
        assert_eq!(RELEASES.last().unwrap().to_string(), crate::tools::pins::package(Tool::ApiServer).version);
    }
}
