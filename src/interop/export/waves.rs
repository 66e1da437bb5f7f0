//! The graph as waves. An engine applies a wave, and waits until all of it is healthy by its own rules. lockstep waits
//! only where an edge says so, and never for a claim or an address. So its stages would deadlock as waves.
//!
//! What an engine waits for goes as late as the graph allows, since it may need anything else in order to become
//! healthy. All else goes as early as the graph allows, since anything may need it.

use std::collections::BTreeMap;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::graph::{Graph, Wait};
use crate::manifest::hook::Phase;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Json, Object, service};
use crate::stack::{ReadyWhen, Stack};

/// Waves are counted back from this one, so that a longer chain renumbers nothing else. Nothing waits for it.
pub const LAST: i32 = 100;

#[derive(Clone, Copy, PartialEq)]
enum Health {
    /// It is healthy once it is applied, whatever else there is.
    Immediate,
    Awaited,
    /// An engine waits for it, and lockstep does not. It goes with the first object that uses it, or else last.
    Optional,
}

fn health(stack: &Stack, index: Index) -> Health {
    let Object { id, .. } = &stack.objects[index];
    let spec = stack.objects[index].spec();
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "PersistentVolumeClaim") | ("policy", "PodDisruptionBudget") | ("networking.k8s.io", "Ingress") => {
            Health::Optional
        }
        ("", "Service") if spec["type"] == "LoadBalancer" => Health::Optional,
        ("gateway.networking.k8s.io", kind) if kind == "Gateway" || kind.ends_with("Route") => Health::Optional,
        _ if spec["scaleTargetRef"].is_object() || id.kind.ends_with("PodAutoscaler") => Health::Optional,
        ("batch", "CronJob") => Health::Immediate,
        _ if stack.ready_when(index) == Some(&ReadyWhen::Applied) && is_judged(&stack.objects[index]) => {
            Health::Optional
        }
        _ if is_judged(&stack.objects[index]) => Health::Awaited,
        _ => Health::Immediate,
    }
}

fn is_judged(object: &Object) -> bool {
    object.id.is_custom() || object.id.is_api_service() || Pod::of(object).is_some()
}

/// Whether `user` cannot come up without a claim or a Service. A controller may be told the name of its own Service.
fn uses(user: &Object, used: &Id) -> bool {
    if !used.group.is_empty() {
        return false;
    }
    let is_neighbour = user.id.namespace == used.namespace;
    let names = |text: &str| {
        let is_part = |mark: char| mark.is_ascii_alphanumeric() || mark == '-';
        text.split(|mark| !is_part(mark)).any(|word| word == used.name)
            && (is_neighbour || text.contains(&used.namespace))
    };
    match Pod::of(user) {
        _ if service::called_by(user).iter().any(|port| port.service == *used) => true,
        _ if user.id.is("batch", "CronJob") => false,
        Some(pod) if used.kind == "Service" => {
            let variables = pod.containers().flat_map(|container| container["env"].items());
            pod.arguments().chain(variables.map(|variable| variable["value"].text())).any(names)
        }
        Some(pod) => pod.references().iter().any(|reference| reference.id == *used),
        None => {
            let mut is_named = false;
            user.spec().walk(&mut |_, value| is_named |= is_neighbour && *value == *used.name);
            is_named && user.id.is_custom() && used.kind == "PersistentVolumeClaim"
        }
    }
}

/// For each object. None goes later than it is in `ceilings`: its prerequisites go earlier instead.
pub fn assign(stack: &Stack, graph: &Graph, ceilings: &BTreeMap<Index, i32>) -> Vec<i32> {
    let healths = Vec::from_iter((0..stack.objects.len()).map(|index| health(stack, index)));
    // An object is applied in one wave, and has all that it relies on in another. Each edge has the least distance.
    let (applied, working) = (|index: Index| NodeIndex::new(2 * index), |index: Index| NodeIndex::new(2 * index + 1));
    let mut order = DiGraph::<(), i32>::new();
    (0..2 * healths.len()).for_each(|_| _ = order.add_node(()));
    for (index, object) in stack.objects.iter() {
        order.add_edge(applied(index), working(index), 0);
        if healths[index] != Health::Immediate {
            order.add_edge(working(index), applied(index), 0);
        }
        graph.relies_on(index).iter().for_each(|other| _ = order.add_edge(working(*other), working(index), 0));
        let users = (healths[index] == Health::Optional).then(|| stack.objects.iter()).into_iter().flatten();
        for (user, _) in users.filter(|(_, user)| uses(user, &object.id)) {
            order.add_edge(applied(index), applied(user), 0);
        }
    }
    for edge in graph.edges() {
        match (healths[edge.from], edge.wait) {
            (Health::Optional, _) => continue,
            (_, Wait::Ready) => order.add_edge(working(edge.from), applied(edge.to), 1),
            (health, Wait::Applied) => {
                order.add_edge(applied(edge.from), applied(edge.to), (health == Health::Immediate).into())
            }
        };
    }
    // What waits for each other shares a wave. The groups come with the last first.
    let (groups, mut waves) = (kosaraju_scc(&order), vec![LAST; order.node_count()]);
    let objects = |group: &[NodeIndex]| Vec::from_iter(group.iter().map(|node| node.index() / 2));
    for group in &groups {
        let own =
            objects(group).into_iter().map(|index| if healths[index] == Health::Optional { LAST } else { LAST - 1 });
        let given =
            group.iter().filter(|node| node.index() % 2 == 0).filter_map(|node| ceilings.get(&(node.index() / 2)));
        let later = group.iter().flat_map(|node| order.edges(*node)).filter(|edge| !group.contains(&edge.target()));
        let latest =
            later.map(|edge| waves[edge.target().index()] - edge.weight()).chain(own).chain(given.copied()).min();
        group.iter().for_each(|node| waves[node.index()] = latest.unwrap_or(LAST));
    }
    let first = waves.iter().copied().min().unwrap_or(LAST);
    // Pods may need a post-hook before they become ready.
    let is_early = |index: &Index| {
        (healths[*index] == Health::Immediate || stack.phase(*index) == Some(Phase::Post))
            && !ceilings.contains_key(index)
    };
    for group in groups.iter().rev().filter(|group| objects(group).iter().all(is_early)) {
        let earlier = group.iter().flat_map(|node| order.edges_directed(*node, Incoming));
        let earlier = earlier.filter(|edge| !group.contains(&edge.source()));
        let earliest = earlier.map(|edge| waves[edge.source().index()] + edge.weight()).max();
        group.iter().for_each(|node| waves[node.index()] = earliest.unwrap_or(first));
    }
    waves.into_iter().step_by(2).collect()
}
