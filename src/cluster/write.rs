//! Changing objects.

use bytes::Bytes;
use http::Method;
use serde_json::{Value, json};

use super::read::shaped;
use super::request::{JSON, Request};
use super::transport::Reply;
use super::{Cluster, MANAGER, Outcome, Shape};
use crate::manifest::apis::Resource;
use crate::manifest::{Id, Json};
use crate::stack::Patch;

/// A server-side apply. It takes over any field that another manager holds: the stack is the truth for what it sets.
pub struct Apply<'a> {
    pub resource: &'a Resource,
    pub id: &'a Id,
    /// Written by `manifest::write`, which escapes what the server's YAML parser would damage.
    pub body: Bytes,
    pub manager: &'a str,
    pub dry_run: bool,
    pub reply: Shape,
}

pub struct Written {
    pub object: Value,
    pub created: bool,
    pub warnings: Vec<String>,
}

fn dry(request: Request, dry_run: bool) -> Request {
    request.with("dryRun", if dry_run { "All" } else { "" })
}

impl Cluster {
    pub async fn apply(&self, apply: &Apply<'_>) -> Outcome<Written> {
        let request: Request = Request::to(Method::PATCH, apply.resource, &apply.id.namespace, &apply.id.name)
            .with("fieldManager", apply.manager)
            .with("force", "true")
            .with("fieldValidation", "Strict")
            .shaped(apply.reply)
            .sending("application/apply-patch+yaml", apply.body.clone());
        let Reply { body, warnings, created } = self.send(&dry(request, apply.dry_run)).await?;
        Ok(Written { object: shaped(&body, apply.resource, apply.reply)?, created, warnings })
    }

    pub async fn create(&self, resource: &Resource, object: &Value, dry_run: bool) -> Outcome<Value> {
        self.send(&dry(whole(Method::POST, resource, object), dry_run)).await?.parse()
    }

    /// Replaces the whole object. A `resourceVersion` in it makes that conditional.
    pub async fn update(&self, resource: &Resource, object: &Value, dry_run: bool) -> Outcome<Value> {
        self.send(&dry(whole(Method::PUT, resource, object), dry_run)).await?.parse()
    }

    pub async fn patch(
        &self,
        resource: &Resource,
        id: &Id,
        patch: &Patch,
        manager: &str,
        dry_run: bool,
    ) -> Outcome<Value> {
        let (content_type, body): (&str, &Value) = match patch {
            Patch::Merge(body) => ("application/merge-patch+json", body),
            Patch::Json(body) => ("application/json-patch+json", body),
        };
        let request: Request = Request::to(Method::PATCH, resource, &id.namespace, &id.name)
            .with("fieldManager", manager)
            .with("fieldValidation", "Strict")
            .sending_json(content_type, body);
        self.send(&dry(request, dry_run)).await?.parse()
    }

    /// Deletes the object with this uid and no other. True if it is gone already, false if it may linger.
    pub async fn delete(&self, resource: &Resource, id: &Id, uid: &str) -> Outcome<bool> {
        match self.send(&deletion(resource, id, json!({"uid": uid}))).await {
            Ok(reply) => Ok(reply.parse::<Value>()?["kind"] == "Status"),
            Err(error) if error.is(404) => Ok(true),
            // Another object has the name now, or a Namespace is on its way out.
            Err(error) if error.is(409) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

pub(super) fn whole(method: Method, resource: &Resource, object: &Value) -> Request {
    let name: &str = if method == Method::POST { "" } else { object["metadata"]["name"].text() };
    Request::to(method, resource, object["metadata"]["namespace"].text(), name)
        .with("fieldManager", MANAGER)
        .sending_json(JSON, object)
}

pub(super) fn deletion(resource: &Resource, id: &Id, preconditions: Value) -> Request {
    let options: Value = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background", "preconditions": preconditions});
    Request::to(Method::DELETE, resource, &id.namespace, &id.name).sending_json(JSON, &options)
}
