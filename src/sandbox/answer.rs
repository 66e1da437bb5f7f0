//! What a simulated pod says to the API server.

use serde_json::{Value, json};

/// Admits everything unless there is a `denial`, and converts an object by relabelling it.
pub fn review(review: &Value, denial: Option<&str>) -> Option<Value> {
    let request = &review["request"];
    let uid = &request["uid"];
    let response = match (review["kind"].as_str()?, denial) {
        ("AdmissionReview", None) => json!({"uid": uid, "allowed": true}),
        ("AdmissionReview", Some(message)) => {
            json!({"uid": uid, "allowed": false, "status": {"code": 403, "reason": "Forbidden", "message": message}})
        }
        ("ConversionReview", _) => {
            let mut objects = request["objects"].as_array()?.clone();
            for object in objects.iter_mut().filter_map(Value::as_object_mut) {
                object.insert("apiVersion".into(), request["desiredAPIVersion"].clone());
            }
            json!({"uid": uid, "result": {"status": "Success"}, "convertedObjects": objects})
        }
        _ => return None,
    };
    Some(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}

/// The discovery document that makes an APIService Available.
pub fn discovery(path: &str) -> Option<Value> {
    let group_version = path.strip_prefix("/apis/").filter(|rest| rest.split('/').count() == 2)?;
    // kubectl takes an empty list for a failure. With no `list` or `delete`, no controller asks for this resource.
    let resource = json!({"name": "placeholders", "singularName": "", "kind": "Placeholder", "namespaced": false, "verbs": ["get"]});
    Some(json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": [resource]}))
}

/// The last `tail` lines of a log, or all of it.
pub fn log(text: &str, tail: Option<usize>) -> String {
    let skipped = tail.map_or(0, |tail| text.lines().count().saturating_sub(tail));
    text.lines().skip(skipped).flat_map(|line| [line, "\n"]).collect()
}
