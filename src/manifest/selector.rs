//! Label selectors.

use serde_json::Value;

use super::Json;

/// Whether a `matchLabels` and `matchExpressions` selector matches. An empty or absent one matches everything.
pub fn matches(selector: &Value, labels: &Value) -> bool {
    has_all(&selector["matchLabels"], labels)
        && selector["matchExpressions"].items().iter().all(|expression| {
            let label = labels[expression["key"].text()].as_str();
            let listed = label.is_some_and(|label| expression["values"].texts().any(|value| value == label));
            match expression["operator"].text() {
                "In" => listed,
                "NotIn" => !listed,
                "Exists" => label.is_some(),
                "DoesNotExist" => label.is_none(),
                _ => false,
            }
        })
}

/// Whether `labels` holds every entry of `wanted`.
pub fn has_all(wanted: &Value, labels: &Value) -> bool {
    wanted.entries().all(|(key, value)| labels[key] == *value)
}

/// The selector as a `labelSelector` query.
pub fn query(selector: &Value) -> String {
    let equal = selector["matchLabels"].entries().map(|(key, value)| format!("{key}={}", value.text()));
    let expressions = selector["matchExpressions"].items().iter().map(|expression| {
        let (key, values): (&str, Vec<&str>) = (expression["key"].text(), expression["values"].texts().collect());
        match expression["operator"].text() {
            "Exists" => key.into(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        }
    });
    equal.chain(expressions).collect::<Vec<String>>().join(",")
}
