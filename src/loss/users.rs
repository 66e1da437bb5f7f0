//! The unfinished pods that need a claim, a ConfigMap, a Secret, an account or its permissions.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::owners::Owners;
use super::refusal::Refusal;
use super::scope::Scope;
use crate::api::{ApiResult, Projection, Selector};
use crate::manifest::builtin::RBAC;
use crate::manifest::pod::{self, Pod};
use crate::manifest::{GroupKind, Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};

#[derive(Clone)]
struct User {
    pod: Id,
    is_ending: bool,
}

#[derive(Default)]
pub struct Users {
    /// For each object that may be in use: its users, or why they are not known.
    by_object: HashMap<Id, ApiResult<Vec<User>>>,
}

type Binding<'a> = (&'a Id, Observed<&'a Arc<Value>>);

const NAMED_BY_PODS: [&str; 4] = ["PersistentVolumeClaim", "ConfigMap", "Secret", "ServiceAccount"];

impl Users {
    /// The pods of `objects` count as ending.
    pub fn of(snapshot: &Snapshot, scope: &Scope, objects: &[&LiveObject]) -> Asking<Self> {
        let bindings = bindings(snapshot, scope, objects)?;
        let named = Vec::from_iter(objects.iter().map(|object| (&object.id, named_as(&object.id, &bindings))));
        let namespaces =
            BTreeSet::from_iter(named.iter().flat_map(|(_, ids)| ids.iter().flatten()).map(|id| id.namespace.as_str()));
        let deleted = HashSet::from_iter(objects.iter().map(|object| object.uid()));
        let found = snapshot::all(namespaces.iter().map(|namespace| users_in(snapshot, scope, namespace, &deleted)))?;
        let by_namespace = HashMap::<_, _>::from_iter(namespaces.into_iter().zip(found));
        let users_of = |id: &Id, names: &Id| {
            let users =
                by_namespace[names.namespace.as_str()].as_ref().map_err(Clone::clone)?.get(names).into_iter().flatten();
            // A permission that is taken from an account which stays is meant to go.
            Ok(Vec::from_iter(
                users.filter(|user| user.is_ending || id == names || scope.leaving.contains(names)).cloned(),
            ))
        };
        let by_object = named.iter().map(|(id, names)| {
            let users = names
                .clone()
                .and_then(|names| names.iter().map(|one| users_of(id, one)).collect::<ApiResult<Vec<_>>>());
            (Id::clone(id), users.map(|users| users.concat()))
        });
        Ok(Self { by_object: by_object.collect() })
    }

    pub fn refusal(&self, id: &Id) -> Option<Refusal> {
        let users = match self.by_object.get(id)? {
            Ok(users) => users,
            Err(error) => return Some(Refusal::Unseen(error.clone())),
        };
        let pods = |is_ending: bool| {
            let pods = BTreeSet::from_iter(
                users.iter().filter(|user| user.is_ending == is_ending).map(|user| user.pod.clone()),
            );
            (!pods.is_empty()).then(|| Vec::from_iter(pods))
        };
        pods(false).map(Refusal::InUse).or_else(|| pods(true).map(Refusal::UsedWhileEnding))
    }
}

/// The bindings that leave, if a role or a binding is among `objects`.
fn bindings<'a>(snapshot: &'a Snapshot, scope: &'a Scope, objects: &[&LiveObject]) -> Asking<Vec<Binding<'a>>> {
    let has_role = objects.iter().any(|object| object.id.group == RBAC && object.id.kind.ends_with("Role"));
    let judged = HashSet::<_>::from_iter(objects.iter().map(|object| &object.id));
    let wanted = scope
        .leaving
        .iter()
        .filter(|id| id.group == RBAC && id.kind.ends_with("Binding") && (has_role || judged.contains(id)));
    snapshot::all(wanted.map(|id| Ok((id, snapshot.object(id, "", Projection::Full)?))))
}

/// What a pod would name if it needed this object: the object itself, or an account that it gives permissions to.
fn named_as(id: &Id, bindings: &[Binding<'_>]) -> ApiResult<Vec<Id>> {
    if id.group != RBAC {
        return Ok(Vec::from_iter(NAMED_BY_PODS.iter().any(|kind| id.is("", kind)).then(|| id.clone())));
    }
    let may_grant = |binding: &Id| {
        binding == id || (id.kind.ends_with("Role") && ["", &binding.namespace].contains(&&*id.namespace))
    };
    let mut accounts = Vec::new();
    for (binding, found) in bindings.iter().filter(|(binding, _)| may_grant(binding)) {
        match found {
            Observed::Present(live)
                if *binding == id || (live["roleRef"]["kind"] == id.kind && live["roleRef"]["name"] == id.name) =>
            {
                let subjects = live["subjects"].items().iter().filter(|subject| subject["kind"] == "ServiceAccount");
                let account = |one: &Value| {
                    Id::core("ServiceAccount", one["namespace"].text_or(&binding.namespace), one["name"].text())
                };
                accounts.extend(subjects.map(account).filter(|account| !account.namespace.is_empty()));
            }
            Observed::Unknown(error) => return Err(error.clone()),
            _ => {}
        }
    }
    Ok(accounts)
}

/// The unfinished pods of a namespace, by what they name.
fn users_in(
    snapshot: &Snapshot,
    scope: &Scope,
    namespace: &str,
    deleted: &HashSet<&str>,
) -> Asking<ApiResult<HashMap<Id, Vec<User>>>> {
    let pods = match snapshot.list(&pod::resource(), Selector::within(namespace), Projection::Full)? {
        Ok(pods) => pods.iter().filter(|pod| !matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")),
        Err(error) => return Ok(Err(error)),
    };
    // A pod whose owners cannot be read counts as staying.
    let owners = Owners::of(snapshot, namespace, pods.clone().map(Arc::as_ref))?;
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for live in pods {
        let uids = Vec::from_iter(owners.uids_above(live).chain([live["metadata"]["uid"].text()]));
        let is_ending = snapshot::is_terminating(live)
            || owners.is_being_collected(live)
            || uids.iter().any(|uid| deleted.contains(uid));
        let ends_later =
            scope.changing_namespaces.contains(namespace) || uids.iter().any(|uid| scope.deleted_later.contains(*uid));
        let user = User { pod: Id::of(&GroupKind::new("", "Pod"), live), is_ending };
        for reference in
            Pod::of_value(&user.pod, live).filter(|_| is_ending || !ends_later).map(Pod::references).unwrap_or_default()
        {
            by_name.entry(reference.id).or_default().push(user.clone());
        }
    }
    Ok(Ok(by_name))
}
