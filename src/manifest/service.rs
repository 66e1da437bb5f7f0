//! The Services that the API server calls.

use serde_json::Value;

use super::crd::Crd;
use super::{Id, Object, ServicePort, webhook};

/// The Services that the API server calls on behalf of a webhook configuration, an APIService or a CRD.
pub fn called_by(object: &Object) -> Vec<ServicePort> {
    called_by_value(&object.id, object.value())
}

pub fn called_by_value(id: &Id, value: &Value) -> Vec<ServicePort> {
    let mut ports = if id.is_webhook_configuration() {
        webhook::webhooks(value).filter_map(webhook::Webhook::service).collect()
    } else if id.is_api_service() {
        ServicePort::from_reference(&value["spec"]["service"]).into_iter().collect()
    } else if id.is_crd() {
        Crd(value).conversion_service().into_iter().collect()
    } else {
        Vec::new()
    };
    ports.sort();
    ports.dedup();
    ports
}
