//! The annotation `config.kubernetes.io/depends-on`.

use super::context::Context;
use crate::diagnostic::{Check, Finding, Result};
use crate::graph::Edge;
use crate::manifest::Id;

const KEY: &str = "config.kubernetes.io/depends-on";

/// The edges, and a warning for each object that is named but not in the stack.
pub fn edges(context: &Context<'_>) -> Result<(Vec<Edge>, Vec<Finding>)> {
    let (mut edges, mut warnings): (Vec<Edge>, Vec<Finding>) = Default::default();
    for (index, object) in context.objects.iter() {
        for entry in object.annotation(KEY).unwrap_or("").split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let id = parse(entry).ok_or_else(|| {
                let finding = object.blame(Finding::error(format!("`{entry}` in {KEY} names no object")));
                finding
                    .hint("write group/Kind/name or group/namespaces/NAMESPACE/Kind/name; the core group is empty")
                    .bad_input()
            })?;
            match context.objects.find(&id) {
                Some(needed) => edges.push(Edge::ready(needed, index, "its depends-on annotation names this")),
                None => {
                    let message = format!("{} depends on {id}, which the stack does not define", object.id);
                    let finding = Finding::warning(Check::DependsOn, message);
                    warnings.push(
                        object
                            .blame(finding)
                            .hint("nothing waits for it: add it to the stack, or correct the annotation"),
                    );
                }
            }
        }
    }
    Ok((edges, warnings))
}

fn parse(entry: &str) -> Option<Id> {
    match *entry.split('/').collect::<Vec<&str>>() {
        [group, kind, name] => Some(Id::new(group, kind, "", name)),
        [group, "namespaces", namespace, kind, name] => Some(Id::new(group, kind, namespace, name)),
        _ => None,
    }
}
