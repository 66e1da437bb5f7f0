//! `lockstep tools`

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::future::join_all;
use serde_json::json;

use super::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Failure, Finding, Result};
use crate::report;
use crate::tools::{self, Tool};

/// Find or fetch the programs that lockstep runs, and print their paths
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep tools helm kustomize")]
pub struct Arguments {
    /// The programs [default: all]
    #[arg(value_name = "NAME", value_parser = tool())]
    tools: Vec<Tool>,
}

fn tool() -> impl TypedValueParser<Value = Tool> {
    PossibleValuesParser::new(Tool::ALL.map(Tool::name))
        .try_map(|name| Tool::ALL.into_iter().find(|tool| tool.name() == name).ok_or("no such program"))
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let wanted: Vec<Tool> = if arguments.tools.is_empty() { Tool::ALL.into() } else { arguments.tools };
    let finding = join_all(wanted.iter().map(|tool| tools::find(*tool, context.global.offline, &context.events)));
    let found: Vec<Result<PathBuf>> = tokio::time::timeout(context.global.timeout, finding).await.map_err(|_| {
        Finding::error("the programs were not fetched in time").hint("raise --timeout, or put them on PATH").failed()
    })?;
    let paths: Vec<String> = Failure::collect(found)?.iter().map(|path| path.display().to_string()).collect();
    context.progress.clear();
    if context.global.output == Output::Json {
        let named: BTreeMap<&str, String> = wanted.iter().map(|tool| tool.name()).zip(paths).collect();
        report::print_json(&json!({"tools": named}))?;
    } else {
        report::print(&(paths.join("\n") + "\n"))?;
    }
    Ok(Exit::Done)
}
