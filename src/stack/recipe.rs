//! How one version of a bundle is made, once every override is applied.

use std::collections::BTreeMap;
use std::path::PathBuf;

use semver::Version;
use serde_json::{Value, json};

use super::bundle::{Bundle, Ignore, LivePatch, Need, Patch, Ready, ReadyWhen, Requirement, Target};
use super::file::{Entry, Helm, ImageRule, PatchRule, ReadyRule, Require, Selection};
use crate::diagnostic::Place;

#[derive(Clone)]
pub struct Recipe {
    pub bundle: Bundle,
    pub renderer: Renderer,
    /// Where the renderer's paths start, unless they are in a repository.
    pub folder: PathBuf,
    pub images: Vec<ImageRule>,
    pub edits: Vec<Edit>,
}

#[derive(Clone)]
pub enum Renderer {
    Manifests(Vec<String>),
    Kustomize(String),
    Helm(Chart),
}

#[derive(Clone, Default)]
pub struct Chart {
    /// A path, unless the bundle comes from a chart repository.
    pub chart: String,
    pub release: Option<String>,
    /// Each overrides those before it.
    pub values: Vec<Values>,
    /// Dotted paths, each with the name of its environment variable.
    pub secrets: BTreeMap<String, String>,
}

#[derive(Clone)]
pub enum Values {
    File(PathBuf),
    Inline(Value),
}

/// A patch to the bundle's own objects.
#[derive(Clone)]
pub struct Edit {
    pub target: Target,
    /// None deletes them.
    pub patch: Option<Patch>,
    pub place: Option<Place>,
}

impl Recipe {
    /// With no overrides, images or patches, as `-f` has none.
    pub fn plain(bundle: Bundle, renderer: Renderer) -> Self {
        Self { bundle, renderer, folder: PathBuf::new(), images: Vec::new(), edits: Vec::new() }
    }

    /// `bundle` has its name, its place and its version. The layers give it the rest.
    pub(super) fn new<'a>(bundle: Bundle, layers: impl Iterator<Item = &'a Entry>) -> Self {
        let version = bundle.version.clone();
        let mut recipe = Self::plain(bundle, Renderer::Manifests(Vec::new()));
        layers.for_each(|layer| recipe.overlay(layer, version.as_ref()));
        recipe
    }

    pub fn chart(&self) -> Option<&Chart> {
        if let Renderer::Helm(chart) = &self.renderer { Some(chart) } else { None }
    }

    pub fn urls(&self) -> impl Iterator<Item = &String> {
        let paths: &[String] = if let Renderer::Manifests(paths) = &self.renderer { paths } else { &[] };
        paths.iter().filter(|path| super::is_url(path))
    }

    /// `patches`, `ready`, `ignore` and a chart's values add to what is there. Any other key replaces it.
    fn overlay(&mut self, layer: &Entry, version: Option<&Version>) {
        let plain = (layer.manifests.clone().map(|paths| Renderer::Manifests(paths.0)))
            .or(layer.kustomize.clone().map(Renderer::Kustomize));
        if let Some(renderer) = plain {
            (self.renderer, self.folder) = (renderer, layer.folder.clone());
        }
        if let Some(helm) = &layer.helm {
            self.overlay_chart(helm, layer);
        }
        if let Some(images) = &layer.images {
            self.images = images.clone();
        }
        let bundle = &mut self.bundle;
        bundle.namespace = layer.namespace.clone().or(bundle.namespace.take());
        bundle.upgrade = layer.upgrade.unwrap_or(bundle.upgrade);
        bundle.bootstrap = layer.bootstrap.unwrap_or(bundle.bootstrap);
        if let Some(requires) = &layer.requires {
            let holding = requires.iter().filter(|rule| rule.when.as_ref().is_none_or(|when| when.0.covers(version)));
            bundle.requires = holding.filter_map(requirement).collect();
        }
        if let Some(provides) = &layer.provides {
            bundle.provides = provides.iter().map(|api| api.0.clone()).collect();
        }
        bundle.ready.extend(layer.ready.iter().map(ready));
        bundle.ignore.extend(
            layer.ignore.iter().map(|rule| Ignore { target: target(&rule.target), fields: rule.fields.clone() }),
        );
        for rule in &layer.patches {
            let (target, place) = (target(&rule.target), rule.place.clone());
            match patch(rule) {
                Some(patch) if rule.live => bundle.live_patches.push(LivePatch { target, patch, place }),
                patch => self.edits.push(Edit { target, patch, place }),
            }
        }
    }

    fn overlay_chart(&mut self, helm: &Helm, layer: &Entry) {
        let mut chart = self.chart().cloned().unwrap_or_default();
        if let Some(name) = &helm.chart {
            (chart.chart, self.folder) = (name.clone(), layer.folder.clone());
        }
        chart.release = helm.release_name.clone().or(chart.release);
        chart.values.extend(helm.values_files.iter().map(|file| Values::File(layer.folder.join(file))));
        chart.values.extend(helm.values.iter().map(|values| Values::Inline(values.0.clone())));
        for (path, variable) in &helm.values_from_env {
            chart.secrets.remove(path);
            chart.secrets.extend(variable.clone().map(|variable| (path.clone(), variable)));
        }
        self.renderer = Renderer::Helm(chart);
    }

    /// All that decides the objects and their images, except the source and a chart's values. It holds no credential.
    pub fn fingerprint(&self) -> Value {
        let renderer = match &self.renderer {
            Renderer::Manifests(paths) => {
                json!({"manifests": paths.iter().map(|path| crate::redact::url(path)).collect::<Vec<String>>()})
            }
            Renderer::Kustomize(path) => json!({"kustomize": path}),
            Renderer::Helm(chart) => json!({"helm": chart.chart, "release": chart.release}),
        };
        let images: Vec<Value> =
            self.images.iter().map(|rule| json!([rule.name, rule.tag, rule.replaces, rule.pin])).collect();
        let edits: Vec<Value> = self.edits.iter().map(|edit| json!([edit.target, edit.patch])).collect();
        json!([renderer, self.bundle.namespace, images, edits])
    }
}

fn target(selection: &Selection) -> Target {
    let Selection { group, kind, namespace, name } = selection.clone();
    Target { group, kind, namespace, name }
}

fn requirement(rule: &Require) -> Option<Requirement> {
    let bundle = |name: String| Need::Bundle { name, version: rule.version.clone().map(|range| range.0.bounds) };
    let need = (rule.bundle.clone().map(bundle))
        .or(rule.api.clone().map(|api| Need::Api(api.0)))
        .or(rule.kubernetes.clone().map(|range| Need::Kubernetes(range.0.bounds)))?;
    Some(Requirement { need, place: rule.place.clone() })
}

fn ready(rule: &ReadyRule) -> Ready {
    let when = match (&rule.condition, &rule.field, &rule.equals) {
        (Some(condition), ..) => ReadyWhen::Condition(condition.clone()),
        (_, Some(field), Some(equals)) => ReadyWhen::Field { pointer: field.clone(), equals: equals.0.clone() },
        _ => ReadyWhen::Applied,
    };
    Ready { target: target(&rule.target), when }
}

fn patch(rule: &PatchRule) -> Option<Patch> {
    rule.merge.clone().map(|merge| Patch::Merge(merge.0)).or(rule.json.clone().map(|json| Patch::Json(json.0)))
}
