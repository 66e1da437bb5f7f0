//! What outlives its backend. Many operators register their webhooks at run time, so no inventory lists them.

use serde_json::Value;

use crate::api::{Projection, Selector};
use crate::diagnostic::{Check, Finding};
use crate::manifest::builtin::ADMISSION;
use crate::manifest::{GroupKind, Id, service, webhook};
use crate::snapshot::{self, Asking, Observed, Snapshot};

const CALLERS: [(&str, &str); 3] = [
    (ADMISSION, "MutatingWebhookConfiguration"),
    (ADMISSION, "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
];

/// A warning for each webhook configuration, APIService or kept CRD that stays while a Service that it calls goes.
pub fn find(snapshot: &Snapshot, deleted: &[&Id], kept: &[&Id]) -> Asking<Vec<Finding>> {
    if !deleted.iter().any(|id| id.is("", "Service") || id.is_namespace()) {
        return Ok(Vec::new());
    }
    let of_kind = |kind: GroupKind| {
        let all = snapshot.list_kind(&kind, Selector::default(), Projection::Full)?.unwrap_or_default();
        Ok(Vec::from_iter(all.iter().filter_map(|live| judge(&Id::of(&kind, live), live, deleted))))
    };
    let of_crd = |id: &&Id| match snapshot.object(id, "", Projection::Full)? {
        Observed::Present(live) => Ok(Vec::from_iter(judge(id, live, deleted))),
        _ => Ok(Vec::new()),
    };
    let callers = CALLERS.iter().map(|(group, kind)| of_kind(GroupKind::new(group, kind)));
    Ok(snapshot::all(callers.chain(kept.iter().filter(|id| id.is_crd()).map(of_crd)))?.concat())
}

fn judge(id: &Id, live: &Value, deleted: &[&Id]) -> Option<Finding> {
    let goes = |service: &Id| deleted.contains(&service) || deleted.contains(&&Id::namespace(&service.namespace));
    let called = service::called_by_value(id, live).into_iter().map(|port| port.service);
    let service = called.filter(|_| !deleted.contains(&id)).find(goes)?;
    let fails_closed = webhook::webhooks(live)
        .any(|hook| hook.fails_closed() && hook.service().is_some_and(|port| goes(&port.service)));
    let effect = match id {
        _ if id.is_crd() => "its objects then cannot be read in any version but the one that they are stored in",
        _ if id.is_api_service() => "discovery then fails for its API, and no Namespace can finish being deleted",
        _ if fails_closed => "the API server then rejects every write that it matches",
        _ => "it fails open, so it only slows writes down",
    };
    let hint = if id.is_crd() {
        "install its operator again before you use, save or delete them".into()
    } else {
        format!("kubectl delete {} {}", id.kind.to_lowercase(), id.name)
    };
    let message = format!("{id} is left behind with no backend: it calls {service}");
    Some(Finding::warning(Check::OrphanedWebhook, message).about(id).note(effect).hint(hint))
}
