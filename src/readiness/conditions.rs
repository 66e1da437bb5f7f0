//! What a status says, in the forms that many kinds share.

use serde_json::Value;

use crate::manifest::Json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    /// Says what is still missing.
    Waiting(String),
    /// Its operator reports a failure, and tries again.
    Failing(String),
    /// It will not become ready, whatever else happens.
    Failed(String),
}

pub type Rule = fn(&Value) -> Verdict;

pub const UNSEEN: &str = "its controller has not seen this version yet";

pub fn unseen() -> Verdict {
    Verdict::Waiting(UNSEEN.into())
}

/// Of a status or a condition. Some operators write the number as a string, and some write a hash there, which says
/// nothing.
pub fn observed_generation(report: &Value) -> Option<i64> {
    let observed = &report["observedGeneration"];
    observed.as_i64().or_else(|| observed.text().parse().ok())
}

/// Whether a status or a condition describes an older generation.
pub fn is_behind(live: &Value, report: &Value) -> bool {
    let current = live["metadata"]["generation"].as_i64();
    observed_generation(report).zip(current).is_some_and(|(observed, current)| observed < current)
}

/// The condition of this type in a status, or null.
pub fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["conditions"].items().iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub fn is_true(condition: &Value) -> bool {
    condition["status"] == true || condition["status"].text().eq_ignore_ascii_case("true")
}

pub fn explanation(condition: &Value) -> &str {
    condition["message"].text_or(condition["reason"].text_or("no reason given"))
}

pub fn require(live: &Value, status: &Value, name: &str) -> Verdict {
    match condition(status, name) {
        Value::Null => Verdict::Waiting(format!("no condition {name} yet")),
        found if is_behind(live, found) => unseen(),
        found if is_true(found) => Verdict::Ready,
        found => Verdict::Waiting(format!("not {name}: {}", explanation(found))),
    }
}

pub fn require_field(live: &Value, pointer: &str, wanted: &Value) -> Verdict {
    let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match live.pointer(pointer) {
        Some(found) if bare(found) == bare(wanted) => Verdict::Ready,
        // Only a status is shown: any other field might be a Secret's value.
        Some(found) if pointer.starts_with("/status/") => {
            Verdict::Waiting(format!("{pointer} is {}, not {}", bare(found), bare(wanted)))
        }
        Some(_) => Verdict::Waiting(format!("{pointer} has another value")),
        None => Verdict::Waiting(format!("{pointer} is not set yet")),
    }
}
