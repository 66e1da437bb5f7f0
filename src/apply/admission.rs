//! Holds a write until its webhooks answer. Ready pods and an injected CA do not show that the API server can
//! reach them; a dry run does, and one that fails harms nothing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::sleep;

use super::activity::Status;
use super::target::Target;
use crate::api::{ApiResult, Projection, Write};
use crate::diagnostic::Finding;
use crate::graph::{Edge, Probe};
use crate::manifest::pod::{self, Pod};
use crate::manifest::{Id, Index, Json, Object, service, webhook};
use crate::plan::{Action, Precondition};
use crate::snapshot::Observed;

/// The dry runs and endpoint checks that need to pass only once.
#[derive(Default)]
pub struct AdmissionProbes(RefCell<HashMap<String, Rc<OnceCell<()>>>>);

impl AdmissionProbes {
    pub async fn pass(&self, target: &Target<'_>) -> Result<(), Finding> {
        let Target { run, index, object, .. } = *target;
        await_namespace(target).await.map_err(|error| target.failure("its Namespace cannot be read", &error))?;
        let is_probed = |edge: &&Edge| {
            edge.probe.is_some() && run.applied(edge.from).is_some() && run.plan.backends(edge.from).is_some()
        };
        let mut edges = Vec::from_iter(run.plan.graph.prerequisites(index).filter(is_probed));
        edges.sort_by_key(|edge| edge.from);
        // A webhook that fails open lets a dry run through whether it answers or not, so its endpoints are the sign.
        let fails_open =
            |configuration: &&Object| webhook::webhooks(configuration.value()).any(|hook| !hook.fails_closed());
        for port in edges.iter().map(|edge| run.object(edge.from)).filter(fails_open).flat_map(service::called_by) {
            self.once(target, port.service.to_string(), await_endpoints(target, &port.service)).await;
        }
        for kind in [Probe::Object, Probe::Pod] {
            let behind = Vec::from_iter(edges.iter().filter(|edge| edge.probe == Some(kind)).map(|edge| edge.from));
            if !behind.is_empty() {
                let api = if kind == Probe::Pod { "Pod".into() } else { object.api().path() };
                self.once(target, format!("{api} {behind:?}"), probe(target, kind, &behind)).await;
            }
        }
        // A changed CRD is Established all along, while the server takes a moment to use the new schema.
        let crd = run.plan.stack.objects.crd_of(&object.id.group_kind());
        if crd.is_some_and(|crd| run.plan.steps[crd].action() == Action::Update) {
            probe(target, Probe::Object, &[]).await;
        }
        Ok(())
    }

    async fn once(&self, target: &Target<'_>, key: String, check: impl Future<Output = ()>) {
        let passed = self.0.borrow_mut().entry(key).or_default().clone();
        target.run.set_status(target.index, Status::Stalled);
        passed.get_or_init(|| check).await;
        target.run.set_status(target.index, Status::Working);
    }
}

/// A Namespace that is neither in the stack nor in the cluster has been waived, as one that an operator makes.
async fn await_namespace(&Target { run, index, object, .. }: &Target<'_>) -> ApiResult<()> {
    let namespace = Id::namespace(&object.id.namespace);
    while !run.is_rehearsal && run.plan.awaited_namespaces.contains(&namespace.name) {
        match run.observe(|now| Ok(now.object(&namespace, "", Projection::Metadata)?.map(drop))).await {
            Observed::Present(()) => break,
            Observed::Absent => run.say(index, format!("{namespace} does not exist yet")),
            Observed::Unknown(error) => return Err(error),
        }
        run.set_status(index, Status::Stalled);
        sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}

async fn await_endpoints(target: &Target<'_>, service: &Id) {
    while target.run.observe(|now| now.lacks_endpoints(service)).await {
        target.run.say(target.index, format!("{service} has no ready endpoint yet"));
        sleep(Duration::from_millis(200)).await;
    }
}

/// Success and a webhook's own denial both show that it answers, and the real write reports the denial. Any other
/// refusal may come before admission, as when the user may not create pods, so then its endpoints are the sign.
async fn probe(target: &Target<'_>, kind: Probe, configurations: &[Index]) {
    let Target { run, index, object, step, resource, ref cluster } = *target;
    let answer = match Pod::of(object).filter(|_| kind == Probe::Pod) {
        Some(template) => {
            let create = Write::create(&pod::resource(), &sample(template));
            run.retry(index, |_| false, async || cluster.dry_run(&create).await).await
        }
        None => {
            target.dry_run(&step.apply(resource, object, None, &run.plan.stored.location, Precondition::None)).await
        }
    };
    if answer.is_err_and(|error| !error.is_denial()) {
        for port in configurations.iter().flat_map(|configuration| service::called_by(run.object(*configuration))) {
            await_endpoints(target, &port.service).await;
        }
    }
}

fn sample(template: Pod<'_>) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template.metadata, "spec": template.spec});
    pod.remove_at("/metadata/name");
    pod.set(&["metadata", "generateName"], "lockstep-dry-run-".into());
    pod.set(&["metadata", "namespace"], template.namespace.into());
    pod
}
