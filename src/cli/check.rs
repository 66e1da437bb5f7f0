//! `lockstep check`

use clap::Args;
use serde_json::json;

use super::options::{Input, Output};
use super::{Context, input};
use crate::check;
use crate::diagnostic::{Exit, Finding, Result, count};
use crate::graph::Graph;
use crate::report;
use crate::stack::Stack;

/// Run every check that needs no cluster, as if the cluster were empty
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lockstep check\n  lockstep check -f operator.yaml -f site/ --allow unpinned-image"
)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let stack: Stack = input::open(&arguments.input)?.offline_stack(&context.workflow()).await?;
    let (mut findings, graph): (Vec<Finding>, Result<Graph>) =
        rayon::join(|| check::run(&stack, None), || Graph::build(&stack));
    findings.extend(graph.map_or_else(|failure| failure.findings, |graph| graph.warnings));
    let warnings: Vec<Finding> = check::verdict(findings, &stack.settings.allow)?;
    warnings.iter().for_each(|warning| context.events.warn(warning.clone()));
    if context.global.output == Output::Json {
        report::print_json(&json!({"result": "passed", "objects": stack.objects.len(), "findings": warnings}))?;
    } else {
        let (objects, bundles): (String, String) =
            (count(stack.objects.len(), "object"), count(stack.bundles.len(), "bundle"));
        let outcome: String = if warnings.is_empty() {
            "no findings".into()
        } else {
            format!("nothing blocks, {}", count(warnings.len(), "warning"))
        };
        report::print(&format!("Checked {objects} in {bundles}: {outcome}.\n"))?;
    }
    Ok(Exit::Done)
}
