//! Runs a plan's graph: each object starts when its own prerequisites are met.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::{Mutex, OnceCell, watch};

use super::feeds::Feeds;
use super::live_patch;
use super::pace::Pace;
use super::pulse::{Pulse, Standing};
use super::schedule::Schedule;
use super::summary::Ending;
use crate::api::ApiResult;
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::event::{Event, Events, StepState};
use crate::graph::Wait;
use crate::graph::timeline::Span;
use crate::inventory::{Inventory, StoredInventory};
use crate::manifest::{Id, Index, Json, Object};
use crate::plan::{Action, Plan, ledger};
use crate::snapshot::LiveObject;

/// After a failure, how long the run stays for what only a cure of that failure could move.
const AFTERMATH: Duration = Duration::from_secs(10);

/// The state of one run. Its steps are futures on one task, so a `RefCell` that is not held across an await will do.
pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    pub events: &'a Events,
    /// In a sandbox, where no operator acts.
    pub is_rehearsal: bool,
    pub feeds: Feeds,
    pub pace: Pace,
    pub pulse: RefCell<Pulse>,
    pub inventory: RefCell<Inventory>,
    pub stored: Mutex<StoredInventory>,
    /// For each object of the stack, and then for each live patch.
    pub tracks: Vec<Track>,
    /// The dry runs and endpoint checks that need to pass only once.
    pub gates: RefCell<HashMap<String, Rc<OnceCell<()>>>>,
    warned: RefCell<BTreeSet<String>>,
    pub began: Instant,
}

/// What has become of one object.
#[derive(Default)]
pub struct Track {
    pub span: RefCell<Span>,
    /// What it was last said to wait for.
    pub waiting: RefCell<String>,
    pub placed: RefCell<Option<Rc<Placed>>>,
    /// Whether it came up, which for a workload on probation is known before its ending is.
    pub is_up: watch::Sender<Option<bool>>,
    pub ending: RefCell<Option<Ending>>,
}

/// An object of the stack that is in the cluster.
pub struct Placed {
    pub object: LiveObject,
    pub is_created: bool,
}

/// How the writing of an object ended.
pub enum Put {
    Placed(Rc<Placed>),
    /// Nothing is there to wait for.
    Ended(Ending),
}

enum Progress {
    Applied(Index, Result<Put, Finding>),
    Ended(Index, Result<Ending, Finding>),
}

impl<'a> Run<'a> {
    pub fn new(cluster: &'a Cluster, plan: &'a Plan, events: &'a Events, is_rehearsal: bool) -> Self {
        Self {
            cluster,
            plan,
            events,
            is_rehearsal,
            feeds: Feeds::new(cluster, plan.stored.location.selector()),
            pace: Pace::default(),
            pulse: RefCell::new(Pulse::new()),
            inventory: RefCell::new(ledger::widened(plan)),
            stored: Mutex::new(StoredInventory::clone(&plan.stored)),
            tracks: std::iter::repeat_with(Track::default).take(plan.steps.len() + plan.patches.len()).collect(),
            gates: RefCell::default(),
            warned: RefCell::default(),
            began: Instant::now(),
        }
    }

    pub async fn save(&self) -> ApiResult<()> {
        let mut stored = self.stored.lock().await;
        let inventory: Inventory = self.inventory.borrow().clone();
        self.cluster.save_inventory(&mut stored, inventory).await
    }

    /// Ends when nothing more can happen.
    pub async fn drive(&self) {
        let objects: usize = self.plan.steps.len();
        let mut sizes: Vec<(String, usize)> =
            self.plan.stack.bundles.iter().map(|bundle| (bundle.name.clone(), 0)).collect();
        (0..self.tracks.len()).for_each(|index| sizes[self.subject(index).0].1 += 1);
        self.events.emit(Event::Started { bundles: sizes });

        let (mut schedule, first): (Schedule<'_>, Vec<Index>) = Schedule::new(&self.plan.graph, objects);
        let mut running: FuturesUnordered<LocalBoxFuture<'_, Progress>> =
            first.into_iter().chain(objects..self.tracks.len()).map(|index| self.start(index)).collect();
        let mut has_failed: bool = false;
        let mut tick: tokio::time::Interval = tokio::time::interval(Duration::from_secs(1));
        while !running.is_empty() {
            let progress: Progress = tokio::select! {
                Some(progress) = running.next() => progress,
                _ = tick.tick(), if has_failed => if self.pulse.borrow().is_stuck_for(AFTERMATH) { break } else { continue },
            };
            let unblocked: Vec<Index> = match progress {
                Progress::Applied(index, Err(finding)) | Progress::Ended(index, Err(finding)) => {
                    has_failed = true;
                    self.end(index, Ending::Failed(Box::new(finding)));
                    Vec::new()
                }
                Progress::Applied(index, Ok(put)) => {
                    self.tracks[index].span.borrow_mut().applied = self.now();
                    running
                        .push(self.finish(index, put).map(move |ending| Progress::Ended(index, ending)).boxed_local());
                    schedule.reached(index, Wait::Applied)
                }
                Progress::Ended(index, Ok(ending)) => {
                    self.end(index, ending);
                    if index < objects { schedule.reached(index, Wait::Ready) } else { Vec::new() }
                }
            };
            running.extend(unblocked.into_iter().map(|index| self.start(index)));
        }
    }

    fn start(&self, index: Index) -> LocalBoxFuture<'_, Progress> {
        self.tracks[index].span.borrow_mut().started = self.now();
        self.stand(index, Standing::Working);
        match index.checked_sub(self.plan.steps.len()) {
            Some(patch) => live_patch::apply(self, index, &self.plan.patches[patch])
                .map(move |ending| Progress::Ended(index, ending))
                .boxed_local(),
            None => {
                if self.object(index).id.is_crd() && self.plan.steps[index].writes() {
                    self.pace.begin(index, self.plan.graph.remaining(index));
                }
                self.put(index).map(move |put| Progress::Applied(index, put)).boxed_local()
            }
        }
    }

    async fn finish(&self, index: Index, put: Put) -> Result<Ending, Finding> {
        match put {
            Put::Ended(ending) => Ok(ending),
            Put::Placed(placed) => {
                self.tracks[index].placed.replace(Some(placed.clone()));
                self.wait(index, &placed).await
            }
        }
    }

    fn end(&self, index: Index, ending: Ending) {
        let action: Action = self.action(index);
        if index < self.plan.steps.len() {
            self.pace.end(index, self.plan.graph.remaining(index));
        }
        let state: StepState = match &ending {
            Ending::Failed(finding) => StepState::Failed(finding.message.clone()),
            Ending::NotRehearsed(reason) => StepState::Done(format!("not rehearsed: {reason}")),
            _ if action == Action::Unchanged && self.tracks[index].waiting.borrow().is_empty() => StepState::Unchanged,
            _ => StepState::Done(ending.describe(action)),
        };
        let mut span = self.tracks[index].span.borrow_mut();
        *(if ending.is_good() { &mut span.ready } else { &mut span.failed }) = self.now();
        let mut pulse = self.pulse.borrow_mut();
        pulse.end(index);
        if ending.is_good() {
            pulse.moved();
        }
        self.tracks[index].is_up.send_replace(Some(ending.is_good()));
        self.tracks[index].ending.replace(Some(ending));
        self.emit(index, state);
    }

    fn now(&self) -> Option<u64> {
        self.began.elapsed().as_millis().try_into().ok()
    }

    /// The bundle and the identity of an object or a live patch.
    pub fn subject(&self, index: Index) -> (usize, &Id) {
        match index.checked_sub(self.plan.steps.len()) {
            Some(patch) => (self.plan.patches[patch].bundle, &self.plan.patches[patch].id),
            None => (self.object(index).bundle, &self.object(index).id),
        }
    }

    pub fn action(&self, index: Index) -> Action {
        self.plan
            .steps
            .get(index)
            .map_or_else(|| self.plan.patches[index - self.plan.steps.len()].action, |step| step.action())
    }

    pub fn object(&self, index: Index) -> &'a Object {
        &self.plan.stack.objects[index]
    }

    pub fn ending(&self, index: Index) -> Option<Ending> {
        self.tracks[index].ending.borrow().clone()
    }

    fn emit(&self, index: Index, state: StepState) {
        let (bundle, id): (usize, &Id) = self.subject(index);
        self.events.emit(Event::Step { bundle, object: id.to_string(), state });
    }

    pub fn stand(&self, index: Index, standing: Standing) {
        self.pulse.borrow_mut().set(index, standing);
    }

    /// Says what is being waited for, unless that has been said.
    pub fn say(&self, index: Index, reason: String) {
        let reason = self.redact(&reason);
        if *self.tracks[index].waiting.borrow() != reason {
            self.tracks[index].waiting.replace(reason.clone());
            self.emit(index, StepState::Waiting(reason));
        }
    }

    /// As [`Run::say`], but silent about a wait that is over within a second of the write.
    pub fn say_if_slow(&self, index: Index, reason: String) {
        let applied: Option<u64> = self.tracks[index].span.borrow().applied;
        if self.now().zip(applied).is_some_and(|(now, applied)| now - applied >= 900) {
            self.say(index, reason);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.plan.redactor.text(text)
    }

    /// Why an object failed. Nothing secret of the stack is left in it.
    pub fn failure(&self, index: Index, message: &str) -> Finding {
        self.object(index).blame(Finding::error(self.redact(message)))
    }

    /// Shows each of the server's warnings once, however many objects draw it.
    pub fn pass_on(&self, index: Index, warnings: Vec<String>) {
        let object: &Object = self.object(index);
        for warning in warnings.into_iter().filter(|warning| self.warned.borrow_mut().insert(warning.clone())) {
            let finding: Finding =
                Finding::warning("server-warning", format!("{}: {}", object.id, self.redact(&warning)));
            if !crate::check::is_waived(&self.plan.stack, "server-warning", &object.id) {
                self.events.warn(object.blame(finding));
            }
        }
    }
}
