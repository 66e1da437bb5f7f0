//! A custom resource waits for its CRD's conversion webhook, without which it can be neither written nor read.

use super::context::Context;
use crate::graph::{Edge, Probe};
use crate::manifest::crd::Crd;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    const REASON: &str = "this serves the conversion webhook of its kind";
    let mut edges = Vec::new();
    for (index, crd) in context.objects.crds().filter(|(_, crd)| Crd::converts(*crd)) {
        let Some(service) = crd.conversion_service().map(|port| port.service) else { continue };
        for (instance, _) in context.objects.of_kind(crd.group(), crd.kind()) {
            edges.push(Edge { probe: Some(Probe::Object), ..Edge::ready(index, instance, REASON) });
            edges.extend(context.objects.find(&service).map(|service| Edge::applied(service, instance, REASON)));
            edges.extend(
                context.objects.behind(&service).into_iter().map(|backend| Edge::ready(backend, instance, REASON)),
            );
        }
    }
    edges
}
