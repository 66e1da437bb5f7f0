//! References to a Service.

use serde_json::Value;

use super::crd::Crd;
use super::{Id, Json, Object, webhook};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServicePort {
    pub service: Id,
    pub port: i64,
}

impl ServicePort {
    /// From the `service` of a webhook's `clientConfig` or of an APIService, whose port defaults to 443.
    pub fn from_reference(reference: &Value) -> Option<Self> {
        let service: Id = Id::core("Service", reference["namespace"].text(), reference["name"].as_str()?);
        Some(Self { service, port: reference["port"].as_i64().unwrap_or(443) })
    }

    /// The Service that an http or https URL would reach from a pod in `namespace`, if its host has the
    /// shape of one: `name`, `name.namespace`, or `name.namespace.svc` with any cluster domain.
    /// `example.com` has that shape too, so the caller must see whether the Service or its namespace exists.
    pub fn from_url(text: &str, namespace: &str) -> Option<Self> {
        if !(text.starts_with("http://") || text.starts_with("https://")) {
            return None;
        }
        let url: url::Url = text.parse().ok()?;
        let service: Id = match *url.domain()?.split('.').collect::<Vec<&str>>() {
            [name] if name != "localhost" && !namespace.is_empty() => Id::core("Service", namespace, name),
            [name, namespace] | [name, namespace, "svc", ..] => Id::core("Service", namespace, name),
            _ => return None,
        };
        Some(Self { service, port: url.port_or_known_default()?.into() })
    }
}

/// The Services that the API server calls on behalf of a webhook configuration, an APIService or a CRD.
pub fn called_by(object: &Object) -> Vec<ServicePort> {
    called_by_value(&object.id, object.value())
}

pub fn called_by_value(id: &Id, value: &Value) -> Vec<ServicePort> {
    let mut ports: Vec<ServicePort> = if id.is_webhook_configuration() {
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
