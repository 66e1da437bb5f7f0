//! Whether a live object is ready, and if it never will be, why not.

mod builtin;
mod known;
#[cfg(test)]
mod tests;
pub mod trouble;

use serde_json::Value;

use crate::manifest::{Id, Json};
use crate::stack::ReadyWhen;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    /// Says what is still missing.
    Waiting(String),
    /// It will not become ready, whatever else happens.
    Failed(String),
}

/// Who makes an object ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaits {
    /// It is ready once it exists.
    Nothing,
    /// There is no rule for it, so it counts as applied and not as ready.
    Unknown,
    Kubernetes,
    Operator,
}

impl Awaits {
    pub fn is_watched(self) -> bool {
        matches!(self, Self::Kubernetes | Self::Operator)
    }
}

pub fn awaits(id: &Id, rule: Option<&ReadyWhen>) -> Awaits {
    match rule {
        Some(ReadyWhen::Applied) => Awaits::Unknown,
        Some(_) if builtin::rule_for(id).is_some() => Awaits::Kubernetes,
        Some(_) => Awaits::Operator,
        None if builtin::rule_for(id).is_some() => Awaits::Kubernetes,
        None if known::rule_for(id).is_some() => Awaits::Operator,
        None if id.is_custom() => Awaits::Unknown,
        None => Awaits::Nothing,
    }
}

/// `rule` is the bundle's own, which goes before any built-in one.
pub fn judge(id: &Id, live: &Value, rule: Option<&ReadyWhen>) -> Verdict {
    if !awaits(id, rule).is_watched() {
        return Verdict::Ready;
    }
    if is_behind(live, &live["status"]) {
        return unseen();
    }
    match rule {
        Some(ReadyWhen::Condition(name)) => require(live, &live["status"], name),
        Some(ReadyWhen::Field { pointer, equals }) => require_field(live, pointer, equals),
        _ => builtin::rule_for(id).or_else(|| known::rule_for(id)).map_or(Verdict::Ready, |rule| rule(live)),
    }
}

/// Whether a Job or a pod has run to its end and succeeded, whatever rule says when it is ready.
pub fn has_completed(id: &Id, live: &Value) -> bool {
    if id.is_job() { is_true(condition(&live["status"], "Complete")) } else { live["status"]["phase"] == "Succeeded" }
}

type Rule = fn(&Value) -> Verdict;

fn unseen() -> Verdict {
    Verdict::Waiting("its controller has not seen this version yet".into())
}

/// Whether a status or a condition describes an older generation. Some operators write the number as a
/// string, and some write a hash there, which says nothing.
fn is_behind(live: &Value, report: &Value) -> bool {
    let observed: &Value = &report["observedGeneration"];
    let observed: Option<i64> = observed.as_i64().or_else(|| observed.text().parse().ok());
    observed.zip(live["metadata"]["generation"].as_i64()).is_some_and(|(observed, current)| observed < current)
}

/// The condition of this type in a status, or null.
pub fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["conditions"].items().iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

fn is_true(condition: &Value) -> bool {
    condition["status"] == true || condition["status"].text().eq_ignore_ascii_case("true")
}

fn explanation(condition: &Value) -> &str {
    condition["message"].text_or(condition["reason"].text_or("no reason given"))
}

fn require(live: &Value, status: &Value, name: &str) -> Verdict {
    match condition(status, name) {
        Value::Null => Verdict::Waiting(format!("no condition {name} yet")),
        found if is_behind(live, found) => unseen(),
        found if is_true(found) => Verdict::Ready,
        found => Verdict::Waiting(format!("not {name}: {}", explanation(found))),
    }
}

fn require_field(live: &Value, pointer: &str, wanted: &Value) -> Verdict {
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
