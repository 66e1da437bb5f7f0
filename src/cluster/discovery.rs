//! What the cluster serves.

use std::sync::Arc;

use http::Method;
use semver::Version;
use serde_json::Value;

use super::client::Cluster;
use super::limiter::locked;
use super::request::Request;
use crate::api::ApiResult;
use crate::manifest::discovery::{Discovery, Resource};
use crate::manifest::{Gvk, Json};

/// Kubernetes 1.29 has the same document as `v2beta1`.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

impl Cluster {
    pub(super) async fn read_version(&self) -> ApiResult<Version> {
        let info: Value = self.send(&Request::new(Method::GET, ["version"])).await?.parse()?;
        let text = info["gitVersion"].text().trim_start_matches('v');
        let mut numbers =
            text.split(|character: char| !character.is_ascii_digit()).map(|part| part.parse().unwrap_or(0));
        let mut next = || numbers.next().unwrap_or(0);
        Ok(Version::parse(text).unwrap_or_else(|_| Version::new(next(), next(), next())))
    }

    pub async fn refresh_apis(&self) -> ApiResult<Arc<Discovery>> {
        let apis = Arc::new(self.discover().await?);
        *locked(&self.apis) = apis.clone();
        Ok(apis)
    }

    /// Two requests where the server aggregates its discovery, and one more for each group version where it does not.
    async fn discover(&self) -> ApiResult<Discovery> {
        let root = async |root: &str| {
            self.send(&Request::new(Method::GET, [root]).accepting(AGGREGATED)).await?.parse::<Value>()
        };
        let (core, named) = tokio::try_join!(root("api"), root("apis"))?;
        let mut apis = Discovery::default();
        for group in core["items"].items().iter().chain(named["items"].items()) {
            let name = group["metadata"]["name"].text();
            for version in group["versions"].items() {
                if version["freshness"] == "Stale" {
                    apis.stale.insert(name.into());
                }
                for resource in version["resources"].items() {
                    let api = Gvk {
                        group: name.into(),
                        version: version["version"].text().into(),
                        kind: resource["responseKind"]["kind"].text().into(),
                    };
                    add(
                        &mut apis,
                        api,
                        resource["resource"].text(),
                        resource["scope"] == "Namespaced",
                        &resource["verbs"],
                    );
                }
            }
        }
        let grouped = named["groups"]
            .items()
            .iter()
            .flat_map(|group| group["versions"].items())
            .map(|version| version["groupVersion"].text());
        let separate = core["versions"].texts().chain(grouped).map(|api_version| async move {
            let api = Gvk::new(api_version, "");
            (self.resources_of(&api).await, api)
        });
        for (listed, api) in futures::future::join_all(separate).await {
            apis.stale.extend(listed.is_err().then(|| api.group.clone()));
            for resource in listed.unwrap_or_default()["resources"].items() {
                let api = Gvk { kind: resource["kind"].text().into(), ..api.clone() };
                add(&mut apis, api, resource["name"].text(), resource["namespaced"] == true, &resource["verbs"]);
            }
        }
        Ok(apis)
    }

    async fn resources_of(&self, api: &Gvk) -> ApiResult<Value> {
        let root = if api.group.is_empty() { "api" } else { "apis" };
        self.send(&Request::new(Method::GET, [root, &api.group, &api.version])).await?.parse()
    }

    /// Asks afresh whether one API is served.
    pub async fn look_up(&self, api: &Gvk) -> ApiResult<Option<Resource>> {
        let listed = match self.resources_of(api).await {
            Err(error) if error.is(404) => return Ok(None),
            other => other?,
        };
        let mut resources = listed["resources"].items().iter();
        let found = resources.find(|resource| resource["kind"] == api.kind && !resource["name"].text().contains('/'));
        Ok(found.map(|found| Resource {
            api: api.clone(),
            plural: found["name"].text().into(),
            namespaced: found["namespaced"] == true,
        }))
    }
}

fn add(apis: &mut Discovery, api: Gvk, plural: &str, namespaced: bool, verbs: &Value) {
    if !api.kind.is_empty() && !plural.contains('/') {
        let stored = ["list", "delete"].iter().all(|wanted| verbs.texts().any(|verb| verb == *wanted));
        apis.insert(Resource { api, plural: plural.into(), namespaced }, stored);
    }
}
