//! What the node knows of the cluster, and from it, which Service ports answer.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use tokio::time::Instant;

use super::api::Change;
use super::controls;
use super::objects::{Claim, Pod, Service};

#[derive(Default)]
pub struct ClusterView {
    state: Mutex<State>,
    /// Signalled when a port may have begun to answer, or a claim has changed.
    changed: watch::Sender<()>,
}

/// Each map is by uid.
#[derive(Default)]
struct State {
    /// With the moment that it became ready.
    ready_pods: HashMap<String, (Pod, Instant)>,
    services: HashMap<String, Service>,
    claims: HashMap<String, Claim>,
}

/// A Service port with a ready pod behind it.
pub struct Backend {
    /// The name that its certificate must have.
    pub host: String,
    pub answers_at: Instant,
    pub injects_at: Instant,
    pub denial: Option<String>,
}

impl ClusterView {
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn update_pod(&self, change: &Change<Pod>) {
        let mut state = self.state();
        match change {
            Change::Seen(pod) if pod.is_ready() => {
                let since = state.ready_pods.get(&pod.metadata.uid).map_or_else(Instant::now, |known| known.1);
                state.ready_pods.insert(pod.metadata.uid.clone(), (pod.clone(), since));
                self.changed.send_replace(());
            }
            Change::Seen(Pod { metadata, .. }) => drop(state.ready_pods.remove(&metadata.uid)),
            Change::Gone(uid) => drop(state.ready_pods.remove(uid)),
        }
    }

    pub fn update_service(&self, change: Change<Service>) {
        match change {
            Change::Seen(service) => self.state().services.insert(service.metadata.uid.clone(), service),
            Change::Gone(uid) => self.state().services.remove(&uid),
        };
        self.changed.send_replace(());
    }

    pub fn update_claim(&self, change: Change<Claim>) {
        match change {
            Change::Seen(claim) => self.state().claims.insert(claim.metadata.uid.clone(), claim),
            Change::Gone(uid) => self.state().claims.remove(&uid),
        };
        self.changed.send_replace(());
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<Claim> {
        let named = |claim: &&Claim| claim.metadata.name == name && claim.metadata.namespace == namespace;
        self.state().claims.values().find(named).cloned()
    }

    pub fn backend_named(&self, namespace: &str, name: &str, port: u16) -> Option<Backend> {
        self.state().backend(|service| service.metadata.name == name && service.metadata.namespace == namespace, port)
    }

    pub fn backend_at(&self, address: &str, port: u16) -> Option<Backend> {
        self.state().backend(|service| service.spec.cluster_ip == address, port)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn backend(&self, wanted: impl Fn(&&Service) -> bool, port: u16) -> Option<Backend> {
        let service = self.services.values().find(wanted)?;
        let port = service.spec.ports.iter().find(|candidate| candidate.port == port)?;
        let since = self
            .ready_pods
            .values()
            .filter(|(pod, _)| pod.stands_behind(service, port))
            .map(|(_, since)| *since)
            .min()?;
        let after = |annotation: &str| since + controls::delay(&service.metadata, annotation).unwrap_or_default();
        Some(Backend {
            host: format!("{}.{}.svc", service.metadata.name, service.metadata.namespace),
            answers_at: after(controls::ANSWER_AFTER),
            injects_at: after(controls::INJECT_AFTER),
            denial: service.metadata.annotations.get(controls::DENY).cloned(),
        })
    }
}
