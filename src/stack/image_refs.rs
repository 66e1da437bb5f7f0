//! Finds the images that a bundle's objects name, and writes their pins in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::Value;

use super::Bundle;
use super::file::ImageRule;
use super::image::{self, Image};
use crate::diagnostic::{Check, Finding, abridge};
use crate::manifest::pod::Pod;
use crate::manifest::{Json, Object, Step, pointer};

/// An image that needs a pin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageRef {
    /// With its full name, and a tag or a digest or both.
    pub image: Image,
    /// Whether the bundle lists it under `images`.
    pub is_listed: bool,
}

/// The images of one bundle.
#[derive(Default)]
pub struct ImageRefs {
    sites: Vec<Site>,
    /// Text that looks like an image and gets no pin, with the first object and field that holds it.
    stray: BTreeMap<String, (usize, String)>,
    /// Listed images that no object names.
    unused: Vec<ImageRule>,
    pub wanted: BTreeSet<ImageRef>,
}

struct Site {
    object: usize,
    pointer: String,
    span: Range<usize>,
    /// As it is written, so that a short name stays short.
    name: String,
    wanted: ImageRef,
}

enum Role {
    /// The whole string is an image.
    Image,
    /// It may hold images among other words.
    Text,
}

impl ImageRefs {
    pub fn find(objects: &[Object], rules: &[ImageRule]) -> Self {
        let mut found = Self::default();
        for (position, object) in objects.iter().enumerate() {
            let is_custom = object.id.is_custom();
            if !is_custom && Pod::of(object).is_none() && !object.id.is("", "ConfigMap") {
                continue;
            }
            object.value().walk(&mut |path, value| {
                let Value::String(text) = value else { return };
                let Some(role) = role(object, is_custom, path, text) else { return };
                found.scan(position, path, text, role, rules);
            });
        }
        found.wanted = found.sites.iter().map(|site| site.wanted.clone()).collect();
        for rule in rules.iter().filter(|rule| rule.pin != Some(false)) {
            let name = image::full_name(&rule.name);
            if found.sites.iter().any(|site| site.wanted.image.name == name) {
                continue;
            }
            // The operator may still start it, so it is locked for `images` to list.
            let image = |tag: &String| Image { name, tag: Some(tag.clone()), digest: None };
            found.wanted.extend(rule.tag.as_ref().map(image).map(|image| ImageRef { image, is_listed: true }));
            found.unused.push(rule.clone());
        }
        found
    }

    fn scan(&mut self, object: usize, path: &[Step<'_>], text: &str, role: Role, rules: &[ImageRule]) {
        let is_field = matches!(role, Role::Image);
        for span in words(text) {
            let (before, word, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
            let is_whole = after.trim().is_empty() && (before.trim().is_empty() || (!is_field && is_flag(before)));
            // Without a slash, `redis:6379` is as likely to be an address.
            if if is_field { !is_whole } else { !word.contains('/') || after.starts_with(['$', '{', '%']) } {
                continue;
            }
            let Some(written) = Image::parse(word) else { continue };
            let full = image::full_name(&written.name);
            let names = |rule: &&ImageRule| {
                std::iter::once(&rule.name).chain(&rule.replaces).any(|name| image::full_name(name) == full)
            };
            let rule = rules.iter().find(names);
            let has_version = written.tag.is_some() || written.digest.is_some();
            if rule.is_some_and(|rule| rule.pin == Some(false)) {
                continue;
            }
            // Within a longer text, a bare name tends to have its tag on another line.
            if is_field || (rule.is_some() && (is_whole || has_version)) {
                let name = rule
                    .filter(|rule| image::full_name(&rule.name) != full)
                    .map_or(&written.name, |rule| &rule.name)
                    .clone();
                self.sites.push(Site {
                    object,
                    pointer: pointer(path),
                    span,
                    wanted: wanted(&name, written, rule),
                    name,
                });
            } else if written.digest.is_none() && looks_like_image(&written, path, before, is_whole) {
                self.stray.entry(word.into()).or_insert_with(|| (object, pointer(path)));
            }
        }
    }

    /// Writes in the reference that `pinned` gives for each image and the name that it has there.
    pub fn rewrite(&self, objects: &mut [Object], pinned: impl Fn(&ImageRef, &str) -> Image) {
        // From the end, so that the spans before it in the same string stay right.
        for site in self.sites.iter().rev() {
            objects[site.object].edit(|value| {
                if let Some(Value::String(text)) = value.pointer_mut(&site.pointer) {
                    text.replace_range(site.span.clone(), &pinned(&site.wanted, &site.name).to_string());
                }
            });
        }
    }

    pub fn warnings(&self, bundle: &Bundle, objects: &[Object]) -> Vec<Finding> {
        let (place, bundle) = (bundle.place.clone(), &bundle.name);
        let mut warnings = Vec::new();
        if let Some((object, pointer)) = self.stray.values().next() {
            let message =
                format!("bundle {bundle} has text that looks like an image, and is neither pinned nor mirrored");
            let finding = Finding::warning(Check::ImageInText, message).note(abridge(self.stray.keys(), 5));
            let finding = finding.at(objects[*object].place_of(pointer)).about(&objects[*object].id);
            warnings.push(
                finding.hint("list its name under the bundle's `images`, with `pin: false` if it should stay as it is"),
            );
        }
        for rule in &self.unused {
            let message = format!("bundle {bundle} lists {}, which its objects do not name", rule.name);
            let hint = "correct the name; if the manifests have another name for it, write that under `replaces`";
            let finding = match rule.tag {
                Some(_) => Finding::blocked(Check::ImageUnused, message)
                    .note("so its `tag` is set nowhere")
                    .hint(format!("{hint}; if only the operator starts it, add `image-unused` under `allow`")),
                None => Finding::warning(Check::ImageUnused, message).hint(hint),
            };
            warnings.push(Finding { place: place.clone(), ..finding });
        }
        warnings
    }
}

fn wanted(name: &str, written: Image, rule: Option<&ImageRule>) -> ImageRef {
    let (tag, digest) = match rule.and_then(|rule| rule.tag.clone()) {
        // A digest that upstream wrote beside this very tag is upstream's own pin.
        Some(tag) if written.tag.as_ref() == Some(&tag) && written.name == name => (written.tag, written.digest),
        Some(tag) => (Some(tag), None),
        None if written.digest.is_some() => (written.tag, written.digest),
        None => (written.tag.or_else(|| Some("latest".into())), None),
    };
    ImageRef { image: Image { name: image::full_name(name), tag, digest }, is_listed: rule.is_some() }
}

fn role(object: &Object, is_custom: bool, path: &[Step<'_>], text: &str) -> Option<Role> {
    use Step::{Item, Key};
    match path {
        [Key("metadata" | "status"), ..] | [.., Key("annotations" | "labels"), _] => None,
        [Key("data"), _] if object.id.is("", "ConfigMap") => Some(Role::Text),
        [.., Key("containers" | "initContainers" | "ephemeralContainers"), Item(_), Key("image")] => Some(Role::Image),
        [.., Key("volumes"), Item(_), Key("image"), Key("reference")] => Some(Role::Image),
        [.., Key("args" | "command"), Item(_)] | [.., Key("env"), Item(_), Key("value")] => Some(Role::Text),
        // With no tag it may be a machine image, or have its version in another field.
        [.., Key(key)] if is_custom && (matches!(*key, "image" | "imageName") || key.ends_with("Image")) => {
            let has_version = Image::parse(text).is_some_and(|image| image.tag.is_some() || image.digest.is_some());
            Some(if has_version { Role::Image } else { Role::Text })
        }
        _ => is_custom.then_some(Role::Text),
    }
}

fn looks_like_image(image: &Image, path: &[Step<'_>], before: &str, is_whole: bool) -> bool {
    let says_image = |text: &str| text.to_ascii_lowercase().contains("image");
    let is_labelled =
        is_whole && (says_image(before) || matches!(path.last(), Some(Step::Key(key)) if says_image(key)));
    if is_labelled {
        image.names_registry() || image.tag.is_some()
    } else {
        image.names_registry() && image.tag.is_some()
    }
}

/// `--name=`
fn is_flag(text: &str) -> bool {
    text.starts_with('-') && text.ends_with('=') && !text.contains(char::is_whitespace)
}

/// The runs of characters that a reference can have.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start: usize = 0;
    text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"._-/:@".contains(byte)).filter_map(move |word| {
        let span = start..start + word.len();
        start = span.end + 1;
        (!word.is_empty()).then_some(span)
    })
}
