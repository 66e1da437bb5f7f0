//! The helm and the kustomize of this machine.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::diagnostic::Result;
use crate::event::Events;
use crate::source::worktree::Worktree;
use crate::source::{Memo, Network, Sources, files};
use crate::stack::range;
use crate::tools::{self, Tool, program};

/// What one run renders from, and with.
pub struct RenderContext {
    pub sources: Sources,
    pub renderers: Renderers,
    /// Working copies, which last as long as this.
    folders: Mutex<Vec<TempDir>>,
}

impl RenderContext {
    pub fn new(offline: bool, events: &Events) -> Self {
        let sources = Sources::new(offline, events);
        let renderers =
            Renderers { network: sources.network.clone(), paths: Memo::default(), versions: Memo::default() };
        Self { sources, renderers, folders: Mutex::default() }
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

pub struct Renderers {
    pub(super) network: Network,
    paths: Memo<Tool, PathBuf>,
    versions: Memo<Tool, String>,
}

impl Renderers {
    pub(super) async fn path(&self, tool: Tool) -> Result<PathBuf> {
        self.paths.get(tool, tools::find(tool, self.network.offline, &self.network.events)).await
    }

    /// Such as `v5.8.1`.
    pub(super) async fn version(&self, tool: Tool) -> Result<String> {
        let ask = async {
            let arguments = if tool == Tool::Helm { &["version", "--short"][..] } else { &["version"] };
            let said = program::run(program::command(self.path(tool).await?).args(arguments), &[]).await?;
            let said = String::from_utf8_lossy(said.as_deref().unwrap_or_default());
            let mut words =
                said.split(|character: char| !character.is_ascii_alphanumeric() && !".-".contains(character));
            Ok(words.find(|word| range::version(word).is_some()).unwrap_or("unknown").into())
        };
        self.versions.get(tool, ask).await
    }

    /// Text that changes when the program is replaced, and costs no process to learn.
    pub(super) async fn identity(&self, tool: Tool) -> Result<String> {
        let path = self.path(tool).await?;
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        Ok(format!("{} {stamp:?}", path.display()))
    }
}
