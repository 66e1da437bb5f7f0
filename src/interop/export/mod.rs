//! A stack as a folder of manifests, for kubectl or for an engine.

mod argocd;
mod content;
mod flux;
mod folder;
pub mod index;
mod item;
#[cfg(test)]
mod tests;
mod waves;

pub use content::{LeftOut, run_upgrade_hooks_always};
pub use folder::{Folder, lost_claims};
pub use item::Location;
