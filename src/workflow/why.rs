//! `lockstep why`

use super::context::Context;
use super::graph;
use super::input::Input;
use crate::diagnostic::{Finding, Result, nearest};
use crate::graph::Graph;
use crate::manifest::{Id, Index, Objects};
use crate::stack::Stack;

/// The stack and its graph, with the one object that `object` names.
pub async fn run(input: &Input, object: &str, context: &Context) -> Result<(Stack, Graph, Index)> {
    let (stack, graph) = graph::run(input, context).await?;
    let index = find(&stack.objects, object).map_err(Finding::bad_input)?;
    Ok((stack, graph, index))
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
            let close = nearest(&wanted.name, objects.iter().map(|(_, object)| object.id.name.as_str()));
            let similar = objects.iter().filter(|(_, object)| Some(object.id.name.as_str()) == close);
            let finding =
                Finding::error(format!("the input has no object {text}")).hint("`lockstep graph` lists them all");
            Err(similar.take(5).fold(finding, |finding, (_, object)| finding.note(format!("it has {}", object.id))))
        }
        ref several => {
            let finding = Finding::error(format!("{text} fits several objects")).hint("give one of these in full");
            Err(several.iter().take(20).fold(finding, |finding, index| finding.note(objects[*index].id.to_string())))
        }
    }
}
