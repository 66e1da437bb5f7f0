//! A stack's images.

use serde_json::{Value, json};

use super::printable;
use crate::workflow::images::ListedImage;

pub fn json(images: &[ListedImage]) -> Value {
    json!({"images": images})
}

/// Each image once, however many bundles use it.
pub fn text(images: &[ListedImage]) -> String {
    let mut lines = Vec::from_iter(images.iter().map(|listed| format!("{}\n", listed.image)));
    lines.dedup();
    printable(&lines.concat())
}
