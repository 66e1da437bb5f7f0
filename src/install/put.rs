//! Writes one object.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::pulse::Standing;
use super::run::{Placed, Put, Run};
use super::summary::Ending;
use super::{ledger, remove};
use crate::api::{ApiError, ApiResult, MANAGER, Projection, Verb, Write, Written};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::inventory::State;
use crate::manifest::apis::Resource;
use crate::manifest::{Id, Index, Json, Object, ServicePort, service, webhook};
use crate::plan::ownership::{self, Owner};
use crate::plan::survey::Found;
use crate::plan::{Action, Step, compare, loss, step};
use crate::readiness;
use crate::ssa::{self, drift};
use crate::stack::Patch;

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
            let is_at_rest: bool = step::is_task(object)
                && self.inventory.borrow().objects.get(&object.id).is_none_or(|entry| entry.state == State::Finished);
            return Ok(match (known, step.found.live()) {
                (Some(resource), Some(live)) if !is_at_rest => Put::Placed(Rc::new(Placed {
                    id: object.id.clone(),
                    resource,
                    live: live.clone(),
                    is_created: false,
                })),
                _ if matches!(step.found, Found::Unknown(_)) => Put::Ended(Ending::Applied),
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
        let is_unseen: bool = is_late || matches!(step.found, Found::Unknown(_));
        let Written { object: live, created, warnings } = writer.write(is_unseen).await?;
        self.pass_on(index, warnings);
        ledger::applied(&mut self.inventory.borrow_mut(), self.plan, index, scoped.as_ref(), &live);
        self.pulse.borrow_mut().moved();
        let is_created: bool = created || step.action == Action::Create;
        Ok(Put::Placed(Rc::new(Placed { id: object.id.clone(), resource, live, is_created })))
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
    async fn write(&self, is_unseen: bool) -> Result<Written, Finding> {
        let Self { run, index, object, step, .. } = *self;
        let fail = |doing: &str, error: ApiError| {
            let finding: Finding = error.finding(doing);
            Finding { hint: finding.hint, ..run.failure(index, &finding.message) }
        };
        self.await_home().await.map_err(|error| fail("its Namespace cannot be read", error))?;
        self.await_webhooks().await;
        if step.action == Action::Replace {
            let home = &run.plan.stored.location;
            let dry_run = async || compare::try_successor(&self.cluster, self.resource, object, step, home).await;
            let tried = run.persist(index, |error| self.may_lag(error), dry_run).await;
            tried.map_err(|error| fail("the old one stays, since the API server refuses its successor", error))?;
        }
        if (step.action == Action::Replace || (step.action == Action::Update && object.id.is("apps", "StatefulSet")))
            && let Some(live) = self.read().await.map_err(|error| fail("it cannot be read", error))?
            && let Some(refusal) = loss::review(&self.cluster, object, step, &live, run.plan.delete_data).await
        {
            return Err(refusal);
        }
        if let Some(old) = step.found.live().filter(|live| step.action == Action::Replace || step::is_terminating(live))
        {
            self.clear_away(old).await.map_err(|error| fail("the old one cannot be deleted", error))?;
        }
        let stays: bool = !matches!(step.action, Action::Create | Action::Replace);
        let mut live: Option<Value> = None;
        let is_unseen: bool = is_unseen || (matches!(step.found, Found::Absent) && run.plan.made.elapsed() > STALE);
        if is_unseen || (stays && (step.adopts() || step.exceptions.need_live(&object.id))) {
            live = self.read().await.map_err(|error| fail("it cannot be read", error))?;
        }
        if let Some(live) = live.as_ref().filter(|_| is_unseen && !step.shared) {
            let known = run.plan.stored.inventory.objects.get(&object.id);
            let is_ours: bool =
                ownership::owner(&object.id, live, known, &run.plan.stored.location.set_id()) == Owner::Us;
            let is_by_product: bool = step.action == Action::Create && ownership::is_by_product(&object.id, live);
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
        if stays && step.adopts() {
            self.take_over(live.clone()).await.map_err(|error| fail("it cannot be adopted", error))?;
        }
        if step::is_task(object) {
            // It may finish and delete itself at once.
            run.feeds.track(self.resource, &object.id).await;
        } else if readiness::awaits(&object.id, run.plan.stack.ready_when(index)) == readiness::Awaits::Kubernetes {
            run.feeds.prepare(self.resource);
        }
        let body: Arc<str> = step.body(object, live.as_ref(), &run.plan.stored.location);
        let written: ApiResult<Written> =
            run.persist(index, |error| self.may_lag(error), async || self.apply(body.clone(), false).await).await;
        written.map_err(|error| fail("the API server refuses it", error))
    }

    pub async fn apply(&self, body: Arc<str>, dry_run: bool) -> ApiResult<Written> {
        let manager: String = drift::manager(&self.run.plan.stored.location, self.step.shared);
        let is_judged: bool =
            readiness::awaits(&self.object.id, self.run.plan.stack.ready_when(self.index)).is_watched();
        let reply: Projection =
            if is_judged && !self.object.id.is_crd() && !dry_run { Projection::Full } else { Projection::Metadata };
        let change = Write {
            verb: Verb::Apply,
            resource: self.resource.clone(),
            id: self.object.id.clone(),
            body,
            manager,
            reply,
        };
        if dry_run { self.cluster.dry_run(&change).await } else { write::send(&self.cluster, &change).await }
    }

    /// Whether a refusal may only mean that the server has not yet noticed a prerequisite.
    pub fn may_lag(&self, error: &ApiError) -> bool {
        let plan: &crate::plan::Plan = self.run.plan;
        let is_new = |index: Index| plan.steps[index].action.is_change();
        let has_new_schema: bool = plan
            .stack
            .objects
            .crd_of(&self.object.id.group_kind())
            .is_some_and(|crd| plan.steps[crd].action == Action::Update);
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

    async fn clear_away(&self, old: &Value) -> ApiResult<()> {
        let uid: &str = old["metadata"]["uid"].text();
        let say = |reason: String| self.run.say(self.index, format!("the old one is not gone yet: {reason}"));
        let delete = async || remove::delete_and_wait(&self.cluster, self.resource, &self.object.id, uid, &say).await;
        self.run.persist(self.index, |_| false, delete).await
    }

    /// Makes what kubectl or Helm set ours. Only `managedFields` changes, so no pod restarts.
    async fn take_over(&self, mut live: Option<Value>) -> ApiResult<()> {
        let taken_over = |live: &Value| ssa::adoption::taken_over(live, &self.step.spared(self.object, live));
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
