//! Tells the sink what in the input is secret, before anything is said of it.

use crate::event::{Event, Events};
use crate::manifest::Json;
use crate::redact;
use crate::stack::{LivePatch, Patch, Rendered};

pub fn declare(rendered: &Rendered, events: &Events) {
    let (mut names, mut values) = (Vec::from_iter(rendered.settings.name.clone()), rendered.settings.secrets.clone());
    for (bundle, objects) in &rendered.bundles {
        names.extend(bundle.namespace.iter().chain([&bundle.name]).cloned());
        values.extend(bundle.live_patches.iter().flat_map(patched_values));
        for object in objects {
            names.extend(redact::names_of(object));
            values.extend(redact::values_at(object.value(), object.private_fields()));
            values.extend(if object.id.is_secret() { redact::secret_values(object.value()) } else { Vec::new() });
        }
    }
    events.emit(Event::Names(names));
    events.emit(Event::Secrets(values));
}

fn patched_values(LivePatch { target, patch, .. }: &LivePatch) -> Vec<String> {
    match patch {
        _ if target.kind.as_deref() != Some("Secret") => Vec::new(),
        Patch::Merge(secret) => redact::secret_values(secret),
        Patch::Json(operations) => {
            let data = operations.items().iter().filter(|one| !one["path"].text().starts_with("/metadata"));
            redact::secret_values(&serde_json::json!({"data": Vec::from_iter(data.map(|one| &one["value"]))}))
        }
    }
}
