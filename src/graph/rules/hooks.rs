//! Hook phases: pre-hooks, then the bundle's ordinary objects, then post-hooks.

use super::context::{Context, every_pair, in_ranks};
use crate::graph::{Edge, Wait};
use crate::manifest::hook::{self, Phase};
use crate::manifest::{Index, Object};

const PRE_HOOK: &str = "this is a Helm pre-hook of its bundle";
const POST_HOOK: &str = "it is a Helm post-hook of this one's bundle";
const EARLIER: &str = "this Helm hook runs earlier in the same phase";

/// An edge for each pair lets `why` name the cause. Past this many, one hook stands between two phases as a barrier.
const MOST_PAIRS: usize = 10_000;

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    let rank = |index: Index| context.stack.rank(index);
    for members in &context.members {
        let in_phase = |phase: Option<Phase>| -> Vec<Index> {
            members.iter().copied().filter(|index| context.stack.phase(*index) == phase).collect()
        };
        let (mut pre, ordinary, mut post) = (in_phase(Some(Phase::Pre)), in_phase(None), in_phase(Some(Phase::Post)));
        for phase in [&mut pre, &mut post] {
            edges.extend(in_ranks(phase.iter().map(|index| (rank(*index), *index)), EARLIER));
            phase.sort_by_key(|index| (rank(*index), lateness(&context.objects[*index])));
        }
        if let [earlier @ .., last] = &pre[..]
            && pre.len() * (ordinary.len() + post.len()) > MOST_PAIRS
        {
            edges.extend(every_pair(earlier, &[*last], EARLIER));
            pre = vec![*last];
        }
        if let [first, later @ ..] = &post[..]
            && post.len() * ordinary.len() > MOST_PAIRS
        {
            edges.extend(later.iter().map(|to| Edge::applied(*first, *to, EARLIER)));
            post = vec![*first];
        }
        edges.extend(every_pair(&pre, &post, PRE_HOOK));
        edges.extend(
            every_pair(&ordinary, &post, POST_HOOK).map(|edge| Edge {
                wait: awaited_moment(&context.objects[edge.from], &context.objects[edge.to]),
                ..edge
            }),
        );
        // Helm, too, has the Namespace and the chart's CRDs in place before any hook runs.
        let held = Vec::from_iter(ordinary.into_iter().filter(|index| lateness(&context.objects[*index]) > 0));
        edges.extend(every_pair(&pre, &held, PRE_HOOK));
    }
    edges
}

/// A post-hook may be what pods need to become ready, as a migration is, or what injects a webhook's CA. So as under
/// Helm, it needs them only to exist. Argo CD's are meant to find the application healthy.
fn awaited_moment(awaited: &Object, post_hook: &Object) -> Wait {
    let needs_health = hook::is_argos(post_hook.value()) && !awaited.id.is_webhook_configuration();
    if needs_health || awaited.id.is_crd() { Wait::Ready } else { Wait::Applied }
}

/// Within one rank, a barrier must be neither needed by a hook before it, nor in need of one after it.
fn lateness(object: &Object) -> u8 {
    match &object.id {
        id if id.is_namespace() || id.is_crd() => 0,
        id if id.is_custom() || id.kind.ends_with("Binding") => 2,
        _ => 1,
    }
}
