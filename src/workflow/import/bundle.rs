//! From a candidate to its entry and its files. Its source is fetched and rendered, to see what it is and what is secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::fetch::Fetched;
use crate::diagnostic::{Finding, Result};
use crate::interop::import::values::Layer;
use crate::interop::import::{Candidate, Source, entry};
use crate::manifest::{Json, Object, write};
use crate::redact;
use crate::render::{RenderContext, trial};
use crate::source::files;
use crate::stack::append::Keys;
use crate::stack::recipe::Renderer;
use crate::stack::{self, Bundle};
use crate::workflow::stack_editor::StackEditor;

/// The name of a candidate's bundle.
pub enum Name {
    New(String),
    /// The stack has it already.
    Known(String),
}

pub struct Entry {
    pub candidate: Candidate,
    pub name: Name,
    /// None if it gets no entry.
    pub parts: Result<Option<Parts>>,
}

#[derive(Default)]
pub struct Parts {
    /// `helm`, `kustomize` or `manifests`, and the keys of the source.
    pub keys: Keys,
    /// By their paths from the stack's folder.
    pub files: BTreeMap<String, String>,
    /// Each environment variable, with what to set it to.
    pub variables: Vec<(String, String)>,
}

pub struct Importer<'a> {
    pub editor: &'a StackEditor,
    pub rendering: &'a RenderContext,
    pub is_engine: bool,
}

impl Importer<'_> {
    pub async fn run(&self, mut candidate: Candidate, name: Name) -> Entry {
        let parts = match &name {
            Name::New(name) => self.parts(&mut candidate, name).await,
            Name::Known(_) => Ok(None),
        };
        Entry { candidate, name, parts }
    }

    async fn parts(&self, candidate: &mut Candidate, name: &str) -> Result<Option<Parts>> {
        let fetched = Fetched::new(&candidate.source, &self.rendering.sources).await;
        if let Some(cause) = fetched
            .as_ref()
            .err()
            .and_then(|failure| failure.findings.first())
            .filter(|_| candidate.content.chart.installed.is_none())
        {
            let taken_for = if candidate.content.is_certain {
                String::new()
            } else {
                format!(", so it is taken for `{}`", candidate.content.likeliest)
            };
            candidate.warn(
                format!("its source cannot be read now{taken_for}: {}", cause.message),
                "`lockstep lock` has to read it",
            );
        }
        if let Source::Git { url, .. } | Source::Repository { repo: url, .. } = &mut candidate.source
            && redact::has_password(url)
        {
            *url = redact::url(url);
            candidate.warn("the login in its URL is not carried over", "give it to git's or helm's own settings");
        }
        let fetched = fetched.ok();
        let folder = fetched.as_ref().map(|fetched| fetched.folder.as_path());
        let renderer = match folder.filter(|_| !candidate.content.is_certain) {
            None => candidate.content.likeliest,
            Some(folder) if files::is_chart(folder) && !candidate.content.chart.release.is_empty() => "helm",
            Some(folder) if files::kustomization_in(folder).is_some() => "kustomize",
            Some(_) => "manifests",
        };
        if let Some(fetched) = fetched.as_ref().filter(|_| self.is_engine) {
            compare_with_engine(candidate, renderer, fetched)?;
        }
        let path = match &candidate.source {
            Source::Local(path) => {
                self.editor.beside(path).map(|path| if path.starts_with('.') { path } else { format!("./{path}") })?
            }
            Source::Git { path, .. } | Source::Repository { chart: path, .. } => path.clone(),
        };
        let mut parts = Parts { keys: candidate.source.keys(), ..Parts::default() };
        let (value, objects) = match renderer {
            "helm" => self.chart(candidate, (name, &path), fetched.as_ref(), &mut parts).await?,
            _ => self.plain(candidate, (name, renderer, &path), fetched.as_ref(), &mut parts).await,
        };
        parts.keys.push((renderer, value));
        Ok((!self.is_engine || entry::drop_nested(candidate, &objects)).then_some(parts))
    }

    pub async fn render(&self, candidate: &Candidate, name: &str, renderer: Renderer) -> Option<Vec<Object>> {
        let bundle = Bundle { name: name.into(), namespace: candidate.namespace.clone(), ..Bundle::default() };
        // What helm says could quote a value.
        Box::pin(trial::objects(bundle, renderer, &self.editor.config.settings, self.rendering)).await.ok()
    }

    /// The value of `kustomize` or `manifests`, and the objects as far as they are known.
    async fn plain(
        &self,
        candidate: &mut Candidate,
        (name, key, path): (&str, &str, &str),
        fetched: Option<&Fetched>,
        parts: &mut Parts,
    ) -> (Value, Vec<Object>) {
        let folder = fetched.map(|fetched| fetched.folder.as_path());
        let listed = folder.and_then(|folder| {
            let within = |file: &PathBuf| Some(file.strip_prefix(folder).ok()?.display().to_string());
            Some(Vec::from_iter(files::list(folder).ok()?.iter().filter_map(within)))
        });
        let is_skipped = |file: &String| {
            let bytes =
                fetched.filter(|_| self.is_engine && !candidate.content.builds_nested).and_then(|one| one.read(file));
            bytes.is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains("+argocd:skip-file-rendering"))
        };
        let skipped = Vec::from_iter(listed.iter().flatten().filter(|file| is_skipped(file)).cloned());
        let chosen = |path: &str| entry::manifests(&candidate.content, path, listed.as_deref(), &skipped);
        let renderer = folder.map(|folder| folder.display().to_string()).map(|folder| match (key, chosen(&folder)) {
            ("kustomize", _) => Renderer::Kustomize(folder),
            (_, Value::String(one)) => Renderer::Manifests(vec![one]),
            (_, many) => Renderer::Manifests(many.texts().map(String::from).collect()),
        });
        let mut value = if key == "kustomize" { path.into() } else { chosen(path) };
        let objects = match renderer {
            Some(renderer) => self.render(candidate, name, renderer).await,
            None => Some(Vec::new()),
        };
        if objects.is_none() {
            candidate.warn(format!("it does not render as `{key}`"), "`lockstep lock` says why");
        }
        let objects = objects.unwrap_or_default();
        let (content, has_filter) = (
            &candidate.content,
            !(candidate.content.include.is_empty() && candidate.content.exclude.is_empty() && skipped.is_empty()),
        );
        let stays = |object: &Object| {
            object.id.namespace.is_empty() || content.overlay.get("namespace") == Some(&json!(object.id.namespace))
        };
        let only_places =
            key == "manifests" && content.overlay.keys().all(|key| key == "namespace") && objects.iter().all(stays);
        match candidate.source.clone() {
            _ if content.overlay.is_empty() || only_places => {}
            Source::Git { url, selector: (selector, written), path } if key == "kustomize" => {
                let reference = fetched.and_then(|fetched| fetched.tag.clone()).unwrap_or(written);
                let folder = format!("overlays/{name}");
                parts.files.insert(
                    format!("{folder}/kustomization.yaml"),
                    write::yaml(&entry::overlay(content, &url, &reference, &path)),
                );
                (parts.keys, value) = (Vec::new(), folder.into());
                if selector == "version" {
                    candidate.warn(
                        format!("its overlay names {reference}, and follows no range"),
                        "change `ref=` there to update it",
                    );
                }
            }
            Source::Local(_) if key == "kustomize" => {
                let mut overlay = json!({"resources": [stack::validate::normal(&Path::new("../..").join(path))]});
                json_patch::merge(&mut overlay, &Value::Object(content.overlay.clone()));
                parts.files.insert(format!("overlays/{name}/kustomization.yaml"), write::yaml(&overlay));
                value = format!("overlays/{name}").into();
            }
            _ => {
                let keys = Vec::from_iter(content.overlay.keys().cloned()).join(", ");
                candidate.warn(
                    format!("its source has no kustomization, so these are not carried over: {keys}"),
                    "do the same with `patches`",
                );
            }
        }
        if has_filter && key == "manifests" {
            let message = if listed.is_some() {
                "lists today's files in place of `include` and `exclude`"
            } else {
                "lacks `include` and `exclude`"
            };
            candidate.warn(format!("`manifests` {message}"), "write globs there that take the files which you mean");
        }
        if candidate.content.chart.layers.iter().any(|layer| !matches!(layer, Layer::Values(Value::Null))) {
            candidate.warn(
                "it is no chart, so its values are not carried over",
                "do the same with `patches`, or in the kustomization",
            );
        }
        (value, objects)
    }
}

/// Names what the engine makes of the source's own files, and lockstep does not.
fn compare_with_engine(candidate: &mut Candidate, renderer: &str, fetched: &Fetched) -> Result<()> {
    let synced = candidate.content.synced.clone();
    if let Some(commit) = fetched.commit.as_ref().filter(|commit| synced.len() == commit.len() && synced != **commit) {
        let hint = "`lockstep diff --adopt` shows what that changes";
        candidate.warn(format!("it runs commit {synced}, and the lock will take {commit}"), hint);
    }
    let settings = match candidate.content.builds_nested {
        true => vec!["/.sourceignore".into(), ".sourceignore".into()],
        false => vec![".argocd-source.yaml".into(), format!(".argocd-source-{}.yaml", candidate.name)],
    };
    if let Some(file) = settings.iter().find(|file| fetched.read(file).is_some()) {
        let hint = "do the same with values, `patches` or globs";
        candidate.warn(format!("{} in its source is not carried over", file.trim_start_matches('/')), hint);
    }
    let all = files::list(&fetched.folder).unwrap_or_default();
    let nested = all.iter().filter_map(|file| file.parent()).find(|folder| files::kustomization_in(folder).is_some());
    match nested.and_then(|folder| folder.strip_prefix(&fetched.folder).ok()) {
        Some(folder) if renderer == "manifests" && candidate.content.builds_nested => {
            let cause = format!("its path has no kustomization, and {} below it has one", folder.display());
            let hint = "run `kustomize create --autodetect --recursive` there, commit that, and import again";
            Err(Finding::error(format!("{} is not imported: {cause}", candidate.label)).hint(hint).bad_input())
        }
        _ => Ok(()),
    }
}
