//! The order of a stack: one acyclic graph over the objects of all its bundles.

mod build;
mod dag;
mod edge;
mod rules;
mod select;
#[cfg(test)]
mod tests;
pub mod timeline;

pub use dag::Graph;
pub use edge::{Dropped, Edge, Probe, Wait};
pub use rules::context::ClusterContext;
pub use rules::depends_on::outside_dependencies;
pub use select::select;
