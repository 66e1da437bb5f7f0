//! The one judgement that every deletion passes: for the plan, and again on a fresh read just before its request.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::dependents::Dependents;
use super::overwrite::Successor;
use super::refusal::Refusal;
use super::scope::Scope;
use super::users::Users;
use super::{data, owners};
use crate::api::ApiError;
use crate::diagnostic::{abridge, count};
use crate::inventory::{self, BACKUP_OF, InventoryRef, Sighting};
use crate::manifest::hook;
use crate::manifest::{Id, Json, selector};
use crate::readiness::rollout;
use crate::snapshot::{self, Asking, LiveObject, Snapshot};
use crate::ssa::tracking;

/// Allows the deletion of one object, for as long as it has the uid and the resourceVersion that were judged.
pub struct Permit {
    object: LiveObject,
    propagation: Propagation,
    takes: Vec<LiveObject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Propagation {
    Background,
    /// What it owns stays.
    Orphan,
}

impl Permit {
    pub fn object(&self) -> &LiveObject {
        &self.object
    }

    pub fn propagation(&self) -> Propagation {
        self.propagation
    }

    /// What goes with it.
    pub fn takes(&self) -> &[LiveObject] {
        &self.takes
    }

    /// For something that a run created and that never came to work. Only a webhook configuration or an APIService is
    /// taken out again: it holds nothing, and would get in the cluster's way.
    pub fn to_withdraw(object: &LiveObject) -> Option<Self> {
        (object.id.is_webhook_configuration() || object.id.is_api_service())
            .then(|| Self::alone(object, Propagation::Background))
    }

    /// For a pod that keeps its StatefulSet from rolling out a newer template. The set makes it again, with its claims.
    pub fn to_unblock(pod: &LiveObject, set: &Value) -> Option<Self> {
        (pod.id.is("", "Pod") && rollout::holds_up(set, &pod.live) && data::keep_mark(&pod.live).is_none())
            .then(|| Self::alone(pod, Propagation::Background))
    }

    /// For the copy of generated values that a replacement made, once the successor holds them.
    pub fn to_discard(backup: &LiveObject, location: &InventoryRef) -> Option<Self> {
        let is_ours = backup.id.is_secret() && backup.live["metadata"]["labels"][BACKUP_OF] == location.set_id();
        is_ours.then(|| Self::alone(backup, Propagation::Background))
    }

    /// For Helm's record of a release, once `copy` holds the same.
    pub fn to_retire(record: &LiveObject, copy: &Value) -> Option<Self> {
        let is_copied = record.live["data"] == copy["data"] && copy["metadata"]["uid"] != record.uid();
        (record.id.is_secret() && is_copied).then(|| Self::alone(record, Propagation::Background))
    }

    fn alone(object: &LiveObject, propagation: Propagation) -> Self {
        Self { object: object.clone(), propagation, takes: Vec::new() }
    }
}

/// What is known of the surroundings of some objects. It can judge a newer read of any of them.
pub struct Gate {
    dependents: Dependents,
    users: Users,
    /// The objects whose surroundings were read.
    judged: HashSet<Id>,
}

type Verdict = Result<Permit, Refusal>;

impl Gate {
    pub fn around(snapshot: &Snapshot, scope: &Scope, objects: &[&LiveObject]) -> Asking<Self> {
        // What stays whatever its surroundings are is not worth their lists, which a kept object would cost on every run.
        let open =
            Vec::from_iter(objects.iter().copied().filter(|object| own_refusal(snapshot, scope, object).is_none()));
        let ids = Vec::from_iter(open.iter().map(|object| &object.id));
        let (dependents, users) =
            snapshot::both(Dependents::of(snapshot, scope, &ids), Users::of(snapshot, scope, &open))?;
        Ok(Self { dependents, users, judged: HashSet::from_iter(ids.into_iter().cloned()) })
    }

    /// For an object that has left the stack, and for a hook that has done its work.
    pub fn prune(&self, snapshot: &Snapshot, scope: &Scope, object: &LiveObject) -> Asking<Verdict> {
        Ok(match own_refusal(snapshot, scope, object) {
            Some(Refusal::Data(reason)) => Err(beyond_data(snapshot, scope, &object.id, reason)?),
            Some(refusal) => Err(refusal),
            None if !self.judged.contains(&object.id) => {
                Err(Refusal::Unseen(ApiError::other("it changed while it was judged")))
            }
            None => cascade(snapshot, scope, &self.dependents, object)?
                .and_then(|permit| self.users.refusal(&object.id).map_or(Ok(permit), Err)),
        })
    }

    /// For an object that is deleted so that it can be made again.
    pub fn replace(snapshot: &Snapshot, scope: &Scope, old: &LiveObject, successor: &Successor<'_>) -> Asking<Verdict> {
        let LiveObject { id, live, .. } = old;
        if id.is("apps", "StatefulSet") && takes_over_pods(live, successor.value) {
            let is_marked = data::keep_mark(live).map(Refusal::Marked);
            return Ok(is_marked.map_or_else(|| Ok(Permit::alone(old, Propagation::Orphan)), Err));
        }
        let reason = match id {
            _ if id.is_secret() && successor.lost_keys(live, snapshot.stored.inventory.objects.get(id)).is_empty() => {
                None
            }
            _ if id.is_custom() && !data::is_harmless(id) => Some("its operator may delete what it stands for".into()),
            _ => data::reason(old, &snapshot.stored.inventory),
        };
        if let Some(refusal) = refusal_for(scope, old, reason) {
            return Ok(Err(refusal));
        }
        // A claim is not deleted while a pod uses it, and that pod's workload would wait for the new claim.
        let claims = Vec::from_iter(id.is("", "PersistentVolumeClaim").then_some(old));
        let now = Scope { delete_data: scope.delete_data, staying: scope.staying.clone(), ..Scope::default() };
        let (dependents, users) =
            snapshot::both(Dependents::of(snapshot, &now, &[id]), Users::of(snapshot, &now, &claims))?;
        let in_use = users.refusal(id).filter(|refusal| !matches!(refusal, Refusal::UsedWhileEnding(_)));
        Ok(cascade(snapshot, &now, &dependents, old)?.and_then(|permit| in_use.map_or(Ok(permit), Err)))
    }
}

/// For data: the reason that would keep it even with `--delete-data`, as far as that is cheap to know.
fn beyond_data(snapshot: &Snapshot, scope: &Scope, id: &Id, reason: String) -> Asking<Refusal> {
    if id.is_namespace()
        && let Some(inside) = scope.staying.iter().filter(|other| other.namespace == id.name).min()
    {
        return Ok(Refusal::Takes(inside.clone(), "is still in the stack".into()));
    }
    let Some(Ok(contents)) = id.is_crd().then(|| data::contents(snapshot, id)).transpose()? else {
        return Ok(Refusal::Data(reason));
    };
    let with_flag = Scope { staying: scope.staying.clone(), ..Scope::default() };
    let held =
        contents.iter().find_map(|one| Some(Refusal::Takes(one.id.clone(), protection(snapshot, &with_flag, one)?)));
    Ok(held.unwrap_or_else(|| Refusal::Data(format!("it has {}", count(contents.len(), "object")))))
}

fn own_refusal(snapshot: &Snapshot, scope: &Scope, object: &LiveObject) -> Option<Refusal> {
    let (LiveObject { id, live, .. }, inventory) = (object, &snapshot.stored.inventory);
    // Helm never prunes a hook, so a chart may render one only while it is missing, or only for an install.
    let is_left_hook = scope.leaving.contains(id)
        && hook::is_hook_value(live)
        && !(id.is_job() || id.is("", "Pod"))
        && inventory.objects.get(id).is_some_and(|entry| scope.charts.contains(&entry.bundle));
    let is_older =
        scope.is_rollback && scope.leaving.contains(id) && inventory.objects.get(id).is_some_and(|entry| entry.adopted);
    let reason = || data::reason(object, inventory).or(is_older.then(|| "it was there before it was adopted".into()));
    (is_left_hook.then_some(Refusal::Marked("as a hook, and its chart stays")))
        .or_else(|| tracking::other_tool(live).filter(|_| scope.leaving.contains(id)).map(Refusal::TakenOver))
        .or_else(|| refusal_for(scope, object, reason()))
}

fn refusal_for(scope: &Scope, object: &LiveObject, reason: Option<String>) -> Option<Refusal> {
    data::keep_mark(&object.live).map(Refusal::Marked).or(reason.filter(|_| !scope.delete_data).map(Refusal::Data))
}

/// Judges what would go with an object: its contents, and what it or they own.
fn cascade(snapshot: &Snapshot, scope: &Scope, dependents: &Dependents, object: &LiveObject) -> Asking<Verdict> {
    let contents = if object.id.is_crd() || object.id.is_namespace() {
        data::contents(snapshot, &object.id)?
    } else {
        Ok(Vec::new())
    };
    let contents = match (contents, dependents.unseen(&object.id)) {
        (Ok(contents), None) => contents,
        (Err(error), _) => return Ok(Err(Refusal::Unseen(error))),
        (_, Some(error)) => return Ok(Err(Refusal::Unseen(error.clone()))),
    };
    let owned = std::iter::once(object).chain(&contents).flat_map(|owner| dependents.owned_by(owner));
    let mut seen = HashSet::from([&object.id]);
    let takes = Vec::from_iter(contents.iter().chain(owned).filter(|taken| seen.insert(&taken.id)).cloned());
    let inventory = &snapshot.stored.inventory;
    let is_data = |taken: &&LiveObject| {
        data::reason(taken, inventory).is_some() && (data::is_data(&taken.id) || !data::is_harmless(&object.id))
    };
    let owned_data = Vec::from_iter(takes.iter().filter(is_data).map(|taken| &taken.id));
    let refusal = match takes.iter().find_map(|taken| Some((taken, protection(snapshot, scope, taken)?))) {
        Some((taken, reason)) => Some(Refusal::Takes(taken.id.clone(), reason)),
        None if scope.delete_data || owned_data.is_empty() => None,
        None => Some(Refusal::Data(format!("it owns {}", abridge(owned_data, 3)))),
    };
    Ok(refusal.map_or_else(|| Ok(Permit { takes, ..Permit::alone(object, Propagation::Background) }), Err))
}

/// Why not even `--delete-data` may take this along. What has an owner may only have a copy of that one's marks.
fn protection(snapshot: &Snapshot, scope: &Scope, taken: &LiveObject) -> Option<String> {
    if let Some(mark) = data::keep_mark(&taken.live) {
        Some(format!("is marked {mark}"))
    } else if scope.staying.contains(&taken.id) {
        Some("is still in the stack".into())
    } else if let Some(tool) = tracking::other_tool(&taken.live).filter(|_| !owners::has_owner(&taken.live)) {
        Some(format!("{tool} manages"))
    } else if scope.kept.contains(&taken.id) {
        Some("is kept".into())
    } else if let Some(other) = Sighting::of(&taken.live).filter(|other| other.location != snapshot.stored.location) {
        Some(format!("is the inventory of the stack {}", other.location.name))
    } else {
        let is_foreign = !["", &snapshot.stored.location.set_id()].contains(&inventory::set_of(&taken.live));
        is_foreign.then(|| "belongs to another stack".into())
    }
}

/// Whether the successor of a StatefulSet can take over the pods of the old one as they run. It must select them, and
/// must not want a volume that they lack.
fn takes_over_pods(old: &Value, successor: &Value) -> bool {
    let claims = |set: &Value| {
        HashSet::<_>::from_iter(
            set["spec"]["volumeClaimTemplates"].items().iter().map(|claim| claim["metadata"]["name"].to_string()),
        )
    };
    selector::matches(&successor["spec"]["selector"], &old["spec"]["template"]["metadata"]["labels"])
        && claims(successor).is_subset(&claims(old))
}
