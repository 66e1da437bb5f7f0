//! `lockstep graph`

use clap::{Args, ValueEnum};

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::report::{self, graph_diagram, html, order};
use crate::workflow;

/// Show the order in which objects are installed
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep graph -f manifests/\n  lockstep graph --format html > order.html")]
pub struct Arguments {
    /// The form of the graph
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    /// For Graphviz
    Dot,
    /// For Markdown; a large graph is drawn as bundles by stage
    Mermaid,
    /// One self-contained page, with search
    Html,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let (stack, graph) = workflow::graph::run(&input::open(&arguments.input)?, &context.workflow()).await?;
    match if context.global.output == Output::Json { Format::Json } else { arguments.format } {
        Format::Text => report::print(&order::graph_text(&stack, &graph))?,
        Format::Json => report::print_json(&order::graph_json(&stack, &graph))?,
        Format::Dot => report::print(&graph_diagram::dot(&stack, &graph))?,
        Format::Mermaid => report::print(&graph_diagram::mermaid(&stack, &graph))?,
        Format::Html => html::print(&stack, &graph)?,
    }
    Ok(Exit::Done)
}
