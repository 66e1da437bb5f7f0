//! Runs delete and test hooks as Helm does: one at a time, each Job or Pod to its end, and no further after a failure.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use serde_json::Value;

use super::deletion;
use super::inventory::InventoryWriter;
use super::patience::Patience;
use super::summary::{Line, Outcome};
use crate::api::{ApiError, ApiResult, Projection};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::event::{Event, Events};
use crate::inventory::{HOOK_OF, StoredInventory, Uid};
use crate::loss::{Gate, Refusal, Scope};
use crate::manifest::hook;
use crate::observe::{self, Informers, Observer, Update};
use crate::plan::Action;
use crate::plan::on_demand::{BundleHooks, Hook, Namesake, POST_DELETE, SKIP_HINT, TEST};
use crate::readiness::trouble::{self, Cause, Health, Outlook};
use crate::readiness::{self, Verdict};
use crate::redact;
use crate::snapshot::LiveObject;

const TICK: Duration = Duration::from_secs(2);
/// How long the API server may take to notice an account or a role that an earlier hook made.
const CACHE_LAG: Duration = Duration::from_secs(10);

pub struct HookRunner<'a> {
    cluster: &'a Cluster,
    stored: &'a Arc<StoredInventory>,
    events: &'a Events,
    informers: Informers,
    /// The last is that of the hook under way, as it would stand if the run were stopped now.
    lines: RefCell<Vec<Line>>,
}

impl<'a> HookRunner<'a> {
    pub fn new(cluster: &'a Cluster, stored: &'a Arc<StoredInventory>, events: &'a Events) -> Self {
        let informers = Informers::new(cluster, format!("{HOOK_OF}={}", stored.location.set_id()));
        Self { cluster, stored, events, informers, lines: RefCell::default() }
    }

    pub fn lines(&self) -> Vec<Line> {
        self.lines.take()
    }

    /// Runs one event's hooks, and honours their `hook-delete-policy`. False if one failed.
    pub async fn run(&self, all: &BundleHooks, event: &str, inventory: &InventoryWriter) -> bool {
        let objects = || all.hooks.iter().map(|hook| &hook.object);
        let private = objects().flat_map(|object| redact::values_at(object.value(), object.private_fields()));
        let secret =
            objects().filter(|object| object.id.is_secret()).flat_map(|one| redact::secret_values(one.value()));
        self.events.emit(Event::Names(objects().flat_map(redact::names_of).collect()));
        self.events.emit(Event::Secrets(private.chain(secret).collect()));

        let (mut done, mut is_good) = (Vec::new(), true);
        for hook in all.on(event) {
            let (id, bundle) = (hook.object.id.clone(), all.bundle.clone());
            let outcome = Outcome::NotStarted("an earlier hook has failed".into());
            self.lines.borrow_mut().push(Line { id, bundle, action: Action::Create, outcome });
            if !is_good {
                continue;
            }
            self.events.notice(format!("{}: running the {event} hook {}", all.bundle, hook.object.id));
            self.set_outcome(failed(hook, event, Finding::error("it was still under way")));
            let result = self.run_one(hook, event, inventory).await;
            is_good = result.is_ok();
            self.set_outcome(result.map_or_else(|finding| failed(hook, event, finding), |()| Outcome::Ready));
            // A finished pod would keep a claim from being deleted.
            let is_in_the_way = is_good && event != TEST && hook::is_task(&hook.object);
            done.extend((is_in_the_way || hook::is_deleted_after(&hook.object, is_good)).then_some(hook));
        }
        self.clear(&all.bundle, done.into_iter().rev()).await && is_good
    }

    /// Once a bundle is gone: deletes what its tests and delete hooks have left, which nothing would ever find again.
    pub async fn clear_all(&self, all: &BundleHooks) -> bool {
        // With no Job or Pod to serve, a post-delete hook is there for someone else to act on.
        let mut lasting =
            Vec::from_iter(all.on(POST_DELETE).filter(|hook| !hook::is_deleted_after(&hook.object, true)));
        if all.on(POST_DELETE).any(|hook| hook::is_task(&hook.object)) {
            lasting.retain(|hook| hook.object.id.is_custom());
        }
        for hook in &lasting {
            self.events.notice(format!("The hook {} stays, as it would under Helm.", hook.object.id));
        }
        let is_spent = |hook: &&Hook| lasting.iter().all(|other| other.object.id != hook.object.id);
        self.clear(&all.bundle, all.hooks.iter().rev().filter(is_spent)).await
    }

    async fn clear(&self, bundle: &str, hooks: impl Iterator<Item = &Hook>) -> bool {
        let mut is_good = true;
        for hook in hooks {
            let id = &hook.object.id;
            let clear = async || {
                let is_made_here = |live: &Value| {
                    live["metadata"]["labels"][HOOK_OF] == self.stored.location.set_id()
                        && hook.namesake(live, &self.stored.inventory, &self.stored.location) == Namesake::Leftover
                };
                match self.read(hook).await?.filter(is_made_here) {
                    Some(live) => self.delete(hook, live).await,
                    None => Ok(Ok(())),
                }
            };
            match self.retry(clear).await {
                Ok(Ok(())) => {}
                Err(error) | Ok(Err(Refusal::Unseen(error))) => {
                    let outcome = Outcome::Failed(Box::new(error.finding("this hook cannot be deleted").about(id)));
                    self.lines.borrow_mut().push(Line {
                        id: id.clone(),
                        bundle: bundle.into(),
                        action: Action::Delete,
                        outcome,
                    });
                    is_good = false;
                }
                Ok(Err(refusal)) => self.events.notice(format!("The hook {id} stays, since {refusal}.")),
            }
        }
        is_good
    }

    async fn run_one(&self, hook: &Hook, event: &str, inventory: &InventoryWriter) -> Result<(), Finding> {
        let (location, is_task) = (&self.stored.location, hook::is_task(&hook.object));
        let found =
            self.retry(async || self.read(hook).await).await.map_err(|error| error.finding("it cannot be read"))?;
        if let Some(live) = found {
            let namesake = hook.namesake(&live, &inventory.edit(), location);
            match namesake {
                Namesake::Use => return Ok(()),
                Namesake::Foreign => return Err(Finding::error("another object has its name")),
                Namesake::Leftover if is_task => match self.retry(async || self.delete(hook, live.clone()).await).await
                {
                    Ok(Ok(())) => {}
                    Ok(Err(refusal)) => return Err(Finding::error(format!("the old one stays, since {refusal}"))),
                    Err(error) => return Err(error.finding("the old one cannot be deleted")),
                },
                Namesake::Leftover => {}
            }
        }
        // It may finish and delete itself at once, so the watch comes first.
        let is_awaited = is_task || hook.object.id.is_crd();
        let tracker = if is_awaited { Some(self.informers.track(&hook.resource, &hook.object.id).await) } else { None };
        let change = hook.write(&inventory.edit(), location);
        let written = self.retry(async || write::send(self.cluster, &change).await).await;
        let live = written.map_err(|error| error.finding("the API server refuses it"))?.object;
        if let Some(entry) = inventory.edit().objects.get_mut(&hook.object.id) {
            (entry.uid, entry.fields) = (Some(Uid::of(&live)), None);
        }
        match tracker {
            Some(tracker) => self.await_end(hook, event, tracker, Arc::new(live)).await,
            None => Ok(()),
        }
    }

    async fn await_end(
        &self,
        hook: &Hook,
        event: &str,
        mut tracker: observe::Tracker,
        mut live: Arc<Value>,
    ) -> Result<(), Finding> {
        let id = &hook.object.id;
        let (mut is_deleted, mut looked_at, mut troubled_since) = (false, Instant::now(), None);
        loop {
            let (reason, has_failed) = match readiness::judge(id, &live, None) {
                Verdict::Ready => return Ok(()),
                Verdict::Failed(reason) => (reason, true),
                _ if is_deleted => return Err(Finding::error("it was deleted before it ended")),
                Verdict::Waiting(reason) | Verdict::Failing(reason) => (reason, false),
            };
            if has_failed || looked_at.elapsed() >= TICK {
                looked_at = Instant::now();
                let examination =
                    observe::afresh(self.cluster, self.stored, |now| readiness::examine(now, id, &live)).await;
                let (mut finding, mut is_final) = (Finding::error(reason), has_failed);
                if let Health::Troubled(found) = &examination.health {
                    let log = observe::crash_log(self.cluster, id, &examination.pod, found).await;
                    finding = examination.with_log(finding.note(examination.headline(found)), &log);
                    let quiet = Some(troubled_since.get_or_insert(looked_at).elapsed());
                    // A Job gives up by itself, after as many tries as it asks for.
                    is_final |= !(id.is_job() && matches!(found.cause, Cause::Crash | Cause::OutOfMemory))
                        && trouble::is_final(found, Outlook { quiet, has_recurred: true, has_unseen_work: false });
                } else {
                    troubled_since = None;
                }
                if is_final {
                    return Err(finding);
                }
                self.set_outcome(failed(hook, event, finding));
            }
            match tracker.next(TICK).await {
                Ok(Update::Seen(next)) if Uid::of(&next.live) == Uid::of(&live) => {
                    (live, is_deleted) = (next.live, next.is_deleted);
                }
                Ok(Update::Missing) => is_deleted = true,
                Err(error) if !error.is_transient() => return Err(error.finding("it cannot be read")),
                _ => {}
            }
        }
    }

    async fn read(&self, Hook { object, resource, .. }: &Hook) -> ApiResult<Option<Value>> {
        self.cluster.get(resource, &object.id.namespace, &object.id.name, Projection::Metadata).await
    }

    /// Never data, and nothing that a running pod uses.
    async fn delete(&self, hook: &Hook, live: Value) -> ApiResult<Result<(), Refusal>> {
        let (observer, scope) = (Observer::new(self.cluster, self.stored.clone()), Scope::default());
        let judge = async |object: &LiveObject| {
            observer.resolve(|now| Gate::around(now, &scope, &[object])?.prune(now, &scope, object)).await
        };
        deletion::delete(self.cluster, &LiveObject::new(&hook.resource, Arc::new(live)), &judge, &drop).await
    }

    async fn retry<T>(&self, request: impl AsyncFn() -> ApiResult<T>) -> ApiResult<T> {
        let (began, mut patience) = (Instant::now(), Patience::default());
        let may_lag = |error: &ApiError| began.elapsed() < CACHE_LAG && super::target::is_lag(error);
        // Nothing that is left to do would bring a webhook back.
        let is_hopeless = |error: &ApiError| error.is_webhook_down() && began.elapsed() > CACHE_LAG;
        (|| request())
            .retry(ConstantBuilder::new().with_delay(Duration::from_millis(300)).without_max_times())
            .when(|error| {
                (patience.allows(error, self.cluster.is_well(), Instant::now()) && !is_hopeless(error))
                    || may_lag(error)
            })
            .await
    }

    fn set_outcome(&self, outcome: Outcome) {
        if let Some(line) = self.lines.borrow_mut().last_mut() {
            line.outcome = outcome;
        }
    }
}

fn failed(hook: &Hook, event: &str, finding: Finding) -> Outcome {
    let id = &hook.object.id;
    let hint = match event {
        TEST if hook::is_task(&hook.object) && !hook::is_deleted_after(&hook.object, false) => {
            format!("kubectl logs -n {} {}/{}", id.namespace, id.kind.to_lowercase(), id.name)
        }
        TEST => "mend the cause, and run the tests again".into(),
        _ => format!("mend the cause, and run again; or, {SKIP_HINT}"),
    };
    let message = format!("this {event} hook failed: {}", finding.message);
    Outcome::Failed(Box::new(Finding { message, ..finding }.about(id).hint(hint)))
}
