//! Identities. An object's identity has no version, so it outlives the removal of one.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Json;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.kind, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

/// A kind in one version. Parsed from `group/version/Kind`, or `v1/Kind`; shown as `group/version Kind`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize)]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Gvk {
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), kind: kind.into() }
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// As a stack file spells it.
    pub fn path(&self) -> String {
        format!("{}/{}", self.api_version(), self.kind)
    }

    /// Whether each part is one that an API server could serve.
    pub fn is_well_formed(&self) -> bool {
        let word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let starts = |text: &str| text.starts_with(|first: char| first.is_ascii_alphabetic());
        (self.group.is_empty() || self.group.split('.').all(|label| !label.is_empty() && word(label)))
            && [&self.version, &self.kind].into_iter().all(|part| starts(part) && word(part))
    }
}

impl FromStr for Gvk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.rsplit_once('/')
            .map(|(api_version, kind)| Self::new(api_version, kind))
            .filter(|api| api.is_well_formed() && api.kind.starts_with(|first: char| first.is_ascii_uppercase()))
            .ok_or_else(|| format!("`{text}` is no API; write group/version/Kind, such as apps/v1/Deployment"))
    }
}

impl fmt::Display for Gvk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.api_version(), self.kind)
    }
}

/// Written `Kind.group/namespace/name`, without the parts that it lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub kind: String,
    pub group: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn core(kind: &str, namespace: &str, name: &str) -> Self {
        Self::new("", kind, namespace, name)
    }

    pub fn namespace(name: &str) -> Self {
        Self::core("Namespace", "", name)
    }

    /// The identity of an object of that kind, from its `metadata`.
    pub fn of(kind: &GroupKind, object: &Value) -> Self {
        Self::new(&kind.group, &kind.kind, object["metadata"]["namespace"].text(), object["metadata"]["name"].text())
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub fn is_job(&self) -> bool {
        self.is("batch", "Job")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_api_service(&self) -> bool {
        self.is("apiregistration.k8s.io", "APIService")
    }

    pub fn is_webhook_configuration(&self) -> bool {
        self.group == "admissionregistration.k8s.io" && self.kind.ends_with("WebhookConfiguration")
    }

    /// Whether Kubernetes itself does not know the kind.
    pub fn is_custom(&self) -> bool {
        super::builtin::find(&self.group, &self.kind).is_none()
    }
}

impl FromStr for Id {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, namespace, name) = match *text.split('/').collect::<Vec<&str>>() {
            [kind, name] => (kind, "", name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => ("", "", ""),
        };
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        if kind.is_empty() || name.is_empty() {
            return Err(format!(
                "`{text}` names no object; write Kind.group/namespace/name, such as Deployment.apps/web/api"
            ));
        }
        Ok(Self::new(group, kind, namespace, name))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.kind)?;
        if !self.group.is_empty() {
            write!(out, ".{}", self.group)?;
        }
        if !self.namespace.is_empty() {
            write!(out, "/{}", self.namespace)?;
        }
        write!(out, "/{}", self.name)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Id {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
