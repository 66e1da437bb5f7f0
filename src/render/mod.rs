//! From pins to objects, in two stages: [`pinned`] is the same for every cluster, and [`for_target`] is for one.

pub mod apis;
mod base;
mod chart;
mod chosen;
pub mod files;
pub mod generated;
mod helm;
pub mod images;
pub mod input;
mod kustomization;
mod kustomize;
pub mod names;
pub mod older;
pub mod order;
mod pinned;
mod project;
mod release;
mod renamed;
mod renderers;
mod root;
pub mod stale;
mod subcharts;
mod target;

pub use pinned::{Strictness, drift, keep_releases, pin_objects, pinned};
pub use project::Project;
pub use renderers::RenderContext;
pub use target::{ReleaseContext, for_target};
