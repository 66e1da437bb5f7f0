//! What the garbage collector would delete with each owner, as far as that can matter: data, Secrets, ConfigMaps, the
//! stack's own objects, and the kinds of a custom resource's own API group.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::data::{self, DATA};
use super::owners::{self, Owners};
use super::scope::Scope;
use crate::api::{ApiError, ApiResult, Projection};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};

#[derive(Default)]
pub struct Dependents {
    by_owner: HashMap<String, Vec<LiveObject>>,
    /// Why those of a namespace are not all known. "" is for objects outside any.
    unseen: HashMap<String, ApiError>,
}

impl Dependents {
    pub fn of(snapshot: &Snapshot, scope: &Scope, owners: &[&Id]) -> Asking<Self> {
        let mut dependents = Self::default();
        let groups = BTreeSet::from_iter(owners.iter().filter(|id| id.is_custom()).map(|id| id.group.as_str()));
        let mut namespaces = BTreeSet::from_iter(owners.iter().map(|id| id.namespace.as_str()));
        // An object outside any namespace can own things in all of them, and those lists serve the rest too.
        if namespaces.remove("") {
            match within(snapshot, scope, "", &groups)? {
                Ok(by_owner) => return Ok(Self { by_owner, ..dependents }),
                Err(error) => drop(dependents.unseen.insert(String::new(), error)),
            }
        }
        let found = snapshot::all(namespaces.iter().map(|namespace| within(snapshot, scope, namespace, &groups)))?;
        for (namespace, found) in namespaces.into_iter().zip(found) {
            match found {
                Ok(by_owner) => dependents.by_owner.extend(by_owner),
                Err(error) => drop(dependents.unseen.insert(namespace.into(), error)),
            }
        }
        Ok(dependents)
    }

    pub fn owned_by(&self, owner: &LiveObject) -> &[LiveObject] {
        self.by_owner.get(owner.uid()).map_or(&[], Vec::as_slice)
    }

    pub fn unseen(&self, owner: &Id) -> Option<&ApiError> {
        self.unseen.get(&owner.namespace)
    }
}

fn within(
    snapshot: &Snapshot,
    scope: &Scope,
    namespace: &str,
    groups: &BTreeSet<&str>,
) -> Asking<ApiResult<HashMap<String, Vec<LiveObject>>>> {
    let is_listed = |resource: &&Resource| {
        let Gvk { group, kind, .. } = &resource.api;
        let is_chosen =
            DATA.contains(&(group, kind)) || (group.is_empty() && ["Secret", "ConfigMap"].contains(&kind.as_str()));
        (is_chosen || groups.contains(group.as_str())) && (resource.namespaced || namespace.is_empty())
    };
    let lists = snapshot::all(
        snapshot.apis.stored().filter(is_listed).map(|resource| data::objects_of(snapshot, resource, namespace)),
    );
    let members = BTreeSet::from_iter(snapshot.stored.inventory.objects.keys().chain(scope.staying.iter()));
    let members = Vec::from_iter(members.into_iter().filter(|id| namespace.is_empty() || id.namespace == namespace));
    // A custom resource may be data. Other members were seen by the plan, and could be made again.
    let custom = members.iter().filter(|id| id.is_custom() && (scope.staying.contains(id) || scope.kept.contains(id)));
    let (lists, custom) =
        snapshot::both(lists, snapshot::all(custom.map(|id| snapshot.object(id, "", Projection::Metadata))))?;
    // The run may have removed the conversion webhook of a kind that it keeps.
    let unread = custom.iter().filter_map(Observed::error).find(|error| !error.is_webhook_down());
    let listed = match (lists.into_iter().collect::<ApiResult<Vec<_>>>(), unread) {
        (Ok(lists), None) => lists.concat(),
        (Err(error), _) => return Ok(Err(error)),
        (_, Some(error)) => return Ok(Err(error.clone())),
    };
    let owned = listed.into_iter().chain(members.into_iter().filter_map(|id| snapshot.seen(id)));
    let owned = BTreeMap::from_iter(
        owned.filter(|object| owners::has_owner(&object.live)).map(|object| (object.id.clone(), object)),
    );
    let owners = Owners::of(snapshot, namespace, owned.values().map(|object| &*object.live))?;
    let mut by_owner = HashMap::<_, Vec<_>>::new();
    for object in owned.values() {
        owners
            .uids_above(&object.live)
            .for_each(|uid| by_owner.entry(uid.to_owned()).or_default().push(object.clone()));
    }
    Ok(owners.error.map_or(Ok(by_owner), Err))
}
