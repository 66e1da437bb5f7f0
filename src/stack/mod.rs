//! A stack: its file format, its bundles once rendered, and all their objects as one set.

pub mod append;
mod assemble;
mod bundle;
pub mod catalog;
pub mod config;
pub mod definition;
pub mod edit;
pub mod file;
pub mod image;
pub mod image_refs;
pub mod range;
pub mod recipe;
pub mod redact;
pub mod validate;

pub use assemble::{AssembleContext, Stack, assemble};
pub use bundle::{
    Bundle, Ignore, LivePatch, Need, Patch, Ready, ReadyWhen, Rendered, Requirement, Settings, Target, Waiver,
};

use crate::diagnostic::{Failure, Place};

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// Gives a place to the findings that have none.
pub fn placed(mut failure: Failure, place: &Place) -> Failure {
    for finding in &mut failure.findings {
        finding.place.get_or_insert_with(|| place.clone());
    }
    failure
}
