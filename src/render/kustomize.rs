//! Builds a kustomization. If it names anything remote or encrypted, kustomize runs on a copy that names what stands for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use semver::Version;
use serde_json::Value;

use super::base::Base;
use super::chart::Contents;
use super::kustomization::{self, Entry, Kustomization};
use super::renderers::RenderContext;
use super::root::Root;
use super::served::Served;
use crate::diagnostic::{Exit, Failure, Finding, Result};
use crate::lockfile::short;
use crate::manifest::{self, Json, write};
use crate::redact;
use crate::source::charts::Address;
use crate::source::dependencies::Dependencies;
use crate::source::files::Text;
use crate::source::sops::Encrypted;
use crate::source::{blocking, cache, files, unpack};
use crate::stack::is_url;
use crate::tools::{Tool, http, program};

const MOST_BASES: usize = 1000;

/// The addresses that the kustomizations name, as messages show them.
pub fn remote(all: &[Kustomization]) -> BTreeSet<String> {
    let of = |one: &Kustomization| {
        let remote = one.entries().into_iter().filter(|entry| entry.is_remote(one.folder()));
        Vec::from_iter(remote.map(|entry| redact::url(entry.text)))
    };
    all.iter().flat_map(of).collect()
}

/// One build of a kustomization.
pub struct Build<'a> {
    context: &'a RenderContext,
    dependencies: &'a Dependencies<'a>,
    kubernetes: &'a Version,
    /// The folder that kustomize is given.
    folder: PathBuf,
    /// Each copy, and how messages name what it is a copy of.
    copies: Vec<(PathBuf, String)>,
    pub has_charts: bool,
    decrypts: bool,
    served: Served,
}

/// The kustomizations of one source, and where that is copied to.
struct Source {
    root: Root,
    all: Vec<Kustomization>,
    copy: PathBuf,
}

impl Source {
    fn copy_of(&self, path: &Path) -> PathBuf {
        let start = if self.root.shown.is_some() { &self.root.path } else { Path::new("/") };
        self.copy.join(path.strip_prefix(start).unwrap_or(path))
    }
}

impl<'a> Build<'a> {
    /// `all` is what the folder reaches, its own first.
    pub async fn prepare(
        all: Vec<Kustomization>,
        root: &Root,
        kubernetes: &'a Version,
        decrypts: bool,
        dependencies: &'a Dependencies<'a>,
        context: &'a RenderContext,
    ) -> Result<Self> {
        let folder = all.first().map(|first| first.folder().to_owned()).unwrap_or_default();
        let (copies, has_charts, served) = Default::default();
        let mut build = Self { context, dependencies, kubernetes, folder, copies, has_charts, decrypts, served };
        let remote = remote(&all);
        // With no pins, kustomize fetches by itself.
        let is_plain = |one: &Kustomization| {
            one.charts().is_empty() && one.entries().iter().all(|entry| encrypted(one, entry, root).is_none())
        };
        if all.iter().all(is_plain) && (remote.is_empty() || dependencies.are_unlocked()) {
            remote.iter().try_for_each(|base| context.sources.network.require_online(base))?;
            return refuse_pointers(&all, root).map(|()| build);
        }
        let scratch = context.scratch()?;
        let first = Source { root: root.clone(), all, copy: scratch.join("own") };
        build.folder = first.copy_of(&build.folder);
        let (mut pending, mut seen) = (vec![first], BTreeSet::new());
        while let Some(source) = pending.pop() {
            refuse_pointers(&source.all, &source.root)?;
            build.copies.push((source.copy.clone(), source.root.shown.clone().unwrap_or_default()));
            for one in &source.all {
                let note = format!("{} names it", source.root.show(&one.file));
                let copying = build.copy(one, &source, &scratch);
                let bases = copying.await.map_err(|failure| failure.noting(&note))?;
                pending.extend(bases.into_iter().filter(|base| seen.insert(base.copy.clone())));
            }
            if seen.len() > MOST_BASES {
                let finding = Finding::error(format!("it leads to more than {MOST_BASES} remote bases"));
                return Err(finding.hint("split the bundle").bad_input());
            }
        }
        Ok(build)
    }

    /// Copies a kustomization's folder with its addresses replaced by paths, and gives the bases that it names.
    async fn copy(&mut self, one: &Kustomization, source: &Source, scratch: &Path) -> Result<Vec<Source>> {
        let (folder, mut content, mut bases) = (source.copy_of(one.folder()), one.content.clone(), Vec::new());
        copy(one.folder(), &folder).await?;
        for entry in one.entries() {
            let written = match encrypted(one, &entry, &source.root) {
                Some(file) => self.serve(&entry, &file).await?,
                None if !entry.is_remote(one.folder()) => continue,
                None => match self.file(&entry).await? {
                    Some(bytes) => self.keep(&entry, bytes, &folder).await?,
                    None => {
                        let (base, inside) = self.base(entry.text, scratch).await?;
                        let up = folder.strip_prefix(scratch).unwrap_or(&folder).components().map(|_| Path::new(".."));
                        bases.push(base);
                        PathBuf::from_iter(up.chain(inside.strip_prefix(scratch))).display().to_string()
                    }
                },
            };
            if let Some(value) = content.pointer_mut(&entry.pointer) {
                *value = written.into();
            }
        }
        for (position, chart) in one.charts().iter().enumerate() {
            self.has_charts = true;
            content["helmCharts"][position] = self.chart(chart.clone(), one, source).await?;
        }
        if !one.charts().is_empty() {
            let home = source.copy_of(&one.chart_home());
            content.set(&["helmGlobals", "chartHome"], home.display().to_string().into());
        }
        store(&source.copy_of(&one.file), write::json(&content).as_bytes()).map(|()| bases)
    }

    async fn serve(&mut self, entry: &Entry<'_>, file: &Encrypted) -> Result<String> {
        self.served.add(entry, file, self.decrypts.then_some(self.context)).await
    }

    pub fn has_encrypted_files(&self) -> bool {
        !self.served.is_empty()
    }

    /// Puts a remote file into the copy, and gives the entry that names it there.
    async fn keep(&mut self, entry: &Entry<'_>, bytes: Vec<u8>, folder: &Path) -> Result<String> {
        let (address, text) =
            (entry.text.split(['?', '#']).next().unwrap_or(entry.text), Text { name: redact::url(entry.text), bytes });
        if let Some(file) = Encrypted::recognise(&text) {
            return self
                .serve(&Entry { pointer: entry.pointer.clone(), text: &redact::url(address), ..*entry }, &file)
                .await;
        }
        let name = Path::new(address).file_name().unwrap_or("file".as_ref());
        let path = Path::new(".remote").join(cache::sha256(&text.bytes)).join(name);
        store(&folder.join(&path), &text.bytes).map(|()| format!("{}{}", entry.prefix, path.display()))
    }

    /// As in kustomize, an address that could be either is a file if it gives manifests.
    async fn file(&self, entry: &Entry<'_>) -> Result<Option<Vec<u8>>> {
        let address = entry.text.split(['?', '#']).next().unwrap_or(entry.text);
        if is_url(address) && (!entry.may_be_folder || files::is_manifest(Path::new(address))) {
            let bytes = self.dependencies.file(entry.text, |_| true).await?;
            if bytes.is_none() {
                self.dependencies.require_resolving(&redact::url(entry.text))?;
            }
            return match bytes.ok_or_else(|| http::missing(entry.text).bad_input())? {
                bytes if files::is_lfs_pointer(&bytes) => Err(files::lfs_pointer(redact::url(entry.text))),
                bytes => Ok(Some(bytes)),
            };
        }
        let is_repository = |base: Base| {
            base.reference != "HEAD"
                || base.remote.address.ends_with(".git")
                || self.dependencies.has_repository(&base.remote)
        };
        if !is_url(address) || Base::parse(entry.text).is_some_and(is_repository) {
            return Ok(None);
        }
        let has_objects = |bytes: &[u8]| manifest::read("", bytes).is_ok_and(|read| !read.objects.is_empty());
        // A host may refuse a browser's request for what git can fetch.
        self.dependencies.file(entry.text, has_objects).await.or_else(|failure| match failure.exit {
            Exit::Blocked => Err(failure),
            _ => Ok(None),
        })
    }

    /// A remote base, and where the copy of its folder will be.
    async fn base(&self, entry: &str, scratch: &Path) -> Result<(Source, PathBuf)> {
        let refuse = |cause: &str| {
            let finding = Finding::error(format!("`{}` {cause}", redact::url(entry)));
            finding.hint("write it like https://example.com/team/operator//config?ref=v1.2.3").bad_input()
        };
        let Base { remote, path, reference } = Base::parse(entry).ok_or_else(|| refuse("is no address of a base"))?;
        let (commit, git) = (self.dependencies.commit(&remote, &reference).await?, &self.context.sources.git);
        let reads = |root: &Path| kustomization::reads(&root.join(&path), root);
        let worktree = git.worktree(&remote, git.tree(&remote, &commit).await?, false, reads).await?;
        let root =
            Root { path: self.context.hold(worktree), shown: Some(format!("{}@{}", remote.shown, short(&commit))) };
        let folder = root.path.join(&path);
        if root.excludes(&folder) {
            return Err(refuse("leads outside its repository"));
        }
        let all = kustomization::reach(&folder, &root)?;
        let source = Source { root, all, copy: scratch.join(cache::sha256(format!("{commit}/{path}").as_bytes())) };
        let inside = source.copy_of(source.all.first().map_or(&folder, Kustomization::folder));
        Ok((source, inside))
    }

    /// Puts a chart where kustomize will find it and so not pull it, and gives its entry with the pinned version.
    async fn chart(&self, mut chart: Value, one: &Kustomization, source: &Source) -> Result<Value> {
        if !chart.is_object() {
            return Ok(chart);
        }
        if chart["kubeVersion"].is_null() {
            chart["kubeVersion"] = self.kubernetes.to_string().into();
        }
        let (own, written) = (one.chart_folder(&chart), chart.clone());
        let address = Address { repo: written["repo"].text().trim_end_matches('/'), chart: written["name"].text() };
        if address.repo.is_empty() || (own.is_dir() && !self.dependencies.has_chart(address)) {
            Contents::read(&own, &source.root.show(&own))?;
            return copy(&own, &source.copy_of(&own)).await.map(|()| chart);
        }
        let (version, archive) = self.dependencies.chart(address, written["version"].text()).await?;
        chart["version"] = version.into();
        let pulled = one.chart_folder(&chart);
        if address.chart.contains("..") || !pulled.starts_with(one.chart_home()) {
            return Err(Finding::error(format!("`{}` is no name of a chart", address.chart))
                .hint("correct it")
                .bad_input());
        }
        let (folder, shown) = (source.copy_of(&pulled), address.shown());
        let unpacked = self.context.scratch()?.join("chart");
        blocking(move || {
            let unpacking = || {
                unpack::unpack(GzDecoder::new(std::fs::File::open(archive)?), &unpacked)?;
                let _ = std::fs::remove_dir_all(&folder);
                Ok(unpacked.read_dir()?.next().ok_or(std::io::ErrorKind::NotFound)??.path())
            };
            files::copy(&unpacking().map_err(|error| files::unreadable(format!("the chart {shown}"), &error))?, &folder)
        })
        .await
        .map(|()| chart)
    }

    pub async fn run(&self, shown: &str, locked: Option<&Version>) -> Result<Vec<u8>> {
        let renderers = &self.context.renderers;
        let mut command = program::command(renderers.path(Tool::Kustomize, locked).await?);
        command.args(["build", "."]).current_dir(&self.folder).env("TZ", "UTC").env_remove("HELM_DEBUG");
        if self.has_charts {
            command.args(["--enable-helm", "--helm-command"]).arg(renderers.path(Tool::Helm, None).await?);
        }
        let _permit = program::processor().await;
        let output = self.served.during(program::run(&mut command, &[])).await?.map_err(|said| {
            let said = self.copies.iter().fold(said, |said, (copy, name)| said.replace(&*copy.to_string_lossy(), name));
            let finding = Finding::error(format!("kustomize cannot build {shown}")).note(match self.decrypts {
                true => "that is so only with its files decrypted, and the cause could quote a secret".into(),
                false => self.served.renamed(&said),
            });
            finding.hint("correct the kustomization, or put the kustomize that it was written for on PATH").bad_input()
        })?;
        Ok(if self.served.is_empty() { output } else { self.served.renamed(&String::from_utf8_lossy(&output)).into() })
    }
}

/// The file that an entry names, if it is encrypted. kustomize refuses one outside the kustomization's folder.
fn encrypted(one: &Kustomization, entry: &Entry<'_>, root: &Root) -> Option<Encrypted> {
    let path = one.folder().join(entry.text).canonicalize().ok()?;
    let bytes = (path.starts_with(one.folder()) && path.is_file()).then(|| files::read(&path))?.ok()?;
    Encrypted::recognise(&Text { name: root.show(&path), bytes })
}

fn refuse_pointers(all: &[Kustomization], root: &Root) -> Result<()> {
    let is_small = |file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && found.len() < 1024);
    let is_pointer = |file: &PathBuf| files::read(file).is_ok_and(|bytes| files::is_lfs_pointer(&bytes));
    let pointers = all.iter().flat_map(Kustomization::paths).filter(is_small).filter(is_pointer);
    Failure::collect(pointers.map(|file| Err::<(), _>(files::lfs_pointer(root.show(&file))))).map(drop)
}

async fn copy(from: &Path, to: &Path) -> Result<()> {
    let (from, to) = (from.to_owned(), to.to_owned());
    blocking(move || files::copy(&from, &to)).await
}

fn store(file: &Path, bytes: &[u8]) -> Result<()> {
    let written = file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, bytes));
    written.map_err(|error| files::cannot_copy(file.display(), &error))
}
