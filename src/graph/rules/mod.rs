//! The rules that order objects, one to a file. Each is a function from the stack to edges.

pub mod admission;
mod backend;
mod binding;
pub mod bootstrap;
mod conversion;
mod definition;
pub mod depends_on;
mod hooks;
mod issuing;
mod named;
mod namespace;
mod pod_needs;
mod provides;
pub mod reliance;
mod requires;
mod setup_job;
mod waves;
mod workload_crds;

use std::collections::{BTreeMap, HashMap};

use super::{ClusterContext, Edge};
use crate::manifest::access::{Access, Grant};
use crate::manifest::pod::Pod;
use crate::manifest::{Index, Objects};
use crate::stack::Stack;

type Rule = fn(&Context<'_>) -> Vec<Edge>;

/// Necessary and declared edges. A cycle among them is an error.
pub const BINDING: [Rule; 6] =
    [namespace::edges, definition::edges, hooks::edges, waves::edges, requires::edges, bootstrap::edges];

/// Inferred edges, most certain first. One that would close a cycle is dropped.
pub const INFERRED: [Rule; 9] = [
    binding::edges,
    pod_needs::edges,
    issuing::edges,
    workload_crds::edges,
    setup_job::edges,
    backend::edges,
    conversion::edges,
    provides::edges,
    named::edges,
];

/// The stack, with the indexes that several rules use.
pub struct Context<'a> {
    stack: &'a Stack,
    objects: &'a Objects,
    cluster: ClusterContext<'a>,
    workloads: Vec<Workload<'a>>,
    /// The objects of each bundle.
    members: Vec<Vec<Index>>,
    /// The CRDs of each API group.
    crds_by_group: HashMap<&'a str, Vec<Index>>,
}

struct Workload<'a> {
    index: Index,
    pod: Pod<'a>,
    grant: Grant<'a>,
}

impl<'a> Context<'a> {
    pub fn new(stack: &'a Stack, cluster: ClusterContext<'a>) -> Self {
        let objects: &Objects = &stack.objects;
        let access = Access::new(objects);
        let workload =
            |(index, pod): (Index, Pod<'a>)| Workload { index, pod, grant: access.of(&pod.service_account()) };
        let mut members: Vec<Vec<Index>> = vec![Vec::new(); stack.bundles.len()];
        for (index, object) in objects.iter() {
            object.bundles().for_each(|bundle| members[bundle].push(index));
        }
        let mut crds_by_group: HashMap<&str, Vec<Index>> = HashMap::new();
        for (index, crd) in objects.crds() {
            crds_by_group.entry(crd.group()).or_default().push(index);
        }
        Self { stack, objects, cluster, workloads: objects.workloads().map(workload).collect(), members, crds_by_group }
    }

    fn is_workload(&self, index: Index) -> bool {
        Pod::of(&self.objects[index]).is_some()
    }

    /// The objects of a bundle that do something: its workloads and custom resources.
    fn active(&self, bundle: usize) -> Vec<Index> {
        let is_active = |index: &Index| self.is_workload(*index) || self.objects[*index].id.is_custom();
        self.members[bundle].iter().copied().filter(is_active).collect()
    }

    fn is_in(&self, index: Index, bundle: usize) -> bool {
        self.objects[index].bundles().any(|holder| holder == bundle)
    }
}

/// Each object waits for those of the next lower rank to be ready.
fn in_ranks<K: Ord>(ranked: impl IntoIterator<Item = (K, Index)>, reason: &'static str) -> Vec<Edge> {
    let mut ranks: BTreeMap<K, Vec<Index>> = BTreeMap::new();
    for (rank, index) in ranked {
        ranks.entry(rank).or_default().push(index);
    }
    let steps = ranks.values().zip(ranks.values().skip(1));
    steps.flat_map(|(earlier, later)| every_pair(earlier, later, reason)).collect()
}

/// Each of `later` waits for each of `earlier` to be ready.
fn every_pair<'s>(earlier: &'s [Index], later: &'s [Index], reason: &'static str) -> impl Iterator<Item = Edge> + 's {
    earlier.iter().flat_map(move |from| later.iter().map(move |to| Edge::ready(*from, *to, reason)))
}
