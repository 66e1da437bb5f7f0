//! Which rule says when an object is ready.

use serde::Serialize;
use serde_json::Value;

use super::conditions::{Verdict, condition, is_behind, is_true, require, require_field, unseen};
use super::expectation::Expectation;
use super::infer::{Inference, infer};
use super::{builtin, known};
use crate::manifest::Id;
use crate::stack::ReadyWhen;

/// Who makes an object ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaits {
    /// It is ready once it exists.
    Nothing,
    /// Its bundle does not wait for it, so it counts as applied and not as ready.
    Unknown,
    Kubernetes,
    Operator,
    /// There is no rule for it. Its status may tell all the same.
    Inferred,
}

/// Where the rule for an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Bundle,
    BuiltIn,
    Known,
    Inferred,
}

/// None for an object that is ready once it exists.
pub fn basis(id: &Id, rule: Option<&ReadyWhen>) -> Option<Basis> {
    match awaits(id, rule) {
        _ if rule.is_some() => Some(Basis::Bundle),
        Awaits::Kubernetes => Some(Basis::BuiltIn),
        Awaits::Operator => Some(Basis::Known),
        Awaits::Inferred => Some(Basis::Inferred),
        Awaits::Nothing | Awaits::Unknown => None,
    }
}

impl Awaits {
    pub fn is_watched(self) -> bool {
        matches!(self, Self::Kubernetes | Self::Operator | Self::Inferred)
    }
}

pub fn awaits(id: &Id, rule: Option<&ReadyWhen>) -> Awaits {
    match rule {
        Some(ReadyWhen::Applied) => Awaits::Unknown,
        Some(_) if builtin::rule_for(id).is_some() => Awaits::Kubernetes,
        Some(_) => Awaits::Operator,
        None if builtin::rule_for(id).is_some() => Awaits::Kubernetes,
        None if known::rule_for(id).is_some() => Awaits::Operator,
        None if id.is_custom() => Awaits::Inferred,
        None => Awaits::Nothing,
    }
}

/// `rule` is the bundle's own, which goes before any built-in one.
pub fn judge(id: &Id, live: &Value, rule: Option<&ReadyWhen>) -> Verdict {
    if !awaits(id, rule).is_watched() {
        return Verdict::Ready;
    }
    if awaits(id, rule) == Awaits::Inferred {
        return match infer(live, &Expectation::default()) {
            Inference::Progressing(reason) => Verdict::Waiting(reason),
            Inference::Failing(reason) => Verdict::Failing(reason),
            Inference::Outdated => unseen(),
            Inference::Ready(_) | Inference::Doubtful(_) | Inference::Idle | Inference::Silent => Verdict::Ready,
        };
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
