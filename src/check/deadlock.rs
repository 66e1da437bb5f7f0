//! A fail-closed webhook must not stand between its own backend and a restart. The install itself works, since
//! the backend starts before the webhook is registered, so this only warns.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::admission::namespace_labels;
use super::live::Live;
use crate::diagnostic::{Check, Finding, abridge};
use crate::manifest::discovery::Resource;
use crate::manifest::pod::{self, Pod};
use crate::manifest::webhook::{Admission, Webhook, webhooks};
use crate::manifest::{Id, Index, Object};
use crate::stack::Stack;

const MOST_GATES_SHOWN: usize = 6;

/// A fail-closed webhook on the creation of pods.
struct Gate<'a> {
    configuration: &'a Object,
    position: usize,
    webhook: Webhook<'a>,
    backends: Vec<Index>,
}

fn gates<'a>(stack: &'a Stack, pods: &Resource) -> Vec<Gate<'a>> {
    let mut gates = Vec::new();
    for (_, configuration) in stack.objects.webhook_configurations() {
        for (position, webhook) in webhooks(configuration.value()).enumerate() {
            // Conditions are how many webhooks exempt themselves, and they are not evaluated.
            if webhook.fails_closed() && !webhook.has_conditions() && webhook.covers(pods, &["CREATE"]) {
                let backends = webhook.service().map_or_else(Vec::new, |to| stack.objects.behind(&to.service));
                gates.push(Gate { configuration, position, webhook, backends });
            }
        }
    }
    gates
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let pods = pod::resource();
    let gates = gates(stack, &pods);
    let backends: BTreeSet<Index> = gates.iter().flat_map(|gate| &gate.backends).copied().collect();
    // An edge says that a backend's pods need another backend's answer, and through which gate.
    let mut needs = DiGraph::new();
    let nodes: BTreeMap<Index, NodeIndex> =
        backends.into_iter().map(|backend| (backend, needs.add_node(backend))).collect();
    for (backend, node) in &nodes {
        let Some(pod) = Pod::of(&stack.objects[*backend]) else { continue };
        let labels = namespace_labels(stack, live, pod.namespace);
        let write = Admission {
            resource: &pods,
            operations: &["CREATE"],
            labels: pod.labels(),
            namespace_labels: Some(&labels),
        };
        for (number, gate) in gates.iter().enumerate().filter(|(_, gate)| gate.webhook.intercepts(&write)) {
            needs.extend_with_edges(gate.backends.iter().map(|other| (*node, nodes[other], number)));
        }
    }
    let judge = |circle: Vec<NodeIndex>| {
        let circle: BTreeSet<NodeIndex> = circle.into_iter().collect();
        let mut blocked: BTreeMap<usize, BTreeSet<&Id>> = BTreeMap::new();
        for edge in circle.iter().flat_map(|from| needs.edges(*from)).filter(|edge| circle.contains(&edge.target())) {
            blocked.entry(*edge.weight()).or_default().insert(&stack.objects[needs[edge.source()]].id);
        }
        let first = &gates[*blocked.keys().next()?];
        let message = match circle.len() {
            1 => format!("webhook {} would block its own pods after a restart", first.webhook.name()),
            _ => format!("webhook {} and others would block each other's pods after a restart", first.webhook.name()),
        };
        let note = |(gate, workloads): (&usize, &BTreeSet<&Id>)| {
            format!("{} fails closed and matches the pods of {}", gates[*gate].webhook.name(), abridge(workloads, 3))
        };
        let finding = Finding::warning(Check::WebhookDeadlock, message)
            .at(first.configuration.place_of(&format!("/webhooks/{}", first.position)))
            .about(&first.configuration.id)
            .hint("exempt those pods with a namespaceSelector or an objectSelector");
        Some(Finding { notes: blocked.iter().map(note).take(MOST_GATES_SHOWN).collect(), ..finding })
    };
    petgraph::algo::kosaraju_scc(&needs).into_iter().filter_map(judge).collect()
}
