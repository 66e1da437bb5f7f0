//! A view of an admission webhook, and what it intercepts.

use serde_json::Value;

use super::discovery::Resource;
use super::{Json, ServicePort, selector};

#[derive(Clone, Copy)]
pub struct Webhook<'a>(pub &'a Value);

/// The webhooks of a mutating or validating configuration.
pub fn webhooks(configuration: &Value) -> impl Iterator<Item = Webhook<'_>> {
    configuration["webhooks"].items().iter().map(Webhook)
}

/// A write, as admission sees it.
pub struct Admission<'a> {
    pub resource: &'a Resource,
    /// Some of `CREATE`, `UPDATE` and `DELETE`; a rule for any of them matches.
    pub operations: &'a [&'a str],
    pub labels: &'a Value,
    /// The labels of its Namespace, or its own if it is one. None for other cluster-scoped objects.
    pub namespace_labels: Option<&'a Value>,
}

impl<'a> Webhook<'a> {
    pub fn name(self) -> &'a str {
        self.0["name"].text()
    }

    pub fn service(self) -> Option<ServicePort> {
        ServicePort::from_reference(&self.0["clientConfig"]["service"])
    }

    pub fn fails_closed(self) -> bool {
        self.0["failurePolicy"] != "Ignore"
    }

    /// Whether CEL conditions narrow it further. They are not evaluated, so a match is then not proven.
    pub fn has_conditions(self) -> bool {
        !self.0["matchConditions"].items().is_empty()
    }

    pub fn rules(self) -> &'a [Value] {
        self.0["rules"].items()
    }

    pub fn intercepts(self, write: &Admission<'_>) -> bool {
        self.covers(write.resource, write.operations)
            && selector::matches(&self.0["objectSelector"], write.labels)
            && write.namespace_labels.is_none_or(|labels| selector::matches(&self.0["namespaceSelector"], labels))
    }

    /// Whether its rules match, selectors aside.
    pub fn covers(self, resource: &Resource, operations: &[&str]) -> bool {
        // The API server never sends webhooks their own configuration.
        if resource.api.group == super::builtin::ADMISSION {
            return false;
        }
        let lists = |list: &Value, wanted: &str| list.texts().any(|entry| entry == "*" || entry == wanted);
        self.rules().iter().any(|rule| {
            lists(&rule["apiGroups"], &resource.api.group)
                && rule["resources"].texts().any(|entry| {
                    let entry = entry.strip_suffix("/*").unwrap_or(entry);
                    entry == "*" || entry == resource.plural
                })
                && (self.0["matchPolicy"] != "Exact" || lists(&rule["apiVersions"], &resource.api.version))
                && operations.iter().any(|operation| lists(&rule["operations"], operation))
                && rule["scope"] != if resource.namespaced { "Cluster" } else { "Namespaced" }
        })
    }
}

/// A Namespace's labels as the API server has them: with its name added.
pub fn namespace_labels(name: &str, labels: &Value) -> Value {
    let mut labels = labels.clone();
    labels.set(&["kubernetes.io/metadata.name"], name.into());
    labels
}

/// Whether a `caBundle` holds a certificate, as opposed to nothing or a placeholder such as an encoded newline.
pub fn is_ca(bundle: &Value) -> bool {
    use base64::Engine;
    let packed: String = bundle.text().split_whitespace().collect();
    let decoded = base64::prelude::BASE64_STANDARD.decode(packed).unwrap_or_default();
    String::from_utf8_lossy(&decoded).contains("-----BEGIN CERTIFICATE-----")
}
