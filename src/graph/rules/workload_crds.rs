//! A workload waits for the CRDs that it may use. An operator that starts first crashes, or worse, runs on
//! without the controller whose kind it did not find.

use super::context::{Context, Workload};
use crate::graph::Edge;
use crate::manifest::{Id, Index, access};

const OTHER_VERBS: [&str; 7] = ["get", "list", "create", "update", "patch", "delete", "deletecollection"];

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let is_crd = |index: &Index| context.objects[*index].id.is_crd();
    let crds: Vec<Vec<Index>> =
        context.members.iter().map(|members| members.iter().copied().filter(is_crd).collect()).collect();
    let mut edges = Vec::new();
    for workload in &context.workloads {
        let watched = granted(context, workload, &["watch"]);
        edges.extend(watched.iter().map(|crd| Edge::ready(*crd, workload.index, "its account may watch this kind")));
        let usable = has_known_rights(context, workload).then(|| granted(context, workload, &OTHER_VERBS));
        let own = context.objects[workload.index].bundles().flat_map(|bundle| &crds[bundle]);
        let may_use = |crd: &&Index| usable.as_ref().is_none_or(|usable| usable.binary_search(crd).is_ok());
        let others = own.filter(|crd| watched.binary_search(crd).is_err()).filter(may_use);
        edges.extend(others.map(|crd| Edge::ready(*crd, workload.index, "this CRD is in its own bundle")));
    }
    edges
}

/// Whether the stack says all that the workload may do, and that is not to work on CRDs themselves.
fn has_known_rights(context: &Context<'_>, Workload { pod, grant, .. }: &Workload<'_>) -> bool {
    let is_in_stack = |id: &Id| context.objects.find(id).is_some();
    let is_known = |role: Id| {
        is_in_stack(&role)
            || ["system:auth-delegator", "extension-apiserver-authentication-reader"].contains(&&*role.name)
    };
    is_in_stack(&pod.service_account())
        && grant.bindings.iter().all(|binding| is_known(access::role_of(&context.objects[*binding])))
        && !grant.names(&["update", "patch"], "apiextensions.k8s.io", "customresourcedefinitions")
}

fn granted(context: &Context<'_>, workload: &Workload<'_>, verbs: &[&str]) -> Vec<Index> {
    let mut found = Vec::new();
    for (group, resource) in workload.grant.resources(verbs) {
        match (group, resource) {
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
