//! Values that a chart makes at random keep their live values, so that no run changes a password.

use std::collections::HashMap;

use base64::Engine;
use serde_json::Value;

use super::{desired, generated_text};
use crate::diagnostic::Finding;
use crate::manifest::{Json, Object};

/// One random field: where it is, what was rendered this time, and what the cluster has.
struct Slot<'a> {
    member: usize,
    pointer: String,
    fresh: Value,
    twin: Value,
    live: Option<&'a Value>,
}

/// What becomes of the random fields of one object.
#[derive(Clone, Default)]
pub struct Kept {
    /// To send in place of the rendered ones, by JSON pointer.
    pub values: Vec<(String, Value)>,
    /// Whether any differs from what the cluster has.
    pub changes: bool,
    /// Those in which the chart has changed something that cannot be told from the random part.
    pub frozen: Vec<String>,
}

impl Kept {
    /// A pod template's random annotation is a checksum of its configuration, so that a change to that restarts it.
    pub fn restart(&mut self) {
        let before: usize = self.values.len();
        self.values.retain(|(pointer, _)| !pointer.contains("/template/metadata/annotations/"));
        self.changes |= self.values.len() < before;
    }
}

/// For the objects of one bundle.
///
/// Certificates and keys only work together, so if one is missing they are all made anew. Any other value is kept,
/// and a new copy of it, such as one password in a second Secret, gets the live value too.
pub fn keep(members: &[(&Object, Option<&Value>)]) -> Vec<Kept> {
    let mut slots: Vec<Slot<'_>> = Vec::new();
    for (member, (object, live)) in members.iter().enumerate() {
        let (manifest, twin): (Value, Value) =
            (desired::manifest(object), desired::manifest(object.twin.as_deref().unwrap_or(object)));
        for pointer in object.generated.iter().map(|pointer| desired::folded(&object.id, pointer)) {
            let Some(fresh) = manifest.pointer(&pointer).cloned() else { continue };
            let twin: Value = twin.pointer(&pointer).unwrap_or(&fresh).clone();
            slots.push(Slot { member, live: live.and_then(|live| live.pointer(&pointer)), pointer, fresh, twin });
        }
    }
    let renews: bool = slots.iter().any(|slot| slot.live.is_none() && is_pem(&slot.fresh));
    let mut known: HashMap<String, String> = HashMap::new();
    for slot in slots.iter().filter(|slot| !is_pem(&slot.fresh)) {
        let (fresh, Some(live)) = (slot.fresh.text(), slot.live.and_then(Value::as_str)) else { continue };
        known.extend([(fresh.into(), live.into()), (encoded(fresh), encoded(live))]);
        known.extend(decoded(fresh).zip(decoded(live)));
    }
    let mut kept: Vec<Kept> = vec![Kept::default(); members.len()];
    for slot in slots {
        let kept: &mut Kept = &mut kept[slot.member];
        // Pods that carry a checksum of the certificates must restart when those change.
        if renews && (is_pem(&slot.fresh) || slot.pointer.contains("/metadata/annotations/")) {
            kept.changes = true;
        } else if let Some(live) = slot.live {
            let merged: Option<Value> = merge(&slot, live, members[slot.member].0.id.is_secret());
            kept.changes |= merged.as_ref().is_some_and(|merged| merged != live);
            kept.frozen.extend(merged.is_none().then(|| slot.pointer.clone()));
            kept.values.push((slot.pointer, merged.unwrap_or_else(|| live.clone())));
        } else if let Some(live) = known.get(slot.fresh.text()) {
            kept.values.push((slot.pointer, live.as_str().into()));
        }
    }
    kept
}

fn merge(slot: &Slot<'_>, live: &Value, is_secret: bool) -> Option<Value> {
    let is_encoded: bool = is_secret && slot.pointer.starts_with("/data/");
    let text =
        |value: &Value| value.as_str().and_then(|text| if is_encoded { decoded(text) } else { Some(text.into()) });
    let [Some(fresh), Some(twin), Some(old)] = [&slot.fresh, &slot.twin, live].map(text) else {
        return Some(live.clone());
    };
    let merged: String = generated_text::merge(&fresh, &twin, &old)?;
    Some(if is_encoded { encoded(&merged) } else { merged }.into())
}

pub fn frozen(object: &Object, pointer: &str) -> Finding {
    let message: String =
        format!("{} keeps its live {pointer}, although the chart now writes it differently", object.id);
    object
        .blame(Finding::warning("generated-field", message))
        .note("part of it is made at random, and to send it would replace that part")
        .hint("set the random part in the chart's values; or remove the live field, to have it made anew")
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
