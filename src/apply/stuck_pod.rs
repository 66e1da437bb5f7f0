//! A StatefulSet's rollout waits for each pod to be ready, even one that a corrected template is about to replace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::deletion;
use super::run::Run;
use crate::diagnostic::Finding;
use crate::loss::Permit;
use crate::manifest::{Index, pod};
use crate::readiness::rollout::StuckPod;
use crate::snapshot::LiveObject;

/// For a pod that may only be restarting.
const PATIENCE: Duration = Duration::from_secs(30);
/// The rollout is followed from then on, however long the pod takes to end.
const DELETION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct PodReplacer {
    /// The uid of the stuck pod, and since when it has been that.
    seen: Option<(String, Instant)>,
}

impl PodReplacer {
    /// Says what the rollout is waiting for, if that is such a pod.
    pub async fn replace(
        &mut self,
        run: &Run<'_>,
        index: Index,
        set: &serde_json::Value,
        stuck: Option<StuckPod>,
    ) -> Result<Option<String>, Finding> {
        let seen = self.seen.take();
        let Some(StuckPod { pod, is_broken }) = stuck else { return Ok(None) };
        let pod = LiveObject::new(&pod::resource(), Arc::new(pod));
        let since = seen.filter(|(uid, _)| uid == pod.uid()).map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((pod.uid().into(), since));
        let cause = format!("pod {} is not ready and has an older template, which holds up the rollout", pod.id.name);
        if (!is_broken && since.elapsed() < PATIENCE) || Permit::to_unblock(&pod, set).is_none() {
            return Ok(Some(cause));
        }
        run.events.notice(format!("Replacing {}, which is not ready and has an older template.", pod.id));
        let judge = async |now: &LiveObject| Permit::to_unblock(now, set).ok_or(());
        match tokio::time::timeout(DELETION, deletion::delete(run.cluster, &pod, judge, &drop)).await {
            Ok(Err(error)) if !error.is_transient() => {
                let failure = run.failure(index, &cause).note(format!("it cannot be deleted: {}", error.message));
                Err(failure.hint(format!("kubectl delete pod -n {} {}, and run again", pod.id.namespace, pod.id.name)))
            }
            _ => {
                run.activity.borrow_mut().moved();
                Ok(Some(cause))
            }
        }
    }
}
