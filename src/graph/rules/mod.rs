//! The rules that order objects, one to a file. Each is a function from the stack to edges.

pub mod admission;
mod backend;
mod binding;
pub mod bootstrap;
pub mod changed_guards;
pub mod context;
mod conversion;
mod definition;
pub mod depends_on;
mod hooks;
mod issuing;
mod named;
mod namespace;
mod pod_needs;
pub mod pre_upgrade;
mod provides;
pub mod reliance;
mod requires;
mod setup_job;
mod waves;
mod workload_crds;

use super::{Edge, Wait};
use crate::readiness::{self, Awaits};
use context::Context;

type Rule = fn(&Context<'_>) -> Vec<Edge>;

/// Necessary and declared edges. A cycle among them is an error.
pub const BINDING: [Rule; 6] = [
    namespace::edges,
    definition::edges,
    |context| by_rule(context, hooks::edges),
    waves::edges,
    requires::edges,
    |context| by_rule(context, bootstrap::edges),
];

/// A rule's edges, of which none waits for readiness that is only inferred: what waits may be just what that custom
/// resource needs. Only an order that the user has declared is trusted so far.
pub fn by_rule(context: &Context<'_>, rule: Rule) -> Vec<Edge> {
    let is_inferred =
        |index| readiness::awaits(&context.objects[index].id, context.stack.ready_when(index)) == Awaits::Inferred;
    let mut edges = rule(context);
    for edge in edges.iter_mut().filter(|edge| edge.wait == Wait::Ready && is_inferred(edge.from)) {
        edge.wait = Wait::Applied;
    }
    edges
}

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
