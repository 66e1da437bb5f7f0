//! Helm hooks.

use super::Object;
use crate::diagnostic::{Check, Finding, nearest};

const EVENTS: [&str; 12] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-delete",
    "post-delete",
    "pre-rollback",
    "post-rollback",
    "test",
    "test-success",
    "test-failure",
    "crd-install",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Pre,
    Post,
}

/// Whether a bundle is new to the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseAction {
    Install,
    Upgrade,
}

/// Helm takes them in any case.
fn entries(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|entry| entry.trim().to_lowercase()).filter(|entry| !entry.is_empty())
}

fn listed(object: &Object, key: &str) -> impl Iterator<Item = String> {
    entries(object.annotation(key).unwrap_or(""))
}

/// A warning for the first event in the value of a `helm.sh/hook` annotation that no release of Helm knows.
pub fn unknown_event(holder: impl std::fmt::Display, events: &str) -> Option<Finding> {
    let event = entries(events).find(|event| !EVENTS.contains(&event.as_str()))?;
    let hint = match nearest(&event, EVENTS) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "name an event such as pre-install or post-upgrade, or remove the annotation".into(),
    };
    let message = format!("{holder} has a hook for the unknown event `{event}`, which never comes");
    Some(Finding::warning(Check::UnknownHook, message).hint(hint))
}

/// Whether it is a hook of any kind. Helm 2's `crd-install` marks an ordinary CRD.
pub fn is_hook(object: &Object) -> bool {
    listed(object, "helm.sh/hook").any(|event| event != "crd-install")
}

/// The earliest phase in which it runs for this action. Test, delete and rollback hooks have none.
pub fn phase(object: &Object, action: ReleaseAction) -> Option<Phase> {
    let phase = |event: String| match (event.as_str(), action) {
        ("pre-install", ReleaseAction::Install) | ("pre-upgrade", ReleaseAction::Upgrade) => Some(Phase::Pre),
        ("post-install", ReleaseAction::Install) | ("post-upgrade", ReleaseAction::Upgrade) => Some(Phase::Post),
        _ => None,
    };
    listed(object, "helm.sh/hook").filter_map(phase).min()
}

/// Whether it runs on a delete, a rollback or a test.
pub fn runs_on_demand(object: &Object) -> bool {
    listed(object, "helm.sh/hook")
        .any(|event| EVENTS.contains(&event.as_str()) && !event.ends_with("-install") && !event.ends_with("-upgrade"))
}

pub fn weight(object: &Object) -> i64 {
    object.annotation("helm.sh/hook-weight").and_then(|weight| weight.trim().parse().ok()).unwrap_or(0)
}

/// Whether `hook-delete-policy` lists `hook-succeeded` or `hook-failed`, as `succeeded` says.
pub fn is_deleted_after(object: &Object, succeeded: bool) -> bool {
    let wanted = if succeeded { "hook-succeeded" } else { "hook-failed" };
    is_hook(object) && listed(object, "helm.sh/hook-delete-policy").any(|policy| policy == wanted)
}

/// Whether a live object was made as a hook.
pub fn is_hook_value(live: &serde_json::Value) -> bool {
    live["metadata"]["annotations"]["helm.sh/hook"].is_string()
}
