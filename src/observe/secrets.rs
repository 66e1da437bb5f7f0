//! Tells the sink what the inventory says is secret. The values of Secrets it hears of from `cluster`.

use serde_json::Value;

use crate::event::{Event, Events};
use crate::manifest::Id;
use crate::manifest::discovery::Resource;
use crate::redact;
use crate::snapshot::Snapshot;

pub fn declare_names(snapshot: &Snapshot, events: &Events) {
    let (location, objects) = (&snapshot.stored.location, &snapshot.stored.inventory.objects);
    let names = objects.iter().flat_map(|(id, entry)| [id.to_string(), entry.bundle.clone()]);
    let others = [location.name.clone(), location.namespace.clone(), snapshot.default_namespace.clone()];
    events.emit(Event::Names(names.chain(others).collect()));
}

/// What live objects hold in their secret fields, which the input may no longer know.
pub fn declare_values<'a>(
    snapshot: &Snapshot,
    resource: &Resource,
    objects: impl IntoIterator<Item = &'a Value>,
    events: &Events,
) {
    let kind = resource.api.group_kind();
    let values = objects.into_iter().flat_map(|live| {
        let entry = snapshot.stored.inventory.objects.get(&Id::of(&kind, live));
        redact::values_at(live, entry.iter().flat_map(|entry| entry.secret_fields.iter().flatten()))
    });
    events.emit(Event::Secrets(values.collect()));
}
