//! What a webhook intercepts waits until it answers. So does a workload whose pods it intercepts, even if it fails
//! open: a pod that misses its injector starts without a sidecar, and nothing reports that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::context::Context;
use crate::graph::{Edge, Probe};
use crate::manifest::discovery::Resource;
use crate::manifest::hook::Phase;
use crate::manifest::webhook::{self, Admission, Webhook};
use crate::manifest::{Gvk, Id, Index, Json, Object, pod};

struct Write<'a> {
    cause: Index,
    probe: Probe,
    labels: &'a Value,
    /// The Namespace whose labels the `namespaceSelector` sees.
    namespace: Option<&'a str>,
}

/// The writes that installing the stack causes, ready to be matched.
pub struct Writes<'a> {
    by_group: BTreeMap<String, BTreeMap<Resource, Vec<Write<'a>>>>,
    namespaces: HashMap<&'a str, Value>,
}

impl<'a> Writes<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let (by_group, mut namespaces) = (writes(context), HashMap::new());
        for name in by_group.values().flat_map(BTreeMap::values).flatten().filter_map(|write| write.namespace) {
            namespaces.entry(name).or_insert_with(|| namespace_labels(context, name));
        }
        Self { by_group, namespaces }
    }

    /// The objects whose writes, or whose pods, a webhook intercepts.
    pub fn intercepted_by(&self, hook: Webhook<'_>) -> Vec<(Index, Probe)> {
        let mut groups = BTreeSet::from_iter(hook.rules().iter().flat_map(|rule| rule["apiGroups"].texts()));
        if groups.contains("*") {
            groups = self.by_group.keys().map(String::as_str).collect();
        }
        let resources = groups.into_iter().filter_map(|group| self.by_group.get(group)).flatten();
        let covered = resources.filter(|(resource, _)| hook.covers(resource, &["CREATE", "UPDATE"]));
        let is_intercepted = |(resource, write): &(&Resource, &Write<'_>)| {
            let operations: &[&str] = if write.probe == Probe::Pod { &["CREATE"] } else { &["CREATE", "UPDATE"] };
            let namespace_labels = write.namespace.and_then(|name| self.namespaces.get(name));
            hook.intercepts(&Admission { resource, operations, labels: write.labels, namespace_labels })
        };
        let writes = covered.flat_map(|(resource, writes)| writes.iter().map(move |write| (resource, write)));
        writes.filter(is_intercepted).map(|(_, write)| (write.cause, write.probe)).collect()
    }
}

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let (writes, mut edges) = (Writes::of(context), Vec::new());
    for (index, configuration) in context.objects.webhook_configurations() {
        // A post-hook may be what gives the webhook its CA. A custom resource is rather what the webhook is for.
        let follows = |cause: Index| {
            context.stack.phase(cause) == Some(Phase::Post)
                && !context.objects[cause].id.is_custom()
                && context.is_in(cause, configuration.bundle)
        };
        let intercepted = webhook::webhooks(configuration.value()).flat_map(|hook| writes.intercepted_by(hook));
        edges.extend(intercepted.filter(|(cause, _)| !follows(*cause)).map(|(cause, probe)| {
            let reason =
                if probe == Probe::Pod { "this webhook intercepts its pods" } else { "this webhook intercepts it" };
            Edge { probe: Some(probe), ..Edge::ready(index, cause, reason) }
        }));
    }
    // Of two edges for one pair the first gives the reason, and the one about pods says more.
    edges.sort_by_key(|edge| (edge.from, edge.to, std::cmp::Reverse(edge.probe)));
    edges.dedup_by_key(|edge| (edge.from, edge.to));
    edges
}

fn writes<'a>(context: &Context<'a>) -> BTreeMap<String, BTreeMap<Resource, Vec<Write<'a>>>> {
    let mut by_group: BTreeMap<String, BTreeMap<Resource, Vec<Write<'a>>>> = BTreeMap::new();
    let mut add = |resource: Resource, write: Write<'a>| {
        by_group.entry(resource.api.group.clone()).or_default().entry(resource).or_default().push(write);
    };
    for (cause, object) in context.objects.iter() {
        let home: &str = if object.id.is_namespace() { &object.id.name } else { &object.id.namespace };
        let namespace: Option<&str> = Some(home).filter(|name| !name.is_empty());
        add(resource_of(context, object), Write { cause, probe: Probe::Object, labels: object.labels(), namespace });
    }
    for workload in &context.workloads {
        let write = || Write {
            cause: workload.index,
            probe: Probe::Pod,
            labels: workload.pod.labels(),
            namespace: Some(workload.pod.namespace),
        };
        add(pod::resource(), write());
        if context.objects[workload.index].id.kind == "Deployment" {
            add(
                Resource { api: Gvk::new("apps/v1", "ReplicaSet"), plural: "replicasets".into(), namespaced: true },
                write(),
            );
        }
    }
    by_group
}

/// A kind that appears at run time has no known plural yet, so the usual one is assumed.
fn resource_of(context: &Context<'_>, object: &Object) -> Resource {
    let known = context.objects.resource_of(object).or_else(|| context.cluster.apis?.find(&object.api()).cloned());
    known.unwrap_or_else(|| Resource {
        api: object.api(),
        plural: format!("{}s", object.id.kind.to_lowercase()),
        namespaced: !object.id.namespace.is_empty(),
    })
}

/// The labels that a Namespace will have: those that it has, and those that the stack gives it.
fn namespace_labels(context: &Context<'_>, name: &str) -> Value {
    let live = context.cluster.namespace_labels.and_then(|namespaces| namespaces.get(name));
    let mut labels = webhook::namespace_labels(name, live.unwrap_or(&Value::Null));
    for (key, value) in
        context.objects.get(&Id::namespace(name)).into_iter().flat_map(|namespace| namespace.labels().entries())
    {
        labels.set(&[key], value.clone());
    }
    labels
}
