//! Keys with no value. Client-side apply takes them as absent. Server-side apply refuses them in a custom resource, and
//! elsewhere turns them into a zero, such as a CPU limit of 0.

use serde_json::Value;

use crate::manifest::{Json, Object, Step, pointer};

/// In these, Helm makes an empty string of a null, and pods or selectors may count on the key.
const TEXT_MAPS: [&str; 6] = ["binaryData", "data", "labels", "matchLabels", "selector", "stringData"];

/// The nulls of an object that mean something: each JSON pointer, with what is sent there.
pub type Meant = Vec<(String, Value)>;

pub fn has_any(value: &Value) -> bool {
    value.entries().any(|(_, child)| child.is_null() || has_any(child)) || value.items().iter().any(has_any)
}

/// `schema` is that of a custom resource, if it is known.
pub fn meant(object: &Object, is_from_chart: bool, schema: Option<&Value>) -> Meant {
    let mut found = Vec::new();
    object.value().walk(&mut |path, value| {
        let (Value::Null, [top, .., Step::Key(_)]) = (value, path) else { return };
        let sent = if object.id.is_custom() && *top != Step::Key("metadata") {
            schema.is_some_and(|schema| is_stored(schema, path)).then_some(Value::Null)
        } else {
            match path {
                // It holds the place of a packed schema.
                [.., Step::Key("openAPIV3Schema")] => Some(Value::Null),
                [.., Step::Key("selector"), Step::Key("matchLabels" | "matchExpressions")] => None,
                [.., Step::Key(map), _] if is_from_chart && TEXT_MAPS.contains(map) => Some("".into()),
                _ => None,
            }
        };
        found.extend(sent.map(|sent| (pointer(path), sent)));
    });
    found
}

/// Whether the server stores a null here: the field is `nullable`, or part of a free-form value such as a chart's values.
fn is_stored(schema: &Value, path: &[Step<'_>]) -> bool {
    let Some((step, rest)) = path.split_first() else { return schema["nullable"] == true };
    let below = match step {
        Step::Key(key) => schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
        Step::Item(_) => &schema["items"],
    };
    if below.is_object() {
        is_stored(below, rest)
    } else {
        schema["x-kubernetes-preserve-unknown-fields"] == true || *below == true
    }
}

pub fn drop_all(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, child| !child.is_null());
            map.values_mut().for_each(drop_all);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_all),
        _ => {}
    }
}
