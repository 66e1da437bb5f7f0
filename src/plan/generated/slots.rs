//! Each random field of an object, with the live field that it stands for.

use serde_json::Value;

use super::text::{self, Text};
use crate::manifest::{Json, Object};
use crate::ssa::desired;

pub struct Slot<'a> {
    pub member: usize,
    pub pointer: String,
    pub fresh: Value,
    pub live: Option<&'a Value>,
    /// None if it is no text, and so is kept or made as a whole.
    pub text: Option<Text>,
    is_secret: bool,
}

pub fn of<'a>(member: usize, object: &Object, live: Option<&'a Value>) -> Vec<Slot<'a>> {
    if object.generated.is_empty() {
        return Vec::new();
    }
    let (manifest, second) =
        (desired::manifest(object), desired::manifest(object.second_rendering.as_deref().unwrap_or(object)));
    let slot = |pointer: String| {
        let fresh = manifest.pointer(&pointer)?.clone();
        let is_secret = object.id.is_secret() && pointer.starts_with("/data/");
        let live = live.and_then(|live| counterpart(&manifest, live, &pointer));
        let read = |value: &Value| {
            value.as_str().and_then(|one| if is_secret { text::decoded(one) } else { Some(one.into()) })
        };
        let texts = read(&fresh).zip(read(counterpart(&manifest, &second, &pointer).unwrap_or(&fresh)));
        let text = texts.zip(live.map_or(Some(None), |live| read(live).map(Some)));
        let text = text.map(|((fresh, second), live)| Text::new(&fresh, &second, live.as_deref()));
        Some(Slot { member, pointer, fresh, live, text, is_secret })
    };
    object.generated.iter().map(|pointer| desired::folded(&object.id, pointer)).filter_map(slot).collect()
}

impl Slot<'_> {
    /// The field with this text.
    pub fn holding(&self, content: String) -> Value {
        if self.is_secret { text::encoded(&content) } else { content }.into()
    }

    /// Whether it is an annotation for pods, whose only use is that a new value restarts them.
    pub fn is_stamp(&self) -> bool {
        let is_stamp = |text: &Text| text.is_whole() || text.values().iter().all(|part| part.is_time);
        self.pointer.starts_with("/spec/")
            && self.pointer.contains("nnotations/")
            && self.text.as_ref().is_some_and(is_stamp)
    }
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
