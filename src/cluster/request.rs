//! A request to the API server. Names and queries are escaped here, and nowhere else.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::api::{ApiError, ApiResult, Projection, Selector, Verb, Write};
use crate::loss::Propagation;
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, write};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub path: String,
    query: Vec<(&'static str, String)>,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
}

impl Request {
    /// The segments are escaped.
    pub fn new<'a>(method: Method, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let segments = segments.into_iter().filter(|segment| !segment.is_empty());
        let path: String = segments.map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect();
        Self { method, path, query: Vec::new(), accept: JSON, body: None }
    }

    /// An empty `namespace` or `name` is left out.
    pub fn to(method: Method, resource: &Resource, namespace: &str, name: &str) -> Self {
        let root = if resource.api.group.is_empty() { "api" } else { "apis" };
        let home = if resource.namespaced && !namespace.is_empty() { ["namespaces", namespace] } else { ["", ""] };
        Self::new(method, [root, &resource.api.group, &resource.api.version, home[0], home[1], &resource.plural, name])
    }

    pub fn is_for_secrets(&self) -> bool {
        let segments = Vec::from_iter(self.path.split('/').skip(1));
        matches!(segments[..], ["api", _, "secrets", ..] | ["api", _, "namespaces", _, "secrets", ..])
    }

    pub fn is_for_leases(&self) -> bool {
        self.path.starts_with("/apis/coordination.k8s.io/")
    }

    pub fn list(resource: &Resource, selector: &Selector) -> Self {
        Self::to(Method::GET, resource, &selector.namespace, "")
            .with("labelSelector", &selector.labels)
            .with("fieldSelector", &selector.fields)
    }

    pub fn write(write: &Write) -> Self {
        let Write { verb, resource, id, body, manager, reply } = write;
        let to =
            |method: Method, name: &str| Self::to(method, resource, &id.namespace, name).with("fieldManager", manager);
        let patch = || to(Method::PATCH, &id.name).with("fieldValidation", "Strict");
        let (request, content_type) = match verb {
            Verb::Apply => (patch().with("force", "true"), "application/apply-patch+yaml"),
            Verb::Create => (to(Method::POST, ""), JSON),
            Verb::Update => (to(Method::PUT, &id.name), JSON),
            Verb::MergePatch => (patch(), "application/merge-patch+json"),
            Verb::StatusPatch => (patch().below("status"), "application/merge-patch+json"),
            Verb::JsonPatch => (patch(), "application/json-patch+json"),
        };
        request.projected(*reply).sending(content_type, Bytes::from_owner(Arc::<[u8]>::from(body.clone())))
    }

    pub fn delete(resource: &Resource, id: &Id, preconditions: Value, propagation: Propagation) -> Self {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation, "preconditions": preconditions});
        Self::to(Method::DELETE, resource, &id.namespace, &id.name).sending_json(&options)
    }

    pub fn below(mut self, subresource: &'static str) -> Self {
        self.path = format!("{}/{subresource}", self.path);
        self
    }

    /// An empty value is left out.
    pub fn with(mut self, key: &'static str, value: &str) -> Self {
        self.query.extend((!value.is_empty()).then(|| (key, value.into())));
        self
    }

    pub fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn projected(self, projection: Projection) -> Self {
        const ONE: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        if projection == Projection::Metadata { self.accepting(ONE) } else { self }
    }

    pub fn projected_list(self, projection: Projection) -> Self {
        const LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        if projection == Projection::Metadata { self.accepting(LIST) } else { self }
    }

    fn sending(self, content_type: &'static str, body: Bytes) -> Self {
        Self { body: Some((content_type, body)), ..self }
    }

    pub fn sending_json(self, body: &Value) -> Self {
        self.sending(JSON, write::json(body).into())
    }

    fn has(&self, wanted: &str) -> bool {
        self.query.iter().any(|(key, _)| *key == wanted)
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.has("dryRun") && !self.path.ends_with("/selfsubjectaccessreviews")
    }

    /// The path and the query.
    pub fn uri(&self) -> String {
        let pairs: Vec<String> =
            self.query.iter().map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, ESCAPED))).collect();
        if pairs.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, pairs.join("&")) }
    }

    pub fn build(&self) -> ApiResult<http::Request<kube::client::Body>> {
        let mut builder = http::Request::builder()
            .method(&self.method)
            .uri(self.uri())
            .header("accept", self.accept)
            .header("user-agent", concat!("lockstep/", env!("CARGO_PKG_VERSION")));
        if self.has("watch") {
            // A compressor would hold events back.
            builder = builder.header("accept-encoding", "identity");
        }
        let built = match &self.body {
            Some((content_type, body)) => builder.header("content-type", *content_type).body(body.clone().into()),
            None => builder.body(kube::client::Body::empty()),
        };
        built.map_err(|error| ApiError::other(format!("cannot build the request: {error}")))
    }
}
