//! When each object of a run started and finished, and the chain that decided how long the run took.

use super::{Edge, Graph, Wait};
use crate::manifest::Index;

pub struct Timeline {
    /// One for each object of the stack, by its index.
    pub spans: Vec<Span>,
}

/// Milliseconds since the run began. A moment that never came is None.
#[derive(Clone, Debug, Default)]
pub struct Span {
    pub started: Option<u64>,
    pub applied: Option<u64>,
    pub ready: Option<u64>,
    pub failed: Option<u64>,
    /// In a few words: `created`, `unchanged`, `not started`, or why it failed.
    pub outcome: String,
}

impl Span {
    pub fn ended(&self) -> Option<u64> {
        self.failed.or(self.ready).or(self.applied).or(self.started)
    }
}

impl Timeline {
    /// The object that ended last, and before each object the prerequisite that released it last; earliest first.
    pub fn critical_path(&self, graph: &Graph) -> Vec<Index> {
        let ends = self.spans.iter().enumerate().filter_map(|(index, span)| Some((span.ended()?, index)));
        let released = |edge: &Edge| {
            let span = self.spans.get(edge.from)?;
            let moment = if edge.wait == Wait::Applied { span.applied } else { span.ready };
            Some((moment.or(span.ended())?, edge.from))
        };
        let before = |(_, index): &(u64, Index)| graph.prerequisites(*index).filter_map(released).max();
        let mut path: Vec<Index> = std::iter::successors(ends.max(), before).map(|(_, index)| index).collect();
        path.reverse();
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest;
    use crate::stack::{self, AssembleContext, Bundle, Rendered};

    #[test]
    fn the_critical_path_follows_the_moment_that_each_edge_waits_for() {
        let yaml       = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {serviceAccountName: web, volumes: [{configMap: {name: settings}}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
";
        let objects = manifest::read("in.yaml", format!("---{yaml}").as_bytes()).unwrap().objects;
        let rendered = Rendered { bundles: vec![(Bundle::default(), objects)], ..Rendered::default() };
        let stack = stack::assemble(rendered, &AssembleContext::offline());
        let span = |applied: u64, ready: u64| Span { applied: Some(applied), ready: Some(ready), ..Span::default() };
        // The ConfigMap is ready later, but the pod waits only until each is applied.
        let timeline = Timeline { spans: vec![span(10, 80), span(40, 90), span(30, 30)] };
        let path = timeline.critical_path(&Graph::build(&stack).unwrap());
        assert_eq!(
            path.iter().map(|index| &stack.objects[*index].id.kind).collect::<Vec<_>>(),
            ["ServiceAccount", "Pod"]
        );
    }
}
