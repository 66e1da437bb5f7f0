//! Why a lock does not fit its stack.

use crate::diagnostic::{Finding, Place, abridge};
use crate::lockfile::{ImagePin, Pin};
use crate::source::charts::Address;
use crate::stack::config::Config;
use crate::stack::definition::{Definition, Origin, Selector};
use crate::stack::image_refs::{ImageRef, ImageRefs};
use crate::stack::recipe::Recipe;
use crate::stack::{image, redact};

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
}

impl Stale {
    pub fn finding(self, config: &Config, bundle: &str) -> Finding {
        let mut notes: Vec<String> = Vec::new();
        let lockfile: String = config.lockfile.display().to_string();
        let message: String = match self {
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
            Self::UnusedImages(images) => {
                format!("the lock is stale: bundle {bundle} no longer uses {}", abridge(images, 3))
            }
        };
        let place: Place = match config.bundle(bundle) {
            Some(definition) => definition.place.clone(),
            None => Place::file(config.path.display().to_string()),
        };
        Finding { notes, ..Finding::blocked("stale-lock", message) }
            .at(place)
            .hint(format!("run: {}", config.command("lock")))
    }
}

/// A pin that says only where the bundle comes from.
pub fn origin_of(definition: &Definition) -> Pin {
    match &definition.origin {
        Origin::Git { remote, .. } => Pin { git: Some(remote.shown.clone()), ..Pin::default() },
        Origin::Chart { repo, chart, .. } => Pin { chart: Some(Address { repo, chart }.shown()), ..Pin::default() },
        Origin::Here { .. } => Pin::default(),
    }
}

/// The full name and tag of the image that `commit: from-image` reads.
pub fn first_image(definition: &Definition) -> Option<(String, String)> {
    let rule = definition.images(None).into_iter().next()?;
    Some((image::full_name(&rule.name), rule.tag?))
}

/// Whether the stack no longer allows the pinned source.
pub fn of_source(definition: &Definition, pin: &Pin) -> Option<Stale> {
    let origin: Pin = origin_of(definition);
    if (&origin.git, &origin.chart) != (&pin.git, &pin.chart) {
        let shown = |pin: &Pin| pin.git.clone().or(pin.chart.clone()).unwrap_or_else(|| "local files".into());
        return Some(Stale::Source { locked: shown(pin), wanted: shown(&origin) });
    }
    let (fits, wanted): (bool, String) = match &definition.origin {
        Origin::Git { selector: Selector::Range(range), tags, .. } => {
            let is_spelt: bool = pin.tag.as_deref().and_then(|tag| tags.version_of(tag)) == pin.version;
            let is_inside: bool = pin.version.as_ref().is_some_and(|version| range.0.matches(version));
            (
                is_spelt && is_inside,
                if is_inside && pin.tag.is_some() { "another pattern of tags".into() } else { range.to_string() },
            )
        }
        Origin::Git { selector: Selector::Ref(name), .. } => (pin.reference.as_ref() == Some(name), name.clone()),
        Origin::Git { selector: Selector::FromImage, .. } => {
            let image: Option<String> = first_image(definition).map(|(name, tag)| format!("{name}:{tag}"));
            (pin.from_image == image, format!("the commit of {}", image.unwrap_or_default()))
        }
        Origin::Chart { range, .. } => {
            (pin.version.as_ref().is_some_and(|version| range.0.matches(version)), range.to_string())
        }
        Origin::Here { version } => (
            pin.files.is_empty() || pin.version == *version,
            version.as_ref().map_or("no version".into(), ToString::to_string),
        ),
    };
    (!fits).then(|| Stale::Source { locked: pin.label().unwrap_or_else(|| "no version".into()), wanted })
}

pub fn of_files(recipe: &Recipe, pin: &Pin) -> Option<Stale> {
    let is_same: bool = recipe.urls().map(|url| redact::url(url)).eq(pin.files.iter().map(|file| file.url.clone()));
    (!is_same).then_some(Stale::Files)
}

pub fn is_pin_of(pin: &ImagePin, wanted: &ImageRef) -> bool {
    let written: Option<&String> = pin.digest.as_ref().filter(|_| pin.as_written);
    (&pin.name, &pin.tag, written) == (&wanted.image.name, &wanted.image.tag, wanted.image.digest.as_ref())
}

pub fn of_images(refs: &ImageRefs, pin: &Pin) -> Option<Stale> {
    let is_paired =
        |pin: &ImagePin, wanted: &ImageRef| is_pin_of(pin, wanted) && pin.pairing.is_some() == wanted.is_listed;
    let missing = refs.wanted.iter().filter(|wanted| !pin.images.iter().any(|pin| is_paired(pin, wanted)));
    let missing: Vec<String> = missing.map(|wanted| wanted.image.to_string()).collect();
    let unused = pin.images.iter().filter(|pin| !refs.wanted.iter().any(|wanted| is_paired(pin, wanted)));
    let unused: Vec<String> = unused.map(ImagePin::tagged).collect();
    if missing.is_empty() {
        (!unused.is_empty()).then_some(Stale::UnusedImages(unused))
    } else {
        Some(Stale::MissingImages(missing))
    }
}
