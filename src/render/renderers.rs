//! Which helm and which kustomize render a bundle: the version in its pin where that can be had, else this machine's.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use semver::Version;
use serde_json::Value;
use tempfile::TempDir;

use crate::diagnostic::Result;
use crate::event::{Event, Events, Task};
use crate::source::sops::Encrypted;
use crate::source::worktree::Worktree;
use crate::source::{Memo, Network, Sources, files};
use crate::stack::range;
use crate::tools::{self, Tool, program};

/// The first that sends a chart's lookups to a server without installing anything.
pub(super) const OLDEST_HELM: Version = Version::new(3, 13, 0);

/// Whether `valuesFromEnv` and encrypted files get their real values, where a command asks for those.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Required,
    /// As in a rehearsal: what cannot be had keeps its placeholder.
    WhereKnown,
    Placeholders,
}

/// Two outputs of a renderer for the same input, or what it said.
pub(super) type Outputs = std::result::Result<[Vec<u8>; 2], String>;

/// What one run renders from, and with.
pub struct RenderContext {
    pub sources: Sources,
    pub renderers: Renderers,
    pub(super) secrets: Secrets,
    /// Whether an earlier run's output is taken from the cache. Its sources are then not read.
    pub(super) recalls: bool,
    /// By the encrypted text.
    decrypted: Memo<String, Option<Vec<u8>>>,
    /// Working copies, which last as long as this.
    folders: Mutex<Vec<TempDir>>,
}

impl RenderContext {
    pub fn new(sources: Sources) -> Self {
        let (network, (paths, versions, decrypted, folders)) = (sources.network.clone(), Default::default());
        let renderers = Renderers { network, paths, versions, outputs: None };
        Self { sources, renderers, secrets: Secrets::Required, recalls: true, decrypted, folders }
    }

    pub fn with(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    pub fn reading_all(self) -> Self {
        Self { recalls: false, ..self }
    }

    /// For a run with several stacks. It costs the memory of each output.
    pub fn remembering(mut self, remembers: bool) -> Self {
        self.renderers.outputs = remembers.then(Memo::default);
        self
    }

    /// The plain text, whose values are hidden from now on. None if the file is to keep its placeholders.
    pub(super) async fn decrypt(&self, file: &Encrypted) -> Result<Option<Vec<u8>>> {
        let (events, is_required) = (self.events(), self.secrets == Secrets::Required);
        let decrypt = async {
            // It is not fetched for a rehearsal: who has no sops is unlikely to have a key.
            let plain = match tools::find(Tool::Sops, self.sources.network.offline || !is_required, events).await {
                Ok(sops) => file.decrypt(&sops).await?,
                Err(failure) if is_required => return Err(failure.noting(&format!("{} is encrypted", file.name))),
                Err(_) => None,
            };
            match &plain {
                Some(plain) => events.emit(Event::Secrets(file.secrets(plain))),
                None if is_required => return Err(file.no_key()),
                None => {
                    events.notice(format!("There is no key for {}, so the rehearsal uses placeholders.", file.name))
                }
            }
            Ok(plain)
        };
        if self.secrets == Secrets::Placeholders {
            Ok(None)
        } else {
            self.decrypted.get(file.text.clone(), decrypt).await
        }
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

    /// With several stacks, most of this work has been done already.
    pub(super) fn task(&self, text: String) -> Option<Task> {
        self.renderers.outputs.is_none().then(|| self.events().task(text))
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
    outputs: Option<Memo<String, Outputs>>,
}

impl Renderers {
    /// `key` is all that the outputs depend on.
    pub(super) async fn once(&self, key: Value, render: impl Future<Output = Result<Outputs>>) -> Result<Outputs> {
        match &self.outputs {
            Some(outputs) => outputs.get(key.to_string(), render).await,
            None => Box::pin(render).await,
        }
    }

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
