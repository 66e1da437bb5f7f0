//! Hooks: Helm's, and Argo CD's as the Helm events that they stand for.

use serde_json::Value;

use super::{Json, Object};
use crate::diagnostic::{Check, Finding, nearest};

const HELM: &str = "helm.sh/hook";
const ARGO: &str = "argocd.argoproj.io/hook";
/// On a copy that lockstep makes of a hook: the events that it runs on.
pub const COPY: &str = "lockstep.dev/copy-for";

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

/// With the bundle's ordinary objects. Helm has no such event.
const SYNC: &str = "argo-sync";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Pre,
    Post,
}

/// What a run does to a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseAction {
    Install,
    Upgrade,
    Rollback,
}

impl ReleaseAction {
    pub const ALL: [Self; 3] = [Self::Install, Self::Upgrade, Self::Rollback];

    fn event(self, phase: Phase) -> &'static str {
        match (phase, self) {
            (Phase::Pre, Self::Install) => "pre-install",
            (Phase::Pre, Self::Upgrade) => "pre-upgrade",
            (Phase::Post, Self::Install) => "post-install",
            (Phase::Post, Self::Upgrade) => "post-upgrade",
            (Phase::Pre, Self::Rollback) => "pre-rollback",
            (Phase::Post, Self::Rollback) => "post-rollback",
        }
    }
}

/// Helm takes them in any case.
fn entries(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|entry| entry.trim().to_lowercase()).filter(|entry| !entry.is_empty())
}

fn listed<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = String> + use<'a> {
    entries(value["metadata"]["annotations"][key].text())
}

/// Where an object has both annotations, Helm's counts.
pub fn is_argos(value: &Value) -> bool {
    listed(value, HELM).next().is_none() && listed(value, ARGO).next().is_some()
}

fn events(value: &Value) -> Vec<String> {
    let as_helms = |event: String| -> &[&str] {
        match event.as_str() {
            "presync" => &["pre-install", "pre-upgrade"],
            "sync" => &[SYNC],
            "postsync" => &["post-install", "post-upgrade"],
            "predelete" => &["pre-delete"],
            "postdelete" => &["post-delete"],
            // `Skip` and `SyncFail`.
            _ => &["never"],
        }
    };
    match listed(value, COPY).next() {
        Some(_) => listed(value, COPY).collect(),
        None if is_argos(value) => listed(value, ARGO).flat_map(as_helms).map(|event| event.to_string()).collect(),
        // Helm 2's `crd-install` marks an ordinary CRD, and its `test-success` is today's `test`.
        None => listed(value, HELM)
            .filter(|event| event != "crd-install")
            .map(|event| event.replace("-success", ""))
            .collect(),
    }
}

/// A warning for the first event in the value of a `helm.sh/hook` annotation that no release of Helm knows.
pub fn unknown_event(holder: impl std::fmt::Display, events: &str) -> Option<Finding> {
    unknown(holder, events, &EVENTS)
}

/// As [`unknown_event`], for either annotation of an object.
pub fn unknown_event_of(object: &Object) -> Option<Finding> {
    const ARGOS: [&str; 7] = ["PreSync", "Sync", "PostSync", "SyncFail", "PreDelete", "PostDelete", "Skip"];
    match is_argos(object.value()) {
        true => unknown(&object.id, object.annotation(ARGO)?, &ARGOS),
        false => unknown_event(&object.id, object.annotation(HELM)?),
    }
}

fn unknown(holder: impl std::fmt::Display, events: &str, known: &[&str]) -> Option<Finding> {
    let event = entries(events).find(|event| !known.iter().any(|name| name.eq_ignore_ascii_case(event)))?;
    let hint = match nearest(&event, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("name an event such as {} or {}, or remove the annotation", known[0], known[2]),
    };
    let message = format!("{holder} has a hook for the unknown event `{event}`, which never comes");
    Some(Finding::warning(Check::UnknownHook, message).hint(hint))
}

/// Whether it is a hook of any kind.
pub fn is_hook(object: &Object) -> bool {
    is_hook_value(object.value())
}

/// Whether a live object was made as a hook.
pub fn is_hook_value(live: &Value) -> bool {
    !events(live).is_empty()
}

/// Whether it runs once and ends, so that running it again means replacing it.
pub fn is_task(object: &Object) -> bool {
    object.id.is_job() || (object.id.is("", "Pod") && is_hook(object))
}

/// `event` is as Helm names it.
pub fn runs_on(object: &Object, event: &str) -> bool {
    events(object.value()).iter().any(|own| own == event)
}

pub fn runs_in(object: &Object, action: ReleaseAction, phase: Phase) -> bool {
    runs_on(object, action.event(phase))
}

/// The earliest phase in which it runs for this action. Test, delete and sync hooks have none.
pub fn phase(object: &Object, action: ReleaseAction) -> Option<Phase> {
    [Phase::Pre, Phase::Post].into_iter().find(|phase| runs_in(object, action, *phase))
}

/// Whether this action applies it, as a hook or as an ordinary object.
pub fn is_applied_by(object: &Object, action: ReleaseAction) -> bool {
    !is_hook(object) || phase(object, action).is_some() || (action != ReleaseAction::Rollback && runs_on(object, SYNC))
}

/// Whether it is a Helm hook that no install or upgrade runs. Those count in no hash, and tend to have random names.
pub fn runs_only_on_demand(object: &Object) -> bool {
    !is_argos(object.value())
        && ![ReleaseAction::Install, ReleaseAction::Upgrade].into_iter().any(|action| is_applied_by(object, action))
}

/// Whether it runs on a delete, a rollback or a test.
pub fn runs_on_demand(object: &Object) -> bool {
    ["pre-delete", "post-delete", "pre-rollback", "post-rollback", "test"].iter().any(|event| runs_on(object, event))
}

pub fn weight(object: &Object) -> i64 {
    let key = if is_argos(object.value()) { "argocd.argoproj.io/sync-wave" } else { "helm.sh/hook-weight" };
    object.annotation(key).and_then(|weight| weight.trim().parse().ok()).unwrap_or(0)
}

/// The order within one event: by weight, and within a weight the tasks last, one at a time and by name. Helm goes by
/// name alone, and relies on a Job's retries until its account is there.
pub fn rank(object: &Object) -> (i64, Option<&str>) {
    (weight(object), is_task(object).then_some(&object.id.name))
}

/// Whether `hook-delete-policy` lists `hook-succeeded` or `hook-failed`, as `succeeded` says.
pub fn is_deleted_after(object: &Object, succeeded: bool) -> bool {
    let key = format!("{}-delete-policy", if is_argos(object.value()) { ARGO } else { HELM });
    let wanted = if succeeded { ["hook-succeeded", "hooksucceeded"] } else { ["hook-failed", "hookfailed"] };
    is_hook(object) && listed(object.value(), &key).any(|policy| wanted.contains(&policy.as_str()))
}

/// The hook under a name of its own, to run in this phase of these actions.
pub fn copy_for(object: &Object, phase: Phase, actions: &[ReleaseAction]) -> Object {
    // A Job's name goes into a label, which takes 63 characters.
    let stem = String::from_iter(object.id.name.chars().take(58));
    let name = format!("{}-{}", stem.trim_end_matches(['-', '.']), if phase == Phase::Pre { "pre" } else { "post" });
    let events = Vec::from_iter(actions.iter().map(|action| action.event(phase))).join(",");
    let mut copy = object.clone();
    copy.edit(|value| {
        value.set(&["metadata", "name"], name.as_str().into());
        value.set(&["metadata", "annotations", COPY], events.into());
    });
    copy.id.name = name;
    copy
}

/// A copy counts in no bundle's hash, since its original does.
pub fn is_copy(object: &Object) -> bool {
    object.annotation(COPY).is_some()
}

/// A hook may have only a `generateName`. It needs a name by which it can be found again.
pub(super) fn give_name(value: &mut Value) {
    let stem = value["metadata"]["generateName"].text().trim_end_matches(['-', '.']).to_owned();
    if value["metadata"]["name"].is_null() && !stem.is_empty() && is_hook_value(value) {
        value.remove_at("/metadata/generateName");
        value.set(&["metadata", "name"], stem.into());
    }
}
