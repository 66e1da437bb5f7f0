//! `lockstep sandbox`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use semver::Version;

use super::context::Context;
use super::options::{duration, kubernetes};
use crate::diagnostic::{Exit, Result};
use crate::workflow;
use crate::workflow::sandbox::SandboxRequest;

/// Run a command with KUBECONFIG set to a throwaway cluster
///
/// The control plane is real and the node is simulated, so no container runs. The cluster is removed when the
/// command ends, and lockstep exits with the command's code. --timeout limits the start only.
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep sandbox -- kubectl get nodes")]
pub struct Arguments {
    /// How long a pod takes to become ready
    #[arg(long, default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pod_start: Duration,
    /// The Kubernetes version, such as 1.31 [default: that of ./lockstep.yaml]
    #[arg(long, value_parser = kubernetes, value_name = "VERSION")]
    kubernetes: Option<Version>,
    /// Add this much latency to each exchange with the API server
    #[arg(long, default_value = "0s", value_parser = duration, value_name = "DURATION")]
    round_trip: Duration,
    /// Record the command's requests in this file, as Kubernetes audit events
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// The command and its arguments [default: your shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(
    Arguments { pod_start, kubernetes, round_trip, audit_log, command }: Arguments,
    context: &Context,
) -> Result<Exit> {
    workflow::sandbox::run(
        SandboxRequest { pod_start, kubernetes, round_trip, audit_log, command },
        &context.workflow(),
    )
    .await
}
