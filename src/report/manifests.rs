//! A stack's objects in dependency order, with the values of Secrets.

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::diagnostic::Result;
use crate::graph::Graph;
use crate::manifest::{Index, write};
use crate::stack::Stack;

pub fn json(stack: &Stack, graph: &Graph) -> Value {
    json!({"objects": Vec::from_iter(graph.order().into_iter().map(|index| stack.objects[index].full()))})
}

/// The text goes to `print` in parts, since the whole of it can be large.
pub fn yaml(stack: &Stack, graph: &Graph, print: impl Fn(&str) -> Result<()>) -> Result<()> {
    let document = |index: &Index| {
        format!("---\n# bundle: {}\n{}", stack.bundle_of(*index).name, write::yaml(&stack.objects[*index].full()))
    };
    graph.order().chunks(64).try_for_each(|batch| print(&batch.par_iter().map(document).collect::<String>()))
}
