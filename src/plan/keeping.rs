//! Whether an object that has left the stack stays all the same, and what would go with it.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::future::join_all;
use serde_json::Value;

use super::data::{self, Held, Holders};
use super::removal::{Removal, Scope};
use super::step::Action;
use super::survey::Survey;
use crate::api::ApiResult;
use crate::cluster::Cluster;
use crate::diagnostic::{abridge, count};
use crate::inventory::{self, StoredInventory};
use crate::manifest::{Id, Json};

/// Turns `Delete` into `Keep` where that is due. Returns how many stay only because what they hold cannot be listed.
pub async fn settle(
    cluster: &Cluster,
    stored: &StoredInventory,
    survey: &Survey,
    scope: &Scope,
    list: &mut [Removal],
) -> usize {
    let ids: Vec<&Id> = list.iter().map(|removal| &removal.object.id).collect();
    let holders: Holders = Holders::find(cluster, &ids).await;
    let judge = Judge { cluster, stored, scope, holders, children: children(cluster, survey) };
    let unlisted: Vec<bool> = join_all(
        list.iter_mut().filter(|removal| removal.action == Action::Delete).map(|removal| judge.settle(removal)),
    )
    .await;
    while keep_one_that_takes_what_is_kept(list) {}
    unlisted.into_iter().filter(|is_unlisted| *is_unlisted).count()
}

/// The stack's own objects by the uids of their owners. An operator may have made itself the owner of one.
fn children(cluster: &Cluster, survey: &Survey) -> HashMap<String, Vec<Held>> {
    let mut children: HashMap<String, Vec<Held>> = HashMap::new();
    for (id, live) in survey.present() {
        for owner in live["metadata"]["ownerReferences"].items() {
            let held = |resource| Held { id: id.clone(), resource, live: live.clone() };
            let child: Option<Held> = cluster.apis().preferred(&id.group_kind()).cloned().map(held);
            children.entry(owner["uid"].text().into()).or_default().extend(child);
        }
    }
    children.values_mut().for_each(|all| all.sort_by(|one, other| one.id.cmp(&other.id)));
    children
}

fn keep_one_that_takes_what_is_kept(list: &mut [Removal]) -> bool {
    let kept: HashSet<Id> =
        list.iter().filter(|removal| removal.action == Action::Keep).map(|removal| removal.object.id.clone()).collect();
    for removal in list {
        if let Some(held) = removal.takes.iter().find(|held| kept.contains(&held.id)) {
            removal.keep(format!("it would take {} with it, which is kept", held.id));
            return true;
        }
    }
    false
}

struct Judge<'a> {
    cluster: &'a Cluster,
    stored: &'a StoredInventory,
    scope: &'a Scope,
    holders: Holders,
    children: HashMap<String, Vec<Held>>,
}

impl Judge<'_> {
    /// True if it stays only because what it holds cannot be listed.
    async fn settle(&self, removal: &mut Removal) -> bool {
        let Held { id, live, .. } = &removal.object;
        let delete_data: bool = self.scope.delete_data;
        // A Namespace takes a request for each kind, so it is counted only when it is to go.
        let is_counted: bool = id.is_crd() || (id.is_namespace() && delete_data);
        let contents: ApiResult<Vec<Held>> =
            if is_counted { data::contents(self.cluster, id).await } else { Ok(Vec::new()) };
        let takes: Vec<Held> = self.taken_along(live, contents.as_deref().unwrap_or_default());
        let is_unlisted: bool = delete_data && contents.is_err() && !data::is_marked_keep(live);
        let kept_because: Option<String> = match (self.reason(id, live), contents) {
            _ if data::is_marked_keep(live) => Some("it is marked helm.sh/resource-policy: keep".into()),
            (Some(_), Ok(all)) if !delete_data && id.is_crd() => {
                Some(format!("it has {}; --delete-data deletes it", count(all.len(), "object")))
            }
            (Some(reason), _) if !delete_data => Some(format!("{reason}; --delete-data deletes it")),
            (_, Err(error)) => Some(format!("what it holds cannot be listed: {}", error.message)),
            (_, Ok(_)) => takes.iter().find_map(|held| self.protection(held)),
        };
        if let Some(reason) = kept_because {
            removal.keep(reason);
        } else if !takes.is_empty() {
            removal.notes.push(tally(&takes));
            removal.takes = takes;
        }
        is_unlisted
    }

    /// Why it is data, if it is.
    fn reason(&self, id: &Id, live: &Value) -> Option<String> {
        let is_key: bool = self.stored.inventory.objects.get(id).is_some_and(|entry| entry.generated)
            && self.holders.may_have_claims_in(&id.namespace);
        let key = || is_key.then(|| "it holds generated values, which the claims beside it may need".into());
        self.holders.reason(id, live).or_else(key)
    }

    /// Its contents, and what the garbage collector would delete with it or with them.
    fn taken_along(&self, live: &Value, contents: &[Held]) -> Vec<Held> {
        let owned = std::iter::once(live).chain(contents.iter().map(|held| &held.live)).flat_map(|owner| {
            let children = self.children.get(owner["metadata"]["uid"].text()).into_iter().flatten();
            self.holders.owned_by(owner).iter().chain(children)
        });
        let mut seen: HashSet<&Id> = HashSet::new();
        contents.iter().chain(owned).filter(|held| seen.insert(&held.id)).cloned().collect()
    }

    /// Why not even `--delete-data` may take this along.
    fn protection(&self, held: &Held) -> Option<String> {
        let reason: &str = if self.scope.staying.contains(&held.id) {
            "is still in the stack"
        } else if data::is_marked_keep(&held.live) {
            "is marked helm.sh/resource-policy: keep"
        } else if !["", &self.stored.location.set_id()].contains(&inventory::set_of(&held.live)) {
            "belongs to another stack"
        } else {
            return None;
        };
        Some(format!("it would take {} with it, which {reason}", held.id))
    }
}

fn tally(takes: &[Held]) -> String {
    let mut kinds: BTreeMap<&str, usize> = BTreeMap::new();
    takes.iter().for_each(|held| *kinds.entry(&held.id.kind).or_default() += 1);
    let mut kinds: Vec<(&str, usize)> = kinds.into_iter().collect();
    kinds.sort_by_key(|(kind, _)| !kind.starts_with("PersistentVolume"));
    let listed: String = abridge(kinds.iter().map(|(kind, number)| format!("{number} {kind}")), 6);
    format!("it takes {} with it: {listed}", count(takes.len(), "object"))
}
