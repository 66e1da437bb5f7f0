//! Changing objects. Outside `cluster`, only `apply` may use this.

use serde_json::{Value, json};

use super::client::Cluster;
use super::request::Request;
use crate::api::{ApiResult, Write, Written};
use crate::loss::Permit;
use crate::manifest::Id;
use crate::manifest::discovery::Resource;

pub async fn send(cluster: &Cluster, write: &Write) -> ApiResult<Written> {
    cluster.send(&Request::write(write)).await?.written(write)
}

/// True if the object is gone already, false if it may linger.
pub async fn delete(cluster: &Cluster, permit: &Permit) -> ApiResult<bool> {
    let object = permit.object();
    delete_by_uid(cluster, &object.resource, &object.id, object.uid()).await
}

/// Without a permit, for lockstep's own records alone.
pub(super) async fn delete_by_uid(cluster: &Cluster, resource: &Resource, id: &Id, uid: &str) -> ApiResult<bool> {
    match cluster.send(&Request::delete(resource, id, json!({"uid": uid}))).await {
        Ok(reply) => Ok(reply.parse::<Value>()?["kind"] == "Status"),
        Err(error) if error.is(404) => Ok(true),
        // Another object has the name now, or a Namespace is on its way out.
        Err(error) if error.is(409) => Ok(false),
        Err(error) => Err(error),
    }
}
