//! A namespaced object waits for its Namespace: the API server refuses it otherwise.

use super::context::Context;
use crate::graph::Edge;
use crate::manifest::Id;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let edges = context.objects.iter().filter_map(|(index, object)| {
        let namespace = context.objects.find(&Id::namespace(&object.id.namespace))?;
        Some(Edge::applied(namespace, index, "it lives in this Namespace"))
    });
    edges.collect()
}
