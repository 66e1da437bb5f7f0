//! In an upgrade, the old version of a guard would judge the new version of what it guards. So a policy or a webhook
//! that changes goes first, and so does an operator that has registered its own webhook.

use serde_json::{Value, json};

use super::admission::Writes;
use super::context::Context;
use crate::graph::edge::{Edge, Probe};
use crate::manifest::builtin::ADMISSION;
use crate::manifest::webhook::{self, Webhook};
use crate::manifest::{Id, Index, Json};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let (objects, changed) = (context.objects, context.cluster.changed);
    if changed.is_empty() {
        return Vec::new();
    }
    let (writes, mut edges) = (Writes::of(context), Vec::new());
    for index in changed.iter().copied().filter(|index| objects[*index].id.group == ADMISSION) {
        let guard = match (&objects[index].id, objects[index].spec()["policyName"].as_str()) {
            (id, Some(policy)) => Id::new(ADMISSION, id.kind.trim_end_matches("Binding"), "", policy),
            (id, None) => id.clone(),
        };
        let live = context.cluster.guards.iter().filter(|(id, _)| *id == guard).map(|(_, live)| &**live);
        let versions = live.chain(objects.get(&guard).map(|object| object.value()));
        let guarded = versions.flat_map(matchers).flat_map(|matcher| writes.intercepted_by(Webhook(&matcher)));
        edges.extend(guarded.map(|(cause, _)| Edge::applied(index, cause, "this guards it, and changes")));
    }
    let outside = context.cluster.guards.iter().filter(|(id, _)| objects.find(id).is_none());
    for hook in outside.flat_map(|(_, live)| webhook::webhooks(live)) {
        let backends = hook.service().map(|port| objects.behind(&port.service)).unwrap_or_default();
        let is_custom = |(cause, probe): &(Index, Probe)| *probe == Probe::Object && objects[*cause].id.is_custom();
        for backend in backends.into_iter().filter(|backend| changed.binary_search(backend).is_ok()) {
            let guarded = writes.intercepted_by(hook).into_iter().filter(is_custom);
            edges.extend(guarded.map(|(cause, _)| Edge::ready(backend, cause, "this serves its webhook, and changes")));
        }
    }
    edges
}

/// A configuration's webhooks, or a policy's constraints in the form of one.
fn matchers(guard: &Value) -> Vec<Value> {
    let mut constraints = guard["spec"]["matchConstraints"].clone();
    if constraints.is_object() {
        constraints["rules"] = json!(constraints["resourceRules"]);
        return vec![constraints];
    }
    guard["webhooks"].items().to_vec()
}
