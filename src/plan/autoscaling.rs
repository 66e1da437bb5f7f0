//! The workloads whose replicas are not the stack's to set.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::api::{MANAGER, Projection, Selector};
use crate::manifest::{GroupKind, Id, Objects, scale_target};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::fields::Field;

pub struct Autoscalers {
    /// Each with its target.
    targets: Vec<(Id, Id)>,
    /// The namespaces whose autoscalers are known. None if all are.
    known_in: Option<BTreeSet<String>>,
}

impl Autoscalers {
    /// Where they cannot be listed at once, then in the namespaces of the inventory's workloads and of these.
    pub fn read<'a>(snapshot: &'a Snapshot, objects: impl Iterator<Item = &'a Id>) -> Asking<Self> {
        let kind = GroupKind::new("autoscaling", "HorizontalPodAutoscaler");
        let list = |namespace: &str| snapshot.list_kind(&kind, Selector::within(namespace), Projection::Full);
        let with_target = |one: &Arc<Value>| (Id::of(&kind, one), scale_target(one));
        if let Ok(all) = list("")? {
            return Ok(Self { targets: all.iter().map(with_target).collect(), known_in: None });
        }
        let scalable = snapshot.stored.inventory.objects.keys().chain(objects).filter(|id| id.group == "apps");
        let namespaces = BTreeSet::from_iter(scalable.map(|id| id.namespace.clone()));
        let lists = snapshot::all(namespaces.iter().map(|namespace| list(namespace)))?;
        let known = namespaces.into_iter().zip(&lists).filter(|(_, list)| list.is_ok()).map(|(namespace, _)| namespace);
        Ok(Self {
            known_in: Some(known.collect()),
            targets: lists.into_iter().flatten().flatten().map(with_target).collect(),
        })
    }

    /// Those that there will be after the run: with the stack's own, and without those that leave.
    pub fn after(mut self, objects: &Objects, leaving: &BTreeSet<Id>) -> Self {
        self.targets.retain(|(autoscaler, _)| !leaving.contains(autoscaler));
        self.targets.extend(objects.scale_targets());
        self
    }

    /// Whether someone else has scaled it, where the autoscalers cannot be listed.
    pub fn may_scale(&self, id: &Id, found: &Observed<Arc<Value>>) -> bool {
        let is_scaled_by_another = |live: &Value| {
            let managers = Field(vec!["f:spec".into(), "f:replicas".into()]).managers(live);
            !managers.is_empty() && !managers.contains(&MANAGER)
        };
        self.known_in.as_ref().is_some_and(|known| !known.contains(&id.namespace))
            && found.live().is_some_and(is_scaled_by_another)
    }

    /// Their targets, and those of `objects` that they may scale.
    pub fn scaled<'a>(&self, objects: impl Iterator<Item = (&'a Id, &'a Observed<Arc<Value>>)>) -> BTreeSet<Id> {
        let unsure = objects.filter(|(id, found)| self.may_scale(id, found)).map(|(id, _)| id.clone());
        self.targets.iter().map(|(_, target)| target.clone()).chain(unsure).collect()
    }
}
