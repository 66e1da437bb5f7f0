//! From what another tool installs, to entries of a stack file.

pub mod argocd;
mod candidate;
pub mod entry;
pub mod flux;
mod flux_source;
pub mod helm;
pub mod helmfile;
mod patches;
mod reader;
pub mod secrets;
mod source;
#[cfg(test)]
mod tests;
pub mod values;

pub use candidate::{Candidate, Found};
pub use reader::Input;
pub use source::Source;
