//! A custom resource whose CRD appears at run time waits for the bundle that `provides` it.

use super::context::Context;
use crate::graph::Edge;
use crate::manifest::{GroupKind, Index};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (index, object) in context.objects.iter().filter(|(_, object)| object.id.is_custom()) {
        let makers = makers(context, &object.id.group_kind()).into_iter();
        edges.extend(makers.map(|maker| Edge::ready(maker, index, "this one's bundle provides its kind")));
    }
    edges
}

/// What may make the CRD of a kind: its provider's workloads, and its resources of kinds that do not appear late.
pub(super) fn makers(context: &Context<'_>, kind: &GroupKind) -> Vec<Index> {
    let late_provider =
        |kind: &GroupKind| context.stack.provider_of(kind).filter(|_| context.objects.crd_of(kind).is_none());
    let mut makers = late_provider(kind).map(|provider| context.active(provider)).unwrap_or_default();
    makers.retain(|maker| late_provider(&context.objects[*maker].id.group_kind()).is_none());
    makers
}
