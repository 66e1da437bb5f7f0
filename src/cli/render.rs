//! `lockstep render`

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::interop::export::index::Engine;
use crate::workflow::export::ExportRequest;
use crate::{report, workflow};

const EXAMPLES: &str = "Examples:
  lockstep render > rendered.yaml
  lockstep render --output-dir rendered
  lockstep render --output-dir clusters/prod --for flux";

/// Print the pinned manifests with the values of Secrets, or write them to a folder without
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Write one file for each object into this folder, with no Secret and no secret value
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Add the order and the sync options in this engine's terms
    #[arg(long = "for", value_enum, value_name = "ENGINE", requires = "output_dir")]
    engine: Option<For>,
    /// The git repository that the engine reads [default: the folder's origin; for Flux, the source flux-system]
    #[arg(long, value_name = "URL", requires = "engine")]
    repo: Option<String>,
    /// The branch that the engine follows [default: HEAD; for Flux, main]
    #[arg(long, value_name = "NAME", requires = "engine")]
    branch: Option<String>,
    /// Where the folder is in that repository [default: where it is in this one]
    #[arg(long, value_name = "PATH", requires = "engine")]
    path: Option<String>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum For {
    Argocd,
    Flux,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let Arguments { output_dir, engine, repo: repository, branch, path, input: flags } = arguments;
    let (input, is_json) = (input::open(&flags)?, context.global.output == Output::Json);
    let Some(folder) = output_dir else {
        let (stack, graph) = workflow::render::run(&input, &context.workflow()).await?;
        context.progress.clear();
        let print = if is_json { report::manifests::print_json } else { report::manifests::print_yaml };
        return print(&stack, &graph).map(|()| Exit::Done);
    };
    let engine = engine.map(|engine| match engine {
        For::Argocd => Engine::Argocd,
        For::Flux => Engine::Flux,
    });
    let request = ExportRequest { folder, engine, only: flags.only, repository, branch, path };
    let exported = workflow::export::run(&input, &request, &context.workflow()).await?;
    context.progress.clear();
    match is_json {
        true => report::print_json(&report::export::json(&exported))?,
        false => report::print(&report::export::text(&exported, &request.folder))?,
    }
    Ok(Exit::Done)
}
