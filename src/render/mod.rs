//! From pins to objects, in two stages: [`pinned`] is the same for every cluster, and [`Staged::for_target`] is for
//! one.

mod adapt;
pub mod apis;
mod base;
mod chart;
mod chosen;
mod complaint;
mod decrypted;
mod destination;
pub mod files;
pub mod generated;
mod helm;
pub mod images;
pub mod input;
mod kustomization;
mod kustomize;
mod kustomized;
mod loopback;
mod mentions;
pub mod names;
pub mod older;
pub mod order;
mod pinned;
mod project;
mod release;
mod renamed;
mod renderers;
mod root;
mod served;
mod spelt;
mod staged;
pub mod stale;
mod stub;
mod subcharts;
mod target;
pub mod trial;
mod values;

pub use destination::{Destination, Reader};
pub use pinned::{drift, pin_leniently, pinned};
pub use project::Project;
pub use renderers::{RenderContext, Secrets};
pub use target::{Staged, stage};
