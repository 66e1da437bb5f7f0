//! A pre-upgrade hook may be there to refuse the upgrade, which it can do only while the CRDs are as they were.

use super::context::{Context, every_pair};
use crate::graph::edge::Edge;
use crate::manifest::Index;
use crate::manifest::hook::Phase;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for members in &context.members {
        let is_hook = |index: &Index| context.stack.phase(*index) == Some(Phase::Pre) && context.is_workload(*index);
        let is_changed_crd =
            |index: &Index| context.objects[*index].id.is_crd() && context.cluster.changed.binary_search(index).is_ok();
        let hooks = Vec::from_iter(members.iter().copied().filter(is_hook));
        let crds = Vec::from_iter(members.iter().copied().filter(is_changed_crd));
        edges.extend(every_pair(&hooks, &crds, "this Helm hook may refuse the upgrade"));
    }
    edges
}
