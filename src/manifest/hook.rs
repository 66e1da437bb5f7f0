//! Helm hooks.

use super::Object;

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

fn listed<'a>(object: &'a Object, key: &str) -> impl Iterator<Item = &'a str> + Clone {
    object.annotation(key).unwrap_or("").split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether it is a hook of any kind. Helm 2's `crd-install` marks an ordinary CRD.
pub fn is_hook(object: &Object) -> bool {
    listed(object, "helm.sh/hook").any(|event| event != "crd-install")
}

/// The earliest phase in which it runs for this action. Test, delete and rollback hooks have none.
pub fn phase(object: &Object, action: ReleaseAction) -> Option<Phase> {
    let phase = |event: &str| match (event, action) {
        ("pre-install", ReleaseAction::Install) | ("pre-upgrade", ReleaseAction::Upgrade) => Some(Phase::Pre),
        ("post-install", ReleaseAction::Install) | ("post-upgrade", ReleaseAction::Upgrade) => Some(Phase::Post),
        _ => None,
    };
    listed(object, "helm.sh/hook").filter_map(phase).min()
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
