//! An object on its way to an engine.

use serde_json::Value;

use crate::loss;
use crate::manifest::{Index, Json, Object, hook};
use crate::stack::Stack;

const HOOK_ANNOTATIONS: [&str; 7] = [
    "helm.sh/hook",
    "helm.sh/hook-weight",
    "helm.sh/hook-delete-policy",
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/hook-delete-policy",
    "argocd.argoproj.io/sync-wave",
    hook::COPY,
];

pub struct Item<'a> {
    pub index: Index,
    pub object: &'a Object,
    pub value: Value,
    pub wave: i32,
    /// The engine must never delete it.
    pub is_kept: bool,
}

/// Where the engine finds the folder.
pub struct Location {
    /// None if it is not known.
    pub repository: Option<String>,
    /// Whether `repository` was named by the user, and not found by git.
    pub is_named: bool,
    /// A branch. None for the repository's own default.
    pub branch: Option<String>,
    /// From the root of the repository.
    pub path: String,
}

impl Location {
    pub fn path_of(&self, folder: &str) -> String {
        [self.path.as_str(), folder].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
    }
}

/// Whether it may hold data. No finalizer or owned claim can be seen without a cluster, so a custom resource may.
pub fn is_kept(object: &Object) -> bool {
    let deletes_claims = object.spec()["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    loss::is_data(&object.id)
        || loss::keep_mark(object.value()).is_some()
        || deletes_claims
        || (object.id.is_custom() && !loss::is_harmless(&object.id))
}

impl Item<'_> {
    pub fn annotate(&mut self, key: &str, value: impl Into<Value>) {
        self.value.set(&["metadata", "annotations", key], value.into());
    }

    /// Its wave now says when it runs. An engine would make a Job again that has deleted itself.
    pub fn make_ordinary(&mut self) {
        if let Some(annotations) = self.value.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.retain(|key, _| !HOOK_ANNOTATIONS.contains(&key.as_str()));
            if annotations.is_empty() {
                self.value.remove_at("/metadata/annotations");
            }
        }
        if self.object.id.is_job() {
            self.value.remove_at("/spec/ttlSecondsAfterFinished");
        }
    }

    /// Whether it is a Job or a Pod that is meant for a first install alone.
    pub fn runs_once(&self) -> bool {
        hook::is_task(self.object) && !hook::is_applied_by(self.object, hook::ReleaseAction::Upgrade)
    }

    pub fn is_autoscaled(&self, stack: &Stack) -> bool {
        stack.objects.scale_targets().any(|(_, target)| target == self.object.id)
    }
}
