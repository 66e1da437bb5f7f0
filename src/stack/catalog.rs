//! The bundles that are built in.

use std::path::Path;

use super::config;
use super::file::Entry;
use crate::diagnostic::Result;

const BUNDLES: &[(&str, &str)] = &[];

pub fn names() -> impl Iterator<Item = &'static str> {
    BUNDLES.iter().map(|(name, _)| *name)
}

pub fn entry(name: &str) -> Option<Result<Entry>> {
    let (_, text): &(&str, &str) = BUNDLES.iter().find(|(known, _)| *known == name)?;
    Some(config::entry(&format!("built-in bundle {name}"), text.as_bytes(), Path::new("")))
}
