//! What outlives its backend. Many operators register their webhooks at run time, so no inventory lists them.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding};
use crate::inventory;
use crate::loss::Scope;
use crate::manifest::builtin::ADMISSION;
use crate::manifest::{GroupKind, Id, service, webhook};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};
use crate::ssa;

const CALLERS: [(&str, &str); 3] = [
    (ADMISSION, "MutatingWebhookConfiguration"),
    (ADMISSION, "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
];

#[derive(Default)]
pub struct Orphans {
    /// Webhook configurations and APIServices whose backends all go. They go too.
    pub callers: Vec<LiveObject>,
    /// About those that lose only some of their backends, or that stay for another reason.
    pub findings: Vec<Finding>,
}

pub fn find(snapshot: &Snapshot, scope: &Scope, deleted: &HashSet<&Id>) -> Asking<Orphans> {
    let mut orphans = Orphans::default();
    if !deleted.iter().any(|id| id.is("", "Service") || id.is_namespace()) {
        return Ok(orphans);
    }
    let resources = Vec::from_iter(
        CALLERS.iter().filter_map(|(group, kind)| snapshot.apis.preferred(&GroupKind::new(group, kind))),
    );
    let lists =
        snapshot::all(resources.iter().map(|resource| snapshot.list(resource, Selector::default(), Projection::Full)));
    let kept_crds = BTreeSet::from_iter(scope.kept.iter().filter(|id| id.is_crd()));
    let (lists, crds) =
        snapshot::both(lists, snapshot::all(kept_crds.iter().map(|id| snapshot.object(id, "", Projection::Full))))?;
    let goes = |service: &Id| deleted.contains(service) || deleted.contains(&Id::namespace(&service.namespace));
    for (resource, listed) in resources.into_iter().zip(lists) {
        for caller in listed.unwrap_or_default().iter().map(|live| LiveObject::new(resource, live.clone())) {
            let LiveObject { id, live, .. } = &caller;
            let applied = scope.callers.get(id).map(|manifest| ssa::after_apply(live, manifest));
            let live = applied.as_ref().unwrap_or(live);
            let services = Vec::from_iter(service::called_by_value(id, live).into_iter().map(|port| port.service));
            let Some(service) = services.iter().find(|service| goes(service) && !deleted.contains(id)) else {
                continue;
            };
            let calls_url = webhook::webhooks(live).any(|hook| hook.service().is_none());
            let is_held = scope.staying.contains(id) || scope.kept.contains(id) || !inventory::set_of(live).is_empty();
            if services.iter().all(goes) && !calls_url && !is_held {
                orphans.callers.push(caller);
            } else {
                orphans.findings.push(left_behind(id, live, service));
            }
        }
    }
    for (id, found) in kept_crds.into_iter().zip(crds) {
        let Observed::Present(live) = found else { continue };
        let mut lost = service::called_by_value(id, live).into_iter().filter(|port| goes(&port.service));
        orphans.findings.extend(lost.next().map(|port| left_behind(id, live, &port.service)));
    }
    Ok(orphans)
}

/// It blocks if the caller would then get in the cluster's way.
pub fn left_behind(id: &Id, live: &Value, service: &Id) -> Finding {
    let fails_closed = webhook::webhooks(live)
        .any(|hook| hook.fails_closed() && hook.service().is_some_and(|port| port.service == *service));
    let message = format!("{id} is left behind with no backend: it calls {service}");
    let (warning, blocked) =
        (Finding::warning(Check::OrphanedWebhook, &message), Finding::blocked(Check::OrphanedWebhook, &message));
    let finding = match id {
        _ if id.is_crd() => {
            let effect = "its objects then cannot be read in any version but the one that they are stored in";
            return warning
                .about(id)
                .note(effect)
                .hint("install its operator again before you use, save or delete them");
        }
        _ if id.is_api_service() => {
            blocked.note("discovery then fails for its API, and no Namespace can finish being deleted")
        }
        _ if fails_closed => blocked.note("the API server then rejects every write that it matches"),
        _ => warning.note("it fails open, so it only slows writes down"),
    };
    finding.about(id).hint(format!(
        "point it elsewhere, or remove it first: kubectl delete {} {}",
        id.kind.to_lowercase(),
        id.name
    ))
}
