//! `lockstep diff`, against an earlier version of the stack. Against a cluster it is `plan`.

use std::path::Path;

use super::context::Context;
use super::graph;
use super::input::Input;
use crate::diagnostic::{Finding, Result};
use crate::graph::Graph;
use crate::render::older::Older;
use crate::stack::{self, AssembleContext, Stack};

pub struct Versions {
    pub old: Stack,
    pub new: Stack,
    /// That of `new`.
    pub graph: Graph,
    /// The bundles whose old objects cannot be rendered as they were.
    pub unknown: Vec<String>,
    /// What has changed, and cannot be shown.
    pub doubts: Vec<Finding>,
}

/// `earlier` is taken at the pins of `lock`, or with none at those of its own.
pub async fn run(input: &Input, earlier: &Input, lock: Option<&Path>, context: &Context) -> Result<Versions> {
    let Older { rendered, unknown, doubts } = earlier.older(lock, context).await?;
    let (new, graph) = graph::run(input, context).await?;
    Ok(Versions {
        old: stack::assemble(rendered, &AssembleContext::offline()),
        new,
        graph,
        unknown: Vec::from_iter(unknown),
        doubts,
    })
}
