//! A custom resource waits for the CRD or the APIService that serves its kind.

use super::context::Context;
use crate::graph::Edge;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let edges = context.objects.iter().filter(|(_, object)| object.id.is_custom()).filter_map(|(index, object)| {
        let by_crd = context.objects.crd_of(&object.id.group_kind());
        by_crd.map(|crd| Edge::ready(crd, index, "this CRD defines its kind")).or_else(|| {
            let service = context.objects.api_service_of(&object.id.group, &object.version)?;
            Some(Edge::ready(service, index, "this APIService serves its kind"))
        })
    });
    edges.collect()
}
