//! All the objects of a stack, indexed. They are sorted by identity, so nothing depends on the order of the input.

use std::collections::HashMap;

use serde_json::Value;

use super::crd::Crd;
use super::discovery::Resource;
use super::pod::Pod;
use super::{GroupKind, Gvk, Id, Json, Object, builtin, selector};

/// A position in [`Objects`].
pub type Index = usize;

#[derive(Default)]
pub struct Objects {
    objects: Vec<Object>,
    by_id: HashMap<Id, Index>,
    /// The CRD that defines each kind.
    crds: HashMap<GroupKind, Index>,
    /// The workloads of each namespace.
    workloads: HashMap<String, Vec<Index>>,
}

impl Objects {
    /// The identities must be distinct.
    pub fn new(mut objects: Vec<Object>) -> Self {
        objects.sort_by(|one, other| one.id.cmp(&other.id));
        let mut set = Self::default();
        for (index, object) in objects.iter().enumerate() {
            set.by_id.insert(object.id.clone(), index);
            if object.id.is_crd() {
                set.crds.entry(Crd(object.value()).group_kind()).or_insert(index);
            } else if Pod::of(object).is_some() {
                set.workloads.entry(object.id.namespace.clone()).or_default().push(index);
            }
        }
        Self { objects, ..set }
    }

    pub fn into_vec(self) -> Vec<Object> {
        self.objects
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Index, &Object)> + Clone {
        self.objects.iter().enumerate()
    }

    pub fn find(&self, id: &Id) -> Option<Index> {
        self.by_id.get(id).copied()
    }

    pub fn get(&self, id: &Id) -> Option<&Object> {
        self.find(id).map(|index| &self.objects[index])
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = (Index, &Object)> + Clone + use<'_> {
        let start = self.objects.partition_point(|object| (&*object.id.kind, &*object.id.group) < (kind, group));
        let length = self.objects[start..].partition_point(|object| object.id.is(group, kind));
        (start..start + length).map(|index| (index, &self.objects[index]))
    }

    pub fn crds(&self) -> impl Iterator<Item = (Index, Crd<'_>)> + Clone {
        self.of_kind("apiextensions.k8s.io", "CustomResourceDefinition").map(|(index, crd)| (index, Crd(crd.value())))
    }

    /// The CRD of the stack that defines a kind.
    pub fn crd_of(&self, kind: &GroupKind) -> Option<Index> {
        self.crds.get(kind).copied()
    }

    /// The CRD of the stack that a kind or a plural names.
    pub fn crd_named(&self, group: &str, kind_or_plural: &str) -> Option<Index> {
        let name = format!("{kind_or_plural}.{group}");
        self.crd_of(&GroupKind::new(group, kind_or_plural))
            .or_else(|| self.find(&Id::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name)))
    }

    /// The APIService of the stack that serves a group and version.
    pub fn api_service_of(&self, group: &str, version: &str) -> Option<Index> {
        self.find(&Id::new("apiregistration.k8s.io", "APIService", "", &format!("{version}.{group}")))
    }

    /// How an object is addressed, if the stack or Kubernetes itself defines its kind.
    pub fn resource_of(&self, object: &Object) -> Option<Resource> {
        if let Some(builtin) = builtin::find(&object.id.group, &object.id.kind) {
            return Some(Resource { api: object.api(), plural: builtin.plural.into(), namespaced: builtin.namespaced });
        }
        self.crd_of(&object.id.group_kind()).map(|crd| Crd(self[crd].value()).resource(&object.version))
    }

    pub fn workloads(&self) -> impl Iterator<Item = (Index, Pod<'_>)> + Clone {
        self.iter().filter_map(|(index, object)| Some((index, Pod::of(object)?)))
    }

    pub fn workloads_in(&self, namespace: &str) -> impl Iterator<Item = (Index, Pod<'_>)> + use<'_> {
        let indexes: &[Index] = self.workloads.get(namespace).map_or(&[], Vec::as_slice);
        indexes.iter().filter_map(|index| Some((*index, Pod::of(&self.objects[*index])?)))
    }

    /// Each autoscaler, with the workload whose replicas it sets.
    pub fn scale_targets(&self) -> impl Iterator<Item = (Id, Id)> {
        let all = self.of_kind("autoscaling", "HorizontalPodAutoscaler").chain(self.of_kind("keda.sh", "ScaledObject"));
        all.map(|(_, one)| (one.id.clone(), scale_target(one.value())))
    }

    pub fn webhook_configurations(&self) -> impl Iterator<Item = (Index, &Object)> + Clone {
        let of_kind = |kind: &str| self.of_kind(builtin::ADMISSION, kind);
        of_kind("MutatingWebhookConfiguration").chain(of_kind("ValidatingWebhookConfiguration"))
    }

    /// The long-running workloads whose pods a Service in `namespace` selects.
    pub fn selected_by(&self, namespace: &str, service: &Value) -> Vec<Index> {
        let wanted = &service["spec"]["selector"];
        if wanted.entries().next().is_none() {
            return Vec::new();
        }
        self.workloads_in(namespace)
            .filter(|(index, pod)| self[*index].id.group != "batch" && selector::has_all(wanted, pod.labels()))
            .map(|(index, _)| index)
            .collect()
    }

    /// The workloads behind a Service of the stack.
    pub fn behind(&self, service: &Id) -> Vec<Index> {
        self.get(service).map_or_else(Vec::new, |found| self.selected_by(&service.namespace, found.value()))
    }
}

impl std::ops::Index<Index> for Objects {
    type Output = Object;

    fn index(&self, index: Index) -> &Object {
        &self.objects[index]
    }
}

pub fn scale_target(autoscaler: &Value) -> Id {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    let api = Gvk::new(target["apiVersion"].text_or("apps/v1"), target["kind"].text_or("Deployment"));
    Id::new(&api.group, &api.kind, autoscaler["metadata"]["namespace"].text(), target["name"].text())
}
