//! Values that a chart makes at random keep their live values, so that no run changes a password.

use std::collections::HashMap;

use base64::Engine;
use serde_json::Value;

use super::desired;
use crate::manifest::{Json, Object};

/// One random field: where it is, what was rendered this time, and what the cluster has.
struct Slot<'a> {
    member: usize,
    pointer: String,
    fresh: Value,
    live: Option<&'a Value>,
}

/// For the objects of one bundle: the values to send in place of the rendered ones, and whether any is made anew
/// although the object exists.
///
/// Certificates and keys only work together, so if one is missing they are all made anew. Any other value is kept,
/// and a new copy of it, such as one password in a second Secret, gets the live value too.
pub fn keep(members: &[(&Object, Option<&Value>)]) -> Vec<(Vec<(String, Value)>, bool)> {
    let mut slots: Vec<Slot<'_>> = Vec::new();
    for (member, (object, live)) in members.iter().enumerate() {
        let manifest: Value = desired::manifest(object);
        for pointer in object.generated.iter().map(|pointer| desired::folded(&object.id, pointer)) {
            let Some(fresh) = manifest.pointer(&pointer).cloned() else { continue };
            slots.push(Slot { member, live: live.and_then(|live| live.pointer(&pointer)), pointer, fresh });
        }
    }
    let renews: bool = slots.iter().any(|slot| slot.live.is_none() && is_pem(&slot.fresh));
    let mut known: HashMap<String, String> = HashMap::new();
    for slot in slots.iter().filter(|slot| !is_pem(&slot.fresh)) {
        let (fresh, Some(live)) = (slot.fresh.text(), slot.live.and_then(Value::as_str)) else { continue };
        known.extend([(fresh.into(), live.into()), (encoded(fresh), encoded(live))]);
        known.extend(decoded(fresh).zip(decoded(live)));
    }
    let mut kept: Vec<(Vec<(String, Value)>, bool)> = vec![Default::default(); members.len()];
    for Slot { member, pointer, fresh, live } in slots {
        // Pods that carry a checksum of the certificates must restart when those change.
        if renews && (is_pem(&fresh) || pointer.contains("/metadata/annotations/")) {
            kept[member].1 = true;
        } else if let Some(value) = live.cloned().or_else(|| known.get(fresh.text()).map(|live| live.as_str().into())) {
            kept[member].0.push((pointer, value));
        }
    }
    kept
}

fn encoded(text: &str) -> String {
    base64::prelude::BASE64_STANDARD.encode(text)
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(base64::prelude::BASE64_STANDARD.decode(text).ok()?).ok()
}

fn is_pem(value: &Value) -> bool {
    let starts = |text: &str| text.trim_start().starts_with("-----BEGIN ");
    starts(value.text()) || decoded(value.text()).is_some_and(|text| starts(&text))
}
