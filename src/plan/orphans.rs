//! What outlives its backend. Many operators register their webhooks at run time, so no inventory lists them.

use futures::future::join_all;
use serde_json::Value;

use super::data::Held;
use crate::api::{Projection, Selector};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::manifest::builtin::ADMISSION;
use crate::manifest::{GroupKind, Id, service, webhook};

const CALLERS: [(&str, &str); 3] = [
    (ADMISSION, "MutatingWebhookConfiguration"),
    (ADMISSION, "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
];

/// A warning for each webhook configuration, APIService or kept CRD that stays while a Service that it calls goes.
pub async fn find(cluster: &Cluster, deleted: &[&Id], kept: Vec<&Held>) -> Vec<Finding> {
    if !deleted.iter().any(|id| id.is("", "Service") || id.is_namespace()) {
        return Vec::new();
    }
    let of_kind = async |kind: GroupKind| {
        let resource = cluster.apis().preferred(&kind)?.clone();
        let live: Vec<Value> = cluster.list(&resource, &Selector::default(), Projection::Full).await.ok()?;
        Some(live.iter().filter_map(|live| judge(&Id::of(&kind, live), live, deleted)).collect::<Vec<Finding>>())
    };
    let of_crd = async |Held { id, resource, .. }: &Held| {
        judge(id, &cluster.get(resource, "", &id.name, Projection::Full).await.ok()??, deleted)
    };
    let (callers, crds) = tokio::join!(
        join_all(CALLERS.map(|(group, kind)| of_kind(GroupKind::new(group, kind)))),
        join_all(kept.into_iter().filter(|held| held.id.is_crd()).map(of_crd)),
    );
    callers.into_iter().flatten().flatten().chain(crds.into_iter().flatten()).collect()
}

fn judge(id: &Id, live: &Value, deleted: &[&Id]) -> Option<Finding> {
    let goes = |service: &Id| deleted.contains(&service) || deleted.contains(&&Id::namespace(&service.namespace));
    let called = service::called_by_value(id, live).into_iter().map(|port| port.service);
    let service: Id = called.filter(|_| !deleted.contains(&id)).find(goes)?;
    let fails_closed: bool = webhook::webhooks(live)
        .any(|hook| hook.fails_closed() && hook.service().is_some_and(|port| goes(&port.service)));
    let effect: &str = match id {
        _ if id.is_crd() => "its objects then cannot be read in any version but the one that they are stored in",
        _ if id.is_api_service() => "discovery then fails for its API, and no Namespace can finish being deleted",
        _ if fails_closed => "the API server then rejects every write that it matches",
        _ => "it fails open, so it only slows writes down",
    };
    let hint: String = if id.is_crd() {
        "install its operator again before you use, save or delete them".into()
    } else {
        format!("kubectl delete {} {}", id.kind.to_lowercase(), id.name)
    };
    let message: String = format!("{id} is left behind with no backend: it calls {service}");
    Some(Finding::warning("orphaned-webhook", message).about(id).note(effect).hint(hint))
}
