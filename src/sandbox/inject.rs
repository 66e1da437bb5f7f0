//! Puts the sandbox's CA into whatever calls a Service, once a pod stands behind it, as its operator would.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::api::{Api, Change, RETRY, Workers};
use super::objects::{Meta, Watched};
use super::view::ClusterView;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const CALLERS: [&str; 4] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "/apis/apiregistration.k8s.io/v1/apiservices",
    CRDS,
];

/// CRDs run to megabytes, so callers are watched by their metadata, and read whole only if they may name a Service.
#[derive(Deserialize)]
#[serde(try_from = "RawMetadata")]
struct Sighting {
    metadata: Meta,
    may_call: bool,
}

#[derive(Deserialize)]
struct RawMetadata {
    metadata: Box<RawValue>,
}

impl TryFrom<RawMetadata> for Sighting {
    type Error = serde_json::Error;

    fn try_from(raw: RawMetadata) -> Result<Self, Self::Error> {
        // `managedFields` names every field that is set.
        let text = raw.metadata.get();
        let may_call = text.contains("\"f:service\"") || !text.contains("\"managedFields\"");
        Ok(Self { metadata: serde_json::from_str(text)?, may_call })
    }
}

impl Watched for Sighting {
    const METADATA_ONLY: bool = true;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

/// The fields of a webhook configuration, a CRD or an APIService that say whom it calls.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Caller {
    metadata: Meta,
    webhooks: Vec<Webhook>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    conversion: Conversion,
    service: Option<Target>,
    ca_bundle: String,
    #[serde(rename = "insecureSkipTLSVerify")]
    insecure: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Conversion {
    webhook: Webhook,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    client_config: ClientConfig,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    service: Option<Target>,
    ca_bundle: String,
}

/// The server fills in the port.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    namespace: String,
    name: String,
    port: u16,
}

impl Caller {
    /// Each `caBundle` that is not ours, as a JSON pointer, with the Service that it is for.
    fn lacking(&self, bundle: &str) -> Vec<(String, &Target)> {
        let admission = self.webhooks.iter().enumerate().map(|(index, hook)| (format!("/webhooks/{index}"), hook));
        let hooks = admission.chain([("/spec/conversion/webhook".to_owned(), &self.spec.conversion.webhook)]);
        hooks
            .map(|(at, Webhook { client_config })| {
                (format!("{at}/clientConfig"), &client_config.service, &client_config.ca_bundle)
            })
            // The server refuses a CA on an APIService that skips verification.
            .chain((!self.spec.insecure).then(|| ("/spec".to_owned(), &self.spec.service, &self.spec.ca_bundle)))
            .filter(|(_, _, present)| *present != bundle)
            .filter_map(|(at, target, _)| Some((format!("{at}/caBundle"), target.as_ref()?)))
            .collect()
    }
}

pub async fn run(api: Api, view: Arc<ClusterView>, bundle: String) {
    let bundle: Arc<str> = bundle.into();
    let follow = async |path: &'static str| {
        let mut workers = Workers::new();
        let report = |change: Change<Sighting>| {
            workers.update(change, |latest| keep_injected(api.clone(), view.clone(), bundle.clone(), path, latest));
        };
        api.follow(path, report).await;
    };
    let [mutating, validating, aggregated, converted] = CALLERS;
    tokio::join!(follow(mutating), follow(validating), follow(aggregated), follow(converted));
}

async fn keep_injected(
    api: Api,
    view: Arc<ClusterView>,
    bundle: Arc<str>,
    kind: &str,
    mut latest: watch::Receiver<Sighting>,
) {
    loop {
        let (path, may_call) = {
            let sighting = latest.borrow_and_update();
            (format!("{kind}/{}", sighting.metadata.name), sighting.may_call)
        };
        let work = async {
            while may_call && inject(&api, &view, &bundle, &path).await.is_none() {
                tokio::time::sleep(RETRY).await;
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            changed = latest.changed() => if changed.is_err() { return },
            () = work => {}
        }
    }
}

/// Waits until some `caBundle` of the object is due, and writes those that are. `None` if a call was refused.
async fn inject(api: &Api, view: &ClusterView, bundle: &str, path: &str) -> Option<()> {
    let caller: Caller = serde_json::from_str(&api.get(path).await.ok()?).ok()?;
    let lacking = caller.lacking(bundle);
    if lacking.is_empty() {
        return Some(());
    }
    let mut cluster = view.subscribe();
    loop {
        let due = |target: &Target| Some(view.backend_named(&target.namespace, &target.name, target.port)?.injects_at);
        let times: Vec<(&str, Instant)> =
            lacking.iter().filter_map(|(pointer, target)| Some((pointer.as_str(), due(target)?))).collect();
        let mut operations: Vec<Value> = times
            .iter()
            .filter(|(_, time)| *time <= Instant::now())
            .map(|(pointer, _)| json!({"op": "add", "path": pointer, "value": bundle}))
            .collect();
        if !operations.is_empty() {
            // The pointers hold positions, which are right for this version only.
            let version = &caller.metadata.resource_version;
            operations.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
            return api.json_patch(&format!("{path}?fieldManager=sandbox-ca-injector"), &operations.into()).await.ok();
        }
        let next = times.iter().map(|(_, time)| *time).min();
        tokio::select! {
            _ = cluster.changed() => {}
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}
