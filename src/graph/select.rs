//! `--only`: some bundles, with what they need.

use std::collections::BTreeSet;

use super::Graph;
use crate::diagnostic::{Failure, Finding, Result, abridge};
use crate::manifest::{Index, Objects};
use crate::stack::Stack;

/// Moves everything else to `stack.omitted`. A needed object brings its whole bundle, since a webhook or a CRD is no
/// use without its operator. Only a Namespace, or a CRD that a workload merely watches, comes alone.
pub fn select(mut stack: Stack, only: &[String]) -> Result<Stack> {
    if only.is_empty() {
        return Ok(stack);
    }
    let named = only.iter().map(|name| {
        stack.bundle_named(name).ok_or_else(|| {
            let known = abridge(stack.bundles.iter().map(|bundle| &bundle.name), 40);
            Finding::error(format!("no bundle is named `{name}`")).hint(format!("the bundles are: {known}")).bad_input()
        })
    });
    let mut bundles = Failure::collect(named)?;
    let graph = Graph::build(&stack)?;
    let reversed: BTreeSet<(Index, Index)> =
        graph.dropped.iter().map(|dropped| (dropped.edge.to, dropped.edge.from)).collect();
    let (mut whole, mut chosen): (BTreeSet<usize>, BTreeSet<Index>) = Default::default();
    while let Some(bundle) = bundles.pop() {
        if !whole.insert(bundle) {
            continue;
        }
        for (index, object) in
            stack.objects.iter().filter(|(_, object)| object.bundles().any(|holder| holder == bundle))
        {
            chosen.insert(index);
            for edge in graph.prerequisites(index).filter(|edge| !reversed.contains(&(edge.from, edge.to))) {
                let needed = &stack.objects[edge.from];
                if needed.id.is_namespace() || (needed.id.is_crd() && !object.id.is_custom()) {
                    chosen.insert(edge.from);
                } else if !needed.bundles().any(|holder| whole.contains(&holder)) {
                    bundles.push(needed.bundle);
                }
            }
        }
    }
    let mut kept = Vec::new();
    for (index, object) in std::mem::take(&mut stack.objects).into_vec().into_iter().enumerate() {
        if chosen.contains(&index) { kept.push(object) } else { stack.omitted.push(object) }
    }
    stack.objects = Objects::new(kept);
    for (_, bundle) in stack.bundles.iter_mut().enumerate().filter(|(position, _)| !whole.contains(position)) {
        bundle.is_omitted = true;
        bundle.requires.clear();
        bundle.live_patches.clear();
    }
    Ok(stack)
}
