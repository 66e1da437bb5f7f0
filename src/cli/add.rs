//! `lockstep add`

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Result};
use crate::report;
use crate::workflow::add::{self, AddRequest};

const EXAMPLES: &str = "Examples:
  lockstep add cert-manager --version ^1.19
  lockstep add https://github.com/team/operator.git --kustomize config/default --image 'quay.io/team/operator:v{version}'
  lockstep add https://kubernetes.github.io/ingress-nginx --chart ingress-nginx -n ingress-nginx
  lockstep add ./site";

/// Add a bundle to the stack file, and keep its comments
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A built-in bundle, a git URL, a chart repository, an oci:// chart, a manifest's URL, or a path
    source: String,
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Option<PathBuf>,
    /// The bundle's name [default: from the source]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// A range of versions, such as ^1.4
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// A branch, tag or commit
    #[arg(long = "ref", value_name = "REF", conflicts_with = "version")]
    reference: Option<String>,
    /// A file, folder or glob in the repository; may be repeated
    #[arg(long, value_name = "PATH", group = "renderer")]
    manifests: Vec<String>,
    /// The folder of a kustomization in the repository
    #[arg(long, value_name = "PATH", group = "renderer")]
    kustomize: Option<String>,
    /// A chart's name in a chart repository, or its path in a git repository, such as ./chart
    #[arg(long, value_name = "NAME|PATH", group = "renderer")]
    chart: Option<String>,
    /// The namespace for objects that name none
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// An image that is built from the repository; may be repeated
    #[arg(long = "image", value_name = "NAME[:TAG]")]
    images: Vec<String>,
    /// Also add the built-in bundles that it requires, without asking
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let Arguments { source, stack, name, version, reference, manifests, kustomize, chart, namespace, images, yes } =
        arguments;
    let request =
        AddRequest { source, stack, name, version, reference, manifests, kustomize, chart, namespace, images };
    let ask = |asker: &str, required: &str| {
        context.progress.clear();
        yes || agrees(&format!("{asker} requires {required}. Add it too? [Y/n]"))
    };
    let added = add::run(&request, ask, &context.workflow()).await?;
    context.progress.clear();
    if added.holds_credentials {
        report::say(report::add::CREDENTIALS);
    }
    match context.global.output {
        Output::Json => report::print_json(&report::add::json(&added))?,
        _ => report::print_success(&report::add::text(&added))?,
    }
    Ok(Exit::Done)
}

/// With no terminal, nothing is added unasked.
fn agrees(question: &str) -> bool {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return false;
    }
    report::say(question);
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok_and(|size| size > 0)
        && matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes")
}
