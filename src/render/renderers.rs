//! Which helm and which kustomize render a bundle: the version in its pin where that can be had, else this machine's.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use semver::Version;
use tempfile::TempDir;

use crate::diagnostic::Result;
use crate::event::Events;
use crate::source::worktree::Worktree;
use crate::source::{Memo, Network, Sources, files};
use crate::stack::range;
use crate::tools::{self, Tool, program};

/// The first that sends a chart's lookups to a server without installing anything.
pub(super) const OLDEST_HELM: Version = Version::new(3, 13, 0);

/// What one run renders from, and with.
pub struct RenderContext {
    pub sources: Sources,
    pub renderers: Renderers,
    /// A `valuesFromEnv` whose variable is not set then keeps its placeholder.
    pub(super) is_rehearsal: bool,
    /// Working copies, which last as long as this.
    folders: Mutex<Vec<TempDir>>,
}

impl RenderContext {
    pub fn new(offline: bool, events: &Events) -> Self {
        let sources = Sources::new(offline, events);
        let renderers =
            Renderers { network: sources.network.clone(), paths: Memo::default(), versions: Memo::default() };
        Self { sources, renderers, is_rehearsal: false, folders: Mutex::default() }
    }

    pub fn rehearsing(self, is_rehearsal: bool) -> Self {
        Self { is_rehearsal, ..self }
    }

    /// A new folder for a working copy. It is not in the cache, since files beside the stack may hold secrets.
    pub(super) fn scratch(&self) -> Result<PathBuf> {
        let private = Permissions::from_mode(0o700);
        let made = tempfile::Builder::new().prefix("lockstep-").permissions(private).tempdir();
        let (path, folder) = (made.and_then(|folder| Ok((folder.path().canonicalize()?, folder))))
            .map_err(|error| files::cannot_copy("a source", &error))?;
        self.keep(folder);
        Ok(path)
    }

    /// The root of a worktree, which then lasts as long as this.
    pub(super) fn hold(&self, Worktree { root, copy }: Worktree) -> PathBuf {
        copy.into_iter().for_each(|folder| self.keep(folder));
        root
    }

    fn keep(&self, folder: TempDir) {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner).push(folder);
    }

    pub fn events(&self) -> &Events {
        &self.sources.network.events
    }
}

/// Throughout, `locked` is the version that a pin was rendered with.
pub struct Renderers {
    pub(super) network: Network,
    paths: Memo<(Tool, Option<Version>), PathBuf>,
    versions: Memo<PathBuf, String>,
}

impl Renderers {
    pub(super) async fn path(&self, tool: Tool, locked: Option<&Version>) -> Result<PathBuf> {
        let own = || self.paths.get((tool, None), tools::find(tool, self.network.offline, &self.network.events));
        let Some(locked) = usable(tool, locked) else { return own().await };
        let find = async {
            let failure = match self.find_locked(tool, locked).await {
                Ok(path) => return Ok(path),
                Err(failure) => failure,
            };
            let (events, path) = (&self.network.events, own().await?);
            failure.findings.iter().flat_map(|finding| &finding.notes).for_each(|note| events.detail(note));
            let (name, own) = (tool.name(), self.version_at(tool, &path).await?);
            events.notice(format!("The lock's {name} v{locked} cannot be fetched, so {name} {own} renders."));
            Ok(path)
        };
        self.paths.get((tool, Some(locked.clone())), find).await
    }

    async fn find_locked(&self, tool: Tool, locked: &Version) -> Result<PathBuf> {
        if let Some(path) = tools::on_path(tool.name()).filter(|_| tools::cached(tool, locked).is_none())
            && self.version_at(tool, &path).await.is_ok_and(|own| range::version(&own).as_ref() == Some(locked))
        {
            return Ok(path);
        }
        tools::find_version(tool, locked, self.network.offline, &self.network.events).await
    }

    /// Such as `v5.8.1`.
    pub(super) async fn version(&self, tool: Tool, locked: Option<&Version>) -> Result<String> {
        self.version_at(tool, &self.path(tool, locked).await?).await
    }

    async fn version_at(&self, tool: Tool, path: &Path) -> Result<String> {
        let ask = async {
            let arguments = if tool == Tool::Helm { &["version", "--short"][..] } else { &["version"] };
            let said = program::run(program::command(path).args(arguments), &[]).await?;
            let said = String::from_utf8_lossy(said.as_deref().unwrap_or_default());
            let mut words =
                said.split(|character: char| !character.is_ascii_alphanumeric() && !".-".contains(character));
            Ok(words.find(|word| range::version(word).is_some()).unwrap_or("unknown").into())
        };
        self.versions.get(path.into(), ask).await
    }

    /// Text that changes when the program is replaced, and costs no process to learn.
    pub(super) async fn identity(&self, tool: Tool, locked: Option<&Version>) -> Result<String> {
        let cached = usable(tool, locked).and_then(|locked| tools::cached(tool, locked));
        let path = match cached.or_else(|| tools::on_path(tool.name())) {
            Some(path) => path,
            None => self.path(tool, locked).await?,
        };
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        Ok(format!("{} {stamp:?}", path.display()))
    }
}

fn usable(tool: Tool, locked: Option<&Version>) -> Option<&Version> {
    locked.filter(|locked| tool != Tool::Helm || **locked >= OLDEST_HELM)
}
