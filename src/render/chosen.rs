//! Tells a password that the user chose from one that a chart ships. Only the first may replace a generated one.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::manifest::{Json, Object};
use crate::ssa::desired;

/// A shorter value could be part of another by chance.
const SHORTEST_WITHIN_TEXT: usize = 5;

/// `values` are the user's for the chart, and `secrets` those that their placeholders stand for.
pub fn mark(objects: &mut [Object], values: &Value, secrets: &[String]) {
    let mut given = HashSet::<_>::from_iter(secrets.iter().cloned());
    values.walk(&mut |_, value| {
        given.extend(value.as_str().map(String::from).or(value.as_number().map(ToString::to_string)))
    });
    let encoded = Vec::from_iter(given.iter().map(|text| BASE64_STANDARD.encode(text)));
    given.extend(encoded);
    given.remove("");
    let data =
        |object: &Object| if object.id.is_secret() { desired::manifest(object)["data"].take() } else { Value::Null };
    let all = Vec::from_iter(objects.iter().map(data));
    let whole = all.iter().flat_map(|data| data.entries()).filter(|(_, value)| given.contains(value.text()));
    let passwords = whole.flat_map(|(_, value)| [value.text().into(), decoded(value)]);
    let passwords = Vec::from_iter(passwords.filter(|password| password.len() >= SHORTEST_WITHIN_TEXT));
    // Such as a URL with the password in it.
    let is_derived = |value: &Value| passwords.iter().any(|password| decoded(value).contains(password));
    for (object, data) in objects.iter_mut().zip(&all) {
        let chosen = data.entries().filter(|(_, value)| given.contains(value.text()) || is_derived(value));
        object.chosen_keys = chosen.map(|(key, _)| key.into()).collect();
    }
}

fn decoded(value: &Value) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(value.text()).unwrap_or_default()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Place;

    #[test]
    fn a_key_is_chosen_if_it_is_a_given_value_or_is_made_from_one() {
        let data = json!({"password": "sesame", "url": "db://u:sesame@host", "shipped": "changeme@host", "user": "u"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x"}, "stringData": data});
        let mut objects = [Object::new(secret, Place::file("chart")).unwrap()];
        mark(&mut objects, &json!({"password": "sesame", "host": "host", "user": "u"}), &[]);
        assert_eq!(objects[0].chosen_keys, ["password", "url", "user"]);
    }
}
