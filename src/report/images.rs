//! A stack's images.

use serde::Serialize;
use serde_json::{Value, json};

use super::printable;
use crate::diagnostic::count;
use crate::workflow::image_copy::MirroredImage;
use crate::workflow::images::ListedImage;

pub fn json(images: &[impl Serialize]) -> Value {
    json!({"images": images})
}

/// Each image once, however many bundles use it.
pub fn text(images: &[ListedImage]) -> String {
    let mut lines = Vec::from_iter(images.iter().map(|listed| format!("{}\n", listed.image)));
    lines.dedup();
    printable(&lines.concat())
}

pub fn copied_text(images: &[MirroredImage]) -> String {
    let line = |MirroredImage { listed, outcome }: &MirroredImage| {
        let is_renamed = listed.image.tag.as_ref() != Some(&outcome.tag);
        let tag = if is_renamed { format!(", under the tag {}", outcome.tag) } else { String::new() };
        format!("{} {}{tag}\n", if outcome.copied { "copied" } else { "found" }, listed.image)
    };
    let copied = images.iter().filter(|image| image.outcome.copied).count();
    let summary = format!("The mirrors have {}, {copied} of them new.\n", count(images.len(), "image"));
    printable(&(String::from_iter(images.iter().map(line)) + &summary))
}
