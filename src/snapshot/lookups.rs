//! Lookups that several judgements share.

use std::sync::Arc;

use serde_json::Value;

use super::answers::Snapshot;
use super::query::{Access, Asking};
use crate::api::{ApiResult, Projection, Selector};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json};

impl Snapshot {
    /// One question spares an administrator all the others.
    pub fn is_administrator(&self) -> Asking<bool> {
        let (any, every) = (|| "*".into(), String::new);
        let access = Access { verb: "*", group: any(), plural: any(), namespace: every(), name: every() };
        Ok(self.may(access)?.unwrap_or(false))
    }

    /// The EndpointSlices of a Service.
    pub fn endpoints(&self, service: &Id) -> Asking<ApiResult<&[Arc<Value>]>> {
        let api = Gvk::new("discovery.k8s.io/v1", "EndpointSlice");
        let selector =
            Selector::within(&service.namespace).labelled(format!("kubernetes.io/service-name={}", service.name));
        self.list(&Resource { api, plural: "endpointslices".into(), namespaced: true }, selector, Projection::Full)
    }

    /// Whether it is certain that nothing answers behind a Service.
    pub fn lacks_endpoints(&self, service: &Id) -> Asking<bool> {
        Ok(self.endpoints(service)?.is_ok_and(|slices| {
            slices.iter().flat_map(|slice| slice["endpoints"].items()).all(|one| one["conditions"]["ready"] == false)
        }))
    }
}
