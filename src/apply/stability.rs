//! A pod with no probe counts as ready from the moment that it starts, even if it crashes a moment later. So its
//! workload has to stay ready until the kubelet would have noticed.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::run::Run;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Json, Object};
use crate::readiness;

/// The kubelet looks at its containers once a second.
const WINDOW: Duration = Duration::from_secs(2);
/// For a container that has restarted, which it can do between two looks without ever being reported as unready.
const EXTENDED_WINDOW: Duration = Duration::from_secs(12);

pub fn applies(workload: &Object) -> bool {
    let is_probed =
        |container: &Value| container["readinessProbe"].is_object() || container["startupProbe"].is_object();
    let is_idle = workload.spec()["replicas"] == 0 || workload.spec()["paused"] == true;
    let waits_by_itself = workload.spec()["minReadySeconds"].as_i64().is_some_and(|seconds| seconds > 1);
    workload.id.group == "apps"
        && !is_idle
        && !waits_by_itself
        && Pod::of(workload).is_some_and(|pod| !pod.containers().any(is_probed))
}

pub struct StabilityWindow {
    until: Instant,
    /// The restarts of its containers at the last look.
    restarts: u64,
}

impl StabilityWindow {
    pub fn begin() -> Self {
        Self { until: Instant::now() + WINDOW, restarts: 0 }
    }

    pub fn is_extended(&self) -> bool {
        self.restarts > 0
    }

    /// How much longer the workload has to stay ready. None once it has passed.
    pub async fn left(&mut self, run: &Run<'_>, id: &Id, live: &Value) -> Option<Duration> {
        if Instant::now() >= self.until {
            let pods = run.observe(|now| readiness::current_pods(now, id, live)).await;
            let containers = pods.iter().flat_map(|pod| pod["status"]["containerStatuses"].items());
            let restarts = containers.filter_map(|status| status["restartCount"].as_u64()).fold(0, u64::saturating_add);
            if restarts <= self.restarts {
                return None;
            }
            *self = Self { until: Instant::now() + EXTENDED_WINDOW, restarts };
        }
        Some(self.until.saturating_duration_since(Instant::now()))
    }
}
