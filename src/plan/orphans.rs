//! Webhooks that outlive their backend. Many operators register theirs at run time, so no inventory lists them.

use serde_json::Value;

use crate::cluster::{Cluster, Query, Shape};
use crate::diagnostic::Finding;
use crate::manifest::builtin::ADMISSION;
use crate::manifest::webhook::{self, Webhook};
use crate::manifest::{GroupKind, Id};

/// A warning for each live webhook configuration that stays while a Service that it calls is deleted.
pub async fn webhooks(cluster: &Cluster, deleted: &[&Id]) -> Vec<Finding> {
    if !deleted.iter().any(|id| id.is("", "Service") || id.is_namespace()) {
        return Vec::new();
    }
    let mut findings: Vec<Finding> = Vec::new();
    for kind in
        ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map(|kind| GroupKind::new(ADMISSION, kind))
    {
        let Some(resource) = cluster.apis().preferred(&kind).cloned() else { continue };
        let live: Vec<Value> = cluster.list(&resource, &Query::default(), Shape::Full).await.unwrap_or_default();
        findings.extend(
            live.iter().filter_map(|configuration| judge(&Id::of(&kind, configuration), configuration, deleted)),
        );
    }
    findings
}

fn judge(id: &Id, configuration: &Value, deleted: &[&Id]) -> Option<Finding> {
    let goes = |service: &Id| deleted.contains(&service) || deleted.contains(&&Id::namespace(&service.namespace));
    let calls = webhook::webhooks(configuration).filter_map(|hook| Some((hook, hook.service()?.service)));
    let (hook, service): (Webhook<'_>, Id) =
        calls.filter(|(_, service)| goes(service)).max_by_key(|(hook, _)| hook.fails_closed())?;
    let effect: &str = if hook.fails_closed() {
        "the API server then rejects every write that it matches"
    } else {
        "it fails open, so it only slows writes down"
    };
    let finding: Finding =
        Finding::warning("orphaned-webhook", format!("{id} is left behind with no backend: it calls {service}"));
    (!deleted.contains(&id))
        .then(|| finding.about(id).note(effect).hint(format!("kubectl delete {} {}", id.kind.to_lowercase(), id.name)))
}
