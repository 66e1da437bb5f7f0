//! `lockstep why`

use clap::Args;

use super::Context;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Finding, Result, nearest};
use crate::graph::Graph;
use crate::manifest::{Id, Index, Objects};
use crate::report::{self, order};
use crate::stack::Stack;

/// Show what an object waits for and what waits for it, each with its reason
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep why Deployment/web/api -f manifests/")]
pub struct Arguments {
    /// Kind.group/namespace/name; parts may be left out while only one object fits
    object: String,
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let (stack, graph): (Stack, Graph) = super::graph::load(&arguments.input, context).await?;
    let index: Index = find(&stack.objects, &arguments.object).map_err(Finding::bad_input)?;
    match context.global.output {
        Output::Json => report::print_json(&order::why_json(&stack, &graph, index))?,
        _ => report::print(&order::why_text(&stack, &graph, index))?,
    }
    Ok(Exit::Done)
}

fn find(objects: &Objects, text: &str) -> std::result::Result<Index, Finding> {
    let wanted: Id = text.parse().unwrap_or_else(|_| Id::core("", "", text));
    if let Some(exact) = objects.find(&wanted) {
        return Ok(exact);
    }
    let part = |wanted: &str, actual: &str| wanted.is_empty() || wanted.eq_ignore_ascii_case(actual);
    let fits = |id: &Id| {
        id.name == wanted.name
            && part(&wanted.kind, &id.kind)
            && part(&wanted.group, &id.group)
            && part(&wanted.namespace, &id.namespace)
    };
    match objects.iter().filter(|(_, object)| fits(&object.id)).map(|(index, _)| index).collect::<Vec<Index>>()[..] {
        [only] => Ok(only),
        [] => {
            let close: Option<&str> = nearest(&wanted.name, objects.iter().map(|(_, object)| object.id.name.as_str()));
            let similar = objects.iter().filter(|(_, object)| Some(object.id.name.as_str()) == close);
            let finding: Finding =
                Finding::error(format!("the input has no object {text}")).hint("`lockstep graph` lists them all");
            Err(similar.take(5).fold(finding, |finding, (_, object)| finding.note(format!("it has {}", object.id))))
        }
        ref several => {
            let finding: Finding =
                Finding::error(format!("{text} fits several objects")).hint("give one of these in full");
            Err(several.iter().take(20).fold(finding, |finding, index| finding.note(objects[*index].id.to_string())))
        }
    }
}
