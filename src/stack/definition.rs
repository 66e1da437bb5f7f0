//! A bundle's definition: where its versions come from, and how each of them is made.

use std::path::{Component, Path};

use semver::Version;

use super::bundle::Bundle;
use super::file::{Entry, Helm, ImageRule};
use super::layers::name_of;
use super::range::{Range, TagPattern, VERSION};
use super::recipe::{Recipe, Renderer};
use super::validate::{self, FROM_IMAGE};
use crate::diagnostic::{Failure, Finding, Place, Result};
use crate::redact;

#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub place: Place,
    pub origin: Origin,
    /// Each overrides those before it, for the versions that its `when` covers.
    layers: Vec<Entry>,
}

#[derive(Clone)]
pub enum Origin {
    Git {
        remote: Remote,
        selector: Selector,
        tags: TagPattern,
    },
    Chart {
        repo: String,
        chart: String,
        range: Range,
    },
    /// Files beside the stack, and URLs.
    Here {
        version: Option<Version>,
    },
}

#[derive(Clone)]
pub struct Remote {
    /// A URL, which may hold credentials, or a path from the working folder.
    pub address: String,
    pub is_path: bool,
    /// For messages and the lock.
    pub shown: String,
}

#[derive(Clone)]
pub enum Selector {
    Range(Range),
    /// A branch, a tag or a commit.
    Ref(String),
    FromImage,
}

impl Remote {
    /// A relative path is taken from `folder`.
    pub fn new(written: &str, folder: &Path) -> Self {
        let is_path = !written.split('/').next().unwrap_or("").contains(':');
        let address = if is_path { folder.join(written).display().to_string() } else { written.into() };
        Self { address, is_path, shown: redact::url(written) }
    }
}

impl Definition {
    /// `entries` go from the innermost `use` to the stack's own entry.
    pub(super) fn new(entries: Vec<Entry>) -> Result<Self> {
        let place = entries.last().and_then(|entry| entry.place.clone()).unwrap_or_else(|| Place::file("stack"));
        let refuse = |cause: String, hint: &str| Finding::error(cause).at(place.clone()).hint(hint).bad_input();
        let name = (name_of(&entries).map(String::from))
            .ok_or_else(|| refuse("this bundle has no name".into(), "add `name`, or `use` a built-in bundle"))?;
        if !validate::is_name(&name) {
            return Err(refuse(format!("`{name}` is no valid bundle name"), validate::NAME_HINT));
        }
        let origin = origin(&entries).map_err(|(cause, hint)| refuse(format!("bundle {name} {cause}"), hint))?;
        let mut layers = Vec::new();
        for mut entry in entries {
            let variants = std::mem::take(&mut entry.versions);
            layers.push(entry);
            layers.extend(variants);
        }
        let definition = Self { name, place, origin, layers };
        definition.validate().map(|()| definition)
    }

    fn validate(&self) -> Result<()> {
        let renders = |layer: &Entry| layer.manifests.is_some() || layer.kustomize.is_some() || layer.helm.is_some();
        let only_patches = matches!(self.origin, Origin::Here { .. })
            && self.layers.iter().flat_map(|layer| &layer.patches).any(|patch| patch.live);
        if !self.layers.iter().any(renders) && !only_patches {
            return Err(self.refuse("does not say what to install", "add `manifests`, `kustomize` or `helm`"));
        }
        if matches!(self.origin, Origin::Git { selector: Selector::FromImage, .. })
            && self.images(None).first().is_none_or(|rule| rule.tag.as_ref().is_none_or(|tag| tag.contains('{')))
        {
            let hint = "add one with a fixed tag, such as images: [{name: quay.io/team/operator, tag: main}]";
            return Err(self.refuse("has `commit: from-image` and no image to take it from", hint));
        }
        Ok(())
    }

    /// The recipe of a version, with nothing filled in.
    fn template(&self, version: Option<&Version>) -> Recipe {
        let (name, place) = (self.name.clone(), Some(self.place.clone()));
        let layers = self.layers.iter().filter(|layer| layer.when.as_ref().is_none_or(|when| when.0.covers(version)));
        Recipe::new(Bundle { name, place, version: version.cloned(), ..Bundle::default() }, layers)
    }

    /// Files beside the stack have the version that the stack gives them, whatever is pinned.
    pub fn version<'a>(&'a self, pinned: Option<&'a Version>) -> Option<&'a Version> {
        if let Origin::Here { version } = &self.origin { version.as_ref() } else { pinned }
    }

    /// What the graph and the checks need to know of a version.
    pub fn bundle(&self, version: Option<&Version>) -> Bundle {
        self.template(version).bundle
    }

    /// With `{version}` and `{commit}` not filled in.
    pub fn images(&self, version: Option<&Version>) -> Vec<ImageRule> {
        self.template(version).images
    }

    pub fn has_chart(&self) -> bool {
        self.layers.iter().any(|layer| layer.helm.is_some())
    }

    /// How to make a version, with `{version}` and `{commit}` filled in.
    pub fn recipe(&self, version: Option<&Version>, commit: Option<&str>) -> Result<Recipe> {
        let mut recipe = self.template(version);
        let spelt = version.map(Version::to_string);
        let short = commit.and_then(|commit| commit.get(..7));
        let fill = |text: &mut String| -> Result<()> {
            for (word, value) in [(VERSION, spelt.as_deref()), ("{commit}", commit), ("{shortCommit}", short)] {
                if value.is_none() && text.contains(word) {
                    let cause = format!("has nothing to put in for {word} in `{}`", redact::url(text));
                    return Err(self.refuse(
                        &cause,
                        "{version} needs `version` or a release's tag, and {commit} needs `git`; or write it out",
                    ));
                }
                *text = text.replace(word, value.unwrap_or(""));
            }
            Ok(())
        };
        for tag in recipe.images.iter_mut().filter_map(|rule| rule.tag.as_mut()) {
            fill(tag)?;
            // A tag cannot hold the plus of a version's build metadata.
            *tag = tag.replace('+', "_");
        }
        let paths = match &mut recipe.renderer {
            Renderer::Manifests(paths) => paths,
            Renderer::Kustomize(path) => std::slice::from_mut(path),
            Renderer::Helm(chart) => std::slice::from_mut(&mut chart.chart),
        };
        for path in paths {
            fill(path)?;
            let is_inside = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
            if matches!(self.origin, Origin::Git { .. })
                && !super::is_url(path)
                && !Path::new(path).components().all(is_inside)
            {
                let hint = "with `git`, a path starts at the repository's root, and has no leading / and no `..`";
                return Err(self.refuse(&format!("names `{path}`, which is outside its repository"), hint));
            }
        }
        Ok(recipe)
    }

    pub fn refuse(&self, cause: &str, hint: &str) -> Failure {
        Finding::error(format!("bundle {} {cause}", self.name)).at(self.place.clone()).hint(hint).bad_input()
    }
}

fn origin(entries: &[Entry]) -> std::result::Result<Origin, (&'static str, &'static str)> {
    let (mut remote, mut tags, mut selector): (Option<Remote>, TagPattern, Option<Selector>) = Default::default();
    let mut helm: Option<Helm> = None;
    for entry in entries {
        if entry.manifests.is_some() || entry.kustomize.is_some() {
            helm = None;
        }
        if let Some(git) = &entry.git {
            remote = Some(Remote::new(git, &entry.folder));
            helm.iter_mut().for_each(|helm| helm.repo = None);
        }
        if let Some(above) = &entry.helm {
            if above.repo.is_some() && entry.git.is_none() {
                remote = None;
            }
            let below = helm.unwrap_or_default();
            helm = Some(Helm {
                repo: above.repo.clone().or(below.repo),
                chart: above.chart.clone().or(below.chart),
                ..Helm::default()
            });
        }
        tags = entry.tag.clone().map_or(tags, |tag| tag.0);
        let commit = |commit: String| if commit == FROM_IMAGE { Selector::FromImage } else { Selector::Ref(commit) };
        selector = (entry.version.clone().map(|range| Selector::Range(range.0)))
            .or(entry.reference.clone().map(Selector::Ref))
            .or(entry.commit.clone().map(commit))
            .or(selector);
    }
    if helm.as_ref().is_some_and(|helm| helm.chart.is_none()) {
        return Err(("has `helm` with no `chart`", "add the chart's name in its `repo`, or its path"));
    }
    let range = match (&selector, &remote) {
        (Some(Selector::Range(range)), _) => Some(range.clone()),
        (Some(_), None) => {
            return Err(("has `ref` or `commit` and no `git`", "add `git`; a chart's version goes under `version`"));
        }
        _ => None,
    };
    match (remote, helm.and_then(|helm| helm.repo.zip(helm.chart))) {
        (Some(_), Some(_)) => {
            Err(("has both `git` and a chart `repo`", "keep one; with `git`, `chart` is a path in the repository"))
        }
        (Some(remote), None) => {
            Ok(Origin::Git { remote, selector: selector.unwrap_or(Selector::Range(Range::ANY)), tags })
        }
        (None, Some((repo, chart))) => {
            Ok(Origin::Chart { repo: repo.trim_end_matches('/').into(), chart, range: range.unwrap_or(Range::ANY) })
        }
        (None, None) => match range.map(|range| range.exact()) {
            Some(None) => Err((
                "has a range and nowhere to look for versions",
                "add `git` for its tags, or write one whole version, such as 1.4.2",
            )),
            version => Ok(Origin::Here { version: version.flatten() }),
        },
    }
}
