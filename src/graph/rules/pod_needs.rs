//! A workload waits for what its pods need in order to start, and for their permissions.
//! These need only exist: a claim may not bind until a pod uses it.

use std::collections::HashMap;

use super::context::{Context, Workload};
use crate::graph::Edge;
use crate::manifest::Index;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut limits: HashMap<&str, Vec<Index>> = HashMap::new();
    for (index, range) in context.objects.of_kind("", "LimitRange") {
        limits.entry(&range.id.namespace).or_default().push(index);
    }
    let mut edges = Vec::new();
    for Workload { index, pod, grant } in &context.workloads {
        let mut wait_for = |from: Index, reason: &'static str| edges.push(Edge::applied(from, *index, reason));
        for reference in pod.references() {
            let reason = if reference.id.kind == "ServiceAccount" {
                "its pods run as this account"
            } else {
                "its pods use this"
            };
            context.objects.find(&reference.id).into_iter().for_each(|used| wait_for(used, reason));
        }
        for granting in grant.bindings.iter().chain(&grant.roles) {
            wait_for(*granting, "its pods get permissions from this");
        }
        for range in limits.get(pod.namespace).into_iter().flatten() {
            wait_for(*range, "this sets its pods' default resources");
        }
    }
    edges
}
