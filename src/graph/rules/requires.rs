//! A bundle's workloads and custom resources wait for what it `requires`.
//! Its other objects do not, so two bundles may each need the other's CRDs.

use super::context::{Context, every_pair};
use super::provides;
use crate::graph::Edge;
use crate::manifest::{Gvk, Index};
use crate::stack::Need;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (position, bundle) in context.stack.bundles.iter().enumerate() {
        for requirement in &bundle.requires {
            let (mut needed, reason) = match &requirement.need {
                Need::Bundle { name, .. } => {
                    let members = context.stack.bundle_named(name).map(|other| context.members[other].clone());
                    (members.unwrap_or_default(), "its bundle requires this one's")
                }
                Need::Api(api) => (serving(context, api), "its bundle requires an API that this brings"),
                Need::Kubernetes(_) => continue,
            };
            needed.retain(|index| !context.is_in(*index, position));
            edges.extend(every_pair(&needed, &context.active(position), reason));
        }
    }
    edges
}

fn serving(context: &Context<'_>, api: &Gvk) -> Vec<Index> {
    let defined =
        context.objects.crd_of(&api.group_kind()).or_else(|| context.objects.api_service_of(&api.group, &api.version));
    defined.map_or_else(|| provides::makers(context, &api.group_kind()), |index| vec![index])
}
