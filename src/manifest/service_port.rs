//! A reference to a port of a Service.

use serde_json::Value;

use super::{Id, Json};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServicePort {
    pub service: Id,
    pub port: i64,
}

impl ServicePort {
    /// From the `service` of a webhook's `clientConfig` or of an APIService, whose port defaults to 443.
    pub fn from_reference(reference: &Value) -> Option<Self> {
        let service = Id::core("Service", reference["namespace"].text(), reference["name"].as_str()?);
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
        let service = match *url.domain()?.split('.').collect::<Vec<&str>>() {
            [name] if name != "localhost" && !namespace.is_empty() => Id::core("Service", namespace, name),
            [name, namespace] | [name, namespace, "svc", ..] => Id::core("Service", namespace, name),
            _ => return None,
        };
        Some(Self { service, port: url.port_or_known_default()?.into() })
    }
}
