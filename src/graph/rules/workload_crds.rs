//! A workload waits for the CRDs that it may use. An operator that starts first crashes, or worse, runs on
//! without the controller whose kind it did not find.

use super::context::{Context, Workload};
use crate::graph::Edge;
use crate::manifest::Index;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let is_crd = |index: &Index| context.objects[*index].id.is_crd();
    let crds: Vec<Vec<Index>> =
        context.members.iter().map(|members| members.iter().copied().filter(is_crd).collect()).collect();
    let mut edges = Vec::new();
    for workload in &context.workloads {
        let watched = watched(context, workload);
        edges.extend(watched.iter().map(|crd| Edge::ready(*crd, workload.index, "its account may watch this kind")));
        let own = context.objects[workload.index].bundles().flat_map(|bundle| &crds[bundle]);
        let others = own.filter(|crd| watched.binary_search(crd).is_err());
        edges.extend(others.map(|crd| Edge::ready(*crd, workload.index, "this CRD is in its own bundle")));
    }
    edges
}

fn watched(context: &Context<'_>, workload: &Workload<'_>) -> Vec<Index> {
    let mut found = Vec::new();
    for granted in workload.grant.resources(&["watch"]) {
        match granted {
            ("*", resource) => {
                let matching = context.objects.crds().filter(|(_, crd)| resource == "*" || crd.plural() == resource);
                found.extend(matching.map(|(index, _)| index));
            }
            (group, "*") => found.extend(context.crds_by_group.get(group).into_iter().flatten()),
            (group, resource) if context.crds_by_group.contains_key(group) => {
                found.extend(context.objects.crd_named(group, resource))
            }
            _ => {}
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}
