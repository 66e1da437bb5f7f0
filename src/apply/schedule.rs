//! Which objects may start, given what has happened. It does no I/O.

use crate::graph::{Graph, Wait};
use crate::manifest::Index;

pub struct Schedule<'a> {
    graph: &'a Graph,
    /// How many of each object's prerequisites are still open.
    open: Vec<usize>,
}

impl<'a> Schedule<'a> {
    /// The schedule, and the objects that wait for nothing.
    pub fn new(graph: &'a Graph, objects: usize) -> (Self, Vec<Index>) {
        let schedule = Self { graph, open: (0..objects).map(|index| graph.prerequisites(index).count()).collect() };
        let first: Vec<Index> = schedule.by_urgency((0..objects).filter(|index| schedule.open[*index] == 0).collect());
        (schedule, first)
    }

    /// The objects that this moment unblocks. Each moment of each object is reported at most once; one that fails
    /// reports nothing more, so what waits for it never starts and everything else goes on.
    pub fn reached(&mut self, index: Index, moment: Wait) -> Vec<Index> {
        let mut unblocked = Vec::new();
        for edge in self.graph.dependents(index).filter(|edge| edge.wait == moment) {
            self.open[edge.to] -= 1;
            unblocked.extend((self.open[edge.to] == 0).then_some(edge.to));
        }
        self.by_urgency(unblocked)
    }

    /// The longest remaining chain first.
    fn by_urgency(&self, mut indexes: Vec<Index>) -> Vec<Index> {
        indexes.sort_by_key(|index| (std::cmp::Reverse(self.graph.remaining(*index)), *index));
        indexes
    }
}
