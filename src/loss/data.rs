//! Which objects hold data, and what they contain.

use serde_json::Value;

use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Snapshot};

pub const DATA: [(&str, &str); 4] = [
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

/// The objects of a kind in a namespace, or with "" in all, by their metadata.
pub fn objects_of(snapshot: &Snapshot, resource: &Resource, namespace: &str) -> Asking<ApiResult<Vec<LiveObject>>> {
    Ok(match snapshot.list(resource, Selector::within(namespace), Projection::Metadata)? {
        // Its CRD has been deleted since discovery.
        Err(error) if error.is(404) => Ok(Vec::new()),
        listed => listed.map(|all| all.iter().map(|live| LiveObject::new(resource, live.clone())).collect()),
    })
}

/// The objects of a CRD, or in a Namespace.
pub fn contents(snapshot: &Snapshot, id: &Id) -> Asking<ApiResult<Vec<LiveObject>>> {
    let may_be_inside =
        |group: &&String| id.is_namespace() || id.name.split_once('.').is_some_and(|(_, own)| own == *group);
    if let Some(group) = snapshot.apis.stale.iter().find(may_be_inside) {
        return Ok(Err(ApiError::stale(group)));
    }
    let is_inside = |resource: &&Resource| match id {
        _ if id.is_crd() => id.name == format!("{}.{}", resource.plural, resource.api.group),
        _ => id.is_namespace() && resource.namespaced && resource.api.kind != "Event",
    };
    let namespace = if id.is_namespace() { &id.name } else { "" };
    let lists = snapshot.apis.stored().filter(is_inside).map(|resource| objects_of(snapshot, resource, namespace));
    Ok(snapshot::all(lists)?.into_iter().collect::<ApiResult<Vec<_>>>().map(|lists| lists.concat()))
}
