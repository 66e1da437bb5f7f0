//! From the input flags to a stack.

use super::Context;
use super::options::Input;
use crate::diagnostic::{Finding, Result};
use crate::stack::{self, AssembleContext, Rendered, Stack};
use crate::workflow::{self, InputRequest};

/// Reads the stack file and its lock, and fetches nothing.
pub fn open(input: &Input, context: &Context) -> Result<workflow::Input> {
    workflow::Input::new(InputRequest {
        stack: input.stack.clone(),
        files: input.files.clone(),
        name: input.name.clone(),
        namespace: input.namespace.clone(),
        allow: input.allow.clone(),
        offline: context.global.offline,
    })
}

/// The stack as it would be for an empty cluster.
pub async fn offline(input: &Input, context: &Context) -> Result<Stack> {
    assembled(in_time(context, open(input, context)?.pinned(&context.events)).await?, input)
}

pub fn assembled(rendered: Rendered, input: &Input) -> Result<Stack> {
    crate::graph::select(stack::assemble(rendered, &AssembleContext::offline()), &input.only)
}

/// Gives up on fetching and rendering at `--timeout`.
pub async fn in_time<T>(context: &Context, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(context.global.timeout, work).await.unwrap_or_else(|_| {
        let limit = humantime::format_duration(context.global.timeout);
        let finding: Finding = Finding::error(format!("the sources were not fetched and rendered within {limit}"));
        Err(finding.hint("raise --timeout; what has been fetched is kept in the cache").failed())
    })
}
