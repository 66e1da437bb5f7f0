//! Lookups that several judgements share.

use std::sync::Arc;

use serde_json::Value;

use super::answers::Snapshot;
use super::observed::Observed;
use super::query::{Access, Asking, all};
use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::inventory::{Rendering, RenderingRef, rendering};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json};

impl Snapshot {
    /// One question spares an administrator all the others.
    pub fn is_administrator(&self) -> Asking<bool> {
        let (any, every) = (|| "*".into(), String::new);
        let access = Access { verb: "*", group: any(), plural: any(), namespace: every(), name: every() };
        Ok(self.may(access)?.unwrap_or(false))
    }

    /// A bundle's stored rendering. It is absent if the inventory names none, or if a part has been deleted.
    pub fn rendering(&self, bundle: &str) -> Asking<Observed<Rendering>> {
        self.stored
            .inventory
            .renderings
            .get(bundle)
            .map_or(Ok(Observed::Absent), |reference| self.rendering_at(reference))
    }

    pub fn rendering_at(&self, reference: &RenderingRef) -> Asking<Observed<Rendering>> {
        let mut parts = Vec::new();
        let get = |id: Id| self.get(&rendering::resource(), &id, Projection::Full);
        for found in all(reference.ids(&self.stored.location).map(get))? {
            match found {
                Observed::Present(part) => parts.push(&**part),
                Observed::Absent => return Ok(Observed::Absent),
                Observed::Unknown(error) => return Ok(Observed::Unknown(error)),
            }
        }
        Ok(Observed::of(Rendering::decode(reference, &parts).map(Some).map_err(ApiError::other)))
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
