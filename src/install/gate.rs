//! Holds a write until its webhooks answer. Ready pods and an injected CA do not show that the API server can
//! reach them; a dry run does, and one that fails harms nothing.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::pulse::Standing;
use super::put::Writer;
use crate::api::{ApiError, Write};
use crate::graph::{Edge, Probe};
use crate::manifest::pod::{self, Pod};
use crate::manifest::{Index, Json, Object, ServicePort, service, webhook};
use crate::observe;
use crate::plan::{Action, Plan};

impl Writer<'_> {
    pub async fn await_webhooks(&self) {
        let plan: &Plan = self.run.plan;
        let is_gate = |edge: &&Edge| {
            edge.probe.is_some()
                && self.run.tracks[edge.from].placed.borrow().is_some()
                && self.run.backends(edge.from).is_some()
        };
        let mut gates: Vec<&Edge> = plan.graph.prerequisites(self.index).filter(is_gate).collect();
        gates.sort_by_key(|edge| edge.from);
        // A webhook that fails open lets a dry run through whether it answers or not, so its endpoints are the sign.
        let fails_open =
            |configuration: &&Object| webhook::webhooks(configuration.value()).any(|hook| !hook.fails_closed());
        for port in gates.iter().map(|edge| self.run.object(edge.from)).filter(fails_open).flat_map(service::called_by)
        {
            self.once(port.service.to_string(), self.await_endpoints(&port)).await;
        }
        for probe in [Probe::Object, Probe::Pod] {
            let behind: Vec<Index> =
                gates.iter().filter(|edge| edge.probe == Some(probe)).map(|edge| edge.from).collect();
            if !behind.is_empty() {
                let kind: String = if probe == Probe::Pod { "Pod".into() } else { self.object.api().path() };
                self.once(format!("{kind} {behind:?}"), self.probe(probe)).await;
            }
        }
        // A changed CRD is Established all along, while the server takes a moment to use the new schema.
        let crd: Option<Index> = plan.stack.objects.crd_of(&self.object.id.group_kind());
        if crd.is_some_and(|crd| plan.steps[crd].action() == Action::Update) {
            self.probe(Probe::Object).await;
        }
    }

    async fn once(&self, key: String, check: impl Future<Output = ()>) {
        let gate: Rc<OnceCell<()>> = self.run.gates.borrow_mut().entry(key).or_default().clone();
        self.run.stand(self.index, Standing::Stalled);
        gate.get_or_init(|| check).await;
        self.run.stand(self.index, Standing::Working);
    }

    async fn await_endpoints(&self, port: &ServicePort) {
        while observe::afresh(&self.cluster, &self.run.plan.stored, |now| now.lacks_endpoints(&port.service)).await {
            self.run.say(self.index, format!("{} has no ready endpoint yet", port.service));
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Any answer will do, a denial too: the real write reports that.
    async fn probe(&self, probe: Probe) {
        let write = match Pod::of(self.object).filter(|_| probe == Probe::Pod) {
            Some(template) => Write::create(&pod::resource(), &sample(template)),
            None => self.step.apply(self.resource, self.object, None, &self.run.plan.stored.location),
        };
        let send = async || self.cluster.dry_run(&write).await;
        let _ =
            self.run.persist(self.index, |error: &ApiError| probe == Probe::Object && self.may_lag(error), send).await;
    }
}

fn sample(template: Pod<'_>) -> Value {
    let mut pod: Value =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": template.metadata, "spec": template.spec});
    pod.remove_at("/metadata/name");
    pod.set(&["metadata", "generateName"], "lockstep-dry-run-".into());
    pod.set(&["metadata", "namespace"], template.namespace.into());
    pod
}
