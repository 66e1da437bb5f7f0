//! `lockstep images`

use clap::Args;
use serde_json::json;

use super::options::{Input, Output};
use super::{Context, input};
use crate::diagnostic::{Exit, Finding, Result};
use crate::source::Sources;
use crate::stack::{self, AssembleContext, Rendered, Stack, Waiver};
use crate::workflow::images::{self, Listed};
use crate::{check, graph, report};

/// List the images of a stack, one a line, as the cluster will pull them
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep images\n  lockstep images --check")]
pub struct Arguments {
    /// Ask the registries, and exit 4 if an image is gone
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let opened = input::open(&arguments.input, context)?;
    let rendered: Rendered = input::in_time(context, opened.pinned(&context.events)).await?;
    let mut listed: Vec<Listed> = images::list(&opened, &rendered);
    let (mut findings, allow): (Vec<Finding>, Vec<Waiver>) =
        (rendered.findings.clone(), rendered.settings.allow.clone());
    let stack: Stack = graph::select(stack::assemble(rendered, &AssembleContext::offline()), &arguments.input.only)?;
    listed.retain(|image| stack.bundles.iter().any(|bundle| bundle.name == image.bundle && !bundle.is_omitted));
    if arguments.check {
        let sources = Sources::new(context.global.offline, &context.events);
        findings.extend(input::in_time(context, images::verify(&listed, &sources)).await?);
    }
    let warnings: Vec<Finding> = check::verdict(findings, &allow).map_err(super::lock::out_of_date)?;
    context.progress.clear();
    warnings.into_iter().for_each(|warning| context.events.warn(warning));
    if context.global.output == Output::Json {
        report::print_json(&json!({"images": listed}))?;
    } else {
        let mut lines: Vec<String> = listed.iter().map(|listed| format!("{}\n", listed.image)).collect();
        lines.dedup();
        report::print(&report::printable(&lines.concat()))?;
    }
    Ok(Exit::Done)
}
