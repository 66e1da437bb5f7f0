//! Reading objects.

use http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::request::{JSON, Request};
use super::{Cluster, Error, Outcome, Shape};
use crate::manifest::apis::Resource;
use crate::manifest::{Json, pod};

/// Which objects of a kind. An empty part narrows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Query {
    pub fn within(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    pub fn labelled(self, labels: impl Into<String>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    pub fn with_field(self, field: &str, value: &str) -> Self {
        let escaped: String = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self { fields: format!("{field}={escaped}"), ..self }
    }

    pub(super) fn request(&self, resource: &Resource) -> Request {
        Request::to(Method::GET, resource, &self.namespace, "")
            .with("labelSelector", &self.labels)
            .with("fieldSelector", &self.fields)
    }
}

/// One object in the shape that was asked for, with the `apiVersion` and `kind` that list items lack.
pub(super) fn shaped(text: &[u8], resource: &Resource, shape: Shape) -> Outcome<Value> {
    #[derive(Deserialize)]
    struct Slim {
        #[serde(default)]
        metadata: Value,
        #[serde(default)]
        status: Value,
    }
    let parsed: serde_json::Result<Value> = match shape {
        Shape::Status => {
            serde_json::from_slice(text).map(|slim: Slim| json!({"metadata": slim.metadata, "status": slim.status}))
        }
        _ => serde_json::from_slice(text),
    };
    let mut object: Value = parsed.map_err(|_| Error::other("the answer is not a Kubernetes object"))?;
    object.set(&["apiVersion"], resource.api.api_version().into());
    object.set(&["kind"], resource.api.kind.as_str().into());
    Ok(object)
}

impl Cluster {
    pub async fn get(&self, resource: &Resource, namespace: &str, name: &str, shape: Shape) -> Outcome<Option<Value>> {
        match self.send(&Request::to(Method::GET, resource, namespace, name).shaped(shape)).await {
            Ok(reply) => shaped(&reply.body, resource, shape).map(Some),
            Err(error) if error.is(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn list(&self, resource: &Resource, query: &Query, shape: Shape) -> Outcome<Vec<Value>> {
        self.list_at(resource, query, shape).await.map(|(objects, _)| objects)
    }

    /// The objects, and the resource version from which to watch them.
    pub(super) async fn list_at(
        &self,
        resource: &Resource,
        query: &Query,
        shape: Shape,
    ) -> Outcome<(Vec<Value>, String)> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(default)]
            metadata: Value,
            #[serde(borrow, default)]
            items: Option<Vec<&'a RawValue>>,
        }
        let (mut objects, mut next): (Vec<Value>, String) = Default::default();
        loop {
            let request: Request =
                query.request(resource).shaped_list(shape).with("limit", "1000").with("continue", &next);
            let reply: super::transport::Reply = self.send(&request).await?;
            let page: Page<'_> =
                serde_json::from_slice(&reply.body).map_err(|_| Error::other("the answer is not a Kubernetes list"))?;
            for item in page.items.unwrap_or_default() {
                objects.push(shaped(item.get().as_bytes(), resource, shape)?);
            }
            next = page.metadata["continue"].text().into();
            if next.is_empty() {
                return Ok((objects, page.metadata["resourceVersion"].text().into()));
            }
        }
    }

    /// The last lines that a container wrote, in its present run or the one before.
    pub async fn log_tail(&self, namespace: &str, name: &str, container: &str, previous: bool) -> Outcome<String> {
        let request: Request = Request::to(Method::GET, &pod::resource(), namespace, name)
            .below("log")
            .with("container", container)
            .with("previous", if previous { "true" } else { "" })
            .with("tailLines", "200")
            .with("limitBytes", "262144");
        // One try: a kubelet that cannot be reached must not hold up the diagnosis.
        self.transport.once(&request).await.map(|reply| String::from_utf8_lossy(&reply.body).into())
    }

    /// Whether the user may do this. Any part may be `*`, and an empty namespace means all of them.
    pub async fn may(&self, verb: &str, group: &str, plural: &str, namespace: &str, name: &str) -> Outcome<bool> {
        let attributes: Value =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name});
        let review: Value = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}});
        let request: Request =
            Request::new(Method::POST, ["apis", "authorization.k8s.io", "v1", "selfsubjectaccessreviews"]);
        let answer: Value = self.send(&request.sending_json(JSON, &review)).await?.parse()?;
        Ok(answer["status"]["allowed"] == true)
    }
}
