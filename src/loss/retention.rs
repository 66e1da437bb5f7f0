//! Whether an object that has left the stack stays all the same, and what would go with it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use super::data;
use super::owners::DataOwners;
use super::permit::Permit;
use crate::api::{ApiError, ApiResult};
use crate::diagnostic::count;
use crate::inventory;
use crate::manifest::{Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Snapshot};

/// What a run is asked to remove.
#[derive(Clone, Default)]
pub struct Scope {
    /// Entries of the inventory.
    pub leaving: Vec<Id>,
    /// What the stack still holds.
    pub staying: HashSet<Id>,
    pub delete_data: bool,
}

#[derive(Clone)]
pub enum Retention {
    /// `takes` is what goes with it.
    Delete {
        permit: Permit,
        takes: Vec<Permit>,
    },
    Keep(Kept),
}

/// Why an object stays.
#[derive(Clone)]
pub enum Kept {
    Marked,
    /// Says why it is data.
    Data(String),
    /// What it holds cannot be listed.
    Unlisted(ApiError),
    /// It would take along an object that must stay. Says why that must.
    Takes(Id, &'static str),
}

impl fmt::Display for Kept {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Marked => write!(out, "it is marked helm.sh/resource-policy: keep"),
            Self::Data(reason) => write!(out, "{reason}; --delete-data deletes it"),
            Self::Unlisted(error) => write!(out, "what it holds cannot be listed: {}", error.message),
            Self::Takes(id, reason) => write!(out, "it would take {id} with it, which {reason}"),
        }
    }
}

/// One for each of `leaving`. `kept` are objects that an earlier judgement has kept.
pub fn retention(
    snapshot: &Snapshot,
    scope: &Scope,
    leaving: &[&LiveObject],
    mut kept: HashSet<Id>,
) -> Asking<Vec<Retention>> {
    let contents = snapshot::all(leaving.iter().map(|LiveObject { id, .. }| {
        // A Namespace takes a request for each kind, so it is counted only when it is to go.
        let is_counted = id.is_crd() || (id.is_namespace() && scope.delete_data);
        if is_counted { data::contents(snapshot, id) } else { Ok(Ok(Vec::new())) }
    }));
    let (owners, contents) =
        snapshot::both(DataOwners::find(snapshot, leaving.iter().map(|object| &object.id)), contents)?;
    let judge = Judge { snapshot, scope, owners, children: children(snapshot, scope, leaving) };
    let mut judged =
        Vec::from_iter(leaving.iter().zip(contents).map(|(object, inside)| judge.retention(object, inside)));
    // What is kept keeps whatever would take it along, which may in turn keep more.
    loop {
        let staying = leaving.iter().zip(&judged).filter(|(_, one)| matches!(one, Retention::Keep(_)));
        kept.extend(staying.map(|(object, _)| object.id.clone()));
        let takes_kept = |(position, one): (usize, &Retention)| {
            let Retention::Delete { takes, .. } = one else { return None };
            Some((position, takes.iter().map(|permit| &permit.object().id).find(|id| kept.contains(id))?.clone()))
        };
        let Some((position, id)) = judged.iter().enumerate().find_map(takes_kept) else { return Ok(judged) };
        judged[position] = Retention::Keep(Kept::Takes(id, "is kept"));
    }
}

/// The stack's own objects by the uids of their owners. An operator may have made itself the owner of one.
fn children(snapshot: &Snapshot, scope: &Scope, leaving: &[&LiveObject]) -> HashMap<String, Vec<LiveObject>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    let members = snapshot.stored.inventory.objects.keys().chain(&scope.staying).filter(|_| !leaving.is_empty());
    for child in BTreeSet::from_iter(members).into_iter().filter_map(|id| snapshot.seen(id)) {
        for owner in child.live["metadata"]["ownerReferences"].items() {
            children.entry(owner["uid"].text().to_owned()).or_default().push(child.clone());
        }
    }
    children
}

struct Judge<'a> {
    snapshot: &'a Snapshot,
    scope: &'a Scope,
    owners: DataOwners,
    children: HashMap<String, Vec<LiveObject>>,
}

impl Judge<'_> {
    fn retention(&self, object: &LiveObject, contents: ApiResult<Vec<LiveObject>>) -> Retention {
        let takes = self.taken_along(object, contents.as_deref().unwrap_or_default());
        let kept = match (self.reason(object).filter(|_| !self.scope.delete_data), contents) {
            _ if data::is_marked_keep(&object.live) => Some(Kept::Marked),
            (Some(_), Ok(all)) if object.id.is_crd() => {
                Some(Kept::Data(format!("it has {}", count(all.len(), "object"))))
            }
            (Some(reason), _) => Some(Kept::Data(reason)),
            (None, Err(error)) => Some(Kept::Unlisted(error)),
            (None, Ok(_)) => {
                takes.iter().find_map(|taken| Some(Kept::Takes(taken.id.clone(), self.protection(taken)?)))
            }
        };
        let delete = || Retention::Delete {
            permit: Permit::new(object.clone()),
            takes: takes.into_iter().map(Permit::new).collect(),
        };
        kept.map_or_else(delete, Retention::Keep)
    }

    /// Why it is data, if it is.
    fn reason(&self, object: &LiveObject) -> Option<String> {
        let is_key = self.snapshot.stored.inventory.objects.get(&object.id).is_some_and(|entry| entry.generated)
            && self.owners.may_have_claims_in(&object.id.namespace);
        let key = || is_key.then(|| "it holds generated values, which the claims beside it may need".into());
        self.owners.reason(object).or_else(key)
    }

    /// Its contents, and what the garbage collector would delete with it or with them.
    fn taken_along(&self, object: &LiveObject, contents: &[LiveObject]) -> Vec<LiveObject> {
        let owned = std::iter::once(object).chain(contents).flat_map(|owner| {
            self.owners.owned_by(owner).iter().chain(self.children.get(owner.uid()).into_iter().flatten())
        });
        let mut seen = HashSet::new();
        contents.iter().chain(owned).filter(|taken| seen.insert(&taken.id)).cloned().collect()
    }

    /// Why not even `--delete-data` may take this along.
    fn protection(&self, taken: &LiveObject) -> Option<&'static str> {
        if self.scope.staying.contains(&taken.id) {
            Some("is still in the stack")
        } else if data::is_marked_keep(&taken.live) {
            Some("is marked helm.sh/resource-policy: keep")
        } else {
            let is_foreign = !["", &self.snapshot.stored.location.set_id()].contains(&inventory::set_of(&taken.live));
            is_foreign.then_some("belongs to another stack")
        }
    }
}
