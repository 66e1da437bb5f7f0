//! Argo CD sync waves, within a bundle and within a hook phase.

use super::context::{Context, in_ranks};
use crate::graph::Edge;
use crate::manifest::hook::{self, Phase};
use crate::manifest::{Index, Object};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for members in &context.members {
        for phase in [Some(Phase::Pre), None, Some(Phase::Post)] {
            let in_phase = members.iter().copied().filter(|index: &Index| context.stack.phase(*index) == phase);
            // What stands in for a hook has that hook's weight, and its own wave is among the ordinary objects.
            let in_phase = in_phase.filter(|index| phase.is_none() || hook::is_hook(&context.objects[*index]));
            let ranked = in_phase.filter_map(|index| Some((wave(&context.objects[index])?, index)));
            edges.extend(in_ranks(ranked, "this is in an earlier sync wave"));
        }
    }
    edges
}

/// No annotation means wave 0. A Namespace or a CRD without one is in no wave, as earlier waves may need it.
fn wave(object: &Object) -> Option<i64> {
    let annotated: Option<i64> =
        object.annotation("argocd.argoproj.io/sync-wave").and_then(|wave| wave.trim().parse().ok());
    annotated.or((!object.id.is_namespace() && !object.id.is_crd()).then_some(0))
}
