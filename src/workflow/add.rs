//! `lockstep add`: from what a user names to an entry of the stack file.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::context::Context;
use super::stack_editor::StackEditor;
use crate::diagnostic::{Finding, Result};
use crate::render::names;
use crate::resolve::candidates;
use crate::source::{Sources, files};
use crate::stack::append::{self, Keys};
use crate::stack::config::{self, Config};
use crate::stack::definition::Remote;
use crate::stack::range::TagPattern;
use crate::stack::{self, catalog};
use crate::{manifest, redact};

/// Where repositories tend to keep what they install, the likeliest first.
const USUAL_PLACES: [&str; 7] = ["config/default", ".", "deploy", "manifests", "chart", "k8s", "install.yaml"];

pub struct AddRequest {
    pub source: String,
    pub stack: Option<PathBuf>,
    pub name: Option<String>,
    pub version: Option<String>,
    pub reference: Option<String>,
    pub manifests: Vec<String>,
    pub kustomize: Option<String>,
    pub chart: Option<String>,
    pub namespace: Option<String>,
    pub images: Vec<String>,
}

pub struct Added {
    pub config: Config,
    pub bundles: Vec<String>,
    /// The new lines of the stack file, without credentials.
    pub lines: String,
    /// Whether a URL's credentials are now in the stack file.
    pub holds_credentials: bool,
    /// Each bundle with a built-in one that it requires, and that the user did not want.
    pub lacking: Vec<(String, &'static str)>,
}

/// `agrees` is given a bundle and a built-in one that it requires, and says whether to add that too.
pub async fn run(request: &AddRequest, agrees: impl Fn(&str, &str) -> bool, context: &Context) -> Result<Added> {
    let mut editor = StackEditor::open(request.stack.as_deref())?;
    let keys = context.fetch_in_time(entry(&editor, request, &context.sources())).await?;
    let (mut bundles, mut lines, mut lacking) = (vec![editor.add(&keys)?], append::item(&keys), Vec::new());
    let mut asked = 0;
    while let Some(asker) = bundles.get(asked).cloned() {
        for required in editor.lacks(&asker) {
            if agrees(&asker, required) {
                let keys = vec![("use", required.into())];
                bundles.push(editor.add(&keys)?);
                lines += &append::item(&keys);
            } else {
                lacking.push((asker.clone(), required));
            }
        }
        asked += 1;
    }
    editor.save()?;
    let shown = redact::text(&lines);
    Ok(Added { config: editor.config, bundles, holds_credentials: shown != lines, lines: shown, lacking })
}

/// The network is used only to look into a repository when the request does not say what to install from it.
async fn entry(editor: &StackEditor, request: &AddRequest, sources: &Sources) -> Result<Keys> {
    let (source, local): (&str, &Path) = (&request.source, Path::new(&request.source));
    let shown = redact::url(source);
    let name = |from: &str| ("name", request.name.clone().or_else(|| names::of(&[from.into()]).pop()).into());
    let mut renderer: Option<(&'static str, Value)> = request.renderer();
    let mut selector: Option<(&'static str, Value)> = (request.version.clone().map(|range| ("version", range.into())))
        .or(request.reference.clone().map(|reference| ("ref", reference.into())));
    let is_repository = local.join("HEAD").is_file() || (local.join(".git").exists() && selector.is_some());
    let is_chart_repository = source.starts_with("oci://")
        || (stack::is_url(source)
            && !shown.ends_with(".git")
            && request.chart.as_ref().is_some_and(|chart| !chart.contains(['/', '.'])));
    let mut keys = Vec::new();
    if catalog::text(source).is_some() || (local.is_file() && is_bundle_file(local)?) {
        let base = if catalog::text(source).is_some() { source.into() } else { format!("./{}", editor.beside(local)?) };
        keys.push(("use", base.replacen("./../", "../", 1).into()));
        keys.extend(request.name.clone().map(|name| ("name", name.into())));
    } else if is_chart_repository {
        keys.push(name(request.chart.as_deref().unwrap_or(&shown)));
        renderer = Some((
            "helm",
            request
                .chart
                .as_ref()
                .map_or_else(|| json!({"chart": source}), |chart| json!({"repo": source, "chart": chart})),
        ));
    } else if stack::is_url(source) && files::is_manifest(Path::new(shown.split('?').next().unwrap_or(""))) {
        keys.push(name(&shown));
        renderer = Some(("manifests", source.into()));
    } else if local.exists() && !is_repository {
        keys.push(name(
            &local.canonicalize().map_err(|error| files::unreadable(source, &error))?.display().to_string(),
        ));
        renderer = Some(renderer_of(local, &editor.beside(local)?));
    } else if is_repository || source.contains(':') {
        let written = if is_repository { editor.beside(local)? } else { source.into() };
        keys.extend([name(shown.trim_end_matches('/').trim_end_matches(".git")), ("git", written.into())]);
        if renderer.is_none() {
            (selector, renderer) = explore(&Remote::new(source, Path::new("")), request, selector, sources)
                .await
                .map(|(selector, renderer)| (Some(selector), Some(renderer)))?;
        }
    } else if config::is_path(source) {
        return Err(Finding::error(format!("there is no file or folder {source}"))
            .hint("for a repository, write its whole URL")
            .bad_input());
    } else {
        return Err(catalog::unknown(source).bad_input());
    }
    keys.extend(
        selector
            .into_iter()
            .chain(renderer)
            .chain(request.namespace.clone().map(|namespace| ("namespace", namespace.into()))),
    );
    let image = |image: &String| match image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((name, tag)) => json!({"name": name, "tag": tag}),
        None => json!({"name": image}),
    };
    keys.extend((!request.images.is_empty()).then(|| ("images", request.images.iter().map(image).collect())));
    Ok(keys)
}

impl AddRequest {
    fn renderer(&self) -> Option<(&'static str, Value)> {
        match (self.manifests.as_slice(), &self.kustomize, &self.chart) {
            ([], None, None) => None,
            ([], None, Some(chart)) => Some(("helm", json!({"chart": chart}))),
            ([], Some(folder), _) => Some(("kustomize", json!(folder))),
            ([one], ..) => Some(("manifests", json!(one))),
            (many, ..) => Some(("manifests", json!(many))),
        }
    }
}

fn is_bundle_file(file: &Path) -> Result<bool> {
    let documents = manifest::read_values(&file.display().to_string(), &files::read(file)?)?;
    Ok(documents.iter().all(|document| document.get("apiVersion").is_none()))
}

fn renderer_of(path: &Path, written: &str) -> (&'static str, Value) {
    match path {
        path if files::kustomization_in(path).is_some() => ("kustomize", written.into()),
        path if files::is_chart(path) => ("helm", json!({"chart": written})),
        _ => ("manifests", written.into()),
    }
}

type Key = (&'static str, Value);

/// What to follow in a repository, and what to install from it.
async fn explore(
    remote: &Remote,
    request: &AddRequest,
    selector: Option<Key>,
    sources: &Sources,
) -> Result<(Key, Key)> {
    let refs = sources.git.tags_and_branches(remote).await?;
    let range = request.version.as_deref().and_then(|range| range.parse().ok()).unwrap_or(stack::range::Range::ANY);
    let version = |(name, commit): (&String, &String)| {
        Some((TagPattern::default().version_of(name.strip_prefix("refs/tags/")?)?, commit.clone()))
    };
    let newest = refs.iter().filter_map(version).filter(|(version, _)| range.allows(version)).max();
    let (found, commit) = match newest.filter(|_| request.reference.is_none()) {
        Some((version, commit)) => (("version", format!("^{}.{}", version.major, version.minor).into()), commit),
        None => {
            let usual = ["main", "master"]
                .into_iter()
                .find(|branch| refs.contains_key(&format!("refs/heads/{branch}")))
                .unwrap_or("HEAD");
            let name = request.reference.as_deref().unwrap_or(usual);
            let (commit, _) = candidates::resolve(remote, name, &TagPattern::default(), sources).await?;
            (("ref", name.into()), commit)
        }
    };
    let root = sources.git.tree(remote, &commit).await?.root;
    let installable = |place: &str| {
        let path = root.join(place);
        let renderer = renderer_of(&path, place);
        let holds_objects = || {
            files::list(&path)
                .and_then(|paths| files::parse(files::texts(&paths, |_| String::new())?))
                .is_ok_and(|found| !found.objects.is_empty())
        };
        (renderer.0 != "manifests" || (place != "." && holds_objects())).then_some(renderer)
    };
    let renderer = USUAL_PLACES.into_iter().find_map(installable).ok_or_else(|| {
        let finding = Finding::error(format!("cannot tell what to install from {}", remote.shown));
        finding.hint("name it with --kustomize, --manifests or --chart").bad_input()
    })?;
    Ok((selector.unwrap_or(found), renderer))
}
