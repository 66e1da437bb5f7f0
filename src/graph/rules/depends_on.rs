//! The annotation `config.kubernetes.io/depends-on`.

use super::context::Context;
use crate::diagnostic::{Finding, Result};
use crate::graph::Edge;
use crate::manifest::{Id, Object};
use crate::stack::Stack;

const KEY: &str = "config.kubernetes.io/depends-on";

pub fn edges(context: &Context<'_>) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    for (index, object) in context.objects.iter() {
        for entry in entries(object) {
            let id = parse(entry).ok_or_else(|| {
                let finding = object.blame(Finding::error(format!("`{entry}` in {KEY} names no object")));
                finding
                    .hint("write group/Kind/name or group/namespaces/NAMESPACE/Kind/name; the core group is empty")
                    .bad_input()
            })?;
            let needed = context.objects.find(&id);
            edges.extend(needed.map(|needed| Edge::ready(needed, index, "its depends-on annotation names this")));
        }
    }
    Ok(edges)
}

/// What an object depends on that is not the stack's, and so has no edge.
pub fn outside_dependencies(stack: &Stack, object: &Object) -> Vec<Id> {
    let is_outside = |id: &Id| stack.objects.find(id).is_none() && stack.idle_hooks.iter().all(|hook| hook.id != *id);
    entries(object).filter_map(parse).filter(is_outside).collect()
}

fn entries(object: &Object) -> impl Iterator<Item = &str> {
    object.annotation(KEY).unwrap_or("").split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn parse(entry: &str) -> Option<Id> {
    match *entry.split('/').collect::<Vec<&str>>() {
        [group, kind, name] => Some(Id::new(group, kind, "", name)),
        [group, "namespaces", namespace, kind, name] => Some(Id::new(group, kind, namespace, name)),
        _ => None,
    }
}
