//! Changing objects. Outside `cluster`, only `apply` may use this.

use serde_json::{Value, json};

use super::client::Cluster;
use super::request::Request;
use crate::api::{ApiResult, Write, Written};
use crate::loss::{Permit, Propagation};
use crate::manifest::Id;
use crate::manifest::discovery::Resource;
use crate::snapshot::LiveObject;

pub async fn send(cluster: &Cluster, write: &Write) -> ApiResult<Written> {
    cluster.send(&Request::write(write)).await?.written(write)
}

#[derive(PartialEq, Eq)]
pub enum Deleted {
    Gone,
    /// It has finalizers, or a grace period.
    Terminating,
    /// It is no longer as it was judged, so nothing was done.
    Changed,
}

pub async fn delete(cluster: &Cluster, permit: &Permit) -> ApiResult<Deleted> {
    let LiveObject { id, resource, live } = permit.object();
    let preconditions = json!({"uid": live["metadata"]["uid"], "resourceVersion": live["metadata"]["resourceVersion"]});
    send_deletion(cluster, Request::delete(resource, id, preconditions, permit.propagation())).await
}

/// Without a permit, for lockstep's own records alone.
pub(super) async fn delete_by_uid(cluster: &Cluster, resource: &Resource, id: &Id, uid: &str) -> ApiResult<Deleted> {
    send_deletion(cluster, Request::delete(resource, id, json!({"uid": uid}), Propagation::Background)).await
}

async fn send_deletion(cluster: &Cluster, request: Request) -> ApiResult<Deleted> {
    match cluster.send(&request).await {
        Ok(reply) if reply.parse::<Value>()?["kind"] == "Status" => Ok(Deleted::Gone),
        Ok(_) => Ok(Deleted::Terminating),
        Err(error) if error.is(404) => Ok(Deleted::Gone),
        Err(error) if error.is(409) => Ok(Deleted::Changed),
        Err(error) => Err(error),
    }
}
