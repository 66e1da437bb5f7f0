//! The live state of a stack's objects in few requests: a list for each kind, of metadata where that is enough.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::autoscaling::Autoscalers;
use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding};
use crate::manifest::builtin::ADMISSION;
use crate::manifest::{GroupKind, Id, Index};
use crate::readiness;
use crate::snapshot::{self, Access, Asking, Observed, Snapshot, is_terminating};
use crate::ssa::appended;
use crate::stack::{ReadyWhen, Rendered, Stack};

/// Whole objects where readiness, a Secret's values or a platform's additions must be judged. A CRD is too large, and discovery tells as much.
pub fn projection_of(id: &Id, rule: Option<&ReadyWhen>) -> Projection {
    let is_judged = id.is_job() || id.is("", "Pod") || (readiness::awaits(id, rule).is_watched() && !id.is_crd());
    if id.is_secret() || is_judged || appended::is_possible(id) { Projection::Full } else { Projection::Metadata }
}

/// Asks for the lists that bring the inventory's members, the Namespaces and the autoscalers. Whatever they do not
/// bring is read later, by name.
pub fn list_members(snapshot: &Snapshot) -> Asking<()> {
    let mut kinds = BTreeMap::new();
    for (id, entry) in snapshot.stored.inventory.objects.iter().filter(|(id, _)| !id.is_namespace()) {
        let projection = kinds.entry(id.group_kind()).or_insert(Projection::Metadata);
        if projection_of(id, entry.ready.as_ref()) == Projection::Full {
            *projection = Projection::Full;
        }
    }
    let labelled = Selector::default().labelled(snapshot.stored.location.selector());
    let members = kinds.iter().map(|(kind, projection)| snapshot.list_kind(kind, labelled.clone(), *projection));
    let namespaces = snapshot.list_kind(&GroupKind::new("", "Namespace"), Selector::default(), Projection::Metadata);
    snapshot::both(snapshot::all(members.chain([namespaces])), Autoscalers::read(snapshot, std::iter::empty()))
        .map(drop)
}

/// The bundles' Namespaces that the user may neither read nor create.
pub fn out_of_reach(rendered: &Rendered, snapshot: &Snapshot) -> Asking<Vec<Id>> {
    let names = BTreeSet::from_iter(rendered.bundles.iter().filter_map(|(bundle, _)| bundle.namespace.as_deref()));
    let judge = |id: Id| {
        let found = snapshot.object(&id, "", Projection::Metadata)?;
        let (plural, any) = ("namespaces".into(), String::new);
        let create = Access { verb: "create", group: any(), plural, namespace: any(), name: any() };
        let is_closed =
            matches!(found, Observed::Unknown(error) if error.is(403)) && snapshot.may(create)? == Ok(false);
        Ok(is_closed.then_some(id))
    };
    Ok(snapshot::all(names.into_iter().map(Id::namespace).map(judge))?.into_iter().flatten().collect())
}

/// Each object of the stack as the cluster has it.
pub fn find(stack: &Stack, snapshot: &Snapshot) -> Asking<Vec<Observed<Arc<Value>>>> {
    snapshot::all(stack.objects.iter().map(|(index, object)| {
        let projection = if object.generated.is_empty() {
            projection_of(&object.id, stack.ready_when(index))
        } else {
            Projection::Full
        };
        Ok(snapshot.object(&object.id, &object.version, projection)?.map(Arc::clone))
    }))
}

/// The live webhook configurations, and the live versions of the `changed` admission policies. They only refine the
/// order, so those that cannot be read are left out.
pub fn guards(stack: &Stack, snapshot: &Snapshot, changed: &[Index]) -> Asking<Vec<(Id, Arc<Value>)>> {
    let is_policy = |id: &&Id| id.group == ADMISSION && id.kind.ends_with("Policy");
    let policies = changed.iter().map(|index| &stack.objects[*index].id).filter(is_policy).map(Id::group_kind);
    let webhooks =
        ["Mutating", "Validating"].map(|kind| GroupKind::new(ADMISSION, &format!("{kind}WebhookConfiguration")));
    let kinds = BTreeSet::from_iter(policies.chain(webhooks.into_iter().filter(|_| !changed.is_empty())));
    let list = |kind: &GroupKind| {
        let listed = snapshot.list_kind(kind, Selector::default(), Projection::Full)?.unwrap_or_default();
        Ok(Vec::from_iter(listed.iter().map(|live| (Id::of(kind, live), live.clone()))))
    };
    Ok(snapshot::all(kinds.iter().map(list))?.concat())
}

/// Whether an object's Namespace is being deleted, so that whatever is still in it will go too.
pub fn is_in_terminating_namespace(snapshot: &Snapshot, id: &Id) -> bool {
    snapshot.seen(&Id::namespace(&id.namespace)).is_some_and(|namespace| is_terminating(&namespace.live))
}

/// Whether it is certain that an object's Namespace is missing or on its way out.
pub fn has_no_namespace(snapshot: &Snapshot, id: &Id) -> bool {
    snapshot.lacks_namespace(&id.namespace)
        || (snapshot.namespaces.is_some() && is_in_terminating_namespace(snapshot, id))
}

pub fn forbidden_inventory(snapshot: &Snapshot) -> Option<Finding> {
    snapshot.is_inventory_forbidden.then(|| {
        let namespace = &snapshot.stored.location.namespace;
        Finding::warning(
            Check::Unreadable,
            format!("the inventory in {namespace} may not be read, so nothing is known of earlier runs"),
        )
        .hint("ask for access, or choose another --state-namespace")
    })
}
