//! What `install --watch` waits for between runs: an API to appear, or drift.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::api::{ApiError, Projection, Selector};
use crate::cluster::{Cluster, Seen};
use crate::event::Events;
use crate::inventory::{Entry, PatchRecord, State, StoredInventory, Uid};
use crate::manifest::discovery::{Discovery, Resource};
use crate::manifest::{GroupKind, Id};
use crate::plan::{Plan, status};
use crate::readiness;
use crate::snapshot::Observed;
use crate::ssa::appended;

/// Each takes a connection. The kinds past this are left to the periodic run.
const MOST_WATCHES: usize = 64;
/// A whole run this often finds what no watch covers.
const RESYNC: Duration = Duration::from_secs(600);
/// An object that drifts again within this time of its repair is being fought over.
const QUIET_PERIOD: Duration = Duration::from_secs(60);
const FREE_REPAIRS: u32 = 3;
/// How often what cannot be watched is read.
const POLL: Duration = Duration::from_secs(15);

/// Returns once the cluster serves other kinds than it did.
pub async fn await_new_api(cluster: &Cluster) {
    let kinds = |apis: &Discovery| apis.all().map(|resource| resource.api.clone()).collect::<BTreeSet<_>>();
    let (before, changed) = (cluster.apis(), tokio::sync::Notify::new());
    let follow = async {
        if let Some(crds) = before.preferred(&GroupKind::new("apiextensions.k8s.io", "CustomResourceDefinition")) {
            cluster.follow(crds, &Selector::default(), Projection::Metadata, &mut |_| changed.notify_one()).await;
        }
        std::future::pending::<()>().await;
    };
    let compare = async {
        while cluster.refresh_apis().await.map_or(true, |now| kinds(&now) == kinds(&before)) {
            // An aggregated API comes with no CRD, and discovery follows a CRD by a moment.
            let _ = timeout(Duration::from_secs(10), changed.notified()).await;
            sleep(Duration::from_millis(300)).await;
        }
    };
    tokio::select! { () = follow => {}, () = compare => {} }
}

/// How often each object has been repaired in a row, and when last.
#[derive(Default)]
pub struct Backoff(HashMap<Id, (u32, Instant)>);

impl Backoff {
    /// How long to hold back the repair of an object that has drifted now.
    pub fn delay(&mut self, id: &Id, now: Instant) -> Duration {
        let (repairs, last) = self.0.entry(id.clone()).or_insert((0, now));
        *repairs = if now.saturating_duration_since(*last) > QUIET_PERIOD { 1 } else { *repairs + 1 };
        let delay = repairs
            .checked_sub(FREE_REPAIRS + 1)
            .map_or(Duration::ZERO, |excess| Duration::from_secs((2 << excess.min(8)).min(300)));
        *last = now + delay;
        delay
    }
}

/// Returns when it is time for the next run, with the Jobs that were seen to complete and are not on record so.
pub async fn await_drift(cluster: &Cluster, plan: &Plan, backoff: &mut Backoff, events: &Events) -> Vec<(Id, Uid)> {
    let Ok(stored) = cluster.read_inventory(&plan.stored.location).await else {
        sleep(Duration::from_secs(5)).await;
        return Vec::new();
    };
    let apis = cluster.refresh_apis().await.unwrap_or_else(|_| cluster.apis());
    let (report, mut reports) = mpsc::unbounded_channel::<(Id, String)>();
    let (complete, mut completed) = mpsc::unbounded_channel();
    let spare_watches = MOST_WATCHES.into();
    let watcher =
        DriftWatch { cluster, stored: &stored, autoscaled: &plan.autoscaled, report, complete, spare_watches };
    let mut kinds: BTreeMap<&Resource, BTreeMap<&Id, &Entry>> = BTreeMap::new();
    for (id, entry) in stored.inventory.objects.iter().filter(|(id, _)| plan.stack.objects.find(id).is_some()) {
        apis.preferred(&id.group_kind()).map(|resource| kinds.entry(resource).or_default().insert(id, entry));
    }
    let mut kinds: Vec<(&Resource, BTreeMap<&Id, &Entry>)> = kinds.into_iter().collect();
    kinds.sort_by_key(|(_, members)| members.keys().any(|id| id.is_custom()));
    let records: Vec<PatchRecord> = plan
        .patches
        .iter()
        .flat_map(|step| step.patches.iter().map(move |patch| (step, patch)))
        .map(|(step, patch)| PatchRecord { bundle: String::new(), object: step.id.clone(), patch: Some(patch.clone()) })
        .collect();
    let patched = records
        .iter()
        .filter_map(|record| Some(watcher.patched(apis.preferred(&record.object.group_kind())?, record).boxed()));
    let members = kinds.iter().map(|(resource, members)| watcher.members(resource, members).boxed());
    let watches: Vec<BoxFuture<'_, ()>> = patched.chain(members).take(MOST_WATCHES).collect();
    let watching = join_all(watches).then(|_| std::future::pending::<()>());
    let deciding = async {
        let mut due = Instant::now() + RESYNC;
        let mut reported = BTreeSet::new();
        while let Ok(Some((id, what))) = tokio::time::timeout_at(due, reports.recv()).await {
            if reported.insert(id.clone()) {
                let delay = backoff.delay(&id, Instant::now());
                let fight = format!(
                    "; something keeps changing it back, so the repair waits {}",
                    humantime::format_duration(delay)
                );
                events.notice(format!("Drift in {id}: {what}{}", if delay.is_zero() { "" } else { &fight }));
                due = due.min(Instant::now() + delay);
            }
        }
        sleep_until(due).await;
    };
    let mut jobs = Vec::new();
    tokio::select! { biased; _ = completed.recv_many(&mut jobs, usize::MAX) => {}, () = watching => {}, () = deciding => {} }
    jobs
}

type Judge<'a> = dyn Fn(&Id, Observed<Arc<Value>>) + Sync + 'a;

struct DriftWatch<'a> {
    cluster: &'a Cluster,
    stored: &'a StoredInventory,
    autoscaled: &'a BTreeSet<Id>,
    report: mpsc::UnboundedSender<(Id, String)>,
    complete: mpsc::UnboundedSender<(Id, Uid)>,
    /// How many more may stand in for those that have failed, as one for all namespaces does for a tenant.
    spare_watches: AtomicUsize,
}

impl DriftWatch<'_> {
    async fn members(&self, resource: &Resource, members: &BTreeMap<&Id, &Entry>) {
        let judge = |id: &Id, found: Observed<Arc<Value>>| {
            let is_unfinished = |live: &&Value| {
                members.get(id).is_some_and(|entry| entry.records(live) && entry.state != State::Finished)
            };
            if let Some(job) =
                found.live().filter(is_unfinished).filter(|live| id.is_job() && readiness::has_completed(id, live))
            {
                return drop(self.complete.send((id.clone(), Uid::of(job))));
            }
            let drifts = members
                .get(id)
                .map(|entry| status::drifts(&self.stored.location, id, entry, &found, self.autoscaled))
                .unwrap_or_default();
            if !drifts.is_empty() {
                let _ = self.report.send((id.clone(), drifts.join("; ")));
            }
        };
        // Metadata shows neither whether a Job has completed, nor whether a field is an operator's or a platform's to change.
        let needs_all = members.keys().any(|id| appended::is_possible(id) || id.is_api_service() || id.is_job());
        let projection = if needs_all { Projection::Full } else { Projection::Metadata };
        // A shared Namespace has no label of ours.
        let labels = if resource.api.kind == "Namespace" { String::new() } else { self.stored.location.selector() };
        let within = |namespace: &str| {
            let ids = members.keys().copied().filter(|id| namespace.is_empty() || id.namespace == namespace);
            (Selector::within(namespace).labelled(&labels), Vec::from_iter(ids))
        };
        let (everywhere, ids) = within("");
        self.follow(resource, &everywhere, projection, &ids, &judge).await;
        let namespaces = BTreeSet::from_iter(members.keys().map(|id| id.namespace.as_str()));
        let keep_up = async |(selector, ids): (Selector, Vec<&Id>)| {
            self.keep_up(resource, &selector, projection, &ids, &judge).await
        };
        join_all(namespaces.into_iter().map(within).map(keep_up)).await;
    }

    /// Watches where that is possible, and reads the objects now and then where it is not.
    async fn keep_up(
        &self,
        resource: &Resource,
        selector: &Selector,
        projection: Projection,
        ids: &[&Id],
        judge: &Judge<'_>,
    ) {
        let mut is_first = true;
        loop {
            let take = |left: usize| left.checked_sub(1);
            if self.spare_watches.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok() {
                let error = self.follow(resource, selector, projection, ids, judge).await;
                self.spare_watches.fetch_add(1, Ordering::Relaxed);
                if std::mem::take(&mut is_first) {
                    let every = humantime::format_duration(POLL);
                    self.cluster
                        .events()
                        .detail(format!("Reading {} every {every}: {}", resource.plural, error.message));
                }
            }
            for id in ids {
                judge(
                    id,
                    Observed::of(self.cluster.get(resource, &id.namespace, &id.name, projection).await).map(Arc::new),
                );
            }
            sleep(POLL).await;
        }
    }

    /// `ids` are all that the selector should bring.
    async fn follow(
        &self,
        resource: &Resource,
        selector: &Selector,
        projection: Projection,
        ids: &[&Id],
        judge: &Judge<'_>,
    ) -> ApiError {
        let kind = resource.api.group_kind();
        let mut seen = |seen: Seen| match seen {
            Seen::Listed(all) => {
                let mut all: HashMap<Id, Value> = all.into_iter().map(|live| (Id::of(&kind, &live), live)).collect();
                for id in ids {
                    judge(id, all.remove(*id).map_or(Observed::Absent, |live| Observed::Present(live.into())));
                }
            }
            Seen::Changed(live) => judge(&Id::of(&kind, &live), Observed::Present(live.into())),
            Seen::Deleted(live) => judge(&Id::of(&kind, &live), Observed::Absent),
        };
        self.cluster.follow(resource, selector, projection, &mut seen).await
    }

    async fn patched(&self, resource: &Resource, record: &PatchRecord) {
        let query = Selector::within(&record.object.namespace).with_field("metadata.name", &record.object.name);
        let judge = |id: &Id, found: Observed<Arc<Value>>| {
            if let Some(what) = found.live().and_then(|live| status::undone(&self.stored.inventory, record, live)) {
                let _ = self.report.send((id.clone(), what));
            }
        };
        let ids = [&record.object];
        self.follow(resource, &query, Projection::Full, &ids, &judge).await;
        self.keep_up(resource, &query, Projection::Full, &ids, &judge).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repairs_slow_down_while_something_fights_back_and_are_prompt_again_after_a_quiet_period() {
        let (mut backoff, id, mut now) = (Backoff::default(), Id::core("Service", "shop", "web"), Instant::now());
        let mut delays = Vec::new();
        for _ in 0..13 {
            let delay = backoff.delay(&id, now);
            delays.push(delay.as_secs());
            now += delay + Duration::from_secs(1);
        }
        assert_eq!(delays, [0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        assert_eq!(backoff.delay(&Id::core("Service", "shop", "other"), now), Duration::ZERO);
        assert_eq!(backoff.delay(&id, now + QUIET_PERIOD), Duration::ZERO);
    }
}
