//! Tells images from other words, in text that is not known to be one.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::image::Image;
use crate::manifest::{self, Json, Object, Step};

/// A part of a text that has the syntax of an image.
pub struct Word<'a> {
    pub image: Image,
    pub span: Range<usize>,
    whole: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    /// It is all of a value, so whatever reads it would take a digest too.
    Rewritable,
    Mentioned,
}

pub fn words(text: &str) -> impl Iterator<Item = Word<'_>> {
    let mut start = 0;
    text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"._-/:@".contains(byte)).filter_map(move |word| {
        let span = start..start + word.len();
        start = span.end + 1;
        // An image has one of these, unless it is all of the text.
        let may_be = word.contains(&b'/') || word.contains(&b':') || word == text.trim().as_bytes();
        Some(Word { image: Image::parse(text.get(span.clone()).filter(|_| may_be)?)?, span, whole: text })
    })
}

impl Word<'_> {
    pub fn text(&self) -> &str {
        &self.whole[self.span.clone()]
    }

    fn before(&self) -> &str {
        &self.whole[..self.span.start]
    }

    fn after(&self) -> &str {
        &self.whole[self.span.end..]
    }

    /// Whether it is all of the text, or all after `--name=`.
    pub fn is_whole(&self) -> bool {
        let before = self.before();
        let is_flag = || before.starts_with('-') && before.ends_with('=') && !before.contains(char::is_whitespace);
        self.after().trim_start().is_empty() && (before.trim_start().is_empty() || is_flag())
    }

    /// Whether something is yet to be added to it.
    pub fn is_template(&self) -> bool {
        self.after().starts_with(['$', '{', '%'])
    }

    /// None if it is no image. `label` names the whole text.
    pub fn guess(&self, label: &str) -> Option<Guess> {
        if self.is_template() || self.before().ends_with([')', '}', '$', '*']) {
            return None;
        }
        let is_name = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
        let before = self.before().trim_end_matches([' ', '\t', '"', '\'', ':', '=']);
        let key = before.rsplit(|character| !is_name(character)).next().unwrap_or("");
        let (image, is_whole) = (&self.image, self.is_whole());
        let name = if is_whole && key.is_empty() { label } else { key }.to_ascii_lowercase();
        let is_certain = image.has_version() && (image.names_registry() || image.digest.is_some());
        let is_named = match image.name.contains('/') {
            true => name.contains("image"),
            // `redis:6379` is as likely to be an address.
            false => name.ends_with("image") || name.starts_with("related_image"),
        };
        let guess = if !image.has_version() {
            (is_named && is_whole && image.names_registry()).then_some(Guess::Mentioned)
        } else if is_named || (is_certain && (is_whole || says_image(label))) {
            let is_end = |next: char| next.is_whitespace() || "\"',;]}".contains(next);
            Some(if self.after().chars().next().is_none_or(is_end) { Guess::Rewritable } else { Guess::Mentioned })
        } else {
            is_certain.then_some(Guess::Mentioned)
        };
        guess.filter(|_| !self.before().rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#')))
    }
}

fn says_image(name: &str) -> bool {
    name.to_ascii_lowercase().contains("image")
}

/// The image that a map gives in parts, as `repository` and `tag` do.
pub fn in_parts(path: &[Step<'_>], map: &Value) -> Option<Image> {
    let is_about_image = matches!(path.last(), Some(Step::Key(key)) if says_image(key));
    let last = if map["image"].is_string() { "image" } else { is_about_image.then_some("name")? };
    let parts = ["registry", "repository", last].map(|key| map[key].text());
    let name = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/");
    let tag = ["tag", "imageTag", "version"].into_iter().find_map(|key| map[key].as_str())?;
    Image::parse(&format!("{name}:{tag}")).filter(|_| name.contains('/') || map["repository"].is_string())
}

/// As [`in_parts`], for each map of a text that is YAML or JSON.
pub fn in_document(text: &str) -> Vec<Image> {
    let mut found = Vec::new();
    if text.contains("repository") && says_image(text) {
        for document in manifest::read_values("", text.as_bytes()).unwrap_or_default() {
            document.walk(&mut |path, value| found.extend(in_parts(path, value)));
        }
    }
    found
}

/// Only what is called an image counts here, since anything else could be a password.
pub fn in_secret(secret: &Object) -> Vec<Image> {
    let decoded = secret.value()["data"]
        .entries()
        .filter_map(|(key, value)| Some((key, String::from_utf8(BASE64_STANDARD.decode(value.text()).ok()?).ok()?)));
    let plain = secret.value()["stringData"].entries().map(|(key, value)| (key, value.text().to_owned()));
    let mut found = Vec::new();
    for (key, text) in decoded.chain(plain) {
        let is_image = |word: &Word<'_>| match word.is_whole() {
            true => key.to_ascii_lowercase().ends_with("image") && word.guess(key).is_some(),
            false => word.guess("") == Some(Guess::Rewritable),
        };
        found.extend(words(&text).filter(is_image).map(|word| word.image).chain(in_document(&text)));
    }
    found
}
