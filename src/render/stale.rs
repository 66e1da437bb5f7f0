//! Why a lock does not fit its stack.

use semver::Version;

use super::images::is_pin_of;
use crate::diagnostic::{Check, Finding, Place, abridge};
use crate::lockfile::{FilePin, GitSelector, ImagePin, Pin, SourcePin};
use crate::redact;
use crate::source::charts::Address;
use crate::source::downloads;
use crate::stack::config::Config;
use crate::stack::constraint;
use crate::stack::definition::{Definition, Origin, Selector};
use crate::stack::image;
use crate::stack::image_refs::{ImageRef, ImageRefs, PLACEHOLDER};
use crate::stack::range::Range;
use crate::stack::recipe::Recipe;

pub enum Stale {
    NoLockfile,
    Unlocked,
    Removed,
    Source {
        locked: String,
        wanted: String,
    },
    Files,
    /// Its settings, or the APIs that a chart sees, have changed, and so have its objects.
    Settings {
        renderers: Option<String>,
    },
    MissingImages(Vec<String>),
    UnusedImages(Vec<String>),
    /// A chart uses them on a cluster of this version, and not in the rendering that the lock knows.
    TargetImages {
        images: Vec<String>,
        kubernetes: Version,
    },
}

impl Stale {
    pub fn finding(self, config: &Config, bundle: &str) -> Finding {
        let mut notes = Vec::new();
        let lockfile = config.lockfile.display().to_string();
        let message = match self {
            Self::NoLockfile => format!("the stack is not locked: there is no {lockfile}"),
            Self::Unlocked => format!("the lock is stale: it lacks bundle {bundle}"),
            Self::Removed => format!("the lock is stale: it has bundle {bundle}, and the stack does not"),
            Self::Source { locked, wanted } => {
                format!("the lock is stale: it has {locked} for bundle {bundle}, and the stack asks for {wanted}")
            }
            Self::Files => format!("the lock is stale: it has other URLs for bundle {bundle}"),
            Self::Settings { renderers } => {
                notes.push(
                    "its paths, values or namespace have changed, or the APIs that the stack shows to a chart".into(),
                );
                notes.extend(renderers);
                format!("the lock is stale: bundle {bundle} renders differently than when it was locked")
            }
            Self::MissingImages(images) => {
                format!("the lock is stale: it lacks {} for bundle {bundle}", abridge(images, 3))
            }
            Self::TargetImages { images, kubernetes } => {
                notes.push("a lock of an older lockstep lacks the images that only an upgrade uses".into());
                notes.push(format!(
                    "if the cluster is the cause, first set `kubernetes: \"{kubernetes}\"`, or list its APIs under `assumes`"
                ));
                notes.push(
                    "if a lookup is, first list the image under the bundle's `images`, with its `tag` or `pin: false`"
                        .into(),
                );
                format!(
                    "the lock is stale: it lacks {}, which bundle {bundle} uses on this cluster",
                    abridge(images, 3)
                )
            }
            Self::UnusedImages(images) => {
                format!("the lock is stale: bundle {bundle} no longer uses {}", abridge(images, 3))
            }
        };
        let place = match config.bundle(bundle) {
            Some(definition) => definition.place.clone(),
            None => Place::file(config.path.display().to_string()),
        };
        Finding { notes, ..Finding::blocked(Check::StaleLock, message) }
            .at(place)
            .hint(format!("run: {}", config.command("lock")))
    }
}

/// The repository or the chart, as a pin has it.
fn address(origin: &Origin) -> Option<String> {
    match origin {
        Origin::Git { remote, .. } => Some(remote.shown.clone()),
        Origin::Chart { repo, chart, .. } => Some(Address { repo, chart }.shown()),
        Origin::Here { .. } => None,
    }
}

pub fn is_from(origin: &Origin, source: &SourcePin) -> bool {
    matches!(origin, Origin::Git { .. }) == matches!(source, SourcePin::Git(_))
        && address(origin).as_deref() == source.address()
}

/// The full name and tag of the image that `commit: from-image` reads.
pub fn first_image(definition: &Definition) -> Option<(String, String)> {
    let rule = definition.images(None).into_iter().next()?;
    Some((image::full_name(&rule.name), rule.tag?))
}

/// Whether the stack no longer allows the pinned source.
pub fn of_source(definition: &Definition, source: &SourcePin) -> Option<Stale> {
    if !is_from(&definition.origin, source) {
        let shown = |address: Option<&str>| address.unwrap_or("local files").into();
        return Some(Stale::Source {
            locked: shown(source.address()),
            wanted: shown(address(&definition.origin).as_deref()),
        });
    }
    let selected_by = if let SourcePin::Git(git) = source { Some(&git.selected_by) } else { None };
    let is_within = |range: &Range| source.version().is_some_and(|version| range.allows(version));
    let (fits, wanted) = match &definition.origin {
        Origin::Git { selector: Selector::Range(range), tags, .. } => match selected_by {
            Some(GitSelector::Tag(tag)) if is_within(range) => {
                (tags.version_of(tag).as_ref() == source.version(), "another pattern of tags".into())
            }
            _ => (false, range.to_string()),
        },
        Origin::Git { selector: Selector::Ref(name), .. } => {
            (selected_by == Some(&GitSelector::Ref(name.clone())), name.clone())
        }
        Origin::Git { selector: Selector::FromImage, .. } => {
            let image = first_image(definition).map(|(name, tag)| format!("{name}:{tag}")).unwrap_or_default();
            let wanted = format!("the commit of {image}");
            (selected_by == Some(&GitSelector::FromImage(image)), wanted)
        }
        Origin::Chart { range, .. } => {
            let is_allowed = |version: &Version| constraint::allows(range.as_constraint(), &version.to_string());
            (source.version().is_some_and(is_allowed), range.to_string())
        }
        Origin::Here { version } => (
            source.files().is_empty() || source.version() == version.as_ref(),
            version.as_ref().map_or("no version".into(), ToString::to_string),
        ),
    };
    (!fits).then(|| Stale::Source { locked: source.label().unwrap_or_else(|| "no version".into()), wanted })
}

/// A pin that says nothing of the query may be from before locks did, so it fits any.
pub fn of_files(recipe: &Recipe, source: &SourcePin) -> Option<Stale> {
    let fits = |(url, file): (&String, &FilePin)| {
        file.url == redact::url(url) && (file.query.is_none() || file.query == downloads::query_hash(url))
    };
    let is_same = recipe.urls().count() == source.files().len() && recipe.urls().zip(source.files()).all(fits);
    (!is_same).then_some(Stale::Files)
}

fn is_paired(pin: &ImagePin, wanted: &ImageRef) -> bool {
    is_pin_of(pin, wanted) && pin.pairing.is_some() == wanted.is_listed
}

pub fn of_images(refs: &ImageRefs, pin: &Pin) -> Option<Stale> {
    let missing = refs.wanted.iter().filter(|wanted| !pin.images.iter().any(|pin| is_paired(pin, wanted)));
    let missing: Vec<String> = missing.map(|wanted| wanted.image.to_string()).collect();
    if missing.is_empty() { of_unused_images(refs, pin) } else { Some(Stale::MissingImages(missing)) }
}

pub fn of_unused_images(refs: &ImageRefs, pin: &Pin) -> Option<Stale> {
    let is_used = |pin: &ImagePin| {
        refs.wanted.iter().chain(&refs.in_text).any(|wanted| is_paired(pin, wanted))
            || pin.name == image::full_name(PLACEHOLDER)
    };
    let unused = pin.images.iter().filter(|pin| !is_used(pin));
    let unused: Vec<String> = unused.map(ImagePin::tagged).collect();
    (!unused.is_empty()).then_some(Stale::UnusedImages(unused))
}
