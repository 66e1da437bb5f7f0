//! A stack: its file format, its bundles once rendered, and all their objects as one set.

pub mod append;
mod assemble;
mod bundle;
pub mod catalog;
pub mod config;
pub mod constraint;
pub mod definition;
pub mod edit;
pub mod file;
mod fingerprint;
mod hooks;
pub mod image;
pub mod image_refs;
mod image_text;
pub mod layers;
pub mod merged;
pub mod range;
pub mod recipe;
pub mod validate;
pub mod values;

pub use crate::diagnostic::Waiver;
pub use assemble::{AssembleContext, Stack, assemble};
pub use bundle::{Bundle, LivePatch, Need, Patch, ReadyWhen, Rendered, Settings, Target};
#[cfg(test)]
pub use bundle::{Ignore, Requirement};
pub use fingerprint::{Fingerprint, Lookup, Novelty};
pub use validate::{is_url, placed};
