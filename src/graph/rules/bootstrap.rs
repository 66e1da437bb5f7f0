//! No pod runs before the network does: other workloads wait for a `bootstrap` bundle, and it waits for no
//! other bundle's webhook.

use super::context::{Context, every_pair};
use crate::graph::Edge;
use crate::manifest::Index;
use crate::stack::{Bundle, Need};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (position, bootstrap) in context.stack.bundles.iter().enumerate().filter(|(_, bundle)| bundle.bootstrap) {
        let goes_first = |other: &Bundle| {
            other.bootstrap
                || bootstrap
                    .requires
                    .iter()
                    .any(|entry| matches!(&entry.need, Need::Bundle { name, .. } if *name == other.name))
        };
        let workloads = context.workloads.iter().map(|workload| workload.index);
        let others: Vec<Index> = workloads.filter(|index| !goes_first(context.stack.bundle_of(*index))).collect();
        edges.extend(every_pair(&context.active(position), &others, "this one's bundle is marked `bootstrap`"));
    }
    edges
}

/// Whether an edge from a webhook must be reversed whatever else holds.
pub fn goes_before_webhook(context: &Context<'_>, edge: Edge) -> bool {
    context.stack.bundle_of(edge.to).bootstrap && !context.is_in(edge.from, context.objects[edge.to].bundle)
}
