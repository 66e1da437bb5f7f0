//! Finds the images that a bundle's objects name, and writes their pins in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::Value;

use super::Bundle;
use super::file::ImageRule;
use super::image::{self, Image};
use super::image_text::{self, Guess, Word};
use crate::diagnostic::{Check, Finding, abridge};
use crate::manifest::pod::Pod;
use crate::manifest::{Json, Object, Step, pointer};

/// A sidecar injector puts its own image in place of exactly this word.
pub const PLACEHOLDER: &str = "auto";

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
    /// Images that cannot be rewritten safely, each with the first object and field that holds it.
    mentions: BTreeMap<Image, (usize, String)>,
    /// Listed images that no object names.
    unused: Vec<ImageRule>,
    /// Those without whose pin a lock is stale.
    pub wanted: BTreeSet<ImageRef>,
    /// Those in a variable, an argument or a ConfigMap. They are a guess, so they are rewritten only if the lock says so.
    pub in_text: BTreeSet<ImageRef>,
}

/// A place where an image's pin can be written in.
pub struct Site {
    object: usize,
    pointer: String,
    span: Range<usize>,
    /// As it is written, so that a short name stays short.
    pub name: String,
    pub wanted: ImageRef,
    pub is_in_text: bool,
    /// It is one word, with no tag and no digest.
    pub is_bare: bool,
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
            object.value().walk(&mut |path, value| match value {
                Value::String(text) => {
                    let Some(role) = role(object, is_custom, path, text) else { return };
                    found.scan((position, object), path, text, role, rules);
                }
                Value::Object(_) if is_custom && !matches!(path, [Step::Key("metadata" | "status"), ..]) => {
                    found.mention(image_text::in_parts(path, value), position, path, rules);
                }
                _ => {}
            });
        }
        let refs = |is_in_text: bool| {
            found.sites.iter().filter(|site| site.is_in_text == is_in_text).map(|site| site.wanted.clone()).collect()
        };
        (found.wanted, found.in_text) = (refs(false), refs(true));
        let tagged = found.mentions.keys().filter(|image| image.has_version()).map(|image| image.name.clone());
        let tagged = BTreeSet::from_iter(tagged);
        found.mentions.retain(|image, _| image.has_version() || !tagged.contains(&image.name));
        for rule in rules.iter().filter(|rule| rule.pin != Some(false)) {
            let name = image::full_name(&rule.name);
            if found.sites.iter().any(|site| !site.is_in_text && site.wanted.image.name == name) {
                continue;
            }
            // The operator may still start it, so it is locked for `images` to list.
            let image = |tag: &String| Image { name, tag: Some(tag.clone()), digest: None };
            found.wanted.extend(rule.tag.as_ref().map(image).map(|image| ImageRef { image, is_listed: true }));
            found.unused.push(rule.clone());
        }
        found
    }

    fn scan(
        &mut self,
        (object, holder): (usize, &Object),
        path: &[Step<'_>],
        text: &str,
        role: Role,
        rules: &[ImageRule],
    ) {
        let is_field = matches!(role, Role::Image);
        let label = label(holder, path);
        for word in image_text::words(text) {
            let (has_slash, is_whole) = (word.image.name.contains('/'), word.is_whole());
            let rule = rule_for(&word.image, rules);
            let is_placeholder = word.text() == PLACEHOLDER && rule.is_none();
            if rule.is_some_and(|rule| rule.pin == Some(false)) || is_placeholder {
                continue;
            }
            let is_in_text = match (is_field, rule, word.guess(label)) {
                (true, ..) if word.text() == text.trim() => false,
                (true, ..) => continue,
                // Without a slash, `redis:6379` is as likely to be an address.
                (_, Some(_), _) if !has_slash || word.is_template() => continue,
                // Within a longer text, a bare name tends to have its tag on another line.
                (_, Some(_), _) if is_whole || word.image.has_version() => false,
                (_, None, Some(Guess::Rewritable)) if is_setting(holder, path) => true,
                (.., Some(_)) => {
                    self.mention(Some(word.image), object, path, rules);
                    continue;
                }
                (.., None) => continue,
            };
            let Word { image: written, span, .. } = word;
            let is_renamed = |rule: &&ImageRule| image::full_name(&rule.name) != image::full_name(&written.name);
            let name = rule.filter(is_renamed).map_or(&written.name, |rule| &rule.name).clone();
            let is_bare = !has_slash && !written.has_version() && rule.is_none();
            let wanted = wanted(&name, written, rule);
            self.sites.push(Site { object, pointer: pointer(path), span, name, wanted, is_in_text, is_bare });
        }
        if !is_field {
            self.mention(image_text::in_document(text), object, path, rules);
        }
    }

    fn mention(
        &mut self,
        images: impl IntoIterator<Item = Image>,
        object: usize,
        path: &[Step<'_>],
        rules: &[ImageRule],
    ) {
        for image in images.into_iter().filter(|image| !is_left_alone(image, rules)) {
            self.mentions.entry(image.in_full()).or_insert_with(|| (object, pointer(path)));
        }
    }

    /// Whether each site of this image has it as one word.
    pub fn is_bare(&self, wanted: &ImageRef) -> bool {
        let mut sites = self.sites.iter().filter(|site| site.wanted == *wanted).peekable();
        sites.peek().is_some() && sites.all(|site| site.is_bare)
    }

    /// Every image outside a field for one, those in Secrets included.
    pub fn elsewhere(objects: &[Object], rules: &[ImageRule]) -> BTreeSet<Image> {
        let found = Self::find(objects, rules);
        let secrets = objects.iter().filter(|object| object.id.is("", "Secret")).flat_map(image_text::in_secret);
        let secrets = secrets.filter(|image| !is_left_alone(image, rules)).map(Image::in_full);
        found.in_text.into_iter().map(|wanted| wanted.image).chain(found.mentions.into_keys()).chain(secrets).collect()
    }

    /// Writes in the reference that `pinned` gives for each site.
    pub fn rewrite(&self, objects: &mut [Object], pinned: impl Fn(&Site) -> Option<Image>) {
        // From the end, so that the spans before it in the same string stay right.
        for (site, image) in self.sites.iter().rev().filter_map(|site| Some((site, pinned(site)?))) {
            objects[site.object].edit(|value| {
                if let Some(Value::String(text)) = value.pointer_mut(&site.pointer) {
                    text.replace_range(site.span.clone(), &image.to_string());
                }
            });
        }
    }

    /// `is_pinned` says whether the lock has an image that stands in text.
    pub fn warnings(&self, bundle: &Bundle, objects: &[Object], is_pinned: impl Fn(&ImageRef) -> bool) -> Vec<Finding> {
        let (place, bundle) = (bundle.place.clone(), &bundle.name);
        let in_text = |mut images: BTreeMap<&Image, (usize, &String)>, hint: String| {
            images.retain(|image, _| image.digest.is_none());
            let (object, pointer) = *images.values().next()?;
            let message =
                format!("bundle {bundle} has text that looks like an image, and is neither pinned nor mirrored");
            let finding = Finding::warning(Check::ImageInText, message).note(abridge(images.keys(), 5));
            Some(finding.at(objects[object].place_of(pointer)).about(&objects[object].id).hint(hint))
        };
        let unpinned = self.sites.iter().rev().filter(|site| site.is_in_text && !is_pinned(&site.wanted));
        let unpinned = in_text(
            unpinned.map(|site| (&site.wanted.image, (site.object, &site.pointer))).collect(),
            format!(
                "`lockstep lock update {bundle}` pins it, if its registry has it; \
                 if it should stay as it is, list it under the bundle's `images` with `pin: false`"
            ),
        );
        let mentioned = in_text(
            self.mentions.iter().map(|(image, (object, pointer))| (image, (*object, pointer))).collect(),
            "list its name under the bundle's `images`, with `pin: false` if it should stay as it is".into(),
        );
        let mut warnings = Vec::from_iter(unpinned.into_iter().chain(mentioned));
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
            let has_version = Image::parse(text).is_some_and(|image| image.has_version());
            Some(if has_version { Role::Image } else { Role::Text })
        }
        _ => is_custom.then_some(Role::Text),
    }
}

fn rule_for<'a>(image: &Image, rules: &'a [ImageRule]) -> Option<&'a ImageRule> {
    let is_it = |name: &String| image::full_name(name) == image::full_name(&image.name);
    rules.iter().find(|rule| std::iter::once(&rule.name).chain(&rule.replaces).any(is_it))
}

fn is_left_alone(image: &Image, rules: &[ImageRule]) -> bool {
    rule_for(image, rules).is_some_and(|rule| rule.pin == Some(false))
}

/// Whether a program is configured by this field. In a ConfigMap, an underscore marks an example, which a webhook may
/// keep from being changed.
fn is_setting(object: &Object, path: &[Step<'_>]) -> bool {
    use Step::{Item, Key};
    match path {
        [Key("data"), Key(key)] if object.id.is("", "ConfigMap") => !key.starts_with('_'),
        _ => matches!(path, [.., Key("args" | "command"), Item(_)] | [.., Key("env"), Item(_), Key("value")]),
    }
}

/// What names a field's value: its variable, the flag before it, or its key.
fn label<'a>(object: &'a Object, path: &[Step<'a>]) -> &'a str {
    use Step::{Item, Key};
    let beside = |step: Step<'_>| {
        let child = |value: &'a Value, step: &Step<'_>| match *step {
            Key(key) => &value[key],
            Item(position) => &value[position],
        };
        path[..path.len() - 1].iter().chain([&step]).fold(object.value(), child).text()
    };
    match *path {
        [.., Key("env"), Item(_), Key("value")] => beside(Key("name")),
        [.., Key("args" | "command"), Item(position)] => {
            let before = position.checked_sub(1).map_or("", |before| beside(Item(before)));
            if before.starts_with('-') && !before.contains('=') { before } else { "" }
        }
        [.., Key(key)] | [.., Key(key), Item(_)] => key,
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest;

    /// The images that would be rewritten in text, and those that are only listed.
    fn found(yaml: &str) -> (String, String) {
        let objects = manifest::read("test", yaml.as_bytes()).unwrap().objects;
        let in_text = BTreeSet::from_iter(ImageRefs::find(&objects, &[]).in_text.into_iter().map(|one| one.image));
        (abridge(&in_text, 9), abridge(ImageRefs::elsewhere(&objects, &[]).difference(&in_text), 9))
    }

    #[test]
    fn an_image_in_text_is_rewritten_only_where_it_is_a_whole_setting() {
        let object = |api: &str, kind: &str, rest: &str| {
            format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: a}}, {rest}}}")
        };
        let container = |keys: &str| object("v1", "Pod", &format!("spec: {{containers: [{{name: a, {keys}}}]}}"));
        let variable = |name: &str, value: &str| container(&format!("env: [{{name: {name}, value: \"{value}\"}}]"));
        let map = |key: &str, text: &str| object("v1", "ConfigMap", &format!("data: {{{key}: \"{text}\"}}"));
        let custom = |spec: &str| object("example.com/v1", "Widget", &format!("spec: {spec}"));
        for (yaml, rewritten, listed) in [
            (variable("AGENT", "r.example/a:1"), "r.example/a:1", ""),
            (variable("AGENT_IMAGE", "team/a:1"), "docker.io/team/a:1", ""),
            (variable("RELATED_IMAGE_DB", "redis:7"), "docker.io/library/redis:7", ""),
            (variable("DB_IMAGES", "1=r.example/a:1\\n2=r.example/a:2"), "r.example/a:1, r.example/a:2", ""),
            (variable("IMAGE_CACHE", "redis:6379"), "", ""),
            (variable("PATH_AND_MODE", "var/lib:ro"), "", ""),
            (variable("CHART", "oci://r.example/a:1"), "", ""),
            (variable("BASE_IMAGE", "r.example/a"), "", "r.example/a"),
            (variable("AGENT_IMAGE", "r.example/a:1-$(ARCH)"), "", ""),
            (variable("AGENT_IMAGE", "$(MIRROR)team/a:1"), "", ""),
            (container("args: [--reloader=r.example/a:1, --cache=redis:6379]"), "r.example/a:1", ""),
            (container("args: [--agent-image, 'team/a:1']"), "docker.io/team/a:1", ""),
            (container("command: [sh, -c, 'crane copy r.example/a:1 there']"), "", "r.example/a:1"),
            (map("config", "worker:\\n  image: 'team/a:1'\\n# image: team/b:1"), "docker.io/team/a:1", ""),
            (map("config", "image:\\n  repository: team/a\\n  tag: v1"), "", "docker.io/team/a:v1"),
            (map("_example", "image: r.example/a:1"), "", "r.example/a:1"),
            (custom("{allowed: ['r.example/a:1']}"), "", "r.example/a:1"),
            (custom("{driver: {repository: r.example/team, image: a, version: 1.2.3}}"), "", "r.example/team/a:1.2.3"),
            (custom("{image: r.example/a, tag: v1}"), "", "r.example/a:v1"),
            (custom("{chart: {repository: r.example/team, name: a, version: 1.2.3}}"), "", ""),
            (
                object("v1", "Secret", "stringData: {values: 'image: r.example/a:1', login: 'r.example/me:word'}"),
                "",
                "r.example/a:1",
            ),
            (object("v1", "Secret", "data: {image: ci5leGFtcGxlL2E6MQ==}"), "", "r.example/a:1"),
        ] {
            assert_eq!(found(&yaml), (rewritten.into(), listed.into()), "{yaml}");
        }
    }
}
