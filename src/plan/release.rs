//! What must be known of a chart's bundle before it is rendered, and whether a rendering would change it.

use serde_json::Value;

use super::lookups::Surroundings;
use super::options::Options;
use super::placement::placed_id;
use super::{generated, hooks, rebuild};
use crate::api::Projection;
use crate::inventory::{self, Rendering, State};
use crate::manifest::{Object, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::desired;
use crate::stack::Bundle;

fn placed(snapshot: &Snapshot, bundle: &Bundle, objects: &[Object]) -> Vec<Object> {
    let place = |object: &Object| {
        let mut placed = object.clone();
        placed.set_namespace(&placed_id(snapshot, bundle, object).namespace);
        placed
    };
    objects.iter().map(place).collect()
}

/// Whether it is in for an upgrade: it is on record, or its `objects` are there as Helm's or from a lost inventory.
pub fn is_installed(
    snapshot: &Snapshot,
    around: &Surroundings<'_>,
    objects: &[Object],
    options: &Options,
) -> Asking<bool> {
    let (stored, objects) = (&snapshot.stored, placed(snapshot, around.bundle(), objects));
    let names = Vec::from_iter(around.bundles.iter().map(|(bundle, _)| bundle.name.clone()));
    if hooks::record_of(&stored.inventory, &around.bundle().name, &names, &objects).is_some() {
        return Ok(true);
    }
    let is_released = |live: &Value| {
        (options.adopt && live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string())
            || (!stored.exists() && inventory::set_of(live) == stored.location.set_id())
    };
    let telling = objects
        .iter()
        .filter(|object| (options.adopt || !stored.exists()) && !hook::is_hook(object) && !object.id.is_namespace());
    let found =
        snapshot::all(telling.map(|object| snapshot.object(&object.id, &object.version, Projection::Metadata)))?;
    Ok(found.iter().any(|found| matches!(found, Observed::Present(live) if is_released(live))))
}

/// Whether no stored rendering can tell if its inputs have changed.
pub fn may_be_as_installed(snapshot: &Snapshot, bundle: &Bundle) -> Asking<bool> {
    Ok(!matches!(snapshot.rendering(&bundle.name)?, Observed::Present(_)))
}

/// Whether these are the objects that the inventory has for the bundle; or, if that is lost, those in the cluster.
pub fn is_as_installed(snapshot: &Snapshot, bundle: &Bundle, objects: &[Object]) -> Asking<bool> {
    let (stored, objects) = (&snapshot.stored, placed(snapshot, bundle, objects));
    let has_namesake = |object: &Object| objects.iter().filter(|other| other.id == object.id).count() > 1;
    let is_unchanged = |object: &Object| match stored.inventory.objects.get(&object.id) {
        _ if hook::runs_only_on_demand(object) || (hook::is_hook(object) && has_namesake(object)) => Ok(true),
        Some(_) if object.id.is_crd() && has_namesake(object) => Ok(true),
        Some(entry) => Ok(entry.hash == Some(desired::hash(object))),
        None if hook::is_hook(object) => Ok(true),
        None if stored.exists() => Ok(false),
        None => Ok(match snapshot.object(&object.id, &object.version, Projection::Full)? {
            Observed::Present(live) => {
                (object.id.is_namespace() || inventory::set_of(live) == stored.location.set_id())
                    && rebuild::is_as_applied(object, &object.generated, live)
            }
            _ => object.id.is_job(),
        }),
    };
    let held =
        stored.inventory.objects.iter().filter(|(_, entry)| entry.bundle == bundle.name && entry.state != State::Kept);
    let has_lost_one =
        held.into_iter().any(|(id, _)| !id.is_namespace() && objects.iter().all(|object| object.id != *id));
    Ok(!has_lost_one && !snapshot::all(objects.iter().map(is_unchanged))?.contains(&false))
}

/// Whether `objects` differ from a stored rendering in their random values alone.
pub fn is_same(snapshot: &Snapshot, bundle: &Bundle, objects: &[Object], stored: &Rendering) -> bool {
    let (objects, mut earlier) =
        (placed(snapshot, bundle, objects), placed(snapshot, bundle, &[&stored.objects[..], &stored.hooks].concat()));
    earlier.retain(|object| !hook::is_copy(object));
    let key = |object: &Object| (object.id.clone(), object.annotation("helm.sh/hook").map(String::from));
    let has_twin = |object: &Object| objects.iter().any(|other| key(other) == key(object));
    let twins = objects.iter().map(|object| earlier.iter().find(|other| key(other) == key(object)));
    let Some(twins) = Option::<Vec<_>>::from_iter(twins).filter(|_| earlier.iter().all(has_twin)) else { return false };
    let manifests = Vec::from_iter(twins.iter().map(|twin| desired::manifest(twin)));
    let (kept, changes) = generated::following(bundle, &Vec::from_iter(objects.iter().zip(manifests.iter().map(Some))));
    // Of a CRD that a chart ships twice, the first counts.
    let is_shadowed = |one: &Object| one.id.is_crd() && objects.iter().filter(|other| other.id == one.id).count() > 1;
    let is_alike = |(one, other): (&Object, &&Object)| {
        is_shadowed(one) || one.json_of(&desired::manifest(one)) == other.json_of(&desired::manifest(other))
    };
    !changes && kept.iter().zip(&twins).all(is_alike)
}

/// Whether a random value of a stored rendering has to be made anew: it was deleted, or it is a certificate that nears
/// its end. A chart that looks its certificate up decides that by itself.
pub fn needs_new_values(snapshot: &Snapshot, stored: &Rendering, now: i64) -> Asking<bool> {
    let was_made = |object: &&Object| {
        let entry = snapshot.stored.inventory.objects.get(&object.id);
        !object.generated.is_empty() && entry.is_some_and(|entry| entry.state == State::Applied && entry.hash.is_some())
    };
    let is_due = |object: &Object| {
        let mut asked = stored.fingerprint.iter().flat_map(|fingerprint| &fingerprint.lookups);
        let is_looked_up = asked.any(|(lookup, _)| lookup.kind == object.id.kind && lookup.name == object.id.name);
        let now = (!is_looked_up).then_some(now);
        Ok(match snapshot.object(&object.id, &object.version, Projection::Full)? {
            Observed::Present(live) => generated::needs_new_values(object, Some(live), now),
            Observed::Absent => generated::needs_new_values(object, None, now),
            Observed::Unknown(_) => false,
        })
    };
    Ok(snapshot::all(stored.objects.iter().filter(was_made).map(is_due))?.contains(&true))
}
