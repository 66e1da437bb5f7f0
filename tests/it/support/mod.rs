//! What tests share: a way to run the binary, real clusters, and things to put in front of them.
//!
//! ```ignore
//! let (cluster, work) = (Cluster::shared(), Workspace::new());
//! let namespace = unique("web");
//! work.write("web.yaml", objects::stream(&[objects::deployment(&namespace, "web")]));
//! work.lockstep(&format!("install --name {namespace} -n {namespace} -f web.yaml")).on(&cluster).run().succeeds();
//! assert_eq!(cluster.get(&format!("deployment web -n {namespace}"))["status"]["readyReplicas"], 1);
//! assert_eq!(cluster.audit().rejected_writes(), []);
//! ```

// A toolbox: which parts are in use changes with the tests.
#![allow(dead_code, unused_imports)]

pub mod audit;
pub mod cluster;
pub mod git;
pub mod objects;
pub mod programs;
pub mod proxy;
pub mod registry;
pub mod run;
pub mod web;
pub mod workspace;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use audit::Audit;
pub use cluster::Cluster;
pub use proxy::{Fault, Moment, Proxy};
pub use run::{Invocation, Run, Running, Target};
pub use workspace::Workspace;

/// How long anything may take before a test gives up on it. It catches hangs, and is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// A name that no other test in this process has, for a namespace, an install or an API group.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{:03}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Polls until the condition holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 3;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
