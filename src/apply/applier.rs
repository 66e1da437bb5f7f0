//! Writes the objects of the stack.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::activity::Status;
use super::admission::AdmissionProbes;
use super::run::{AppliedObject, Run};
use super::summary::Outcome;
use super::target::Target;
use super::{crd_review, dependencies, head_start, migration, predecessor, preparation};
use crate::api::{ApiError, ApiResult, Projection, Write, Written};
use crate::diagnostic::{Check, Finding};
use crate::inventory::State;
use crate::manifest::discovery::Resource;
use crate::manifest::{Index, Object, ServicePort, service, webhook};
use crate::plan::{self, Action, Operation, Precondition, ledger};
use crate::readiness::{self, Awaits};
use crate::snapshot::{LiveObject, Observed};

pub struct Applier<'a> {
    run: &'a Run<'a>,
    probes: AdmissionProbes,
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
        Self { run, probes: AdmissionProbes::default(), warned: RefCell::default() }
    }

    pub async fn apply(&self, index: Index) -> Result<Applied, Finding> {
        let run = self.run;
        let (object, step, location) = (run.object(index), &run.plan.steps[index], &run.plan.stored.location);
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
        head_start::wait(run, index).await;
        dependencies::wait(run, index).await?;
        let is_late = known.is_none();
        let resource = if let Some(resource) = known { resource } else { self.await_kind(index).await };
        let scoped = is_late.then(|| self.scoped(index, &resource));
        let (object, cluster) =
            (scoped.as_ref().unwrap_or(object), run.cluster.with_priority(run.plan.graph.remaining(index)));
        let target = Target { run, cluster, index, object, step, resource: &resource };
        self.probes.pass(&target).await?;
        let migrated = crd_review::prepare(&target).await?;
        migration::mend(&target).await?;
        predecessor::make_way(&target).await?;
        let (mut written, mut step) = (write(&target).await, Cow::Borrowed(step));
        if written.is_err()
            && object.id.is_namespace()
            && let Some(shared) =
                target.read().await?.and_then(|live| step.shared_meanwhile(&object.id, live, location))
        {
            written = write(&Target { step: &shared, cluster: target.cluster.clone(), ..target }).await;
            step = Cow::Owned(shared);
        }
        let Written { object: live, created, warnings } = written?;
        predecessor::discard_backup(&target).await?;
        if let Some(migration) = &migrated {
            migration::finish(&target, migration).await?;
        }
        self.pass_on(index, warnings);
        ledger::applied(&mut run.inventory.edit(), location, &run.object(index).id, object, &step, &live);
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
    let attempt = async || {
        let needs_live = plan::is_reviewed(&object.id) || step.payload.needs_live(object) || step.obstacles.is_some();
        let precondition = match (&step.operation, &step.found) {
            (Operation::Create, _) if run.plan.comes_with_new_namespace(&object.id) => Precondition::None,
            (_, Observed::Unknown(_)) | (Operation::Adopt(_), _) => return write_reviewed(target, send).await,
            (Operation::Create | Operation::Replace(_), _) => Precondition::Absent,
            (_, Observed::Present(live)) if !needs_live => Precondition::Same(live),
            _ => return write_reviewed(target, send).await,
        };
        match send(None, precondition).await {
            Err(error) if is_failed_precondition(&error) => write_reviewed(target, send).await,
            written => Ok(written),
        }
    };
    let mut written = attempt().await?;
    if let Err(refusal) = &written
        && let Some(step) = &preparation::cure(target, refusal).await?
    {
        written = write_reviewed(&Target { step, cluster: target.cluster.clone(), ..*target }, send).await?;
    }
    let is_over_quota =
        |written: &ApiResult<Written>| written.as_ref().is_err_and(|error| error.message.contains("exceeded quota"));
    let holders =
        written.as_ref().err().map(|error| run.plan.holders_of_quota(index, &error.message, 1)).unwrap_or_default();
    if !holders.is_empty() {
        run.make_room(&holders).await;
        // The quota's controller takes a moment to count again.
        for _ in 0..20 {
            sleep(Duration::from_millis(500)).await;
            written = attempt().await?;
            if !is_over_quota(&written) {
                break;
            }
        }
    }
    let written = written.map_err(|error| target.failure("the API server refuses it", &error))?;
    let forgotten = preparation::forget_rewrite(target, &written.object).await;
    forgotten.map(|()| written).map_err(|error| target.failure("its field managers cannot be updated", &error))
}

/// An aggregated API may refuse a precondition that it does not take, and the server calls a wrong uid invalid.
fn is_failed_precondition(error: &ApiError) -> bool {
    error.is(409) || ["resourceVersion", "metadata.uid"].iter().any(|field| error.message.contains(field))
}

/// Reads the object, judges the write again, and sends it for the object as it was read.
async fn write_reviewed(
    target: &Target<'_>,
    send: impl AsyncFn(Option<&Value>, Precondition<'_>) -> ApiResult<Written>,
) -> Result<ApiResult<Written>, Finding> {
    let Target { run, object, step, .. } = *target;
    let (mut was_absent, mut refused) = (false, None);
    loop {
        let mut live = target.read().await?;
        // If the object has not changed, the conflict was about something else.
        if let Some((_, error)) = refused.take().filter(|(before, _)| live.is_some() && *before == live) {
            return Ok(Err(error));
        }
        crd_review::review(target).await?;
        run.observe(|now| plan::review_write(now, &run.inventory.edit(), object, step, live.as_ref())).await?;
        if let Some(now) = live.take() {
            match preparation::prepare(target, now.clone()).await {
                Ok(prepared) => live = Some(prepared),
                Err(error) if error.is(409) && !error.is_denial() => {
                    refused = Some((Some(now), error));
                    continue;
                }
                Err(error) => return Ok(Err(error)),
            }
        }
        let precondition = match &live {
            Some(live) => Precondition::Unchanged(live),
            // An API that refuses the precondition although the object is absent does not take it.
            None if std::mem::replace(&mut was_absent, true) => Precondition::None,
            None => Precondition::Absent,
        };
        let is_conditional = !matches!(precondition, Precondition::None);
        match send(live.as_ref(), precondition).await {
            Err(error) if is_conditional && (error.is(409) || (live.is_none() && is_failed_precondition(&error))) => {
                refused = Some((live, error));
                sleep(Duration::from_millis(50)).await;
            }
            written => return Ok(written),
        }
    }
}
