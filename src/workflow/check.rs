//! `lockstep check`

use serde::Serialize;

use super::context::Context;
use super::input::{Input, InputRequest};
use crate::check;
use crate::diagnostic::{Failure, Finding, Result, abridge};
use crate::graph::Graph;
use crate::render::RenderContext;

/// A stack in which nothing blocks.
#[derive(Serialize)]
pub struct Checked {
    /// As `--stack` names it.
    pub stack: String,
    pub objects: usize,
    pub bundles: usize,
    pub findings: Vec<Finding>,
}

/// It checks them all, and fails if anything blocks in any. What they share is fetched and rendered once.
pub async fn run(requests: Vec<InputRequest>, context: &Context) -> Result<Vec<Checked>> {
    let are_several = requests.len() > 1;
    let (rendering, mut results) = (context.rendering().remembering(are_several), Vec::new());
    for request in requests {
        let name = request.stack.as_ref().map_or_else(|| ".".into(), |path| path.display().to_string());
        if are_several {
            context.events.notice(format!("Checking {name}"));
        }
        let note = format!("in the stack {name}");
        let result = one(name, request, &rendering, context).await;
        results.push(result.map_err(|failure| if are_several { failure.noting(&note) } else { failure }));
    }
    let passed = Vec::from_iter(results.iter().flatten().map(|checked| &checked.stack));
    if (1..results.len()).contains(&passed.len()) {
        context.events.notice(format!("These stacks pass: {}", abridge(passed, 20)));
    }
    Failure::collect(results)
}

async fn one(name: String, request: InputRequest, rendering: &RenderContext, context: &Context) -> Result<Checked> {
    let input = Input::open(request)?;
    let stack = input.assemble_offline(input.pinned_in(rendering, context).await?)?;
    let (mut findings, graph) = rayon::join(|| check::run(&stack, None), || Graph::build(&stack));
    findings.extend(graph.err().into_iter().flat_map(|failure| failure.findings));
    let findings = check::verdict(findings, &stack.settings.allow)?;
    context.warn(&findings);
    Ok(Checked { stack: name, objects: stack.objects.len(), bundles: stack.bundles.len(), findings })
}
