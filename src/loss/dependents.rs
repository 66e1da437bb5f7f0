//! What the garbage collector would delete with each owner, as far as that can matter: data, Secrets, ConfigMaps, the
//! stack's own objects, and for a custom resource all other custom resources.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::data;
use super::owners::{self, Owners};
use super::scope::Scope;
use crate::api::{ApiError, ApiResult, Projection};
use crate::manifest::Id;
use crate::manifest::discovery::Resource;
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
        let is_custom = owners.iter().any(|id| id.is_custom() || id.is_crd());
        let mut namespaces = BTreeSet::from_iter(owners.iter().map(|id| id.namespace.as_str()));
        // An object outside any namespace can own things in all of them, and those lists serve the rest too.
        if namespaces.remove("") {
            match within(snapshot, scope, "", is_custom)? {
                Ok(by_owner) => return Ok(Self { by_owner, ..dependents }),
                Err(error) => drop(dependents.unseen.insert(String::new(), error)),
            }
        }
        let found = snapshot::all(namespaces.iter().map(|namespace| within(snapshot, scope, namespace, is_custom)))?;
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
    is_custom: bool,
) -> Asking<ApiResult<HashMap<String, Vec<LiveObject>>>> {
    let list = |resource: &Resource| {
        let id = Id::new(&resource.api.group, &resource.api.kind, "", "");
        let is_vital = data::is_data(&id) || id.is_secret() || id.is("", "ConfigMap");
        if !(is_vital || (is_custom && id.is_custom())) || !(resource.namespaced || namespace.is_empty()) {
            return Ok(Ok(Vec::new()));
        }
        Ok(match data::objects_of(snapshot, resource, namespace)? {
            Err(error) if !is_vital && owners::is_out_of_reach(snapshot, resource, namespace, &error)? => {
                Ok(Vec::new())
            }
            listed => listed,
        })
    };
    let lists = snapshot::all(snapshot.apis.stored().map(list));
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
    let mut data = owned.values().filter(|object| data::is_data(&object.id));
    let hidden = data.find_map(|object| owners.out_of_reach_above(&object.live)).cloned();
    Ok(owners.error.or(hidden).map_or(Ok(by_owner), Err))
}
