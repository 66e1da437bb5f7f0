//! The simulated node. It does what a scheduler, a kubelet and a storage driver would report, and runs nothing.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::api::{Api, Change, RETRY, Workers};
use super::controls;
use super::objects::{Claim, Container, Meta, Pod, Service};
use super::view::ClusterView;
use crate::event::Events;

const NAME: &str = "sandbox";
pub const ADDRESS: &str = "127.63.0.1";
pub const KUBELET_PORT: u16 = 10250;

/// The node and its storage class, each with the path to post it to.
pub fn first_objects() -> Vec<(&'static str, Value)> {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let room = json!({"cpu": "10000", "memory": "100Ti", "pods": "100000"});
    let node = json!({
        "metadata": {
            "name": NAME,
            "labels": {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": arch},
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": ADDRESS}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    let class = json!({
        "metadata": {"name": NAME, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": "sandbox.lockstep.dev",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    vec![("/api/v1/nodes", node), ("/apis/storage.k8s.io/v1/storageclasses", class)]
}

pub async fn run(api: Api, view: Arc<ClusterView>, pod_start: Duration, events: Events) {
    let mut workers = Workers::new();
    let mut started: u32 = 0;
    let mut warn_of_pod = warner("Pod", controls::ON_PODS, &events);
    let pods = api.follow("/api/v1/pods", |change: Change<Pod>| {
        if let Change::Seen(pod) = &change {
            warn_of_pod(&pod.metadata);
        }
        view.update_pod(&change);
        workers.update(change, |pod| {
            started = started.wrapping_add(1);
            run_pod(api.clone(), view.clone(), pod, pod_start, pod_address(started))
        });
    });
    let mut warn_of_service = warner("Service", controls::ON_SERVICES, &events);
    let services = api.follow("/api/v1/services", |change: Change<Service>| {
        if let Change::Seen(service) = &change {
            warn_of_service(&service.metadata);
        }
        view.update_service(change);
    });
    let claims = api.follow("/api/v1/persistentvolumeclaims", |change| view.update_claim(change));
    tokio::join!(pods, services, claims);
}

/// Warns of each mistaken annotation once, however many replicas carry it.
fn warner(kind: &'static str, known: &'static [&str], events: &Events) -> impl FnMut(&Meta) {
    let mut given = HashSet::new();
    move |meta| {
        let mistakes = controls::mistakes(kind, meta, known).into_iter();
        mistakes.filter(|mistake| given.insert(mistake.hint.clone())).for_each(|mistake| events.warn(mistake));
    }
}

/// Endpoints refuse loopback addresses, so these are from 198.18.0.0/15, which is never routed. Nothing dials them.
fn pod_address(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + number % (1 << 17))
}

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Rest,
    Remove,
    Schedule,
    /// Bind its claims, and start it this long afterwards.
    Start(Duration),
}

fn next_step(pod: &Pod, pod_start: Duration) -> Step {
    let delay = controls::delay(&pod.metadata, controls::START).unwrap_or(pod_start);
    match pod.metadata.deletion_grace_period_seconds {
        // Only finalizers hold it now.
        Some(0) => Step::Rest,
        Some(_) => Step::Remove,
        None if pod.status.phase != "Pending" || !pod.spec.scheduling_gates.is_empty() => Step::Rest,
        None if pod.spec.node_name.is_empty() => Step::Schedule,
        None if delay == controls::NEVER => Step::Rest,
        None => Step::Start(delay),
    }
}

async fn run_pod(
    api: Api,
    view: Arc<ClusterView>,
    mut latest: watch::Receiver<Pod>,
    pod_start: Duration,
    ip: Ipv4Addr,
) {
    let mut startable_since = None;
    let mut cluster = view.subscribe();
    loop {
        let pod = latest.borrow_and_update().clone();
        cluster.mark_unchanged();
        let Meta { name, namespace, uid, resource_version, .. } = &pod.metadata;
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        let retry_if_refused = |result: kube::Result<()>| result.err().map(|_| Instant::now() + RETRY);
        let mut needs_claims = false;
        let wake = match next_step(&pod, pod_start) {
            Step::Rest => None,
            Step::Remove => {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                retry_if_refused(api.delete(&path, &options).await)
            }
            Step::Schedule => {
                let binding = json!({"metadata": {"name": name, "uid": uid}, "target": {"name": NAME}});
                retry_if_refused(api.create(&format!("{path}/binding"), &binding).await)
            }
            Step::Start(delay) => match bind_claims(&api, &view, &pod).await {
                Ok(true) => {
                    let due = *startable_since.get_or_insert_with(Instant::now) + delay;
                    if due > Instant::now() {
                        Some(due)
                    } else {
                        // With the version, so that a status which someone has just written is not overwritten.
                        let patch =
                            json!({"metadata": {"resourceVersion": resource_version}, "status": started(&pod, ip)});
                        retry_if_refused(api.merge(&format!("{path}/status"), &patch).await)
                    }
                }
                unbound => {
                    needs_claims = true;
                    retry_if_refused(unbound.map(drop))
                }
            },
        };
        tokio::select! {
            changed = latest.changed() => if changed.is_err() { return },
            _ = cluster.changed(), if needs_claims && wake.is_none() => {}
            () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
        }
    }
}

/// Binds each claim of the pod that exists, and says whether all do.
async fn bind_claims(api: &Api, view: &ClusterView, pod: &Pod) -> kube::Result<bool> {
    let namespace = &pod.metadata.namespace;
    let claims: Vec<Option<Claim>> = pod.claim_names().iter().map(|name| view.claim(namespace, name)).collect();
    for claim in claims.iter().flatten().filter(|claim| claim.status.phase != "Bound") {
        let Meta { name, uid, .. } = &claim.metadata;
        let path = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}");
        if claim.spec.volume_name.is_empty() {
            api.merge(&path, &json!({"spec": {"volumeName": format!("pvc-{uid}")}})).await?;
        }
        let status = json!({"phase": "Bound", "accessModes": claim.spec.access_modes, "capacity": claim.spec.resources["requests"]});
        api.merge(&format!("{path}/status"), &json!({"status": status})).await?;
    }
    Ok(claims.iter().all(Option::is_some))
}

/// The status of a pod that is ready, or that has completed if it is not meant to keep running.
fn started(pod: &Pod, ip: Ipv4Addr) -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let stays = pod.spec.restart_policy == "Always";
    let container = |container: &Container, runs: bool| {
        let state = match runs {
            true => json!({"running": {"startedAt": now}}),
            false => json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}}),
        };
        json!({
            "name": container.name, "image": container.image, "imageID": "",
            "ready": runs, "started": runs, "restartCount": 0, "state": state,
        })
    };
    let condition = |name: &str, holds: bool| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    let containers: Vec<Value> = pod.spec.containers.iter().map(|each| container(each, stays)).collect();
    let init_containers: Vec<Value> =
        pod.spec.init_containers.iter().map(|each| container(each, stays && each.restart_policy == "Always")).collect();
    json!({
        "phase": if stays { "Running" } else { "Succeeded" },
        "startTime": now,
        "podIP": ip,
        "podIPs": [{"ip": ip}],
        "conditions": [
            condition("PodScheduled", true),
            condition("Initialized", true),
            condition("ContainersReady", stays),
            condition("Ready", stays),
        ],
        "containerStatuses": containers,
        "initContainerStatuses": init_containers,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(metadata: Value, spec: Value) -> Step {
        let pod = json!({"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}});
        next_step(&serde_json::from_value(pod).unwrap(), Duration::from_secs(3))
    }

    #[test]
    fn a_pod_is_scheduled_then_started_after_its_own_delay() {
        let start = |value: &str| json!({"annotations": {controls::START: value}});
        let bound = json!({"nodeName": NAME});
        assert_eq!(step(start("never"), json!({})), Step::Schedule);
        assert_eq!(step(start("never"), bound.clone()), Step::Rest);
        assert_eq!(step(start("1s"), bound.clone()), Step::Start(Duration::from_secs(1)));
        assert_eq!(step(json!({}), bound), Step::Start(Duration::from_secs(3)));
    }

    #[test]
    fn gates_and_finalizers_are_respected() {
        assert_eq!(step(json!({}), json!({"schedulingGates": [{"name": "later"}]})), Step::Rest);
        assert_eq!(step(json!({"deletionGracePeriodSeconds": 30}), json!({})), Step::Remove);
        assert_eq!(step(json!({"deletionGracePeriodSeconds": 0}), json!({})), Step::Rest);
    }
}
