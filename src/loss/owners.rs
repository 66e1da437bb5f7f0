//! Owner references, followed upward. Owners are listed by kind, so that many objects take no more requests than few.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::api::{ApiError, Projection, Selector};
use crate::manifest::discovery::Resource;
use crate::manifest::{GroupKind, Gvk, Json};
use crate::snapshot::{self, Access, Asking, Snapshot};

pub struct Owners {
    /// Each owner that was found, by its uid.
    by_uid: HashMap<String, Arc<Value>>,
    /// The kinds whose owners have all been found.
    listed: HashSet<GroupKind>,
    /// The kinds that no run with these credentials could list.
    out_of_reach: HashMap<GroupKind, ApiError>,
    /// Why some other owner could not be read.
    pub error: Option<ApiError>,
}

fn references(live: &Value) -> &[Value] {
    live["metadata"]["ownerReferences"].items()
}

fn kind_of(reference: &Value) -> GroupKind {
    Gvk::new(reference["apiVersion"].text(), reference["kind"].text()).group_kind()
}

pub fn has_owner(live: &Value) -> bool {
    !references(live).is_empty()
}

/// Whether a list fails for a lasting reason, so that no later run would see more. One that is refused although the user
/// has the permission does not.
pub fn is_out_of_reach(snapshot: &Snapshot, resource: &Resource, namespace: &str, error: &ApiError) -> Asking<bool> {
    let (group, plural) = (resource.api.group.clone(), resource.plural.clone());
    let access = Access { verb: "list", group, plural, namespace: namespace.into(), name: String::new() };
    Ok(error.is_webhook_down() || (error.is(403) && snapshot.may(access)? == Ok(false)))
}

impl Owners {
    /// Of objects in one namespace, or with "" anywhere. The owner of a namespaced object can itself be owned by a
    /// namespaced one only if it is namespaced too, so within a namespace no other is read.
    pub fn of<'a>(snapshot: &'a Snapshot, namespace: &str, objects: impl Iterator<Item = &'a Value>) -> Asking<Self> {
        let mut owners =
            Self { by_uid: HashMap::new(), listed: HashSet::new(), out_of_reach: HashMap::new(), error: None };
        let mut pending = Vec::from_iter(objects.flat_map(references));
        let (mut asked, mut listed_by_uid) = (HashSet::new(), HashMap::new());
        while !pending.is_empty() {
            let kinds = BTreeSet::from_iter(pending.iter().map(|reference| kind_of(reference)));
            let resources = kinds
                .iter()
                .filter(|kind| asked.insert(GroupKind::clone(kind)))
                .filter_map(|kind| snapshot.apis.preferred(kind));
            let resources = Vec::from_iter(resources.filter(|resource| resource.namespaced || namespace.is_empty()));
            let lists = resources
                .iter()
                .map(|resource| snapshot.list(resource, Selector::within(namespace), Projection::Metadata));
            for (resource, listed) in resources.iter().zip(snapshot::all(lists)?) {
                match listed {
                    Ok(all) => {
                        listed_by_uid.extend(all.iter().map(|live| (live["metadata"]["uid"].text(), live)));
                        owners.listed.insert(resource.api.group_kind());
                    }
                    // Its CRD has been deleted since discovery.
                    Err(error) if error.is(404) => {}
                    Err(error) if is_out_of_reach(snapshot, resource, namespace, &error)? => {
                        owners.out_of_reach.insert(resource.api.group_kind(), error);
                    }
                    Err(error) => owners.error = Some(error),
                }
            }
            let found = pending.iter().filter_map(|reference| listed_by_uid.get_key_value(reference["uid"].text()));
            let new = found.filter(|(uid, live)| owners.by_uid.insert(uid.to_string(), Arc::clone(live)).is_none());
            pending = new.flat_map(|(_, live)| references(live)).collect();
        }
        Ok(owners)
    }

    /// The references to an object's owners, and to theirs.
    fn above<'a>(&'a self, live: &'a Value) -> Vec<&'a Value> {
        let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), Vec::from_iter(references(live)));
        while let Some(reference) = pending.pop() {
            if seen.insert(reference["uid"].text()) {
                found.push(reference);
                pending
                    .extend(self.by_uid.get(reference["uid"].text()).into_iter().flat_map(|owner| references(owner)));
            }
        }
        found
    }

    /// Why the chain of an object's owners ends early, if it does.
    pub fn out_of_reach_above(&self, live: &Value) -> Option<&ApiError> {
        self.above(live).into_iter().find_map(|reference| self.out_of_reach.get(&kind_of(reference)))
    }

    pub fn uids_above<'a>(&'a self, live: &'a Value) -> impl Iterator<Item = &'a str> {
        self.above(live).into_iter().map(|reference| reference["uid"].text())
    }

    /// Whether an owner is gone or going, so that the garbage collector is about to delete the object.
    pub fn is_being_collected(&self, live: &Value) -> bool {
        self.above(live).into_iter().any(|reference| match self.by_uid.get(reference["uid"].text()) {
            Some(owner) => snapshot::is_terminating(owner),
            None => self.listed.contains(&kind_of(reference)),
        })
    }
}
