//! `lockstep check`

use super::context::Context;
use super::input::Input;
use crate::check;
use crate::diagnostic::{Finding, Result};
use crate::graph::Graph;
use crate::stack::Stack;

/// The stack, and the warnings about it. It fails if anything blocks.
pub async fn run(input: &Input, context: &Context) -> Result<(Stack, Vec<Finding>)> {
    let stack = input.offline_stack(context).await?;
    let (mut findings, graph) = rayon::join(|| check::run(&stack, None), || Graph::build(&stack));
    findings.extend(graph.err().into_iter().flat_map(|failure| failure.findings));
    let warnings = check::verdict(findings, &stack.settings.allow)?;
    context.warn(&warnings);
    Ok((stack, warnings))
}
