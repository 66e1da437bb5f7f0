//! Moves the objects of a CRD off the versions that its new definition drops. Each step can be repeated, and the
//! cluster works after each, so a run can be killed at any point.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::target::Target;
use crate::api::{ApiError, MANAGER, Projection, Selector, Verb, Write};
use crate::diagnostic::{Finding, count};
use crate::manifest::crd::Crd;
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Migration};
use crate::ssa::fields;
use crate::stack::Patch;

/// How long the API servers may go on writing the old version after a CRD has changed.
const STORAGE_LAG: Duration = Duration::from_secs(2);
const IN_FLIGHT: usize = 16;
/// How many passes an object that others keep changing may cost.
const MOST_PASSES: usize = 20;

/// Before the CRD is written. `live` is the CRD as it was judged.
pub async fn prepare(target: &Target<'_>, live: &Value, migration: &Migration) -> Result<(), Finding> {
    let Target { object, resource, .. } = *target;
    let objects = Crd(live).resource(&migration.served);
    if migration.stored.is_empty() {
        return rewrite(target, &objects, migration, false).await;
    }
    let mut versions = Crd(live).versions().to_vec();
    versions.iter_mut().for_each(|version| version["storage"] = (version["name"] == migration.storage).into());
    let patch = |live: &Value, mut body: Value| {
        body["metadata"] =
            json!({"uid": live["metadata"]["uid"], "resourceVersion": live["metadata"]["resourceVersion"]});
        Write::patch(resource, &object.id, &Patch::Merge(body), MANAGER)
    };
    // After a conflict the caller reads the CRD again, and starts over.
    let send = async |write: Write| match target.send(&write).await {
        Err(error) if !error.is(409) || error.is_denial() => {
            Err(target.failure("its objects cannot be migrated", &error))
        }
        _ => Ok(()),
    };
    if versions != Crd(live).versions() {
        return send(patch(live, json!({"spec": {"versions": versions}}))).await;
    }
    sleep(STORAGE_LAG).await;
    // The second pass writes only what a server that still lagged has left in the old version.
    for _ in 0..2 {
        rewrite(target, &objects, migration, true).await?;
    }
    let is_same = |now: &Value| ["uid", "generation"].iter().all(|key| now["metadata"][key] == live["metadata"][key]);
    let Some(now) = target.read().await?.filter(is_same) else { return Ok(()) };
    send(Write { verb: Verb::StatusPatch, ..patch(&now, json!({"status": {"storedVersions": [migration.storage]}})) })
        .await
}

/// After the CRD is written: until then, others could still apply objects in a dropped version.
pub async fn finish(target: &Target<'_>, migration: &Migration) -> Result<(), Finding> {
    let crd = Crd(target.object.value());
    // Its new conversion webhook may start only after it.
    if crd.converts() {
        return Ok(());
    }
    sleep(STORAGE_LAG / 4).await;
    rewrite(target, &crd.resource(&migration.served), migration, false).await
}

/// Mends the `managedFields` of each object. With `is_forced` it also writes the others, unchanged, which stores them anew.
async fn rewrite(
    target: &Target<'_>,
    resource: &Resource,
    migration: &Migration,
    mut is_forced: bool,
) -> Result<(), Finding> {
    let Target { run, index, ref cluster, .. } = *target;
    let failure = |what: String, error: &ApiError| {
        let finding = target.failure(&format!("{what} cannot be migrated"), error);
        Finding { hint: finding.hint.or(Some("nothing is lost: mend the cause, and run again".into())), ..finding }
    };
    for _ in 0..MOST_PASSES {
        let list = async || cluster.list(resource, &Selector::default(), Projection::Metadata).await;
        let listed = run.retry(index, |_| false, list).await.map_err(|error| failure("its objects".into(), &error))?;
        let is_dropped = |version: &str| migration.dropped.iter().any(|dropped| dropped == version);
        let pending = listed.iter().map(|live| (live, fields::moved_to(live, &resource.api.api_version(), is_dropped)));
        let pending = Vec::from_iter(pending.filter(|(_, entries)| is_forced || entries.is_some()));
        let send = async |(live, entries): &(&Value, Option<Vec<Value>>)| {
            let write = touch(resource, live, entries.as_deref());
            match target.send(&write).await {
                // Whoever wrote it meanwhile has stored it anew, but has not mended it.
                Err(error) if error.is(409) && !error.is_denial() => Ok(entries.is_none()),
                Err(error) if !error.is(404) => Err(failure(write.id.to_string(), &error)),
                _ => Ok(true),
            }
        };
        let (mut sent, mut done, mut is_whole) =
            (stream::iter(&pending).map(&send).buffer_unordered(IN_FLIGHT), 0, true);
        while let Some(is_done) = sent.try_next().await? {
            (done, is_whole) = (done + 1, is_whole && is_done);
            if done % pending.len().div_ceil(10) == 0 {
                run.activity.borrow_mut().moved();
                run.say(
                    index,
                    format!("migrating to {}: {done} of {}", migration.storage, count(pending.len(), "object")),
                );
            }
        }
        if is_whole {
            return Ok(());
        }
        is_forced = false;
    }
    Err(run
        .failure(index, "some of its objects change too often to be migrated")
        .hint("pause what writes them, and run again"))
}

/// A write that holds only for the object as it was read, and so undoes nobody's change.
fn touch(resource: &Resource, live: &Value, entries: Option<&[Value]>) -> Write {
    let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
    entries.into_iter().for_each(|entries| patch["metadata"]["managedFields"] = entries.into());
    let id = Id::of(&resource.api.group_kind(), live);
    Write { reply: Projection::Metadata, ..Write::patch(resource, &id, &Patch::Merge(patch), MANAGER) }
}

/// For a custom resource of the stack whose CRD has lost a version with no migration, and that could otherwise never
/// be applied again.
pub async fn mend(target: &Target<'_>) -> Result<(), Finding> {
    let Target { object, step, resource, ref cluster, .. } = *target;
    let apis = cluster.apis();
    let moved = |live: &Value| {
        let is_gone =
            |version: &str| version != object.version && !apis.serves(&Gvk { version: version.into(), ..object.api() });
        fields::moved_to(live, &resource.api.api_version(), is_gone)
    };
    if object.id.is_custom()
        && step.found.live().and_then(moved).is_some()
        && let Some(live) = target.read().await?
        && let Some(entries) = moved(&live)
    {
        let sent = target.send(&touch(resource, &live, Some(&entries))).await;
        sent.map_err(|error| target.failure("its managedFields cannot be mended", &error))?;
    }
    Ok(())
}
