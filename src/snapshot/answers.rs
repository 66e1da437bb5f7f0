//! The answers so far. One that has been given never changes, so a judgement can be repeated as more arrive.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use semver::Version;
use serde_json::Value;

use super::observed::{LiveObject, Observed};
use super::query::{Access, Asking, DryRun, Get, List, NotAsked, Query};
use crate::api::{ApiError, ApiResult, Projection, Selector, Write};
use crate::inventory::StoredInventory;
use crate::manifest::discovery::{Discovery, Resource};
use crate::manifest::{GroupKind, Id, Json};

pub struct Snapshot {
    pub apis: Arc<Discovery>,
    pub version: Version,
    /// With any vendor suffix, as a chart is told of it.
    pub full_version: Version,
    /// For objects that name none.
    pub default_namespace: String,
    pub stored: Arc<StoredInventory>,
    /// The user may not read the inventory, so `stored` is empty.
    pub is_inventory_forbidden: bool,
    /// The labels of each Namespace. None unless they have been listed.
    pub namespaces: Option<BTreeMap<String, Value>>,
    objects: HashMap<Id, Vec<Reading>>,
    lists: HashMap<List, ApiResult<Vec<Arc<Value>>>>,
    dry_runs: HashMap<DryRun, ApiResult<Arc<Value>>>,
    access: HashMap<Access, ApiResult<bool>>,
    inventories: HashMap<String, Observed<Arc<StoredInventory>>>,
}

/// What a get or a list found of one object.
struct Reading {
    version: String,
    projection: Projection,
    found: Observed<Arc<Value>>,
}

fn answer<T>(known: Option<T>, query: impl FnOnce() -> Query) -> Asking<T> {
    known.ok_or_else(|| NotAsked(vec![query()]))
}

impl Snapshot {
    pub fn new(apis: Arc<Discovery>, version: Version, default_namespace: &str, stored: Arc<StoredInventory>) -> Self {
        Self {
            apis,
            full_version: version.clone(),
            version,
            default_namespace: default_namespace.into(),
            stored,
            is_inventory_forbidden: false,
            namespaces: None,
            objects: HashMap::new(),
            lists: HashMap::new(),
            dry_runs: HashMap::new(),
            access: HashMap::new(),
            inventories: HashMap::new(),
        }
    }

    /// An object in any version. If it has to be read, then in `version` where that is served.
    pub fn object(&self, id: &Id, version: &str, projection: Projection) -> Asking<Observed<&Arc<Value>>> {
        let namespace = if id.is_namespace() { &id.name } else { &id.namespace };
        match (self.reading(id, None, projection), self.resource(id, version)) {
            (Some(found), _) => Ok(found),
            (_, None) if self.apis.stale.contains(&id.group) => Ok(Observed::Unknown(ApiError::stale(&id.group))),
            (_, Some(resource))
                if !self.lacks_namespace(namespace) && resource.namespaced != id.namespace.is_empty() =>
            {
                self.get(resource, id, projection)
            }
            _ => Ok(Observed::Absent),
        }
    }

    /// An object in the version of `resource`.
    pub fn get(&self, resource: &Resource, id: &Id, projection: Projection) -> Asking<Observed<&Arc<Value>>> {
        let query = || Query::Get(Get { resource: resource.clone(), id: id.clone(), projection });
        answer(self.reading(id, Some(&resource.api.version), projection), query)
    }

    fn reading(&self, id: &Id, version: Option<&str>, projection: Projection) -> Option<Observed<&Arc<Value>>> {
        let fits = |reading: &&Reading| {
            (projection == Projection::Metadata || [projection, Projection::Full].contains(&reading.projection))
                && version.is_none_or(|version| version == reading.version)
        };
        Some(match &self.objects.get(id)?.iter().find(fits)?.found {
            Observed::Present(live) => Observed::Present(live),
            Observed::Absent => Observed::Absent,
            Observed::Unknown(error) => Observed::Unknown(error.clone()),
        })
    }

    /// The object, if some answer has brought it. This asks nothing, so None proves nothing.
    pub fn seen(&self, id: &Id) -> Option<LiveObject> {
        let Observed::Present(live) = self.reading(id, None, Projection::Metadata)? else { return None };
        Some(LiveObject::new(self.resource(id, "")?, live.clone()))
    }

    /// How an object is addressed: in `version` if that is served, and else in the preferred one.
    pub fn resource(&self, id: &Id, version: &str) -> Option<&Resource> {
        let versions = self.apis.versions(&id.group_kind());
        versions.iter().find(|resource| resource.api.version == version).or(versions.first())
    }

    /// Whether it is certain that there is no such Namespace.
    pub fn lacks_namespace(&self, name: &str) -> bool {
        !name.is_empty() && self.namespaces.as_ref().is_some_and(|all| !all.contains_key(name))
    }

    pub fn list(
        &self,
        resource: &Resource,
        selector: Selector,
        projection: Projection,
    ) -> Asking<ApiResult<&[Arc<Value>]>> {
        let list = List { resource: resource.clone(), selector, projection };
        let known = self.lists.get(&list).map(|listed| listed.as_deref().map_err(Clone::clone));
        answer(known, || Query::List(list))
    }

    /// As [`Snapshot::list`], in the preferred version. A kind that is not served has no objects.
    pub fn list_kind(
        &self,
        kind: &GroupKind,
        selector: Selector,
        projection: Projection,
    ) -> Asking<ApiResult<&[Arc<Value>]>> {
        match self.apis.preferred(kind) {
            Some(resource) => self.list(resource, selector, projection),
            None if self.apis.stale.contains(&kind.group) => Ok(Err(ApiError::stale(&kind.group))),
            None => Ok(Ok(&[])),
        }
    }

    pub fn dry_run(&self, name: DryRun, write: impl FnOnce() -> Write) -> Asking<ApiResult<Arc<Value>>> {
        answer(self.dry_runs.get(&name).cloned(), || Query::DryRun(name, write()))
    }

    pub fn may(&self, access: Access) -> Asking<ApiResult<bool>> {
        answer(self.access.get(&access).cloned(), || Query::Access(access))
    }

    pub fn inventory_of(&self, set_id: &str) -> Asking<&Observed<Arc<StoredInventory>>> {
        answer(self.inventories.get(set_id), || Query::Inventory(set_id.into()))
    }

    pub fn record_get(&mut self, Get { resource, id, projection }: Get, found: Observed<Arc<Value>>) {
        self.objects.entry(id).or_default().push(Reading { version: resource.api.version, projection, found });
    }

    /// What a list brings also answers a later get.
    pub fn record_list(&mut self, list: List, listed: ApiResult<Vec<Value>>) {
        let listed = listed.map(|all| all.into_iter().map(Arc::new).collect::<Vec<_>>());
        let kind = list.resource.api.group_kind();
        for live in listed.iter().flatten() {
            let get = Get { resource: list.resource.clone(), id: Id::of(&kind, live), projection: list.projection };
            self.record_get(get, Observed::Present(live.clone()));
        }
        if kind == GroupKind::new("", "Namespace") && list.selector == Selector::default() && self.namespaces.is_none()
        {
            let labels = |one: &Arc<Value>| (one["metadata"]["name"].text().into(), one["metadata"]["labels"].clone());
            self.namespaces = listed.as_ref().ok().map(|all| all.iter().map(labels).collect());
        }
        self.lists.insert(list, listed);
    }

    pub fn record_dry_run(&mut self, name: DryRun, result: ApiResult<Value>) {
        self.dry_runs.insert(name, result.map(Arc::new));
    }

    pub fn record_access(&mut self, access: Access, result: ApiResult<bool>) {
        self.access.insert(access, result);
    }

    pub fn record_inventory(&mut self, set_id: String, found: Observed<StoredInventory>) {
        self.inventories.insert(set_id, found.map(Arc::new));
    }
}
