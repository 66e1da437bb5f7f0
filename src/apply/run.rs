//! What the parts of one run share: the plan, the inventory, and what has become of each object.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use tokio::sync::watch;

use super::activity::{Activity, Status};
use super::deletion;
use super::inventory::InventoryWriter;
use super::patience::Patience;
use super::pruner::Pruner;
use super::summary::Outcome;
use crate::api::{ApiError, ApiResult};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::event::{Event, Events, StepState};
use crate::graph::timeline::Span;
use crate::manifest::{Id, Index, Object};
use crate::observe::{self, Informers, Observer};
use crate::plan::{Action, Plan, patches};
use crate::snapshot::{Asking, LiveObject, Snapshot};

/// How long the API server's caches may lag behind what this run has just written.
const CACHE_LAG: Duration = Duration::from_secs(10);

/// Replacements that begin this close together share the lists of their surroundings.
const FRESH: Duration = Duration::from_millis(500);

/// Only the run's timeout ends it.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_factor(1.5)
    .with_max_delay(Duration::from_secs(2))
    .without_max_times();

/// Its steps are futures on one task, so a `RefCell` that is not held across an await will do.
pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    pub events: &'a Events,
    /// In a sandbox, where no operator acts.
    pub is_rehearsal: bool,
    pub inventory: InventoryWriter,
    pub pruner: Pruner<'a>,
    /// What went wrong besides any one object.
    pub errors: RefCell<Vec<Finding>>,
    pub(super) informers: Informers,
    pub(super) activity: RefCell<Activity>,
    /// For each object of the stack, and then for each live patch.
    pub(super) tracks: Vec<Track>,
    began: Instant,
    observer: RefCell<Option<(Instant, Rc<Observer>)>>,
}

/// What has become of one object.
#[derive(Default)]
pub struct Track {
    pub span: RefCell<Span>,
    /// What it was last said to wait for.
    pub waiting: RefCell<String>,
    /// When it was last seen to get on, unless something has stopped it since.
    pub moved_at: Cell<Option<Instant>>,
    pub applied: RefCell<Option<AppliedObject>>,
    /// Whether it came up, which for a workload in its stability window is known before its outcome is.
    pub is_up: watch::Sender<Option<bool>>,
    pub outcome: RefCell<Option<Outcome>>,
}

/// An object of the stack that is in the cluster.
#[derive(Clone)]
pub struct AppliedObject {
    pub object: LiveObject,
    pub is_created: bool,
}

impl<'a> Run<'a> {
    pub fn new(cluster: &'a Cluster, plan: &'a Plan, events: &'a Events, is_rehearsal: bool) -> Self {
        Self {
            cluster,
            plan,
            events,
            is_rehearsal,
            inventory: InventoryWriter::for_install(cluster, plan),
            pruner: Pruner::new(cluster, &plan.stored, &plan.removals, events),
            errors: RefCell::default(),
            informers: Informers::new(cluster, plan.stored.location.selector()),
            activity: RefCell::new(Activity::new()),
            tracks: std::iter::repeat_with(Track::default).take(plan.steps.len() + plan.patches.len()).collect(),
            began: Instant::now(),
            observer: RefCell::default(),
        }
    }

    /// The milliseconds since the run began.
    pub(super) fn now(&self) -> Option<u64> {
        self.began.elapsed().as_millis().try_into().ok()
    }

    /// A judgement on the cluster as it is now.
    pub(super) async fn observe<T>(&self, judge: impl Fn(&Snapshot) -> Asking<T>) -> T {
        observe::afresh(self.cluster, &self.plan.stored, judge).await
    }

    /// One that knows nothing older than [`FRESH`].
    pub(super) fn fresh_observer(&self) -> Rc<Observer> {
        let mut last = self.observer.borrow_mut();
        last.take_if(|(since, _)| since.elapsed() > FRESH);
        last.get_or_insert_with(|| (Instant::now(), Rc::new(Observer::new(self.cluster, self.plan.stored.clone()))))
            .1
            .clone()
    }

    /// Repeats a request for as long as its fault is transient, and says so.
    pub(super) async fn retry<T>(
        &self,
        index: Index,
        may_lag: impl Fn(&ApiError) -> bool,
        request: impl AsyncFn() -> ApiResult<T>,
    ) -> ApiResult<T> {
        let (began, mut has_failed) = (Instant::now(), false);
        let is_lag = |error: &ApiError| began.elapsed() < CACHE_LAG && may_lag(error);
        let say = |error: &ApiError, _| {
            has_failed = true;
            self.set_status(index, if error.is_webhook_down() { Status::Stalled } else { Status::Working });
            let is_patch = index >= self.plan.steps.len();
            let cause = if is_patch { patches::quotable(self.subject(index).1, error) } else { &error.message };
            self.say(index, format!("trying again: {cause}"));
        };
        let (attempt, mut patience) = (|| request(), Patience::default());
        let result = attempt
            .retry(BACKOFF)
            .when(|error| patience.allows(error, self.cluster.is_well(), Instant::now()) || is_lag(error))
            .notify(say)
            .await;
        if has_failed {
            self.set_status(index, Status::Working);
        }
        result
    }

    /// Prunes these before their turn. True if any was still to be deleted.
    pub(super) async fn make_room(&self, ids: &[Id]) -> bool {
        let is_made = self.pruner.make_room(ids, &self.inventory).await;
        if is_made {
            self.activity.borrow_mut().moved();
        }
        is_made
    }

    /// Removes a webhook configuration or an APIService that this run created, and that never came to work.
    pub(super) async fn withdraw(&self, applied: &AppliedObject) -> bool {
        let is_removed = applied.is_created && deletion::withdraw(self.cluster, &applied.object).await == Ok(true);
        if is_removed {
            self.inventory.forget(&applied.object.id);
        }
        is_removed
    }

    pub(super) fn applied(&self, index: Index) -> Option<AppliedObject> {
        self.tracks[index].applied.borrow().clone()
    }

    pub fn has_succeeded(&self) -> bool {
        (0..self.tracks.len()).all(|index| self.outcome(index).is_some_and(|outcome| outcome.is_good()))
    }

    /// The bundle and the identity of an object or a live patch.
    pub(super) fn subject(&self, index: Index) -> (usize, &Id) {
        match index.checked_sub(self.plan.steps.len()) {
            Some(patch) => {
                let step = &self.plan.patches[patch];
                // The undoing for a bundle that has left counts towards the first one's progress.
                (self.plan.stack.bundle_named(&step.bundle).unwrap_or(0), &step.id)
            }
            None => (self.object(index).bundle, &self.object(index).id),
        }
    }

    pub(super) fn action(&self, index: Index) -> Action {
        self.plan
            .steps
            .get(index)
            .map_or_else(|| self.plan.patches[index - self.plan.steps.len()].action, |step| step.action())
    }

    pub(super) fn object(&self, index: Index) -> &'a Object {
        &self.plan.stack.objects[index]
    }

    pub(super) fn outcome(&self, index: Index) -> Option<Outcome> {
        self.tracks[index].outcome.borrow().clone()
    }

    pub(super) fn emit(&self, index: Index, state: StepState) {
        let (bundle, id) = self.subject(index);
        self.events.emit(Event::Step { bundle, object: id.to_string(), state });
    }

    pub(super) fn set_status(&self, index: Index, status: Status) {
        self.activity.borrow_mut().set(index, status);
    }

    pub(super) fn set_moving(&self, index: Index, is_moving: bool) {
        self.tracks[index].moved_at.set(is_moving.then(Instant::now));
    }

    /// Says what is being waited for, unless that has been said.
    pub(super) fn say(&self, index: Index, reason: String) {
        if *self.tracks[index].waiting.borrow() != reason {
            self.tracks[index].waiting.replace(reason.clone());
            self.emit(index, StepState::Waiting(reason));
        }
    }

    /// As [`Run::say`], but silent about a wait that is over within a second of the write.
    pub(super) fn say_if_slow(&self, index: Index, reason: String) {
        let applied = self.tracks[index].span.borrow().applied;
        if self.now().zip(applied).is_some_and(|(now, applied)| now - applied >= 900) {
            self.say(index, reason);
        }
    }

    /// Why an object failed.
    pub(super) fn failure(&self, index: Index, message: &str) -> Finding {
        self.object(index).blame(Finding::error(message))
    }

    /// How something that is no workload stands while it waits.
    pub(super) fn status_of(&self, index: Index) -> Status {
        let is_down = |other: &Index| {
            self.activity.borrow().of(*other) == Some(Status::Troubled)
                || self.outcome(*other).is_some_and(|outcome| !outcome.is_good())
        };
        let is_held_back = |other: &Index| {
            self.activity.borrow().of(*other).is_none_or(|status| status == Status::Stalled)
                && self.outcome(*other).is_none()
        };
        match &self.object(index).id {
            _ if self.plan.graph.relies_on(index).iter().any(|other| is_down(other) || is_held_back(other)) => {
                Status::Stalled
            }
            id if id.is_crd() || id.is_custom() => Status::Working,
            _ => Status::Unready,
        }
    }
}
