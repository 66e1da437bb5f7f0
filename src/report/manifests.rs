//! A stack's objects in dependency order, with the values of Secrets.

use rayon::prelude::*;
use serde_json::json;

use super::sink;
use crate::diagnostic::Result;
use crate::graph::Graph;
use crate::manifest::{Index, write};
use crate::stack::Stack;

pub fn print_json(stack: &Stack, graph: &Graph) -> Result<()> {
    let objects = Vec::from_iter(graph.order().into_iter().map(|index| stack.objects[index].full()));
    sink::print_verbatim(&sink::document(&json!({"objects": objects}))?)
}

/// In parts, since the whole of it can be large.
pub fn print_yaml(stack: &Stack, graph: &Graph) -> Result<()> {
    let document = |index: &Index| {
        format!("---\n# bundle: {}\n{}", stack.bundle_of(*index).name, write::yaml(&stack.objects[*index].full()))
    };
    graph
        .order()
        .chunks(64)
        .try_for_each(|batch| sink::print_verbatim(&batch.par_iter().map(document).collect::<String>()))
}
