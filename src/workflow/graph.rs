//! `lockstep graph`

use super::context::Context;
use super::input::Input;
use crate::check;
use crate::diagnostic::Result;
use crate::graph::Graph;
use crate::stack::Stack;

pub async fn run(input: &Input, context: &Context) -> Result<(Stack, Graph)> {
    with_graph(input.offline_stack(context).await?, context)
}

/// For a command that runs no checks. Two definitions of one object still block it.
pub(super) fn with_graph(stack: Stack, context: &Context) -> Result<(Stack, Graph)> {
    let graph = Graph::build(&stack)?;
    context.warn(&check::verdict(stack.findings.clone(), &stack.settings.allow)?);
    Ok((stack, graph))
}
