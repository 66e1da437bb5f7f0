//! A plan: a value that says all that a run will do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::action::Action;
use super::hooks::BundleState;
use super::patches::PatchStep;
use super::removal::Removals;
use super::step::Step;
use crate::diagnostic::Finding;
use crate::graph::Graph;
use crate::inventory::{Rendering, StoredInventory};
use crate::loss;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Json, Object, service};
use crate::snapshot::LiveObject;
use crate::stack::Stack;

pub struct Plan {
    pub stack: Arc<Stack>,
    pub graph: Arc<Graph>,
    /// One for each object.
    pub steps: Vec<Step>,
    /// One for each bundle.
    pub bundles: Vec<BundleState>,
    pub patches: Vec<PatchStep>,
    pub removals: Removals,
    /// By bundle: the rendering that takes the stored one's place, or None if that goes and none is needed.
    pub renderings: BTreeMap<String, Option<Arc<Rendering>>>,
    /// The inventory that the plan was made from.
    pub stored: Arc<StoredInventory>,
    /// The workloads whose replicas an autoscaler sets.
    pub autoscaled: BTreeSet<Id>,
    /// Namespaces that objects need, and that neither the stack nor the cluster has.
    pub awaited_namespaces: BTreeSet<String>,
    /// False if anything could not be read or pruned, whether or not the warning about it is waived.
    pub is_complete: bool,
    pub warnings: Vec<Finding>,
}

impl Plan {
    pub fn objects(&self) -> impl Iterator<Item = (&Object, &Step)> {
        self.stack.objects.iter().map(|(_, object)| object).zip(&self.steps)
    }

    pub fn changes_anything(&self) -> bool {
        self.steps.iter().any(|step| step.action().is_change())
            || self.patches.iter().any(|step| step.action.is_change())
            || !self.removals.stranded.is_empty()
            || self.removals.deleted().next().is_some()
            || self.removals.hook_items().next().is_some()
    }

    /// The Services that leave, and that hold a node port or an address which this object asks for.
    pub fn holders_of_ports(&self, index: Index) -> Vec<Id> {
        let held = |service: &Value| {
            let ports = service["spec"]["ports"].items().iter().map(|port| &port["nodePort"]);
            let all = ports.chain(["healthCheckNodePort", "clusterIP"].map(|key| &service["spec"][key]));
            Vec::from_iter(
                all.filter(|value| !value.is_null() && **value != "None" && **value != "" && **value != 0).cloned(),
            )
        };
        let object = &self.stack.objects[index];
        let wanted = if object.id.is("", "Service") { held(object.value()) } else { Vec::new() };
        let holds_one =
            |old: &&LiveObject| old.id.is("", "Service") && held(&old.live).iter().any(|one| wanted.contains(one));
        self.removals.deleted().map(|removal| &removal.object).filter(holds_one).map(|old| old.id.clone()).collect()
    }

    /// What leaves the object's namespace, and counts against the same quota. Data is never deleted early.
    pub fn holders_of_quota(&self, index: Index) -> Vec<Id> {
        let object = &self.stack.objects[index];
        let competes = |old: &&LiveObject| {
            let are_workloads = Pod::of(object).is_some() && old.id.group == "apps";
            old.id.namespace == object.id.namespace
                && !loss::is_data(&old.id)
                && (are_workloads || old.id.group_kind() == object.id.group_kind())
        };
        self.removals.deleted().map(|removal| &removal.object).filter(competes).map(|old| old.id.clone()).collect()
    }

    /// Whether Kubernetes itself makes this object, in a Namespace that the run creates. It can be no one else's.
    pub fn comes_with_new_namespace(&self, id: &Id) -> bool {
        let is_new = |namespace: Index| self.steps[namespace].action() == Action::Create;
        [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")]
            .iter()
            .any(|(kind, name)| id.is("", kind) && id.name == *name)
            && self.stack.objects.find(&Id::namespace(&id.namespace)).is_some_and(is_new)
    }

    /// The stack's workloads behind a webhook configuration or an APIService. None if the user's own annotations put
    /// one of them after it, in which case it cannot be waited for.
    pub fn backends(&self, index: Index) -> Option<Vec<Index>> {
        let objects = &self.stack.objects;
        let ports = service::called_by(&objects[index]).into_iter().filter(|_| !objects[index].id.is_crd());
        let backends: Vec<Index> = ports.flat_map(|port| objects.behind(&port.service)).collect();
        backends
            .iter()
            .all(|backend| self.graph.prerequisites(index).any(|edge| edge.from == *backend))
            .then_some(backends)
    }
}
