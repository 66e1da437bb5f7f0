//! A custom resource waits for the kinds and the Services that it names: its controller will use them at once.

use super::context::Context;
use crate::graph::Edge;
use crate::manifest::references;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (index, object) in context.objects.iter().filter(|(_, object)| object.id.is_custom()) {
        let crds =
            references::kinds(object).into_iter().filter_map(|kind| context.objects.crd_named(&kind.group, kind.name));
        edges.extend(crds.map(|crd| Edge::ready(crd, index, "it names this kind")));
        for (port, _) in references::service_urls(object) {
            let service = context.objects.find(&port.service);
            edges.extend(service.map(|service| Edge::applied(service, index, "it holds a URL of this Service")));
        }
        for name in references::bare_hosts(object) {
            let services = context.objects.of_kind("", "Service").filter(|(_, service)| service.id.name == name);
            edges.extend(services.map(|(service, _)| Edge::applied(service, index, "it holds a URL of this Service")));
        }
    }
    edges
}
