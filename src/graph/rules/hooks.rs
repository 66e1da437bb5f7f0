//! Helm hook phases: pre-hooks, then the bundle's ordinary objects, then post-hooks.

use super::context::{Context, every_pair, in_ranks};
use crate::graph::{Edge, Wait};
use crate::manifest::hook::{self, Phase};
use crate::manifest::{Index, Object};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for members in &context.members {
        let in_phase = |phase: Option<Phase>| -> Vec<Index> {
            members.iter().copied().filter(|index| context.stack.phase(*index) == phase).collect()
        };
        let (pre, mut ordinary, post) = (in_phase(Some(Phase::Pre)), in_phase(None), in_phase(Some(Phase::Post)));
        for phase in [&pre, &post] {
            let ranked = phase.iter().map(|index| (rank(&context.objects[*index]), *index));
            edges.extend(in_ranks(ranked, "this Helm hook runs earlier in the same phase"));
        }
        edges.extend(every_pair(&pre, &post, "this is a Helm pre-hook of its bundle"));
        // A post-hook may be what injects a webhook's CA, so it cannot wait for the webhook to answer.
        edges.extend(every_pair(&ordinary, &post, "it is a Helm post-hook of this one's bundle").map(|edge| {
            let awaited = &context.objects[edge.from];
            if awaited.id.is_webhook_configuration() { Edge { wait: Wait::Applied, ..edge } } else { edge }
        }));
        // Helm, too, has the Namespace and the chart's CRDs in place before any hook runs.
        ordinary.retain(|index| !context.objects[*index].id.is_namespace() && !context.objects[*index].id.is_crd());
        edges.extend(every_pair(&pre, &ordinary, "this is a Helm pre-hook of its bundle"));
    }
    edges
}

/// By weight. Within a weight, Jobs come last and run one at a time, by name.
fn rank(object: &Object) -> (i64, Option<&str>) {
    (hook::weight(object), object.id.is_job().then_some(&object.id.name))
}
