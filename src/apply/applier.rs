//! Writes the objects of the stack.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::activity::Status;
use super::gate::Gates;
use super::run::{AppliedObject, Run};
use super::summary::Outcome;
use super::target::Target;
use super::{crd_review, dependencies, predecessor};
use crate::api::{ApiResult, MANAGER, Projection, Write, Written};
use crate::diagnostic::{Check, Finding};
use crate::inventory::State;
use crate::manifest::discovery::Resource;
use crate::manifest::{Index, Object, ServicePort, service, webhook};
use crate::plan::{self, Action, Operation, Precondition, ledger};
use crate::readiness::{self, Awaits};
use crate::snapshot::{LiveObject, Observed};
use crate::ssa::adoption;
use crate::stack::Patch;

pub struct Applier<'a> {
    run: &'a Run<'a>,
    gates: Gates,
    /// The server's warnings that have been shown.
    warned: RefCell<BTreeSet<String>>,
}

pub enum Applied {
    Object(AppliedObject),
    /// Nothing is there to wait for.
    Nothing(Outcome),
}

impl<'a> Applier<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, gates: Gates::default(), warned: RefCell::default() }
    }

    pub async fn apply(&self, index: Index) -> Result<Applied, Finding> {
        let run = self.run;
        let (object, step) = (run.object(index), &run.plan.steps[index]);
        let known =
            run.plan.stack.objects.resource_of(object).or_else(|| run.cluster.apis().find(&object.api()).cloned());
        if !step.writes() {
            let is_at_rest = plan::is_task(object)
                && run.inventory.state_of(&object.id).is_none_or(|state| state == State::Finished);
            return Ok(match (known, &step.found) {
                (Some(resource), Observed::Present(live)) if !is_at_rest => Applied::Object(AppliedObject {
                    object: LiveObject::new(&resource, live.clone()),
                    is_created: false,
                }),
                (_, Observed::Unknown(_)) => Applied::Nothing(Outcome::Applied),
                _ => Applied::Nothing(Outcome::Ready),
            });
        }
        if let Some(reason) = self.beyond_rehearsal(object, known.is_some()) {
            run.inventory.forget(&object.id);
            return Ok(Applied::Nothing(Outcome::NotRehearsed(reason.into())));
        }
        dependencies::wait(run, index).await?;
        let is_late = known.is_none();
        let resource = if let Some(resource) = known { resource } else { self.await_kind(index).await };
        let scoped = is_late.then(|| self.scoped(index, &resource));
        let (object, cluster) =
            (scoped.as_ref().unwrap_or(object), run.cluster.with_priority(run.plan.graph.remaining(index)));
        let target = Target { run, cluster, index, object, step, resource: &resource };
        self.gates.pass(&target).await?;
        crd_review::review(&target).await?;
        predecessor::make_way(&target).await?;
        let Written { object: live, created, warnings } = write(&target).await?;
        self.pass_on(index, warnings);
        ledger::applied(&mut run.inventory.edit(), run.plan, index, scoped.as_ref(), &live);
        run.activity.borrow_mut().moved();
        let object = LiveObject { id: object.id.clone(), resource, live: Arc::new(live) };
        Ok(Applied::Object(AppliedObject { object, is_created: created || step.action() == Action::Create }))
    }

    /// Why a sandbox cannot take this object, if it cannot.
    fn beyond_rehearsal(&self, object: &Object, is_served: bool) -> Option<&'static str> {
        let objects = &self.run.plan.stack.objects;
        let lacks_backend =
            |port: &ServicePort| objects.find(&port.service).is_some() && objects.behind(&port.service).is_empty();
        match object {
            _ if !self.run.is_rehearsal => None,
            _ if !is_served => Some("its kind appears only once a real operator runs"),
            _ if object.id.is_crd() => None,
            _ if service::called_by(object).iter().any(lacks_backend) => {
                Some("only a real operator would start its backend")
            }
            _ if object.id.is_webhook_configuration()
                && webhook::webhooks(object.value()).any(|hook| hook.service().is_none()) =>
            {
                Some("it calls a URL outside the sandbox")
            }
            _ => None,
        }
    }

    /// For a kind that a bundle `provides` at run time.
    async fn await_kind(&self, index: Index) -> Resource {
        let api = self.run.object(index).api();
        loop {
            if let Ok(Some(resource)) = self.run.cluster.look_up(&api).await {
                self.run.set_status(index, Status::Working);
                return resource;
            }
            self.run.set_status(index, Status::Stalled);
            self.run.say(index, format!("the cluster does not serve {api} yet"));
            sleep(Duration::from_millis(500)).await;
        }
    }

    fn scoped(&self, index: Index, resource: &Resource) -> Object {
        let mut object = self.run.object(index).clone();
        let default = self.run.plan.stack.bundle_of(index).default_namespace();
        if !resource.namespaced || object.id.namespace.is_empty() {
            object.set_namespace(if resource.namespaced { default } else { "" });
        }
        object
    }

    /// Shows each of the server's warnings once, however many objects draw it.
    fn pass_on(&self, index: Index, warnings: Vec<String>) {
        let object = self.run.object(index);
        for warning in warnings.into_iter().filter(|warning| self.warned.borrow_mut().insert(warning.clone())) {
            let finding = Finding::warning(Check::ServerWarning, format!("{}: {warning}", object.id));
            self.run.events.warn(object.blame(finding));
        }
    }
}

async fn write(target: &Target<'_>) -> Result<Written, Finding> {
    let Target { run, index, object, step, resource, .. } = *target;
    let awaits = readiness::awaits(&object.id, run.plan.stack.ready_when(index));
    if plan::is_task(object) {
        // It may finish and delete itself at once.
        run.informers.track(resource, &object.id).await;
    } else if awaits == Awaits::Kubernetes {
        run.informers.prepare(resource);
    }
    let reply = if awaits.is_watched() && !object.id.is_crd() { Projection::Full } else { Projection::Metadata };
    let send = async |live: Option<&Value>, precondition: Precondition<'_>| {
        target
            .send(&Write { reply, ..step.apply(resource, object, live, &run.plan.stored.location, precondition) })
            .await
    };
    let written = match step.operation {
        Operation::Create if run.plan.comes_with_new_namespace(&object.id) => send(None, Precondition::None).await,
        Operation::Create | Operation::Replace(_) if step.found.error().is_none() => {
            match send(None, Precondition::Absent).await {
                // An aggregated API need not take the precondition.
                Err(error) if error.is(409) || error.message.contains("resourceVersion") => {
                    write_unseen(target, send).await?
                }
                written => written,
            }
        }
        _ if step.found.error().is_some() => write_unseen(target, send).await?,
        Operation::Adopt(_) => {
            let live = target.read().await?;
            take_over(target, live.clone()).await?;
            send(live.as_ref(), Precondition::None).await
        }
        _ if step.payload.ignored.need_live(&object.id) => {
            send(target.read().await?.as_ref(), Precondition::None).await
        }
        _ => send(None, Precondition::None).await,
    };
    written.map_err(|error| target.failure("the API server refuses it", &error))
}

/// Writes an object that the plan did not see, if it turns out to be the stack's to write.
async fn write_unseen(
    target: &Target<'_>,
    send: impl AsyncFn(Option<&Value>, Precondition<'_>) -> ApiResult<Written>,
) -> Result<ApiResult<Written>, Finding> {
    while let Some(live) = target.read().await? {
        plan::review_owner(&target.run.plan.stored, target.object, target.step, &live)?;
        match send(Some(&live), Precondition::Unchanged(&live)).await {
            Err(error) if error.is(409) => sleep(Duration::from_millis(100)).await,
            written => return Ok(written),
        }
    }
    Ok(send(None, Precondition::None).await)
}

/// Makes what kubectl or Helm set ours. Only `managedFields` changes, so no pod restarts.
async fn take_over(target: &Target<'_>, mut live: Option<Value>) -> Result<(), Finding> {
    while let Some(now) = &live
        && let Some(entries) = adoption::taken_over(now, &target.step.payload.spared(target.object, now))
    {
        let patch = Patch::Merge(
            json!({"metadata": {"managedFields": entries, "resourceVersion": now["metadata"]["resourceVersion"]}}),
        );
        match target.send(&Write::patch(target.resource, &target.object.id, &patch, MANAGER)).await {
            Err(error) if error.is(409) => live = target.read().await?,
            result => return result.map(drop).map_err(|error| target.failure("it cannot be adopted", &error)),
        }
    }
    Ok(())
}
