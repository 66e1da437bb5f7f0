//! The log of a container that has crashed.

use std::time::Duration;

use crate::cluster::Cluster;
use crate::manifest::Id;
use crate::readiness::trouble::{Cause, Trouble};

const PATIENCE: Duration = Duration::from_secs(5);

/// Empty if the trouble is no crash, or if no log can be had.
pub async fn crash_log(cluster: &Cluster, workload: &Id, pod: &str, trouble: &Trouble) -> String {
    if !matches!(trouble.cause, Cause::Crash | Cause::OutOfMemory) {
        return String::new();
    }
    for previous in [trouble.is_restarted, !trouble.is_restarted] {
        let read = cluster.log_tail(&workload.namespace, pod, &trouble.container, previous);
        // The kubelet answers 200 with an apology when the container is gone.
        if let Ok(Ok(log)) = tokio::time::timeout(PATIENCE, read).await
            && !log.trim().is_empty()
            && !log.starts_with("unable to retrieve container logs")
        {
            return log;
        }
    }
    String::new()
}
