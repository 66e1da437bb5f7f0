//! `lockstep render`

use super::context::Context;
use super::graph;
use super::input::Input;
use crate::diagnostic::Result;
use crate::graph::Graph;
use crate::stack::Stack;

/// The stack as it would be for an empty cluster, with its real secrets.
pub async fn run(input: &Input, context: &Context) -> Result<(Stack, Graph)> {
    let rendered = input.with_secrets(context).await?;
    graph::with_graph(input.assemble_offline(rendered)?, context)
}
