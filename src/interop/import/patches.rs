//! kustomize's patches, as those of a stack file.

use serde_json::{Value, json};

use super::reader::Reader;
use crate::manifest::{Gvk, Json};

/// A stack file's `target`, unless this one has a selector or a pattern.
pub fn target(theirs: &Value) -> Option<Value> {
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.:".contains(&byte));
    let parts = theirs.entries().filter(|(key, part)| *key != "version" && !part.text().is_empty() && *part != "*");
    let part = |(key, part): (&str, &Value)| {
        (["group", "kind", "namespace", "name"].contains(&key) && is_plain(part.text()))
            .then(|| (key.to_owned(), part.clone()))
    };
    parts.map(part).collect::<Option<_>>().map(Value::Object)
}

/// `body` is a JSON patch or a strategic merge patch. The latter means the same as a merge patch only while it has no
/// list and no directive.
fn convert(theirs: &Value, body: &Value) -> Option<Value> {
    if body.is_array() {
        return Some(json!({"target": target(theirs)?, "json": body}));
    }
    let (api, metadata) = (Gvk::new(body["apiVersion"].text(), body["kind"].text()), &body["metadata"]);
    let own =
        json!({"group": api.group, "kind": api.kind, "namespace": metadata["namespace"], "name": metadata["name"]});
    let target = target(if theirs.is_object() { theirs } else { &own })?;
    if body["$patch"] == "delete" {
        return Some(json!({"target": target, "delete": true}));
    }
    let (mut merge, mut is_plain) = (body.clone(), body.is_object());
    ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"]
        .iter()
        .for_each(|pointer| _ = merge.remove_at(pointer));
    merge.as_object_mut()?.retain(|key, part| key != "metadata" || part.entries().next().is_some());
    merge.walk(&mut |_, part| is_plain &= !part.is_array() && part.entries().all(|(key, _)| !key.starts_with('$')));
    is_plain.then(|| json!({"target": target, "merge": merge}))
}

/// The patch at `pointer`, if a stack file can say the same. If not, it warns.
pub fn carry(reader: &Reader<'_>, pointer: &str, target: &Value, body: &Value) -> Option<Value> {
    reader.take(pointer);
    let patch = convert(target, body);
    if patch.is_none() {
        let hint = "write it under the bundle's `patches`, with a plain `target`, and as `json` if it changes a list";
        reader.warn(pointer, format!("the patch at {pointer} is not carried over"), hint);
    }
    patch
}
