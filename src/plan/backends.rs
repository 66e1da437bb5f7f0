//! Whether anything answers behind a Service, and the webhooks that an unfinished run left with nothing there.

use serde_json::Value;

use super::data::Held;
use super::survey::Survey;
use crate::api::{Projection, Selector};
use crate::cluster::Cluster;
use crate::inventory::{State, StoredInventory};
use crate::manifest::apis::Resource;
use crate::manifest::{Api, Id, Json, service};

/// None if the endpoints cannot be read.
pub async fn is_serving(cluster: &Cluster, service: &Id) -> Option<bool> {
    let slices = Resource {
        api: Api::new("discovery.k8s.io/v1", "EndpointSlice"),
        plural: "endpointslices".into(),
        namespaced: true,
    };
    let query: Selector =
        Selector::within(&service.namespace).labelled(format!("kubernetes.io/service-name={}", service.name));
    let listed: Vec<Value> = cluster.list(&slices, &query, Projection::Full).await.ok()?;
    Some(
        listed
            .iter()
            .flat_map(|slice| slice["endpoints"].items())
            .any(|endpoint| endpoint["conditions"]["ready"] != false),
    )
}

/// The webhook configurations that a run created and never saw working, and that have no backend now. They could
/// reject the very writes that would mend them, so the next run removes them first, as the killed one would have.
pub async fn stranded(cluster: &Cluster, stored: &StoredInventory, survey: &Survey) -> Vec<Held> {
    let mut found: Vec<Held> = Vec::new();
    for (id, _) in stored
        .inventory
        .objects
        .iter()
        .filter(|(id, entry)| id.is_webhook_configuration() && entry.state == State::Pending)
    {
        let (Some(live), Some(resource)) = (survey.get(id).live(), cluster.apis().preferred(&id.group_kind()).cloned())
        else {
            continue;
        };
        for port in service::called_by_value(id, live) {
            if is_serving(cluster, &port.service).await == Some(false) {
                found.push(Held { id: id.clone(), resource, live: live.clone() });
                break;
            }
        }
    }
    found
}
