//! What a chart's `lookup` finds: the cluster as it is, with the objects of the other bundles as they will be.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::placement::placed_id;
use super::{generated, rebuild};
use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::inventory::{Hash, PART_OF, Rendering};
use crate::manifest::{Gvk, Id, Json, Object, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::{self, desired};
use crate::stack::{Bundle, Lookup};

/// The stack around one chart.
pub struct Surroundings<'a> {
    pub bundles: &'a [(Bundle, Vec<Object>)],
    pub position: usize,
    pub only: &'a [String],
}

impl Surroundings<'_> {
    pub fn bundle(&self) -> &Bundle {
        &self.bundles[self.position].0
    }
}

/// Which of its own objects a chart does not find, so that it renders as it did before they were made.
#[derive(Clone, Copy)]
pub enum Hidden<'a> {
    Nothing,
    Own,
    /// Those that this rendering did not find, and that are as it made them.
    NewSince(&'a Rendering),
}

impl Hidden<'_> {
    fn hides(self, snapshot: &Snapshot, bundle: &Bundle, lookup: &Lookup, id: &Id, live: &Value) -> bool {
        match self {
            Self::Nothing => false,
            Self::Own => match snapshot.stored.inventory.objects.get(id) {
                Some(entry) => entry.bundle == bundle.name && !id.is_namespace(),
                None => {
                    !snapshot.stored.exists() && crate::inventory::set_of(live) == snapshot.stored.location.set_id()
                }
            },
            Self::NewSince(stored) => {
                let was_found = stored.fingerprint.as_ref().is_some_and(|then| match lookup.name.is_empty() {
                    true => then.is_upgrade,
                    false => then.lookups.iter().any(|(asked, found)| asked == lookup && found.is_some()),
                });
                !was_found && is_as_stored(stored, id, live)
            }
        }
    }
}

fn is_as_stored(stored: &Rendering, id: &Id, live: &Value) -> bool {
    stored.objects.iter().any(|object| object.id == *id && rebuild::is_as_applied(object, &[], live))
}

fn api_of(lookup: &Lookup) -> Gvk {
    Gvk::new(&lookup.api_version, &lookup.kind)
}

/// The objects of other bundles that a lookup asks for, each with its bundle and its final identity.
pub fn defined<'a>(snapshot: &Snapshot, around: &Surroundings<'a>, lookup: &Lookup) -> Vec<(usize, Id, &'a Object)> {
    let (kind, mut found) = (api_of(lookup).group_kind(), Vec::new());
    for (position, (bundle, objects)) in around.bundles.iter().enumerate() {
        for object in objects.iter().filter(|object| object.id.group_kind() == kind && !hook::is_hook(object)) {
            let id = placed_id(snapshot, bundle, object);
            let is_there = [&*id.namespace, ""].contains(&&*lookup.namespace) || id.namespace.is_empty();
            found.extend((is_there && [&*id.name, ""].contains(&&*lookup.name)).then_some((position, id, object)));
        }
    }
    let own =
        Vec::from_iter(found.iter().filter(|(position, ..)| *position == around.position).map(|(_, id, _)| id.clone()));
    found.retain(|(_, id, _)| !own.contains(id));
    found
}

pub fn answer(
    snapshot: &Snapshot,
    around: &Surroundings<'_>,
    lookup: &Lookup,
    hidden: Hidden<'_>,
) -> Asking<ApiResult<Option<Value>>> {
    let api = api_of(lookup);
    let mut found = match live(snapshot, lookup)? {
        Ok(found) => found,
        Err(error) => return Ok(Err(error)),
    };
    found.retain(|id, live| !hidden.hides(snapshot, around.bundle(), lookup, id, live));
    for (position, id, object) in defined(snapshot, around, lookup) {
        let (bundle, objects) = &around.bundles[position];
        if found.contains_key(&id) && !around.only.is_empty() && !around.only.contains(&bundle.name) {
            continue;
        }
        let mut object = match with_kept_values(snapshot, bundle, objects, object)? {
            Ok(object) => object,
            Err(error) => return Ok(Err(error)),
        };
        object.set_namespace(&id.namespace);
        let manifest = object.with_schemas(desired::manifest(&object));
        let after = found.get(&id).map(|live| ssa::after_apply(live, &manifest));
        found.insert(id, after.unwrap_or(manifest));
    }
    let mut found = found.into_values().map(|mut object| {
        object.set(&["apiVersion"], lookup.api_version.as_str().into());
        object.set(&["kind"], api.kind.as_str().into());
        object
    });
    Ok(Ok(match lookup.name.is_empty() && !lookup.kind.is_empty() {
        true => Some(
            json!({"apiVersion": lookup.api_version, "kind": format!("{}List", api.kind), "metadata": {}, "items": Vec::from_iter(found)}),
        ),
        false => found.next(),
    }))
}

fn live(snapshot: &Snapshot, lookup: &Lookup) -> Asking<ApiResult<BTreeMap<Id, Value>>> {
    let api = api_of(lookup);
    let Some(resource) = snapshot.apis.find(&api) else {
        return Ok(if snapshot.apis.stale.contains(&api.group) {
            Err(ApiError::stale(&api.group))
        } else {
            Ok(BTreeMap::new())
        });
    };
    let namespace = if resource.namespaced { &lookup.namespace } else { "" };
    let identified = |live: &Value| (Id::of(&api.group_kind(), live), live.clone());
    if snapshot.lacks_namespace(namespace) || (resource.namespaced && namespace.is_empty() && !lookup.name.is_empty()) {
        return Ok(Ok(BTreeMap::new()));
    }
    if lookup.name.is_empty() {
        let listed = snapshot.list(resource, Selector::within(namespace), Projection::Full)?;
        return Ok(listed.map(|all| all.iter().map(|live| identified(live)).collect()));
    }
    Ok(match snapshot.get(resource, &Id::new(&api.group, &api.kind, namespace, &lookup.name), Projection::Full)? {
        Observed::Present(live) => Ok(BTreeMap::from([identified(live)])),
        Observed::Absent => Ok(BTreeMap::new()),
        Observed::Unknown(error) => Err(error),
    })
}

/// `wanted` is one of `objects`.
fn with_kept_values(
    snapshot: &Snapshot,
    bundle: &Bundle,
    objects: &[Object],
    wanted: &Object,
) -> Asking<ApiResult<Object>> {
    let random = Vec::from_iter(objects.iter().filter(|object| !object.generated.is_empty()));
    let Some(position) = random.iter().position(|object| std::ptr::eq(*object, wanted)) else {
        return Ok(Ok(wanted.clone()));
    };
    let read =
        |object: &&Object| snapshot.object(&placed_id(snapshot, bundle, object), &object.version, Projection::Full);
    let found =
        Vec::from_iter(snapshot::all(random.iter().map(read))?.into_iter().map(|found| found.map(Clone::clone)));
    if let Some(error) = found.iter().find_map(Observed::error) {
        return Ok(Err(error.clone()));
    }
    let pairs = Vec::from_iter(random.into_iter().zip(found.iter().map(Observed::live)));
    Ok(Ok(generated::following(bundle, &pairs).0.swap_remove(position)))
}

/// A hash of an answer, without what the server changes with every write. For a Secret or a ConfigMap it is the same
/// before and after the object is created.
pub fn digest(answer: &Value) -> String {
    let essence = |object: &Value| {
        let map = |value: &'_ Value, left_out: &[&str]| {
            json!(BTreeMap::from_iter(
                value.entries().filter(|(key, field)| !left_out.contains(key) && !field.is_null())
            ))
        };
        let (metadata, is_plain) = (&object["metadata"], ["Secret", "ConfigMap"].contains(&object["kind"].text()));
        json!([
            [&metadata["namespace"], &metadata["name"], if is_plain { &Value::Null } else { &metadata["uid"] }],
            [map(&metadata["labels"], &[PART_OF]), map(&metadata["annotations"], &[])],
            map(object, &["metadata", if object["type"] == "Opaque" { "type" } else { "" }]),
        ])
    };
    let objects = answer.get("items").map_or(std::slice::from_ref(answer), Json::items);
    Hash::of(json!(Vec::from_iter(objects.iter().map(essence))).to_string().as_bytes()).as_str().into()
}

/// Whether each lookup of a stored rendering finds what it found then, or what that rendering made.
pub fn are_unchanged(snapshot: &Snapshot, around: &Surroundings<'_>, stored: &Rendering) -> Asking<bool> {
    let is_unchanged = |(lookup, then): &(Lookup, Option<String>)| {
        let Ok(now) = answer(snapshot, around, lookup, Hidden::Nothing)? else { return Ok(false) };
        let is_own = |live: &Value| is_as_stored(stored, &Id::of(&api_of(lookup).group_kind(), live), live);
        Ok(now.as_ref().map(digest) == *then
            || now.as_ref().is_some_and(is_own)
            || answer(snapshot, around, lookup, Hidden::NewSince(stored))?
                .is_ok_and(|now| now.as_ref().map(digest) == *then))
    };
    let asked = stored.fingerprint.iter().flat_map(|fingerprint| &fingerprint.lookups);
    Ok(!snapshot::all(asked.map(is_unchanged))?.contains(&false))
}
