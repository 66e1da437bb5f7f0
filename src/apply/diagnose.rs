//! Follows a workload that is slow to its pods, their events and their logs.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::activity::Status;
use super::run::Run;
use super::stuck_pod::PodReplacer;
use crate::diagnostic::Finding;
use crate::manifest::crd::Crd;
use crate::manifest::{Gvk, Index, Json};
use crate::observe;
use crate::readiness::trouble::{self, Cause, Health, Outlook, Trouble};
use crate::readiness::{self, Examination, rollout};
use crate::snapshot::{self, Snapshot};

/// Most pods are ready by then, and cost no request.
const FIRST_LOOK: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_secs(2);
/// How long a workload must be out of trouble to count as recovering.
const RECOVERY: Duration = Duration::from_secs(45);
const ROOM_PATIENCE: Duration = Duration::from_secs(120);
const LOG_LINES: usize = 10;

pub struct Diagnosis {
    next_look: Instant,
    /// Since when it has been in trouble, and its container's restarts when the run last moved.
    troubled: Option<(Instant, u64)>,
    /// When it was last seen in trouble.
    troubled_at: Instant,
    /// What was last said of it.
    complaint: Option<String>,
    /// When the rest of the run was last seen at work.
    busy_at: Instant,
    /// When workloads that leave were deleted to free its quota.
    made_room_at: Option<Instant>,
    /// What holds it up, short of trouble.
    delay: Option<String>,
    replacer: PodReplacer,
}

impl Diagnosis {
    pub fn new() -> Self {
        Self {
            next_look: Instant::now() + FIRST_LOOK,
            troubled: None,
            troubled_at: Instant::now(),
            complaint: None,
            busy_at: Instant::now(),
            made_room_at: None,
            delay: None,
            replacer: PodReplacer::default(),
        }
    }

    /// Called about once a second while the workload is not ready. Fails once that is certain to stay so, and breaks
    /// if it is as ready as its nodes allow.
    pub async fn check(
        &mut self,
        run: &Run<'_>,
        index: Index,
        live: &Value,
        reason: String,
    ) -> Result<ControlFlow<()>, Finding> {
        if Instant::now() >= self.next_look {
            let id = &run.object(index).id;
            let look = |now: &Snapshot| {
                let rollout = snapshot::both(rollout::excused(now, id, live), rollout::stuck_pod(now, id, live));
                snapshot::both(readiness::examine(now, id, live), rollout)
            };
            let (examination, (excuse, stuck)) = run.observe(look).await;
            if let Some(excuse) = excuse.filter(|_| run.plan.stack.ready_when(index).is_none()) {
                run.events.notice(format!("{id} counts as ready: {excuse}"));
                return Ok(ControlFlow::Break(()));
            }
            let is_troubled = matches!(examination.health, Health::Troubled(_));
            // A workload that takes minutes need not be asked every two seconds.
            self.next_look = Instant::now() + if is_troubled { INTERVAL } else { INTERVAL * 2 };
            self.delay = self.replacer.replace(run, index, live, stuck).await?.or(examination.cause_of_delay());
            match &examination.delay {
                _ if is_troubled => run.set_moving(index, false),
                Some(delay) => run.set_moving(index, delay.is_moving),
                None if examination.health == Health::Starting && !examination.pod.is_empty() => {
                    run.set_moving(index, true);
                }
                None => {}
            }
            self.judge(run, index, live, &examination).await?;
        }
        let explained = self.delay.as_ref().map(|delay| format!("{delay}; {reason}"));
        run.say_if_slow(index, self.complaint.clone().or(explained).unwrap_or(reason));
        Ok(ControlFlow::Continue(()))
    }

    async fn judge(
        &mut self,
        run: &Run<'_>,
        index: Index,
        live: &Value,
        examination: &Examination,
    ) -> Result<(), Finding> {
        let Health::Troubled(found) = &examination.health else {
            // A container that crashes runs for a moment between its crashes, which is no recovery.
            if self.troubled.is_none() || self.troubled_at.elapsed() > RECOVERY {
                (self.troubled, self.complaint) = (None, None);
                run.set_status(
                    index,
                    if examination.health == Health::Unready { Status::Unready } else { Status::Working },
                );
            }
            return Ok(());
        };
        if found.cause == Cause::Quota && self.made_room_at.is_none() {
            let [wanted, present] =
                [&live["spec"]["replicas"], &live["status"]["updatedReplicas"]].map(|pods| pods.as_u64().unwrap_or(0));
            let holders = run.plan.holders_of_quota(index, &found.message, wanted.saturating_sub(present).max(1));
            run.make_room(&holders).await;
            self.made_room_at = (!holders.is_empty()).then(Instant::now);
        }
        // Its controller backs off after a refusal, and the old pods take time to end.
        if found.cause == Cause::Quota && self.made_room_at.is_some_and(|at| at.elapsed() < ROOM_PATIENCE) {
            return Ok(());
        }
        run.set_status(index, Status::Troubled);
        self.troubled_at = Instant::now();
        self.complaint = Some(examination.headline(found));
        let (is_busy, moved_at, has_unseen_work) = {
            let activity = run.activity.borrow();
            (activity.is_busy(index), activity.moved_at(), activity.has_unseen_work)
        };
        if is_busy {
            self.busy_at = Instant::now();
        }
        let calm_since = moved_at.max(self.busy_at);
        let (since, restarts) = *self
            .troubled
            .insert(self.troubled.filter(|(since, _)| *since > calm_since).unwrap_or((Instant::now(), found.restarts)));
        let outlook = Outlook {
            quiet: (!is_busy).then(|| since.elapsed()),
            has_recurred: found.restarts > restarts,
            has_unseen_work,
        };
        let log = observe::crash_log(run.cluster, &run.object(index).id, &examination.pod, found).await;
        let missing = missing_api(run, &format!("{log}\n{}", found.said())).await;
        // A Job gives up by itself, after as many tries as it asks for.
        let is_retried = run.object(index).id.is_job() && matches!(found.cause, Cause::Crash | Cause::OutOfMemory);
        if missing.is_some() || (!is_retried && trouble::is_final(found, outlook)) {
            return Err(examination.finding(run, index, found, &log, missing));
        }
        Ok(())
    }

    /// The finding for a workload that has failed or has run out of time, with whatever its pods can add.
    pub async fn explain_failure(&self, run: &Run<'_>, index: Index, live: &Value, reason: &str) -> Finding {
        let id = &run.object(index).id;
        let examination = run.observe(|now| readiness::examine(now, id, live)).await;
        let Health::Troubled(found) = &examination.health else {
            return examination.with_events(run.failure(index, reason));
        };
        let log = observe::crash_log(run.cluster, id, &examination.pod, found).await;
        let mut finding = examination.finding(run, index, found, &log, missing_api(run, &log).await);
        finding.notes.insert(0, reason.into());
        finding
    }
}

/// An API that a log misses, and that neither the cluster nor the stack has.
async fn missing_api(run: &Run<'_>, log: &str) -> Option<Gvk> {
    let api = trouble::missing_api(log)?;
    let stack = &run.plan.stack;
    let defines = |crd: Index| Crd(stack.objects[crd].value()).served().any(|version| version == api.version);
    let is_coming = stack.objects.crd_of(&api.group_kind()).is_some_and(defines)
        || stack.provider_of(&api.group_kind()).is_some()
        || stack.objects.api_service_of(&api.group, &api.version).is_some();
    (!is_coming && run.cluster.look_up(&api).await.is_ok_and(|found| found.is_none())).then_some(api)
}

impl Examination {
    fn with_events(&self, finding: Finding) -> Finding {
        let warnings: Vec<Value> = self.events.iter().filter(|event| event["type"] == "Warning").cloned().collect();
        match trouble::latest(&warnings) {
            Value::Null => finding,
            event if finding.message.contains(event["message"].text().trim()) => finding,
            event => finding.note(format!("event {}: {}", event["reason"].text(), event["message"].text())),
        }
    }

    fn finding(&self, run: &Run<'_>, index: Index, found: &Trouble, log: &str, missing: Option<Gvk>) -> Finding {
        let mut finding = match &missing {
            Some(api) => run
                .failure(index, &format!("it needs {api}, which the cluster does not serve"))
                .note(self.headline(found)),
            None => run.failure(index, &self.headline(found)),
        };
        // A container's own state says more than any event.
        if found.container.is_empty()
            && !self.events.iter().any(|event| found.message.contains(event["message"].text()))
        {
            finding = self.with_events(finding);
        }
        let finding = self.with_log(finding, log);
        match missing {
            Some(api) => finding.hint(format!(
                "install that API, or stay on a version that does without it. To be stopped before any write next time, add to the bundle {}:\nrequires: [{{api: {}}}]",
                run.plan.stack.bundle_of(index).name,
                api.path()
            )),
            None if found.cause == Cause::Crash && (log.is_empty() || self.unread.is_some()) => finding.hint(format!("kubectl logs -n {} {} --previous", run.object(index).id.namespace, self.pod)),
            None => finding.hint(found.cause.hint()),
        }
    }

    pub(super) fn with_log(&self, mut finding: Finding, log: &str) -> Finding {
        let mut lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let telling = lines.iter().rev().skip(LOG_LINES).find(|line| line.contains("no matches for kind")).copied();
        lines.drain(..lines.len().saturating_sub(LOG_LINES));
        if let Some(unread) = self.unread.as_ref().filter(|_| !lines.is_empty()) {
            finding = finding.note(format!("its log is left out: it may quote {unread}, which cannot be read"));
        } else if !lines.is_empty() {
            finding =
                finding.note(format!("its log ends:\n{}", Vec::from_iter(telling.into_iter().chain(lines)).join("\n")));
        }
        finding
    }
}
