//! `lockstep import`

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::context::Context;
use super::input;
use super::options::{Connection, Output};
use crate::diagnostic::{Exit, Finding, Result};
use crate::report;
use crate::workflow::import::{self, EngineRequest, HelmRequest, Peer};

const EXAMPLES: &str = "Examples:
  lockstep import helm -A
  lockstep import helm -n sales blue --chart ../shop
  lockstep import helmfile -e prod
  lockstep import argocd
  lockstep import flux clusters/prod";

/// Add bundles for what Helm, helmfile, Argo CD or Flux installs; it changes no cluster
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    from: From,
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, global = true, value_name = "PATH")]
    stack: Option<PathBuf>,
}

#[derive(Subcommand)]
enum From {
    /// The releases that are in the cluster
    #[command(
        after_help = "Examples:\n  lockstep import helm -A\n  lockstep import helm -n sales blue --chart ../shop"
    )]
    Helm {
        /// Default: all of the namespace
        #[arg(value_name = "RELEASE")]
        releases: Vec<String>,
        /// Default: the kubeconfig's
        #[arg(short, long, value_name = "NAMESPACE")]
        namespace: Option<String>,
        /// Look in every namespace
        #[arg(short = 'A', long, conflicts_with = "namespace")]
        all_namespaces: bool,
        /// Where the chart is: a path, REPO/NAME, an oci:// address, or with --repo its name
        #[arg(long, value_name = "CHART")]
        chart: Option<String>,
        /// The chart's repository: a URL, or a name from `helm repo add` [default: the one of yours that has it]
        #[arg(long, value_name = "URL|NAME")]
        repo: Option<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// The releases of a helmfile, as your helmfile resolves them
    #[command(after_help = "Examples:\n  lockstep import helmfile -e prod")]
    Helmfile {
        /// Default: the one that helmfile finds here
        file: Option<PathBuf>,
        /// The helmfile's environment
        #[arg(short, long, value_name = "ENVIRONMENT")]
        environment: Option<String>,
    },
    /// Applications, from files or the cluster
    #[command(after_help = "Examples:\n  lockstep import argocd -n argocd --only shop")]
    Argocd(Engine),
    /// HelmReleases and Kustomizations with their sources, from files or the cluster
    #[command(after_help = "Examples:\n  lockstep import flux clusters/prod")]
    Flux(Engine),
}

#[derive(Args)]
struct Engine {
    /// Files or folders, or - for stdin [default: the cluster]
    #[arg(value_name = "FILE|DIR|-")]
    paths: Vec<String>,
    /// The same as a path
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|-")]
    files: Vec<String>,
    /// Only those in this namespace
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Look in every namespace, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only the one with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Arguments { from, stack }: Arguments, context: &Context) -> Result<Exit> {
    let of_engine = |peer: fn(EngineRequest) -> Peer, Engine { paths, files, namespace, only, connection, .. }| {
        (peer(EngineRequest { files: [paths, files].concat(), namespace, only }), connection)
    };
    let (peer, connection) = match from {
        From::Helm { releases, namespace, all_namespaces, chart, repo, connection } => {
            let namespace = namespace.or(all_namespaces.then(String::new));
            (Peer::Helm(HelmRequest { namespace, releases, chart, repo }), connection)
        }
        From::Helmfile { file, environment } => (Peer::Helmfile { file, environment }, Connection::default()),
        From::Argocd(engine) => of_engine(Peer::ArgoCd, engine),
        From::Flux(engine) => of_engine(Peer::Flux, engine),
    };
    let imported =
        import::run(&peer, stack.as_deref(), &input::connection(&connection, context), &context.workflow()).await?;
    context.progress.clear();
    match context.global.output {
        Output::Json => report::print_json(&report::import::json(&imported))?,
        _ => report::print(&report::import::text(&imported))?,
    }
    Ok(if imported.findings.iter().all(Finding::is_warning) { Exit::Done } else { Exit::Failed })
}
