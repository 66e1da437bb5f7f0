//! What every rule is given, and the shapes of edges that several of them make.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::graph::Edge;
use crate::manifest::access::{Access, Grant};
use crate::manifest::discovery::Discovery;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Objects};
use crate::stack::Stack;
use std::sync::Arc;

/// What a cluster adds to the picture: the kinds and the Namespace labels that webhooks may match.
#[derive(Clone, Copy, Default)]
pub struct ClusterContext<'a> {
    pub apis: Option<&'a Discovery>,
    pub namespace_labels: Option<&'a BTreeMap<String, Value>>,
    /// In order: the objects that are installed, and whose manifests have changed since.
    pub changed: &'a [Index],
    /// The webhook configurations and admission policies that are in force while those change.
    pub guards: &'a [(Id, Arc<Value>)],
}

/// The stack, with the indexes that several rules use.
pub struct Context<'a> {
    pub stack: &'a Stack,
    pub objects: &'a Objects,
    pub cluster: ClusterContext<'a>,
    pub workloads: Vec<Workload<'a>>,
    /// The objects of each bundle.
    pub members: Vec<Vec<Index>>,
    /// The CRDs of each API group.
    pub crds_by_group: HashMap<&'a str, Vec<Index>>,
}

pub struct Workload<'a> {
    pub index: Index,
    pub pod: Pod<'a>,
    pub grant: Grant<'a>,
}

impl<'a> Context<'a> {
    pub fn new(stack: &'a Stack, cluster: ClusterContext<'a>) -> Self {
        let objects = &stack.objects;
        let access = Access::new(objects);
        let workload =
            |(index, pod): (Index, Pod<'a>)| Workload { index, pod, grant: access.of(&pod.service_account()) };
        let mut members = vec![Vec::new(); stack.bundles.len()];
        for (index, object) in objects.iter() {
            object.bundles().for_each(|bundle| members[bundle].push(index));
        }
        let mut crds_by_group: HashMap<&str, Vec<Index>> = HashMap::new();
        for (index, crd) in objects.crds() {
            crds_by_group.entry(crd.group()).or_default().push(index);
        }
        Self { stack, objects, cluster, workloads: objects.workloads().map(workload).collect(), members, crds_by_group }
    }

    pub fn is_workload(&self, index: Index) -> bool {
        Pod::of(&self.objects[index]).is_some()
    }

    /// The objects of a bundle that do something: its workloads and custom resources.
    pub fn active(&self, bundle: usize) -> Vec<Index> {
        let is_active = |index: &Index| self.is_workload(*index) || self.objects[*index].id.is_custom();
        self.members[bundle].iter().copied().filter(is_active).collect()
    }

    pub fn is_in(&self, index: Index, bundle: usize) -> bool {
        self.objects[index].bundles().any(|holder| holder == bundle)
    }
}

/// Each object waits for those of the next lower rank to be ready.
pub fn in_ranks<K: Ord>(ranked: impl IntoIterator<Item = (K, Index)>, reason: &'static str) -> Vec<Edge> {
    let mut ranks: BTreeMap<K, Vec<Index>> = BTreeMap::new();
    for (rank, index) in ranked {
        ranks.entry(rank).or_default().push(index);
    }
    let steps = ranks.values().zip(ranks.values().skip(1));
    steps.flat_map(|(earlier, later)| every_pair(earlier, later, reason)).collect()
}

/// Each of `later` waits for each of `earlier` to be ready.
pub fn every_pair<'s>(
    earlier: &'s [Index],
    later: &'s [Index],
    reason: &'static str,
) -> impl Iterator<Item = Edge> + 's {
    earlier.iter().flat_map(move |from| later.iter().map(move |to| Edge::ready(*from, *to, reason)))
}
