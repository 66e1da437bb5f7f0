//! A webhook configuration or an APIService waits for the Service that it calls, and for the workload behind it.
//! It cannot wait for them to be ready, as many backends start by patching their own configuration.

use super::context::Context;
use crate::graph::Edge;
use crate::manifest::{ServicePort, service};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (index, caller) in context.objects.iter().filter(|(_, object)| !object.id.is_crd()) {
        for ServicePort { service, .. } in service::called_by(caller) {
            edges.extend(
                context.objects.find(&service).map(|found| Edge::applied(found, index, "it calls this Service")),
            );
            let backends = context.objects.behind(&service).into_iter();
            edges.extend(
                backends.map(|backend| Edge::applied(backend, index, "this runs behind the Service that it calls")),
            );
        }
    }
    edges
}
