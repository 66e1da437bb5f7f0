//! From pins to objects, in two stages: [`pinned`] is the same for every cluster, and [`for_target`] is for one.

pub mod apis;
pub mod files;
pub mod generated;
pub mod input;
pub mod names;
pub mod older;
pub mod order;
mod pinned;
mod project;
mod release;
pub mod stale;
mod target;

pub use pinned::{Strictness, drift, pin_objects, pinned};
pub use project::Project;
pub use target::{ReleaseContext, for_target};
