//! Puts the rules' edges together, and keeps the result free of cycles.
//!
//! Cycles are looked for among *moments*, two for each object: its start and its readiness. That also finds
//! the deadlocks in which an object is applied in time, but can become ready only after something that waits.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use petgraph::acyclic::Acyclic;
use petgraph::data::Build;
use petgraph::graph::{DiGraph, NodeIndex};

use super::rules::context::Context;
use super::{ClusterContext, Dropped, Edge, Graph, Probe, Wait, rules};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::manifest::hook::Phase;
use crate::manifest::pod::Pod;
use crate::manifest::{Index, Object, Objects};
use crate::stack::Stack;

/// petgraph searches recursively, and a chain may be as long as the stack has objects.
const STACK_BYTES_PER_OBJECT: usize = 2600;
/// In milliseconds.
const POD_START: u64 = 5000;

impl Graph {
    /// The graph for an empty cluster. A cycle of necessary or declared edges blocks.
    pub fn build(stack: &Stack) -> Result<Self> {
        Self::build_in(stack, ClusterContext::default())
    }

    pub fn build_in(stack: &Stack, cluster: ClusterContext<'_>) -> Result<Self> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size((2 << 20) + stack.objects.len() * STACK_BYTES_PER_OBJECT)
                .spawn_scoped(scope, || assemble(stack, cluster));
            match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => Err(Finding::error(format!("cannot start a thread: {error}")).failed()),
            }
        })
    }
}

fn assemble(stack: &Stack, cluster: ClusterContext<'_>) -> Result<Graph> {
    let context = Context::new(stack, cluster);
    let mut builder = Builder::new(&stack.objects);
    let annotated = rules::depends_on::edges(&context)?;
    for edge in rules::BINDING.iter().flat_map(|rule| sorted(rule(&context))).chain(sorted(annotated)) {
        if !builder.add(edge) {
            return Err(builder.cycle(edge));
        }
    }
    let mut reliance = vec![Vec::new(); stack.objects.len()];
    for (needed, object) in rules::reliance::pairs(&context) {
        if builder.link(builder.ready(needed), builder.ready(object)) {
            reliance[object].push(needed);
        }
    }
    let [hooks, guards] = [rules::pre_upgrade::edges, rules::changed_guards::edges].map(|rule| sorted(rule(&context)));
    let is_lasting = hooks.is_empty() && guards.is_empty();
    for edge in hooks.into_iter().chain(rules::INFERRED.iter().flat_map(|rule| sorted(rules::by_rule(&context, *rule))))
    {
        if !builder.add(edge) {
            builder.dropped.push(Dropped { edge, reversed: false });
        }
    }
    for edge in sorted(rules::admission::edges(&context)) {
        if rules::bootstrap::goes_before_webhook(&context, edge) || !builder.add(edge) {
            builder.reverse(edge);
        }
    }
    // These come last, so that they never overturn the order of a first install.
    for edge in guards {
        builder.add(edge);
    }
    let lasting = (!is_lasting).then(|| assemble(stack, ClusterContext { changed: &[], ..cluster })).transpose()?;
    Ok(Graph { lasting: lasting.map(Box::new), ..builder.finish(stack, reliance) })
}

fn sorted(mut edges: Vec<Edge>) -> Vec<Edge> {
    edges.retain(|edge| edge.from != edge.to);
    edges.sort_by_key(|edge| (edge.from, edge.to));
    edges
}

struct Builder<'a> {
    objects: &'a Objects,
    moments: Acyclic<DiGraph<Index, ()>>,
    /// Each object's start and readiness.
    nodes: Vec<[NodeIndex; 2]>,
    edges: Vec<Edge>,
    /// The position in `edges` for each pair of objects.
    pairs: HashMap<(NodeIndex, NodeIndex), u32>,
    dropped: Vec<Dropped>,
}

impl<'a> Builder<'a> {
    fn new(objects: &'a Objects) -> Self {
        let mut moments: Acyclic<DiGraph<Index, ()>> = Acyclic::new();
        let mut nodes = vec![[NodeIndex::end(); 2]; objects.len()];
        // An edge that agrees with the order of the nodes is added without a search.
        let mut likely_order: Vec<Index> = (0..objects.len()).collect();
        likely_order.sort_by_cached_key(|index| likely_rank(&objects[*index]));
        for index in likely_order {
            nodes[index] = [moments.add_node(index), moments.add_node(index)];
            moments.add_edge(nodes[index][0], nodes[index][1], ());
        }
        Self { objects, moments, nodes, edges: Vec::new(), pairs: HashMap::new(), dropped: Vec::new() }
    }

    fn start(&self, index: Index) -> NodeIndex {
        self.nodes[index][0]
    }

    fn ready(&self, index: Index) -> NodeIndex {
        self.nodes[index][1]
    }

    fn awaited(&self, edge: Edge) -> NodeIndex {
        if edge.wait == Wait::Ready { self.ready(edge.from) } else { self.start(edge.from) }
    }

    fn link(&mut self, earlier: NodeIndex, later: NodeIndex) -> bool {
        self.moments.try_add_edge(earlier, later, ()).is_ok()
    }

    /// False if the edge would close a cycle. Of two edges between one pair, the longer wait stays.
    fn add(&mut self, edge: Edge) -> bool {
        let (awaited, waiting) = (self.awaited(edge), self.start(edge.to));
        match self.pairs.entry((self.nodes[edge.from][0], waiting)) {
            Entry::Occupied(entry) => {
                let known = &mut self.edges[*entry.get() as usize];
                if known.wait < edge.wait {
                    if self.moments.try_add_edge(awaited, waiting, ()).is_err() {
                        return false;
                    }
                    *known = edge;
                }
                known.probe = known.probe.max(edge.probe);
            }
            Entry::Vacant(entry) => {
                if self.moments.try_add_edge(awaited, waiting, ()).is_err() {
                    return false;
                }
                entry.insert(self.edges.len() as u32);
                self.edges.push(edge);
            }
        }
        true
    }

    /// An object that cannot wait for a webhook must be in place before the webhook is, or it could be rejected.
    fn reverse(&mut self, edge: Edge) {
        const PODS: &str = "the webhook would intercept pods that cannot wait for it";
        const OBJECT: &str = "the webhook would intercept an object that cannot wait for it";
        let reversed = (edge.probe == Some(Probe::Pod) && self.add(Edge::ready(edge.to, edge.from, PODS)))
            || self.add(Edge::applied(edge.to, edge.from, OBJECT));
        self.dropped.push(Dropped { edge, reversed });
    }

    fn cycle(&self, closing: Edge) -> Failure {
        let goal = self.awaited(closing);
        let search =
            petgraph::algo::astar(self.moments.inner(), self.start(closing.to), |node| node == goal, |_| 1_u32, |_| 0);
        let mut path: Vec<Index> =
            search.into_iter().flat_map(|(_, nodes)| nodes).map(|node| self.moments[node]).collect();
        path.dedup();
        let between = |pair: &[Index]| {
            self.pairs.get(&(self.start(pair[0]), self.start(pair[1]))).map(|at| self.edges[*at as usize])
        };
        let mut finding = Finding::blocked(Check::Cycle, "these objects wait for each other in a circle");
        for edge in std::iter::once(closing).chain(path.windows(2).rev().filter_map(between)) {
            let (waiting, awaited) = (&self.objects[edge.to], &self.objects[edge.from]);
            finding =
                finding.note(format!("{} ({}) waits for {}: {}", waiting.id, waiting.place, awaited.id, edge.reason));
        }
        let hint = "remove one of the annotations or `requires` entries on this path";
        self.objects[closing.to].blame(finding).hint(hint).blocks()
    }

    fn finish(mut self, stack: &Stack, reliance: Vec<Vec<Index>>) -> Graph {
        let order: Vec<NodeIndex> = self.moments.nodes_iter().collect();
        let mut work = vec![0; order.len()];
        for node in order.iter().rev() {
            let index = self.moments[*node];
            let is_start = *node == self.start(index);
            let (to_apply, to_be_ready) = likely_cost(&self.objects[index]);
            let after = |next: NodeIndex| {
                let other = self.moments[next];
                let wait = if next == self.ready(other) {
                    // Pods that rely on something start only once that is ready.
                    likely_cost(&self.objects[other]).1
                } else if is_start && stack.phase(other) == Some(Phase::Post) {
                    to_be_ready
                } else {
                    0
                };
                work[next.index()] + wait
            };
            let own = if is_start { to_apply } else { 0 };
            work[node.index()] = own + self.moments.inner().neighbors(*node).map(after).max().unwrap_or(0);
        }
        let remaining: Vec<u64> = self.nodes.iter().map(|[start, _]| work[start.index()]).collect();
        let starts: Vec<Index> = order
            .iter()
            .filter(|node| self.start(self.moments[**node]) == **node)
            .map(|node| self.moments[*node])
            .collect();
        drop((self.moments, self.pairs));

        self.edges.sort_unstable_by_key(|edge| (edge.to, edge.from));
        let mut dag = DiGraph::with_capacity(self.objects.len(), self.edges.len());
        let nodes: Vec<NodeIndex> = (0..self.objects.len()).map(|_| dag.add_node(())).collect();
        for edge in self.edges {
            dag.add_edge(nodes[edge.from], nodes[edge.to], edge);
        }
        let mut graph =
            Graph { dag, stages: vec![0; nodes.len()], remaining, reliance, dropped: self.dropped, lasting: None };
        for index in starts {
            graph.stages[index] = 1 + graph.prerequisites(index).map(|edge| graph.stages[edge.from]).max().unwrap_or(0);
        }
        graph
    }
}

fn likely_rank(object: &Object) -> u8 {
    match &object.id {
        id if id.is_namespace() || id.is_crd() => 0,
        id if id.kind.ends_with("Binding") && !id.is_custom() => 2,
        id if id.is_webhook_configuration() || id.is_api_service() => 4,
        id if id.is_custom() => 5,
        _ if Pod::of(object).is_some() => 3,
        _ => 1,
    }
}

/// Milliseconds until an object is applied, and from then until it is ready. Only the proportions matter.
fn likely_cost(object: &Object) -> (u64, u64) {
    match &object.id {
        // Of CRDs on equal chains the largest goes first, so that the server is never idle waiting for one.
        id if id.is_crd() => (100, 400 + (object.schema_bytes() >> 10) as u64),
        id if id.is_webhook_configuration() || id.is_api_service() || id.is_custom() => (20, 200),
        // Its pods start one after another.
        id if id.kind == "StatefulSet" && object.spec()["podManagementPolicy"] != "Parallel" => {
            (20, POD_START * object.spec()["replicas"].as_u64().unwrap_or(1).clamp(1, 100))
        }
        _ if Pod::of(object).is_some() => (20, POD_START),
        _ => (20, 0),
    }
}
