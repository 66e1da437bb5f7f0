//! A write, which can be sent as it is or as a dry run.

use std::sync::Arc;

use serde_json::Value;

use super::read::Projection;
use crate::manifest::Id;
use crate::manifest::discovery::Resource;
use crate::stack::Patch;

/// The field manager of everything that lockstep applies.
pub const MANAGER: &str = "lockstep";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// A server-side apply. It takes over any field that another manager holds: the stack is the truth for what it sets.
    Apply,
    Create,
    /// Replaces the whole object. A `resourceVersion` in it makes that conditional.
    Update,
    MergePatch,
    JsonPatch,
    /// A merge patch of the `status` subresource.
    StatusPatch,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Write {
    pub verb: Verb,
    pub resource: Resource,
    pub id: Id,
    /// Written by `manifest::write`, which escapes what the server's YAML parser would damage.
    pub body: Arc<str>,
    pub manager: String,
    pub reply: Projection,
}

pub struct Written {
    pub object: Value,
    pub created: bool,
    pub warnings: Vec<String>,
}

impl Write {
    fn new(verb: Verb, resource: &Resource, id: Id, body: &Value) -> Self {
        let body = crate::manifest::write::json(body).into();
        Self { verb, resource: resource.clone(), id, body, manager: MANAGER.into(), reply: Projection::Full }
    }

    pub fn create(resource: &Resource, object: &Value) -> Self {
        Self::new(Verb::Create, resource, Id::of(&resource.api.group_kind(), object), object)
    }

    pub fn update(resource: &Resource, object: &Value) -> Self {
        Self { verb: Verb::Update, ..Self::create(resource, object) }
    }

    pub fn patch(resource: &Resource, id: &Id, patch: &Patch, manager: &str) -> Self {
        let (verb, body) = match patch {
            Patch::Merge(body) => (Verb::MergePatch, body),
            Patch::Json(body) => (Verb::JsonPatch, body),
        };
        Self { manager: manager.into(), ..Self::new(verb, resource, id.clone(), body) }
    }
}
