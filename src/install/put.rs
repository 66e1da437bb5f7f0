//! Writes one object.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::pulse::Standing;
use super::remove;
use super::run::{Placed, Put, Run};
use super::summary::Ending;
use crate::api::{ApiError, ApiResult, MANAGER, Projection, Write, Written};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::inventory::{State, Uid};
use crate::manifest::apis::Resource;
use crate::manifest::{Id, Index, Object, ServicePort, service, webhook};
use crate::plan::ownership::{self, Owner};
use crate::plan::{self, Action, Operation, Plan, Step, ledger};
use crate::snapshot::{LiveObject, Observed, Snapshot};
use crate::stack::Patch;
use crate::{observe, readiness, ssa};

/// How long the API server's caches may lag behind what this run has just written.
const CACHE_LAG: Duration = Duration::from_secs(10);

/// After this long, an object that the plan found absent is looked for again before it is made.
const STALE: Duration = Duration::from_secs(5);

const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// What may be said of a refusal only because a cache lags.
const LAG_SIGNS: [&str; 3] =
    ["error looking up service account", "status unknown for quota", "attempting to grant RBAC"];

impl Run<'_> {
    pub(super) async fn put(&self, index: Index) -> Result<Put, Finding> {
        let (object, step): (&Object, &Step) = (self.object(index), &self.plan.steps[index]);
        let known: Option<Resource> =
            self.plan.stack.objects.resource_of(object).or_else(|| self.cluster.apis().find(&object.api()).cloned());
        if !step.writes() {
            let is_at_rest: bool = plan::is_task(object)
                && self.inventory.borrow().objects.get(&object.id).is_none_or(|entry| entry.state == State::Finished);
            return Ok(match (known, &step.found) {
                (Some(resource), Observed::Present(live)) if !is_at_rest => {
                    Put::Placed(Rc::new(Placed { object: LiveObject::new(&resource, live.clone()), is_created: false }))
                }
                (_, Observed::Unknown(_)) => Put::Ended(Ending::Applied),
                _ => Put::Ended(Ending::Ready),
            });
        }
        if let Some(reason) = self.beyond_rehearsal(object, known.is_some()) {
            self.inventory.borrow_mut().objects.remove(&object.id);
            return Ok(Put::Ended(Ending::NotRehearsed(reason.into())));
        }
        if !object.id.is_crd() {
            self.pace.give_way(self.plan.graph.remaining(index)).await;
        }
        let is_late: bool = known.is_none();
        let resource: Resource = match known {
            Some(resource) => resource,
            None => self.await_kind(index).await,
        };
        let scoped: Option<Object> = is_late.then(|| self.scoped(index, &resource));
        let object: &Object = scoped.as_ref().unwrap_or(object);
        let writer = Writer {
            run: self,
            cluster: self.cluster.with_priority(self.plan.graph.remaining(index)),
            index,
            object,
            step,
            resource: &resource,
        };
        let is_unseen: bool = is_late || matches!(step.found, Observed::Unknown(_));
        let Written { object: live, created, warnings } = writer.write(is_unseen).await?;
        self.pass_on(index, warnings);
        ledger::applied(&mut self.inventory.borrow_mut(), self.plan, index, scoped.as_ref(), &live);
        self.pulse.borrow_mut().moved();
        let is_created: bool = created || step.action() == Action::Create;
        Ok(Put::Placed(Rc::new(Placed {
            object: LiveObject { id: object.id.clone(), resource, live: Arc::new(live) },
            is_created,
        })))
    }

    /// Why a sandbox cannot take this object, if it cannot.
    fn beyond_rehearsal(&self, object: &Object, is_served: bool) -> Option<&'static str> {
        let objects: &crate::manifest::Objects = &self.plan.stack.objects;
        let lacks_backend =
            |port: &ServicePort| objects.find(&port.service).is_some() && objects.behind(&port.service).is_empty();
        match object {
            _ if !self.is_rehearsal => None,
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
        let api: crate::manifest::Api = self.object(index).api();
        loop {
            if let Ok(Some(resource)) = self.cluster.look_up(&api).await {
                self.stand(index, Standing::Working);
                return resource;
            }
            self.stand(index, Standing::Stalled);
            self.say(index, format!("the cluster does not serve {api} yet"));
            sleep(Duration::from_millis(500)).await;
        }
    }

    fn scoped(&self, index: Index, resource: &Resource) -> Object {
        let mut object: Object = self.object(index).clone();
        let default: &str =
            self.plan.stack.bundle_of(index).namespace.as_deref().unwrap_or(&self.cluster.endpoint().namespace);
        if !resource.namespaced || object.id.namespace.is_empty() {
            object.set_namespace(if resource.namespaced { default } else { "" });
        }
        object
    }

    /// Repeats a request for as long as its fault is one that passes, and says so.
    pub(super) async fn persist<T>(
        &self,
        index: Index,
        may_lag: impl Fn(&ApiError) -> bool,
        request: impl AsyncFn() -> ApiResult<T>,
    ) -> ApiResult<T> {
        let began: Instant = Instant::now();
        let mut pause: Duration = FIRST_PAUSE;
        loop {
            match request().await {
                Err(error)
                    if error.is_transient()
                        || (began.elapsed() < CACHE_LAG && !error.is_denial() && may_lag(&error)) =>
                {
                    self.stand(index, if error.is_webhook_down() { Standing::Stalled } else { Standing::Working });
                    let is_secret_patch: bool = index >= self.plan.steps.len() && self.subject(index).1.is_secret();
                    self.say(
                        index,
                        if is_secret_patch {
                            "trying again".into()
                        } else {
                            format!("trying again: {}", error.message)
                        },
                    );
                }
                outcome => {
                    if pause > FIRST_PAUSE {
                        self.stand(index, Standing::Working);
                    }
                    return outcome;
                }
            }
            sleep(pause).await;
            pause = (pause * 3 / 2).min(Duration::from_secs(2));
        }
    }
}

pub(super) struct Writer<'a> {
    pub run: &'a Run<'a>,
    pub cluster: Cluster,
    pub index: Index,
    pub object: &'a Object,
    pub step: &'a Step,
    pub resource: &'a Resource,
}

impl Writer<'_> {
    fn failure(&self, doing: &str, error: &ApiError) -> Finding {
        let finding = error.finding(doing);
        Finding { hint: finding.hint, ..self.run.failure(self.index, &finding.message) }
    }

    async fn write(&self, is_unseen: bool) -> Result<Written, Finding> {
        let Self { run, index, object, step, .. } = *self;
        let fail = |doing: &str, error: ApiError| self.failure(doing, &error);
        self.await_home().await.map_err(|error| fail("its Namespace cannot be read", error))?;
        self.await_webhooks().await;
        let is_taken = self.make_way().await?;
        let is_unseen = is_unseen || is_taken;
        let stays: bool = !matches!(step.action(), Action::Create | Action::Replace);
        let mut live: Option<Value> = None;
        let is_unseen: bool = is_unseen || (matches!(step.found, Observed::Absent) && run.began.elapsed() > STALE);
        if is_unseen || (stays && (step.is_foreign() || step.payload.ignored.need_live(&object.id))) {
            live = self.read().await.map_err(|error| fail("it cannot be read", error))?;
        }
        if let Some(live) = live.as_ref().filter(|_| is_unseen && !step.is_shared) {
            let known = run.plan.stored.inventory.objects.get(&object.id);
            let is_ours: bool =
                ownership::owner(&object.id, live, known, &run.plan.stored.location.set_id()) == Owner::Us;
            let is_by_product: bool = step.action() == Action::Create && ownership::is_by_product(&object.id, live);
            if !is_ours && !is_by_product {
                return Err(run
                    .failure(index, &format!("it exists already, {}", ownership::made_by(live)))
                    .hint("run again, with --adopt to take it over"));
            }
            if !object.generated.is_empty() {
                return Err(run
                    .failure(index, "its generated values could not be read for the plan, and would be overwritten")
                    .hint("run again"));
            }
        }
        if stays && step.is_foreign() {
            self.take_over(live.clone()).await.map_err(|error| fail("it cannot be adopted", error))?;
        }
        if plan::is_task(object) {
            // It may finish and delete itself at once.
            run.feeds.track(self.resource, &object.id).await;
        } else if readiness::awaits(&object.id, run.plan.stack.ready_when(index)) == readiness::Awaits::Kubernetes {
            run.feeds.prepare(self.resource);
        }
        let is_judged = readiness::awaits(&object.id, run.plan.stack.ready_when(index)).is_watched();
        let reply = if is_judged && !object.id.is_crd() { Projection::Full } else { Projection::Metadata };
        let apply = Write { reply, ..step.apply(self.resource, object, live.as_ref(), &run.plan.stored.location) };
        let written =
            run.persist(index, |error| self.may_lag(error), async || write::send(&self.cluster, &apply).await).await;
        written.map_err(|error| fail("the API server refuses it", error))
    }

    /// Deletes what is replaced, or waits for what is being deleted, and judges anew whatever could lose data. True if
    /// another object has taken the name since the plan.
    async fn make_way(&self) -> Result<bool, Finding> {
        let Self { run, index, object, step, resource, .. } = *self;
        let Observed::Present(old) = &step.found else { return Ok(false) };
        let say = |reason: String| run.say(index, format!("the old one is not gone yet: {reason}"));
        let read = async || self.read().await.map_err(|error| self.failure("it cannot be read", &error));
        let gone = match step.operation {
            Operation::Replace(_) => {
                let successor = step.successor(resource, object, &run.plan.stored.location);
                let dry_run = async || self.cluster.dry_run(&successor).await;
                if let Err(error) = run.persist(index, |error| self.may_lag(error), dry_run).await
                    && !plan::is_held_by_predecessor(&error)
                {
                    return Err(self.failure("the old one stays, since the API server refuses its successor", &error));
                }
                let Some(live) = read().await? else { return Ok(false) };
                if Uid::of(&live) != Uid::of(old) {
                    return Ok(true);
                }
                let old = LiveObject::new(resource, Arc::new(live));
                let review = |now: &Snapshot| plan::review_replacement(now, object, step, &old, run.plan.delete_data);
                let permit = observe::afresh(&self.cluster, &run.plan.stored, review).await?;
                run.persist(index, |_| false, async || remove::delete_and_wait(&self.cluster, &permit, &say).await)
                    .await
            }
            Operation::Create => {
                let old = LiveObject::new(resource, old.clone());
                run.persist(index, |_| false, async || remove::await_deletion(&self.cluster, &old, &say).await).await
            }
            Operation::Update(_) | Operation::Adopt(_) if object.id.is("apps", "StatefulSet") => {
                let Some(live) = read().await? else { return Ok(false) };
                let review = |now: &Snapshot| plan::review_scale(now, object, step, &live);
                return observe::afresh(&self.cluster, &run.plan.stored, review).await.map_or(Ok(false), Err);
            }
            _ => Ok(()),
        };
        gone.map(|()| false).map_err(|error| self.failure("the old one cannot be deleted", &error))
    }

    /// Whether a refusal may only mean that the server has not yet noticed a prerequisite.
    pub fn may_lag(&self, error: &ApiError) -> bool {
        let plan: &Plan = self.run.plan;
        let is_new = |index: Index| plan.steps[index].action().is_change();
        let has_new_schema: bool = plan
            .stack
            .objects
            .crd_of(&self.object.id.group_kind())
            .is_some_and(|crd| plan.steps[crd].action() == Action::Update);
        (has_new_schema && (error.is_misfit() || error.is(422)))
            || ((error.is(404) || LAG_SIGNS.iter().any(|sign| error.message.contains(sign)))
                && plan.graph.prerequisites(self.index).any(|edge| is_new(edge.from)))
    }

    async fn read(&self) -> ApiResult<Option<Value>> {
        let Id { namespace, name, .. } = &self.object.id;
        self.run
            .persist(
                self.index,
                |_| false,
                async || self.cluster.get(self.resource, namespace, name, Projection::Full).await,
            )
            .await
    }

    /// A Namespace that is neither in the stack nor in the cluster has been waived, as one that an operator makes.
    async fn await_home(&self) -> ApiResult<()> {
        let home: Id = Id::namespace(&self.object.id.namespace);
        if !self.run.plan.awaited_namespaces.contains(&home.name) {
            return Ok(());
        }
        let Some(namespaces) = self.cluster.apis().preferred(&home.group_kind()).cloned() else { return Ok(()) };
        while !self.run.is_rehearsal
            && self.cluster.get(&namespaces, "", &home.name, Projection::Metadata).await?.is_none()
        {
            self.run.stand(self.index, Standing::Stalled);
            self.run.say(self.index, format!("{home} does not exist yet"));
            sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }

    /// Makes what kubectl or Helm set ours. Only `managedFields` changes, so no pod restarts.
    async fn take_over(&self, mut live: Option<Value>) -> ApiResult<()> {
        let taken_over = |live: &Value| ssa::adoption::taken_over(live, &self.step.payload.spared(self.object, live));
        while let Some((entries, version)) =
            live.as_ref().and_then(|live| Some((taken_over(live)?, &live["metadata"]["resourceVersion"])))
        {
            let patch = Patch::Merge(json!({"metadata": {"managedFields": entries, "resourceVersion": version}}));
            let send = async || {
                write::send(&self.cluster, &Write::patch(self.resource, &self.object.id, &patch, MANAGER)).await
            };
            match self.run.persist(self.index, |_| false, send).await {
                Err(error) if error.is(409) => live = self.read().await?,
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }
}
