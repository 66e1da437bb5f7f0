//! Which rule says when an object is ready.

use serde_json::Value;

use super::conditions::{Verdict, condition, is_behind, is_true, require, require_field, unseen};
use super::{builtin, known};
use crate::manifest::Id;
use crate::stack::ReadyWhen;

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
