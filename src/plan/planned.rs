//! A plan: a value that says all that a run will do.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::action::Action;
use super::hooks::BundleState;
use super::patches::PatchStep;
use super::removal::Removals;
use super::step::Step;
use crate::diagnostic::Finding;
use crate::graph::Graph;
use crate::inventory::{Revision, StoredInventory};
use crate::manifest::{Id, Index, Object, service};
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
    pub recording: Recording,
    /// Whether the bundles that have left the stack are removed.
    pub is_pruning: bool,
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

#[derive(Default)]
pub struct Recording {
    /// The bundles whose renderings are stored, each with whether it has the content of the one before.
    pub renderings: Vec<(usize, bool)>,
    /// Its bundles lack the renderings that are still to be stored.
    pub revision: Option<Revision>,
}

impl Plan {
    pub fn objects(&self) -> impl Iterator<Item = (&Object, &Step)> {
        self.stack.objects.iter().map(|(_, object)| object).zip(&self.steps)
    }

    /// Whether the run removes an installed bundle.
    pub fn prunes(&self, bundle: &str) -> bool {
        self.is_pruning && self.stack.bundle_named(bundle).is_none()
    }

    pub fn changes_anything(&self) -> bool {
        self.steps.iter().any(|step| step.action().is_change())
            || self.patches.iter().any(|step| step.action.is_change())
            || !self.removals.stranded.is_empty()
            || !self.removals.disowned.is_empty()
            || self.removals.deleted().next().is_some()
            || self.removals.hook_items().next().is_some()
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
