//! The rules that order objects, one to a file. Each is a function from the stack to edges.

pub mod admission;
mod backend;
mod binding;
pub mod bootstrap;
pub mod context;
mod conversion;
mod definition;
pub mod depends_on;
mod hooks;
mod issuing;
mod named;
mod namespace;
mod pod_needs;
mod provides;
pub mod reliance;
mod requires;
mod setup_job;
mod waves;
mod workload_crds;

use super::Edge;
use context::Context;

type Rule = fn(&Context<'_>) -> Vec<Edge>;

/// Necessary and declared edges. A cycle among them is an error.
pub const BINDING: [Rule; 6] =
    [namespace::edges, definition::edges, hooks::edges, waves::edges, requires::edges, bootstrap::edges];

/// Inferred edges, most certain first. One that would close a cycle is dropped.
pub const INFERRED: [Rule; 9] = [
    binding::edges,
    pod_needs::edges,
    issuing::edges,
    workload_crds::edges,
    setup_job::edges,
    backend::edges,
    conversion::edges,
    provides::edges,
    named::edges,
];
