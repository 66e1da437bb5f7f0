//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};
use semver::Version;

use crate::report::progress::Verbosity;
use crate::stack::range::KubernetesVersion;

#[derive(Args, Clone)]
#[command(next_help_heading = "Common options")]
pub struct Global {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's own account]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The form of the result on stdout
    #[arg(short, long, global = true, value_enum, default_value_t = Output::Text)]
    pub output: Output,
    /// The limit for the whole run, such as 90s or 1h
    #[arg(long, global = true, default_value = "15m", value_parser = duration, value_name = "DURATION")]
    pub timeout: Duration,
    /// Take sources and programs from the cache only
    #[arg(long, global = true)]
    pub offline: bool,
    /// Also take sources from this folder, which `lockstep vendor` wrote
    #[arg(long, global = true, env = "LOCKSTEP_VENDOR", hide_env_values = true, value_name = "DIR")]
    pub vendor: Option<PathBuf>,
    /// Also show each object and each retry; twice, trace each request and decision
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Show only failures, and the result of a command that is run for its result
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
}

impl Global {
    pub fn verbosity(&self) -> Verbosity {
        match self.verbose {
            0 if self.quiet => Verbosity::Quiet,
            0 => Verbosity::Normal,
            1 => Verbosity::Verbose,
            _ => Verbosity::Trace,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Text,
    Json,
    /// For a pull request; `plan` and `diff` only
    Markdown,
}

/// What to work on: a stack, or manifests with no configuration.
#[derive(Args, Clone)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH", conflicts_with = "files", action = ArgAction::Set)]
    pub stack: Vec<PathBuf>,
    /// A file, folder or URL of manifests, or - for stdin; each is one bundle
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|URL|-")]
    pub files: Vec<String>,
    /// The name of the install [default: the stack's name]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// The namespace for objects that name none; created if it is missing
    #[arg(short, long, value_name = "NAMESPACE")]
    pub namespace: Option<String>,
    /// Work on this bundle and what it needs; may be repeated
    #[arg(long, value_name = "BUNDLE")]
    pub only: Vec<String>,
    /// Waive the check with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    pub allow: Vec<String>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// Where the stack's state is [default: wherever it is found; for a new stack, kube-system if that takes it]
    #[arg(long, value_name = "NAMESPACE")]
    pub state_namespace: Option<String>,
    /// The most requests in flight
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=512), value_name = "N")]
    pub concurrency: u16,
    /// Act as this user or ServiceAccount, as kubectl does
    #[arg(long = "as", value_name = "USER")]
    pub user: Option<String>,
    /// With --as: act as a member of this group; may be repeated
    #[arg(long = "as-group", value_name = "GROUP")]
    pub groups: Vec<String>,
    /// How long to wait for the answer to one request [default: 75s]
    #[arg(long, value_parser = request_timeout, value_name = "DURATION")]
    pub request_timeout: Option<Duration>,
}

/// What a plan may do to objects that exist.
#[derive(Args, Clone)]
#[command(next_help_heading = "Existing objects")]
pub struct OwnershipFlags {
    /// Take over objects that kubectl, Helm, Argo CD or Flux installed
    #[arg(long)]
    pub adopt: bool,
    /// Allow CRDs, Namespaces, claims, volumes and their owners to be deleted or replaced
    #[arg(long)]
    pub delete_data: bool,
}

pub fn kubernetes(text: &str) -> Result<Version, String> {
    text.parse().map(|KubernetesVersion(version)| version)
}

/// As in kubectl, a bare number is seconds.
fn request_timeout(text: &str) -> Result<Duration, String> {
    if text.parse::<u64>().is_ok() { duration(&format!("{text}s")) } else { duration(text) }
}

/// Parses `90s` or `1h 30m`. A year is the most, so that adding it to a clock cannot overflow.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= YEAR => Ok(duration),
        Ok(_) => Err("the most is one year".into()),
        Err(error) => Err(format!("{error}; write it like 90s, 15m or 1h")),
    }
}
