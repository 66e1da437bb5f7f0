//! Requests that change nothing.

use http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::Cluster;
use super::reply::projected;
use super::request::Request;
use crate::api::{ApiError, ApiResult, Projection, Selector, Write, Written};
use crate::manifest::discovery::Resource;
use crate::manifest::{Json, pod};

impl Cluster {
    pub async fn get(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        projection: Projection,
    ) -> ApiResult<Option<Value>> {
        match self.send(&Request::to(Method::GET, resource, namespace, name).projected(projection)).await {
            Ok(reply) => projected(&reply.body, resource, projection).map(Some),
            Err(error) if error.is(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn list(
        &self,
        resource: &Resource,
        selector: &Selector,
        projection: Projection,
    ) -> ApiResult<Vec<Value>> {
        self.list_at(resource, selector, projection).await.map(|(objects, _)| objects)
    }

    /// The objects, and the resource version from which to watch them.
    pub(super) async fn list_at(
        &self,
        resource: &Resource,
        selector: &Selector,
        projection: Projection,
    ) -> ApiResult<(Vec<Value>, String)> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(default)]
            metadata: Value,
            #[serde(borrow, default)]
            items: Option<Vec<&'a RawValue>>,
        }
        let (mut objects, mut next): (Vec<Value>, String) = Default::default();
        loop {
            let request = Request::list(resource, selector)
                .projected_list(projection)
                .with("limit", "1000")
                .with("continue", &next);
            let reply = self.send(&request).await?;
            let page: Page<'_> = serde_json::from_slice(&reply.body)
                .map_err(|_| ApiError::other("the answer is not a Kubernetes list"))?;
            for item in page.items.unwrap_or_default() {
                objects.push(projected(item.get().as_bytes(), resource, projection)?);
            }
            next = page.metadata["continue"].text().into();
            if next.is_empty() {
                return Ok((objects, page.metadata["resourceVersion"].text().into()));
            }
        }
    }

    /// The last lines that a container wrote, in its present run or the one before.
    pub async fn log_tail(&self, namespace: &str, name: &str, container: &str, previous: bool) -> ApiResult<String> {
        let request = Request::to(Method::GET, &pod::resource(), namespace, name)
            .below("log")
            .with("container", container)
            .with("previous", if previous { "true" } else { "" })
            .with("tailLines", "200")
            .with("limitBytes", "262144");
        // One try: a kubelet that cannot be reached must not hold up the diagnosis.
        self.transport.once(&request).await.map(|reply| String::from_utf8_lossy(&reply.body).into())
    }

    pub async fn dry_run(&self, write: &Write) -> ApiResult<Written> {
        self.send(&Request::write(write).with("dryRun", "All")).await?.written(write)
    }

    /// The name by which the API server knows these credentials. It tells from Kubernetes 1.28 on.
    pub async fn user_name(&self) -> ApiResult<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let request = Request::new(Method::POST, ["apis", "authentication.k8s.io", "v1", "selfsubjectreviews"]);
        let answer: Value = self.send(&request.sending_json(&review)).await?.parse()?;
        Ok(answer["status"]["userInfo"]["username"].as_str().unwrap_or_default().into())
    }

    /// Whether the user may do this. Any part may be `*`, and an empty namespace means all of them.
    pub async fn may(&self, verb: &str, group: &str, plural: &str, namespace: &str, name: &str) -> ApiResult<bool> {
        let attributes =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}});
        let request = Request::new(Method::POST, ["apis", "authorization.k8s.io", "v1", "selfsubjectaccessreviews"]);
        let answer: Value = self.send(&request.sending_json(&review)).await?.parse()?;
        Ok(answer["status"]["allowed"] == true)
    }
}
