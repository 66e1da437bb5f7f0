//! What holds something that a new object needs: a node port, an address, or a share of a quota.

use std::collections::BTreeMap;

use serde_json::Value;

use super::action::Action;
use super::planned::Plan;
use crate::loss;
use crate::manifest::{Id, Index, Json};
use crate::snapshot::LiveObject;
use crate::ssa::nanos;

const ONE: i128 = 1_000_000_000;

fn node_ports(service: &Value) -> impl Iterator<Item = &Value> {
    service["spec"]["ports"].items().iter().map(|port| &port["nodePort"]).filter(|port| port.as_u64() > Some(0))
}

fn share_a_port(one: &Value, other: &Value) -> bool {
    let held = |service: &Value| {
        let all = node_ports(service).chain(["healthCheckNodePort", "clusterIP"].map(|key| &service["spec"][key]));
        Vec::from_iter(
            all.filter(|value| !value.is_null() && **value != "None" && **value != "" && **value != 0).cloned(),
        )
    };
    held(one).iter().any(|port| held(other).contains(port))
}

impl Plan {
    /// The Services that leave, and that hold a node port or an address which this object asks for.
    pub fn holders_of_ports(&self, index: Index) -> Vec<Id> {
        let object = &self.stack.objects[index];
        let holds = |old: &&LiveObject| {
            object.id.is("", "Service") && old.id.is("", "Service") && share_a_port(&old.live, object.value())
        };
        self.removals.deleted().map(|removal| &removal.object).filter(holds).map(|old| old.id.clone()).collect()
    }

    /// Whether a Service that stays gives up a port which this object asks for.
    pub fn frees_port_for(&self, index: Index) -> bool {
        let wanted = &self.stack.objects[index];
        let mut services =
            self.objects().filter(|(object, step)| object.id.is("", "Service") && step.action() == Action::Update);
        services.any(|(object, step)| {
            step.found.live().is_some_and(|live| share_a_port(live, wanted.value()))
                && !share_a_port(object.value(), wanted.value())
        })
    }

    /// The fewest objects that leave and whose deletion makes room for `copies` of what a quota has refused. None if
    /// even all of them would not. Data is never deleted early.
    pub fn holders_of_quota(&self, index: Index, refusal: &str, copies: u64) -> Vec<Id> {
        let namespace = &self.stack.objects[index].id.namespace;
        let leaving = self.removals.deleted().map(|removal| &removal.object);
        fewest(refusal, copies, leaving.filter(|old| old.id.namespace == *namespace && !loss::is_data(&old.id)))
    }
}

fn fewest<'a>(refusal: &str, copies: u64, leaving: impl Iterator<Item = &'a LiveObject>) -> Vec<Id> {
    let [requested, used, limited] = [", requested: ", ", used: ", ", limited: "].map(|label| amounts(refusal, label));
    let short = |(resource, amount): (&&'_ str, &i128)| {
        Some((
            resource.to_string(),
            amount.saturating_mul(copies.into()).saturating_add(*used.get(resource)?) - limited.get(resource)?,
        ))
    };
    let lacking = Vec::from_iter(requested.iter().filter_map(short));
    let is_enough = |chosen: &[&LiveObject]| {
        lacking.iter().all(|(resource, amount)| {
            chosen.iter().fold(0, |sum: i128, old| sum.saturating_add(share(old, resource))) >= *amount
        })
    };
    let mut chosen = Vec::from_iter(leaving);
    if !is_enough(&chosen) {
        return Vec::new();
    }
    // The smallest are spared first.
    chosen.sort_by_key(|old| lacking.first().map(|(resource, _)| std::cmp::Reverse(share(old, resource))));
    for position in (0..chosen.len()).rev() {
        let spared = chosen.remove(position);
        if !is_enough(&chosen) {
            chosen.insert(position, spared);
        }
    }
    chosen.into_iter().map(|old| old.id.clone()).collect()
}

/// A part of `exceeded quota: team, requested: pods=1,requests.cpu=2, used: pods=3,requests.cpu=1, limited: ...`.
fn amounts<'a>(refusal: &'a str, label: &str) -> BTreeMap<&'a str, i128> {
    let list = refusal.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next()).unwrap_or_default();
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs
        .filter_map(|(resource, amount)| Some((resource, nanos(&amount.into()).filter(|amount| *amount >= 0)?)))
        .collect()
}

/// How much of a quota's resource an object holds, with its pods.
fn share(LiveObject { id, resource: kind, live }: &LiveObject, resource: &str) -> i128 {
    let counted = resource.strip_prefix("count/").unwrap_or(resource);
    let pods = ["replicas", "currentNumberScheduled"].iter().find_map(|key| live["status"][key].as_u64());
    let pods = i128::from(pods.filter(|_| id.group == "apps").unwrap_or(0));
    let (side, name) = resource
        .split_once('.')
        .filter(|(side, _)| ["requests", "limits"].contains(side))
        .unwrap_or(("requests", resource));
    match counted {
        _ if counted == kind.plural || counted == format!("{}.{}", kind.plural, id.group) => ONE,
        "pods" => pods * ONE,
        "services.nodeports" => node_ports(live).count() as i128 * ONE,
        "services.loadbalancers" => i128::from(live["spec"]["type"] == "LoadBalancer") * ONE,
        _ => {
            let containers = live["spec"]["template"]["spec"]["containers"].items().iter().map(|one| &one["resources"]);
            let each =
                containers.filter_map(|resources| nanos(&resources[side][name]).or(nanos(&resources["limits"][name])));
            each.fold(0, i128::saturating_add).saturating_mul(pods)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::Gvk;
    use crate::manifest::discovery::Resource;

    #[test]
    fn only_what_makes_enough_room_is_deleted_early() {
        let deployment = |name: &str, replicas: u32, cpu: &str| {
            let template = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}});
            let live =
                json!({"metadata": {"name": name}, "spec": {"template": template}, "status": {"replicas": replicas}});
            LiveObject::new(
                &Resource { api: Gvk::new("apps/v1", "Deployment"), plural: "deployments".into(), namespaced: true },
                live.into(),
            )
        };
        let leaving = [deployment("worker", 1, "500m"), deployment("web", 3, "500m")];
        let chosen = |resource: &str, [requested, used, limited]: [&str; 3], copies| {
            let refusal = format!(
                "its pods are refused: exceeded quota: team, requested: {resource}={requested}, used: {resource}={used}, limited: {resource}={limited}"
            );
            Vec::from_iter(fewest(&refusal, copies, leaving.iter()).into_iter().map(|id| id.name)).join(" ")
        };
        assert_eq!(chosen("requests.cpu", ["500m", "2", "2"], 3), "web");
        assert_eq!(chosen("requests.cpu", ["500m", "2", "2"], 4), "web worker");
        assert_eq!(chosen("requests.cpu", ["500", "2", "2"], 1), "");
        assert_eq!(chosen("pods", ["1", "4", "4"], 5), "");
        assert_eq!(chosen("count/deployments.apps", ["1", "2", "2"], 1), "worker");
        assert_eq!(chosen("services.nodeports", ["1", "0", "0"], 1), "");
    }
}
