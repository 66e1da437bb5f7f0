//! `lockstep render`

use clap::Args;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::options::{Input, Output};
use super::{Context, graph, input};
use crate::diagnostic::{Exit, Result};
use crate::graph::Graph;
use crate::manifest::{Index, write};
use crate::report;
use crate::stack::Stack;

/// Print the pinned manifests in dependency order, with the values of Secrets
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep render > rendered.yaml")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let rendered =
        input::in_time(context, input::open(&arguments.input, context)?.for_target(None, &context.events)).await?;
    let stack = input::assembled(rendered, &arguments.input)?;
    let (stack, graph): (Stack, Graph) = graph::of(stack, context)?;
    context.progress.clear();
    let order: Vec<Index> = graph.order();
    if context.global.output == Output::Json {
        let items: Vec<Value> = order.iter().map(|index| stack.objects[*index].full()).collect();
        report::print_json(&json!({"objects": items}))?;
        return Ok(Exit::Done);
    }
    let document = |index: &Index| {
        format!("---\n# bundle: {}\n{}", stack.bundle_of(*index).name, write::yaml(&stack.objects[*index].full()))
    };
    for batch in order.chunks(64) {
        report::print(&batch.par_iter().map(document).collect::<String>())?;
    }
    Ok(Exit::Done)
}
