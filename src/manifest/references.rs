//! What a custom resource names without any schema to say so: other kinds, and Services by URL.

use serde_json::Value;

use super::{Gvk, Json, Object, ServicePort, pointer};

/// A kind that an object names, such as the parent of a metacontroller hook.
pub struct NamedKind<'a> {
    pub group: String,
    /// Empty if only a group is given.
    pub version: String,
    /// A kind (`PodDefault`) or a plural (`poddefaults`).
    pub name: &'a str,
    pub pointer: String,
}

/// Each map under `spec` with an `apiVersion` or `apiGroup` or `group`, and a `kind` or `resource`.
pub fn kinds(object: &Object) -> Vec<NamedKind<'_>> {
    let mut found = Vec::new();
    object.spec().walk(&mut |path, value| {
        let Some(name) = value["kind"].as_str().or(value["resource"].as_str()) else { return };
        let (group, version) = match (&value["apiVersion"], value["apiGroup"].text_or(value["group"].text())) {
            (Value::String(api_version), _) => {
                let Gvk { group, version, .. } = Gvk::new(api_version, name);
                (group, version)
            }
            (_, "") => return,
            (_, group) => (group.into(), value["version"].text().into()),
        };
        found.push(NamedKind { group, version, name, pointer: format!("/spec{}", pointer(path)) });
    });
    found
}

/// Each string under `spec` that is a URL with the shape of a Service's, with its JSON pointer.
pub fn service_urls(object: &Object) -> Vec<(ServicePort, String)> {
    let mut found = Vec::new();
    let namespace = &object.id.namespace;
    object.spec().walk(&mut |path, value| {
        if let Some(port) = ServicePort::from_url(value.text(), namespace) {
            found.push((port, format!("/spec{}", pointer(path))));
        }
    });
    found
}

/// The hosts with no dot in a cluster-scoped object's URLs. They resolve wherever its controller runs.
pub fn bare_hosts(object: &Object) -> Vec<String> {
    const ANYWHERE: &str = "*";
    let mut found = Vec::new();
    if object.id.namespace.is_empty() {
        object.spec().walk(&mut |_, value| {
            let service = ServicePort::from_url(value.text(), ANYWHERE).map(|port| port.service);
            found.extend(service.filter(|service| service.namespace == ANYWHERE).map(|service| service.name));
        });
    }
    found
}
