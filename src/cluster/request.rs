//! A request to the API server. Names and queries are escaped here, and nowhere else.

use bytes::Bytes;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Error, Outcome};
use crate::manifest::apis::Resource;
use crate::manifest::write;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
pub const JSON: &str = "application/json";

/// How much of an object is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Full,
    /// The server sends no more.
    Metadata,
    /// Metadata and status. The server sends it all, but the rest is not kept.
    Status,
}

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
        let root: &str = if resource.api.group.is_empty() { "api" } else { "apis" };
        let home: [&str; 2] =
            if resource.namespaced && !namespace.is_empty() { ["namespaces", namespace] } else { ["", ""] };
        Self::new(method, [root, &resource.api.group, &resource.api.version, home[0], home[1], &resource.plural, name])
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

    pub fn shaped(self, shape: Shape) -> Self {
        const ONE: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        if shape == Shape::Metadata { self.accepting(ONE) } else { self }
    }

    pub fn shaped_list(self, shape: Shape) -> Self {
        const LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        if shape == Shape::Metadata { self.accepting(LIST) } else { self }
    }

    pub fn sending(self, content_type: &'static str, body: Bytes) -> Self {
        Self { body: Some((content_type, body)), ..self }
    }

    pub fn sending_json(self, content_type: &'static str, body: &Value) -> Self {
        self.sending(content_type, write::json(body).into())
    }

    fn has(&self, wanted: &str) -> bool {
        self.query.iter().any(|(key, _)| *key == wanted)
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.has("dryRun") && !self.path.ends_with("/selfsubjectaccessreviews")
    }

    pub fn build(&self) -> Outcome<http::Request<kube::client::Body>> {
        let pairs: Vec<String> =
            self.query.iter().map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, ESCAPED))).collect();
        let uri: String =
            if pairs.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, pairs.join("&")) };
        let mut builder: http::request::Builder = http::Request::builder()
            .method(&self.method)
            .uri(uri)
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
        built.map_err(|error| Error::other(format!("cannot build the request: {error}")))
    }
}
