//! Which live value each random field stands for.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{pem, text};
use crate::diagnostic::{Check, Finding};
use crate::manifest::{Json, Object};
use crate::plan::payload::Generated;
use crate::ssa::desired;

/// A shorter random value could be part of another text by chance.
const SHORTEST_WITHIN_TEXT: usize = 8;

/// One random field: where it is, what two renderings made of it, and what the cluster has.
struct Slot<'a> {
    member: usize,
    pointer: String,
    is_secret: bool,
    fresh: Value,
    second: Value,
    live: Option<&'a Value>,
}

/// For the objects of one bundle.
///
/// Certificates and their keys only work together, so if one is missing they are all made anew. Any other value is
/// kept, and a new copy of it, such as one password in a second Secret or in a URL, gets the live value too.
pub fn keep(members: &[(&Object, Option<&Value>)]) -> Vec<Generated> {
    let slots: Vec<Slot<'_>> =
        members.iter().enumerate().flat_map(|(member, (object, live))| slots(member, object, *live)).collect();
    let texts: Vec<String> = slots.iter().map(|slot| plain(slot.fresh.text())).collect();
    let certified = pem::certified(&texts);
    let renews = slots.iter().zip(&certified).any(|(slot, is_certified)| *is_certified && slot.live.is_none());
    let mut known = BTreeMap::new();
    for (slot, _) in slots.iter().zip(&certified).filter(|(_, is_certified)| !**is_certified) {
        let (fresh, Some(live)) = (slot.fresh.text(), slot.live.and_then(Value::as_str)) else { continue };
        known.extend([(fresh.into(), live.into()), (encoded(fresh), encoded(live))]);
        known.extend(decoded(fresh).zip(decoded(live)));
    }
    let mut kept = vec![Generated::default(); members.len()];
    for (slot, is_certified) in slots.into_iter().zip(certified) {
        let kept = &mut kept[slot.member];
        // Pods that carry a checksum of the certificates must restart when those change.
        if renews && (is_certified || slot.pointer.contains("/metadata/annotations/")) {
            kept.loses_key |= slot.live.is_some_and(|live| pem::is_private(&plain(live.text())));
            kept.changed.push(slot.pointer);
        } else if let Some(live) = slot.live {
            let merged = slot.merged(live);
            kept.changed.extend(merged.as_ref().is_some_and(|merged| merged != live).then(|| slot.pointer.clone()));
            kept.frozen.extend(merged.is_none().then(|| slot.pointer.clone()));
            kept.values.push((slot.pointer, merged.unwrap_or_else(|| live.clone())));
        } else if let Some(copy) = slot.copied(&known) {
            kept.values.push((slot.pointer, copy));
        }
    }
    kept
}

fn slots<'a>(member: usize, object: &Object, live: Option<&'a Value>) -> Vec<Slot<'a>> {
    let (manifest, second) =
        (desired::manifest(object), desired::manifest(object.second_rendering.as_deref().unwrap_or(object)));
    let slot = |pointer: String| {
        let fresh = manifest.pointer(&pointer)?.clone();
        Some(Slot {
            member,
            is_secret: object.id.is_secret() && pointer.starts_with("/data/"),
            second: counterpart(&manifest, &second, &pointer).unwrap_or(&fresh).clone(),
            live: live.and_then(|live| counterpart(&manifest, live, &pointer)),
            pointer,
            fresh,
        })
    };
    object.generated.iter().map(|pointer| desired::folded(&object.id, pointer)).filter_map(slot).collect()
}

/// The field of `other` that stands for the one at `pointer` in `own`, although list items may have moved.
fn counterpart<'a>(own: &Value, other: &'a Value, pointer: &str) -> Option<&'a Value> {
    let Some(path) = pointer.strip_prefix('/') else { return Some(other) };
    let (step, rest) = pointer.split_at(path.find('/').map_or(pointer.len(), |slash| slash + 1));
    let next = match (own, step[1..].parse::<usize>()) {
        (Value::Array(items), Ok(position)) => same_item(items, position, other.items())?,
        _ => other.pointer(step)?,
    };
    counterpart(own.pointer(step)?, next, rest)
}

/// By its `name`, its `--flag=` or the flag before it; and failing those by position, if nothing was added or removed.
fn same_item<'a>(items: &[Value], position: usize, others: &'a [Value]) -> Option<&'a Value> {
    fn label(items: &[Value], position: usize) -> Option<&str> {
        let item = items.get(position)?;
        let own_flag = || item.text().split_once('=').map(|(flag, _)| flag).filter(|flag| flag.starts_with('-'));
        let flag_before =
            || items[..position].last()?.as_str().filter(|flag| flag.starts_with('-') && !flag.contains('='));
        item["name"].as_str().or_else(own_flag).or_else(flag_before)
    }
    let Some(wanted) = label(items, position) else {
        return others.get(position).filter(|_| others.len() == items.len());
    };
    let earlier = (0..position).filter(|at| label(items, *at) == Some(wanted)).count();
    others.get((0..others.len()).filter(|at| label(others, *at) == Some(wanted)).nth(earlier)?)
}

impl Slot<'_> {
    fn read(&self, value: &Value) -> Option<String> {
        value.as_str().and_then(|text| if self.is_secret { decoded(text) } else { Some(text.into()) })
    }

    fn write(&self, text: String) -> Value {
        if self.is_secret { encoded(&text) } else { text }.into()
    }

    fn merged(&self, live: &Value) -> Option<Value> {
        let [Some(fresh), Some(second), Some(old)] = [&self.fresh, &self.second, live].map(|value| self.read(value))
        else {
            return Some(live.clone());
        };
        text::merge(&fresh, &second, &old).map(|merged| self.write(merged))
    }

    /// With the live value of each random one that it shares with another field.
    fn copied(&self, known: &BTreeMap<String, String>) -> Option<Value> {
        if let Some(live) = known.get(self.fresh.text()) {
            return Some(live.as_str().into());
        }
        let long = known.iter().filter(|(fresh, _)| fresh.len() >= SHORTEST_WITHIN_TEXT);
        Some(self.write(long.fold(self.read(&self.fresh)?, |text, (fresh, live)| text.replace(fresh, live))))
    }
}

pub fn frozen(object: &Object, pointer: &str) -> Finding {
    let message = format!("{} keeps its live {pointer}, although the chart now writes it differently", object.id);
    object
        .blame(Finding::warning(Check::GeneratedField, message))
        .note("part of it is made at random, and to send it would replace that part")
        .hint("set the random part in the chart's values; or make the change in the live field yourself")
}

fn encoded(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

/// Certificates come in base64 in a `caBundle` as well as in a Secret.
fn plain(text: &str) -> String {
    decoded(text).unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::counterpart;

    #[test]
    fn a_list_item_is_found_after_it_has_moved_and_never_mistaken_for_its_neighbour() {
        let env = json!([{"name": "NEW", "value": "?"}, {"name": "TOKEN", "value": "?"}]);
        let own = json!({"env": env, "args": ["-v", "--a=?", "--b", "?"], "x": [1, 2]});
        let live = json!({"env": [{"name": "TOKEN", "value": "t"}, {"name": "B", "value": "b"}], "args": ["--b", "2", "--a=1"], "x": [3]});
        let found = ["/env/1/value", "/env/0/value", "/args/1", "/args/3", "/x/0"]
            .map(|pointer| counterpart(&own, &live, pointer).cloned().unwrap_or_default());
        assert_eq!(json!(found), json!(["t", null, "--a=1", "2", null]));
    }
}
