//! The small parsers. Each of them gets every input.

use serde_json::json;

use crate::manifest::{Gvk, Id, Json, ServicePort};
use crate::redact;
use crate::ssa::fields;
use crate::stack::image::{self, Image, Mirrors};
use crate::stack::range::{self, KubernetesVersion, Range, TagPattern};

#[path = "../../src/ssa/quantity.rs"]
#[allow(clippy::duplicate_mod, reason = "it is private to `diff`")]
mod quantity;

#[path = "../../src/source/refs.rs"]
mod refs;

pub fn fuzz(bytes: &[u8]) {
    let Ok(text) = std::str::from_utf8(bytes) else { return };
    // `|` parts the arguments of the parsers that take two.
    let (one, other) = text.split_once('|').unwrap_or((text, ""));
    identities(one);
    images(one, other);
    versions(one, other);
    redaction(one, other);
    answers(text, one);
    let (first, second) = (json!(one), json!(other));
    assert_eq!(quantity::same(&first, &second), quantity::same(&second, &first));
    let mut list = json!([{"name": "a", "port": 80}, "b", 1]);
    assert!(fields::position(one, list.items()).is_none_or(|position| position < 3));
    list.remove_at(one);
}

fn identities(text: &str) {
    if let Ok(id) = text.parse::<Id>() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
    if let Ok(api) = text.parse::<Gvk>() {
        assert_eq!(api.path().parse(), Ok(api));
    }
    ServicePort::from_url(text, "default");
}

fn images(one: &str, other: &str) {
    if let Some(image) = Image::parse(one) {
        assert_eq!(image.to_string(), one);
        let full = image::full_name(&image.name);
        assert_eq!(image::full_name(&full), full);
    }
    let mut mirrors = Mirrors::default();
    if mirrors.insert(one, other) {
        assert!(!mirrors.apply("quay.io/team/a").is_empty());
    }
}

fn versions(one: &str, other: &str) {
    if let Ok(range) = one.parse::<Range>() {
        assert!(range.exact().is_none_or(|version| range.covers(Some(&version))));
        let shown: Range = range.to_string().parse().unwrap();
        assert_eq!(shown.covers(range::version(other).as_ref()), range.covers(range::version(other).as_ref()));
    }
    assert_eq!(one.parse::<KubernetesVersion>().is_ok(), range::version(one).is_some());
    let pattern: TagPattern = one.parse().unwrap_or_default();
    assert!(pattern.version_of(other).is_none_or(|version| other.contains(&version.to_string())));
}

/// What git hosts send.
fn answers(text: &str, one: &str) {
    let listed = refs::parse(text);
    assert!(listed.values().all(|commit| matches!(commit.len(), 40 | 64) && !commit.contains(['/', '.', '-'])));
    let (tag, commit) = ("a".repeat(40), "b".repeat(40));
    let listing = format!("{one}\n{tag}\trefs/tags/v1\n{commit}\trefs/tags/v1^{{}}\n");
    assert_eq!(refs::parse(&listing)["refs/tags/v1"], commit);
}

fn redaction(one: &str, other: &str) {
    const SECRET: &str = "s3cr3tw0rd";
    assert!(redact::url(one).len() <= one.len() && redact::text(one).len() <= one.len());
    let mut redactor = redact::Redactor::default();
    redactor.learn([other.into()]);
    redactor.message(one);
    if one.contains(SECRET) || other.contains(SECRET) {
        return;
    }
    // People forget to escape the marks that end a URL's authority.
    if !one.contains('@') {
        let unescaped = format!("https://me:{SECRET}{one}@example.com/a");
        assert!(!redact::url(&unescaped).contains(SECRET), "{unescaped}");
    }
    // Whatever else the password holds, if a URL parser takes it for one, it must not be shown.
    let address = format!("https://me:{SECRET}{one}@example.com/{other}");
    if url::Url::parse(&address).is_ok_and(|parsed| parsed.password().is_some_and(|word| word.contains(SECRET))) {
        assert!(!redact::url(&address).contains(SECRET), "{address}");
    }
}
