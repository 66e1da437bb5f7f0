//! From a pin to the objects that its source renders, before patches and image pins.

use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;
use semver::Version;
use serde_json::{Value, json};

use super::apis::{self, ApiSet};
use super::helm::Release;
use super::project::Project;
use super::release::{self, PreparedChart};
use super::renderers::RenderContext;
use super::root::Root;
use super::subcharts::{self, Subcharts};
use super::{decrypted, generated, values};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{DependencyPin, Pin, RendererPin, SourcePin, short};
use crate::manifest::{Manifests, Object, write};
use crate::source::charts::Address;
use crate::source::dependencies::Dependencies;
use crate::source::downloads::query_hash;
use crate::source::files::{self, Text};
use crate::source::worktree::Read;
use crate::source::{blocking, cache};
use crate::stack::definition::{Definition, Origin};
use crate::stack::recipe::{Chart, Recipe, Renderer, Values};
use crate::tools::Tool;
use crate::{redact, stack};

/// One bundle at one pin.
#[derive(Clone)]
pub struct RenderInput {
    pub origin: Origin,
    pub recipe: Recipe,
    pub pin: Pin,
    pub kubernetes: Version,
    /// The command that mends a stale lock. With None, as in `lock` and after `-f`, a dependency with no pin is looked
    /// up.
    pub relock: Option<String>,
    /// The version of helm or kustomize to render with. With None, it is this machine's.
    pub renderer_version: Option<Version>,
    /// Whether manifests and kustomizations get the real values of their encrypted files. That is never cached.
    pub decrypts: bool,
    /// Its chart, if that has been read already.
    pub prepared: Option<Arc<PreparedChart>>,
}

pub struct RenderOutput {
    pub objects: Vec<Object>,
    pub warnings: Vec<Finding>,
    /// None for files beside the stack, which are the user's to change.
    pub hash: Option<String>,
    pub chart: Option<Arc<PreparedChart>>,
    /// Those that went into it.
    pub dependencies: Vec<DependencyPin>,
    /// Whether manifests or a kustomization have placeholders for their encrypted values.
    pub is_masked: bool,
}

impl RenderInput {
    pub fn new(project: &Project, definition: &Definition, pin: Pin) -> Result<Self> {
        Self::within(project.namespace.clone(), project, definition, pin)
    }

    /// `namespace` is for a bundle that names none.
    pub fn within(namespace: Option<String>, project: &Project, definition: &Definition, pin: Pin) -> Result<Self> {
        let mut recipe = definition.recipe(definition.version(pin.source.version()), pin.source.commit())?;
        recipe.bundle.namespace = recipe.bundle.namespace.or(namespace);
        recipe.bundle.previous_minor = pin.previous_minor.clone();
        let input = Self::of(definition.origin.clone(), recipe, pin, apis::kubernetes(&project.config.settings));
        Ok(Self { relock: Some(project.config.command("lock")), ..input })
    }

    pub fn of(origin: Origin, mut recipe: Recipe, pin: Pin, kubernetes: Version) -> Self {
        // A chart writes its namespace into other objects, so its own cannot be left to the kubeconfig.
        if recipe.chart().is_some() {
            recipe.bundle.is_chart = true;
            recipe.bundle.namespace.get_or_insert_with(|| "default".into());
        }
        let input = Self {
            origin,
            recipe,
            pin,
            kubernetes,
            relock: None,
            renderer_version: None,
            decrypts: false,
            prepared: None,
        };
        Self { renderer_version: input.renderer_version_in(&input.pin), ..input }
    }

    /// The version that a pin was rendered with, if that was with this input's renderer.
    pub fn renderer_version_in(&self, pin: &Pin) -> Option<Version> {
        let (locked, tool) = (pin.output.as_ref()?.renderer.as_ref()?, self.tool()?);
        stack::range::version(locked.version.as_ref().filter(|_| locked.name == tool.name())?)
    }

    pub fn name(&self) -> &str {
        &self.recipe.bundle.name
    }

    pub fn is_local(&self) -> bool {
        matches!(self.origin, Origin::Here { .. })
    }

    /// The APIs that it is taken to define until it is rendered. A good guess saves other charts a rendering.
    pub(super) fn likely_apis(&self) -> ApiSet {
        self.prepared.as_ref().filter(|_| self.is_local()).map_or_else(|| self.pin.apis(), |chart| chart.likely_apis())
    }

    fn tool(&self) -> Option<Tool> {
        match self.recipe.renderer {
            Renderer::Manifests(_) => None,
            Renderer::Kustomize(_) => Some(Tool::Kustomize),
            Renderer::Helm(_) => Some(Tool::Helm),
        }
    }

    /// The one that renders it here.
    pub async fn renderer(&self, context: &RenderContext) -> Result<RendererPin> {
        Ok(match self.tool() {
            Some(tool) => {
                let version = context.renderers.version(tool, self.renderer_version.as_ref()).await?;
                RendererPin { name: tool.name().into(), version: Some(version) }
            }
            None => RendererPin { name: "manifests".into(), version: None },
        })
    }

    /// A hash of everything in the stack that decides the pin, except the source.
    pub fn inputs(&self, sees: &ApiSet) -> Result<String> {
        let of_chart = |chart: &Chart| Ok(json!([values::public(chart)?, self.kubernetes, sees]));
        let chart = self.recipe.chart().map(of_chart).transpose();
        Ok(cache::sha256(write::json(&json!([self.recipe.fingerprint(), chart?])).as_bytes()))
    }

    pub fn blame(&self, failure: Failure) -> Failure {
        self.recipe.bundle.place.iter().fold(failure, stack::placed)
    }

    /// `sees` is what a chart is told of the stack's APIs.
    pub async fn render(&self, context: &RenderContext, sees: &ApiSet) -> Result<RenderOutput> {
        let render = async || match &self.recipe.renderer {
            Renderer::Manifests(paths) => self.manifests(context, paths).await,
            Renderer::Kustomize(path) => self.kustomize(context, path).await,
            Renderer::Helm(chart) => Box::pin(self.helm(context, chart, sees)).await,
        };
        let verified = async {
            let (output, git) = (render().await, &context.sources.git);
            // The lock vouches for a tree that renders as it says, so only any other is read in full.
            if let (Origin::Git { remote, .. }, Some(commit), Some(locked)) =
                (&self.origin, self.pin.source.commit(), self.pin.rendered())
                && !self.decrypts
                && !output.as_ref().is_ok_and(|output| output.hash.as_deref() == Some(locked))
                && git.was_damaged(commit).await?
            {
                git.tree(remote, commit).await?;
                return render().await;
            }
            output
        };
        verified.await.map_err(|failure| self.blame(failure))
    }

    /// What a chart makes only on an upgrade, a delete or a rollback, patched as far as the patches go.
    pub async fn extras(&self, output: &RenderOutput, sees: &ApiSet, context: &RenderContext) -> Result<Vec<Object>> {
        let Some(chart) = &output.chart else { return Ok(Vec::new()) };
        let mut extras = chart.extras(&context.renderers, sees).await;
        stack::edit::apply(&self.recipe, &mut extras, true).map(|()| extras)
    }

    /// `reads` says what the renderer will read below a root, so that the submodules there are fetched.
    pub(super) async fn root(&self, context: &RenderContext, reads: impl Fn(&Path) -> Vec<Read>) -> Result<Root> {
        let (Origin::Git { remote, .. }, Some(commit)) = (&self.origin, self.pin.source.commit()) else {
            return Ok(Root { path: self.recipe.folder.clone(), shown: None });
        };
        let tree = match self.pin.rendered() {
            Some(_) => context.sources.git.unverified_tree(remote, commit).await?,
            None => context.sources.git.tree(remote, commit).await?,
        };
        let worktree = context.sources.git.worktree(remote, tree, self.pin.rendered().is_some(), reads).await?;
        Ok(Root { path: context.hold(worktree), shown: Some(format!("{}@{}", self.name(), short(commit))) })
    }

    pub(super) fn dependencies<'a>(&'a self, context: &'a RenderContext) -> Dependencies<'a> {
        Dependencies::new(&context.sources, &self.pin.dependencies, self.relock.as_deref())
    }

    pub(super) fn unlocked(&self, what: String) -> Finding {
        let finding = Finding::warning(
            Check::FloatingBase,
            format!("the lock does not pin {what}, which bundle {} reads", self.name()),
        );
        Finding { place: self.recipe.bundle.place.clone(), ..finding }
            .hint(format!("run: {}", self.relock.as_deref().unwrap_or_default()))
    }

    async fn manifests(&self, context: &RenderContext, paths: &[String]) -> Result<RenderOutput> {
        let read = async |path: &String| -> Result<Vec<Text>> {
            if stack::is_url(path) {
                let name = redact::url(path);
                let position = self.recipe.urls().position(|url| url == path);
                let Some(file) = position.and_then(|position| self.pin.source.files().get(position)) else {
                    return Ok(Vec::new());
                };
                let url = if file.url == name { path } else { &file.url };
                let bytes = context.sources.downloads.pinned(url, &file.sha256).await?;
                return Ok(vec![Text { name, bytes }]);
            }
            let (root, path) = (self.root(context, |root| vec![Read::manifests(root, path)]).await?, path.clone());
            blocking(move || {
                files::texts(&files::expand(&root.path, &path, &root.show(&root.path.join(&path)))?, |file| {
                    root.show(file)
                })
            })
            .await
        };
        let texts = Failure::collect(join_all(paths.iter().map(read)).await).map_err(|mut failure| {
            // A repository that cannot be fetched fails each path alike.
            failure.findings.dedup();
            failure
        })?;
        let texts = Vec::from_iter(texts.into_iter().flatten());
        let texts = if self.decrypts { decrypted::texts(texts, context).await? } else { texts };
        // What a commit holds is as upstream meant it.
        let unvouched = texts.iter().filter(|text| self.is_local() || stack::is_url(&text.name));
        let empty = Vec::from_iter(unvouched.filter_map(Text::emptiness));
        let mut output = self.finish(move || files::parse(texts)).await?;
        output.warnings.extend(empty);
        for (url, file) in self.recipe.urls().zip(self.pin.source.files()) {
            if file.query.is_none() && query_hash(url).is_some() {
                output.warnings.push(self.unlocked(format!("the query of {}", file.url)));
            }
        }
        if paths.is_empty() { Ok(output) } else { self.not_empty(output) }
    }

    /// Fetches a chart and its dependencies.
    pub(super) async fn prepare(&self, context: &RenderContext, chart: &Chart) -> Result<Arc<PreparedChart>> {
        if let Some(prepared) = &self.prepared {
            return Ok(prepared.clone());
        }
        let dependencies = self.dependencies(context);
        let (path, shown) = match (&self.origin, &self.pin.source) {
            (Origin::Chart { repo, chart, .. }, SourcePin::Chart(pin)) => {
                let address = Address { repo, chart };
                (context.sources.charts.archive(address, &pin.tag, &pin.sha256).await?, address.shown())
            }
            _ => {
                let root = self.root(context, |root| subcharts::reads(&root.join(&chart.chart))).await?;
                let (bundle, helm) = (self.name(), self.renderer_version.as_ref());
                let subcharts = Subcharts { context, dependencies: &dependencies, root: &root, bundle, helm };
                let folder = root.path.join(&chart.chart);
                (subcharts.complete(&folder, 0).await?, root.show(&folder))
            }
        };
        let release = Release {
            chart: path,
            helm: self.renderer_version.clone(),
            name: chart.release.clone().unwrap_or_else(|| self.name().into()),
            namespace: self.recipe.bundle.namespace.clone().unwrap_or_default(),
            kubernetes: self.kubernetes.clone(),
            apis: ApiSet::new(),
            values: values::public(chart)?,
            is_upgrade: false,
            is_far_ahead: false,
            skips_schema: false,
        };
        let placeholders = values::placeholders(chart, &release.values);
        let mut prepared = PreparedChart::new(release, placeholders, self.name().into(), shown).await?;
        prepared.dependencies = dependencies.into_used();
        Ok(prepared.into())
    }

    async fn helm(&self, context: &RenderContext, chart: &Chart, sees: &ApiSet) -> Result<RenderOutput> {
        let prepared = self.prepare(context, chart).await?;
        let _task = context.task(format!("rendering {}", self.name()));
        let inputs = self.inputs(sees)?;
        let key = json!([
            context.renderers.identity(Tool::Helm, self.renderer_version.as_ref()).await?,
            self.pin.source.hash(),
            self.name(),
            inputs,
            prepared.release.values,
            prepared.offline_apis(sees),
            prepared.dependencies
        ]);
        let mut output = match self.recall(&key, &prepared.name(), release::parse).await {
            Some(output) => output,
            None => {
                // With other values, what the lock has as random may now be the user's own.
                let locked = self.pin.output.as_ref().filter(|locked| locked.inputs.as_ref() == Some(&inputs));
                let known = locked.map(|locked| &locked.generated);
                let (manifests, text) = prepared.render(&context.renderers, sees, known).await?;
                remember(&key, &text, self.finish(move || Ok(manifests)).await?)
            }
        };
        output.warnings.extend(chart.values.iter().filter_map(|values| match values {
            Values::File(path) => files::emptiness(path),
            Values::Inline(_) => None,
        }));
        let unknown = prepared.contents.unknown_hooks(&format!("the chart of bundle {}", self.name()));
        output
            .warnings
            .extend(unknown.into_iter().map(|one| Finding { place: self.recipe.bundle.place.clone(), ..one }));
        self.not_empty(RenderOutput { dependencies: prepared.dependencies.clone(), chart: Some(prepared), ..output })
    }

    pub(super) async fn finish(
        &self,
        read: impl FnOnce() -> Result<Manifests> + Send + 'static,
    ) -> Result<RenderOutput> {
        let is_local = self.is_local();
        blocking(move || {
            let Manifests { objects, warnings } = read()?;
            let hash = (!is_local).then(|| generated::hash(&objects));
            let is_masked = objects.iter().any(|object| object.is_masked);
            Ok(RenderOutput { hash, objects, warnings, chart: None, dependencies: Vec::new(), is_masked })
        })
        .await
    }

    /// The output that this renderer gave before for these inputs, if it is what the lock has.
    pub(super) async fn recall(
        &self,
        key: &Value,
        name: &str,
        parse: fn(&str, &[u8]) -> Result<Manifests>,
    ) -> Option<RenderOutput> {
        let (text, name): (Vec<u8>, String) = (cache::rendering(&cache_key(key, self.pin.rendered()?))?, name.into());
        self.finish(move || parse(&name, &text))
            .await
            .ok()
            .filter(|output| output.hash.as_deref() == self.pin.rendered())
    }

    /// An empty bundle would prune all that it installed before.
    pub(super) fn not_empty(&self, output: RenderOutput) -> Result<RenderOutput> {
        if output.objects.is_empty() { Err(self.emptiness()) } else { Ok(output) }
    }

    pub(super) fn emptiness(&self) -> Failure {
        let hint = "check its paths and values; to remove its objects, take it out of the stack";
        Finding::error(format!("bundle {} holds no object", self.name())).hint(hint).bad_input()
    }
}

fn cache_key(key: &Value, hash: &str) -> String {
    format!("{key}{hash}")
}

/// Generated values are not kept: they are passwords and keys, and two clusters must not get the same ones.
pub(super) fn remember(key: &Value, text: &[u8], output: RenderOutput) -> RenderOutput {
    if let Some(hash) = output.hash.as_ref().filter(|_| output.objects.iter().all(|object| object.generated.is_empty()))
    {
        cache::store_rendering(&cache_key(key, hash), text);
    }
    output
}
