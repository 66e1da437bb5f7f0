//! A view of a CustomResourceDefinition, from the input or from a cluster.

use serde_json::Value;

use super::discovery::Resource;
use super::{GroupKind, Gvk, Json, ServicePort};

#[derive(Clone, Copy)]
pub struct Crd<'a>(pub &'a Value);

impl<'a> Crd<'a> {
    pub fn group(self) -> &'a str {
        self.0["spec"]["group"].text()
    }

    pub fn kind(self) -> &'a str {
        self.0["spec"]["names"]["kind"].text()
    }

    pub fn plural(self) -> &'a str {
        self.0["spec"]["names"]["plural"].text()
    }

    pub fn group_kind(self) -> GroupKind {
        GroupKind::new(self.group(), self.kind())
    }

    pub fn namespaced(self) -> bool {
        self.0["spec"]["scope"] != "Cluster"
    }

    pub fn versions(self) -> &'a [Value] {
        self.0["spec"]["versions"].items()
    }

    pub fn served(self) -> impl Iterator<Item = &'a str> {
        self.versions().iter().filter(|version| version["served"] == true).map(|version| version["name"].text())
    }

    /// The version in which objects are written.
    pub fn storage(self) -> Option<&'a Value> {
        self.versions().iter().find(|version| version["storage"] == true)
    }

    /// The storage version before and after, if `new` has another.
    pub fn storage_move(self, new: Self) -> Option<(&'a str, &'a str)> {
        Some((self.storage()?["name"].text(), new.storage()?["name"].text())).filter(|(from, to)| from != to)
    }

    /// The position of a version in `spec.versions`.
    pub fn position(self, name: &str) -> Option<usize> {
        self.versions().iter().position(|version| version["name"] == name)
    }

    pub fn resource(self, version: &str) -> Resource {
        let api = Gvk { group: self.group().into(), version: version.into(), kind: self.kind().into() };
        Resource { api, plural: self.plural().into(), namespaced: self.namespaced() }
    }

    /// The `clientConfig` of its conversion webhook, or null.
    pub fn conversion_client(self) -> &'a Value {
        let conversion = &self.0["spec"]["conversion"];
        if conversion["strategy"] == "Webhook" { &conversion["webhook"]["clientConfig"] } else { &Value::Null }
    }

    pub fn conversion_service(self) -> Option<ServicePort> {
        ServicePort::from_reference(&self.conversion_client()["service"])
    }

    /// Whether writing an object calls the conversion webhook. With one version there is nothing to convert.
    pub fn converts(self) -> bool {
        self.versions().len() > 1 && !self.conversion_client().is_null()
    }
}
