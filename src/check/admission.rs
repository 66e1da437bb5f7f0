//! What the webhook checks share: the webhooks that there will be, and the labels that they select on.

use std::sync::Arc;

use serde_json::Value;

use super::live::{Live, Question};
use crate::manifest::builtin::ADMISSION;
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Object, webhook};
use crate::snapshot::Observed;
use crate::stack::Stack;

const MUTATING: &str = "MutatingWebhookConfiguration";
const KINDS: [&str; 2] = [MUTATING, "ValidatingWebhookConfiguration"];

fn api(kind: &str) -> Gvk {
    Gvk { group: ADMISSION.into(), version: "v1".into(), kind: kind.into() }
}

pub fn questions(_: &Stack, live: &Live) -> Vec<Question> {
    KINDS.iter().filter(|_| !live.writes.is_empty()).map(|kind| Question::All(api(kind))).collect()
}

/// The cluster's webhook configurations that the stack does not define.
pub fn outside<'a>(stack: &Stack, live: &'a Live<'a>) -> Vec<(Id, &'a Value)> {
    let of_kind = |kind: &'static str| {
        let found = live.all(&api(kind)).unwrap_or_default();
        found.iter().map(move |value| (Id::of(&api(kind).group_kind(), value), &**value))
    };
    KINDS.into_iter().flat_map(of_kind).filter(|(id, _)| stack.objects.find(id).is_none()).collect()
}

pub fn resource_of(stack: &Stack, live: Option<&Live>, object: &Object) -> Option<Resource> {
    stack.objects.resource_of(object).or_else(|| live?.snapshot.apis.find(&object.api()).cloned())
}

pub fn may_be_mutated(stack: &Stack, live: Option<&Live>, object: &Object) -> bool {
    let Some(resource) = resource_of(stack, live, object) else { return true };
    let theirs = live.map_or(Some(&[][..]), |live| live.all(&api(MUTATING)));
    let Some(theirs) = theirs else { return true };
    let ours = stack.objects.of_kind(ADMISSION, MUTATING).map(|(_, configuration)| configuration.value());
    ours.chain(theirs.iter().map(Arc::as_ref))
        .flat_map(webhook::webhooks)
        .any(|webhook| webhook.covers(&resource, &["CREATE", "UPDATE"]))
}

/// A Namespace's labels as the run will leave them.
pub fn namespace_labels(stack: &Stack, live: Option<&Live>, name: &str) -> Value {
    let mut labels = match live.map(|live| live.namespace(name)) {
        Some(Observed::Present(namespace)) => namespace["metadata"]["labels"].clone(),
        _ => Value::Null,
    };
    if let Some(defined) = stack.objects.get(&Id::namespace(name)).filter(|defined| defined.labels().is_object()) {
        json_patch::merge(&mut labels, defined.labels());
    }
    webhook::namespace_labels(name, &labels)
}
