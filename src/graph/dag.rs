//! A finished graph, and what can be asked of it.

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Dropped, Edge};
use crate::manifest::{Index, Objects};

pub struct Graph {
    /// A node's index is its object's.
    pub(super) dag: DiGraph<(), Edge>,
    pub(super) stages: Vec<usize>,
    pub(super) remaining: Vec<u64>,
    pub(super) reliance: Vec<Vec<Index>>,
    /// Inferred edges that would have closed a cycle.
    pub dropped: Vec<Dropped>,
    pub(super) lasting: Option<Box<Self>>,
}

impl Graph {
    /// Without the edges that hold only while something changes. The inventory records this order.
    pub fn lasting(&self) -> &Self {
        self.lasting.as_deref().unwrap_or(self)
    }

    /// Sorted by the object that waits, then by its prerequisite.
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.dag.edge_weights()
    }

    /// What an object waits for.
    pub fn prerequisites(&self, index: Index) -> impl Iterator<Item = &Edge> {
        self.dag.edges_directed(NodeIndex::new(index), Direction::Incoming).map(|edge| edge.weight())
    }

    /// What waits for an object.
    pub fn dependents(&self, index: Index) -> impl Iterator<Item = &Edge> {
        self.dag.edges_directed(NodeIndex::new(index), Direction::Outgoing).map(|edge| edge.weight())
    }

    /// The dependents that cannot do without an object. The rest only come after it: a webhook sees them, they
    /// might watch it, or a cycle was broken there.
    pub fn users(&self, objects: &Objects, index: Index) -> impl Iterator<Item = Index> {
        let id = &objects[index].id;
        let is_reversed = |edge: &Edge| {
            self.dropped.iter().any(|dropped| (dropped.edge.to, dropped.edge.from) == (edge.from, edge.to))
        };
        let is_need = move |edge: &&Edge| {
            !id.is_webhook_configuration() && (!id.is_crd() || objects[edge.to].id.is_custom()) && !is_reversed(edge)
        };
        self.dependents(index).filter(is_need).map(|edge| edge.to)
    }

    /// What an object's readiness relies on, although nothing holds it back for them: its controller, its backend.
    pub fn relies_on(&self, index: Index) -> &[Index] {
        &self.reliance[index]
    }

    /// One more than the highest stage of its prerequisites, counted from 1. Stages show the order and are no barriers.
    pub fn stage(&self, index: Index) -> usize {
        self.stages[index]
    }

    /// Every object, by stage and then by identity.
    pub fn order(&self) -> Vec<Index> {
        let mut order: Vec<Index> = (0..self.stages.len()).collect();
        order.sort_by_key(|index| self.stages[*index]);
        order
    }

    /// A guess at the milliseconds of work on the longest chain that starts here. Larger goes first.
    pub fn remaining(&self, index: Index) -> u64 {
        self.remaining[index]
    }

    /// A chain with one object from each stage, first stage first.
    pub fn longest_chain(&self) -> Vec<Index> {
        let last = (0..self.stages.len()).rev().max_by_key(|index| self.stages[*index]);
        let before = |index: &Index| {
            let earlier = self.prerequisites(*index).map(|edge| edge.from);
            earlier.filter(|from| self.stages[*from] + 1 == self.stages[*index]).min()
        };
        let mut chain: Vec<Index> = std::iter::successors(last, before).collect();
        chain.reverse();
        chain
    }
}
