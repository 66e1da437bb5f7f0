//! Which objects hold data, and what would go with them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::cluster::Cluster;
use crate::manifest::apis::{Apis, Resource};
use crate::manifest::{Api, GroupKind, Id, Json};

const DATA: [(&str, &str); 4] = [
    ("", "PersistentVolumeClaim"),
    ("", "PersistentVolume"),
    ("", "Namespace"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

pub fn is_data(id: &Id) -> bool {
    DATA.iter().any(|(group, kind)| id.is(group, kind))
}

pub fn is_marked_keep(live: &Value) -> bool {
    live["metadata"]["annotations"]["helm.sh/resource-policy"].text().trim().eq_ignore_ascii_case("keep")
}

/// A live object, by its metadata.
#[derive(Clone)]
pub struct Held {
    pub id: Id,
    pub resource: Resource,
    pub live: Value,
}

/// The data that the garbage collector would delete with each owner.
#[derive(Default)]
pub struct Holders {
    by_uid: HashMap<String, Vec<Held>>,
    /// The namespaces that have claims.
    claimed: BTreeSet<String>,
    /// Whether some data or some owner could not be read.
    is_partial: bool,
}

async fn held(cluster: &Cluster, resource: &Resource, namespace: &str) -> ApiResult<Vec<Held>> {
    let objects: Vec<Value> = match cluster.list(resource, &Selector::within(namespace), Projection::Metadata).await {
        // Its CRD has been deleted since discovery.
        Err(error) if error.is(404) => Vec::new(),
        listed => listed?,
    };
    let kind: GroupKind = resource.api.group_kind();
    Ok(objects.into_iter().map(|live| Held { id: Id::of(&kind, &live), resource: resource.clone(), live }).collect())
}

impl Holders {
    /// Follows owner references upward from all the data that these objects could own.
    pub async fn find(cluster: &Cluster, candidates: &[&Id]) -> Self {
        let apis: Arc<Apis> = cluster.apis();
        // A namespaced object can own things in its own namespace only.
        let mut homes: BTreeSet<&str> = candidates.iter().map(|id| id.namespace.as_str()).collect();
        if homes.contains("") {
            homes = BTreeSet::from([""]);
        }
        let resources = DATA.iter().filter_map(|(group, kind)| apis.preferred(&GroupKind::new(group, kind)));
        let lists = resources.flat_map(|resource| {
            homes.iter().filter(|home| resource.namespaced || home.is_empty()).map(|home| held(cluster, resource, home))
        });
        let mut holders = Self::default();
        let mut owners: HashMap<String, Vec<Value>> = HashMap::new();
        for list in join_all(lists).await {
            holders.is_partial |= list.is_err();
            for data in list.unwrap_or_default() {
                holders.claimed.insert(data.id.namespace.clone());
                holders.climb(cluster, &apis, data, &mut owners).await;
            }
        }
        holders
    }

    /// `owners` remembers the owner references of each owner that has been read, by its uid.
    async fn climb(&mut self, cluster: &Cluster, apis: &Apis, data: Held, owners: &mut HashMap<String, Vec<Value>>) {
        let mut pending: Vec<Value> = data.live["metadata"]["ownerReferences"].items().to_vec();
        let mut visited: BTreeSet<String> = BTreeSet::new();
        while let Some(reference) = pending.pop() {
            let uid: String = reference["uid"].text().into();
            if !visited.insert(uid.clone()) {
                continue;
            }
            self.by_uid.entry(uid.clone()).or_default().push(data.clone());
            if !owners.contains_key(&uid) {
                let kind: GroupKind = Api::new(reference["apiVersion"].text(), reference["kind"].text()).group_kind();
                let Some(resource) = apis.preferred(&kind) else { continue };
                let owner: ApiResult<Option<Value>> =
                    cluster.get(resource, &data.id.namespace, reference["name"].text(), Projection::Metadata).await;
                self.is_partial |= owner.is_err();
                owners.insert(
                    uid.clone(),
                    owner.ok().flatten().unwrap_or_default()["metadata"]["ownerReferences"].items().to_vec(),
                );
            }
            pending.extend(owners.get(&uid).into_iter().flatten().cloned());
        }
    }

    pub fn may_have_claims_in(&self, namespace: &str) -> bool {
        self.is_partial || self.claimed.contains(namespace)
    }

    pub fn owned_by(&self, live: &Value) -> &[Held] {
        self.by_uid.get(live["metadata"]["uid"].text()).map_or(&[], Vec::as_slice)
    }

    /// Why deleting this object would delete data, if it would or might.
    pub fn reason(&self, id: &Id, live: &Value) -> Option<String> {
        let owned: &[Held] = self.owned_by(live);
        if is_data(id) {
            Some("it holds data".into())
        } else if !owned.is_empty() {
            Some(format!("it owns {}", crate::diagnostic::abridge(owned.iter().map(|held| &held.id), 3)))
        } else if id.is("apps", "StatefulSet")
            && live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        {
            Some("it deletes its claims".into())
        } else {
            (self.is_partial && id.is_custom())
                .then(|| "it may own data that cannot be listed with these credentials".into())
        }
    }
}

/// The objects of a CRD, or in a Namespace.
pub async fn contents(cluster: &Cluster, id: &Id) -> ApiResult<Vec<Held>> {
    let apis: Arc<Apis> = cluster.apis();
    let may_be_inside =
        |group: &&String| id.is_namespace() || id.name.split_once('.').is_some_and(|(_, own)| own == *group);
    if let Some(group) = apis.stale.iter().find(may_be_inside) {
        return Err(ApiError::stale(group));
    }
    let is_inside = |resource: &&Resource| match id {
        _ if id.is_crd() => id.name == format!("{}.{}", resource.plural, resource.api.group),
        _ => id.is_namespace() && resource.namespaced && resource.api.kind != "Event",
    };
    let namespace: &str = if id.is_namespace() { &id.name } else { "" };
    let lists = apis.stored().filter(is_inside).map(|resource| held(cluster, resource, namespace));
    Ok(futures::future::try_join_all(lists).await?.into_iter().flatten().collect())
}
