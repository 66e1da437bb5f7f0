//! The graph for Graphviz and for Mermaid. Nodes are numbered, so a name is only ever the text of a label.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::printable;
use crate::diagnostic::count;
use crate::graph::{Edge, Graph, Wait};
use crate::manifest::Index;
use crate::stack::Stack;

/// Mermaid draws nothing past these, unless the page that hosts it raises them.
const MERMAID_MOST_EDGES: usize = 500;
const MERMAID_MOST_BYTES: usize = 50_000;

fn by_bundle<'a>(stack: &'a Stack, graph: &Graph) -> BTreeMap<&'a str, Vec<Index>> {
    let mut bundles: BTreeMap<&str, Vec<Index>> = BTreeMap::new();
    for index in graph.order() {
        bundles.entry(&stack.bundle_of(index).name).or_default().push(index);
    }
    bundles
}

fn links(chain: &[Index]) -> BTreeSet<(Index, Index)> {
    chain.windows(2).map(|pair| (pair[0], pair[1])).collect()
}

fn dot_label(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// A solid edge waits until ready and a dashed one until applied. The longest chain is bold.
pub fn dot(stack: &Stack, graph: &Graph) -> String {
    let chain = links(&graph.longest_chain());
    let mut text: String = "digraph lockstep {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n".into();
    for (number, (name, members)) in by_bundle(stack, graph).into_iter().enumerate() {
        let _ = writeln!(text, "  subgraph cluster_{number} {{\n    label={};", dot_label(name));
        for index in members {
            let _ = writeln!(text, "    n{index} [label={}];", dot_label(&stack.objects[index].id.to_string()));
        }
        text += "  }\n";
    }
    for Edge { from, to, wait, reason, .. } in graph.edges() {
        let style = if *wait == Wait::Applied { ", style=dashed" } else { "" };
        let weight = if chain.contains(&(*from, *to)) { ", penwidth=3" } else { "" };
        let _ = writeln!(text, "  n{from} -> n{to} [label={}{style}{weight}];", dot_label(reason));
    }
    text + "}\n"
}

/// Mermaid reads HTML, Markdown, icons and directives in a label, so all but plain characters become entities.
fn mermaid_label(text: &str) -> String {
    let spell = |mark: char| match mark {
        _ if mark.is_alphanumeric() || " ./-,".contains(mark) => mark.to_string(),
        _ => format!("#{};", u32::from(mark)),
    };
    format!("\"{}\"", printable(text).chars().map(spell).collect::<String>())
}

/// Each object, or for a graph too large for Mermaid each bundle's share of a stage.
pub fn mermaid(stack: &Stack, graph: &Graph) -> String {
    let mut text: String = "flowchart LR\n".into();
    for (number, (name, members)) in by_bundle(stack, graph).into_iter().enumerate() {
        let _ = writeln!(text, "  subgraph b{number} [{}]", mermaid_label(name));
        for index in members {
            let _ = writeln!(text, "    n{index}[{}]", mermaid_label(&stack.objects[index].id.to_string()));
        }
        text += "  end\n";
    }
    for Edge { from, to, wait, reason, .. } in graph.edges() {
        let arrow = if *wait == Wait::Applied { "-.->" } else { "-->" };
        let _ = writeln!(text, "  n{from} {arrow}|{}| n{to}", mermaid_label(reason));
    }
    let fits = graph.edges().count() <= MERMAID_MOST_EDGES && text.len() <= MERMAID_MOST_BYTES;
    if fits { text } else { mermaid_summary(stack, graph) }
}

fn mermaid_summary(stack: &Stack, graph: &Graph) -> String {
    let mut stages: BTreeMap<usize, BTreeMap<usize, usize>> = BTreeMap::new();
    for (index, object) in stack.objects.iter() {
        *stages.entry(graph.stage(index)).or_default().entry(object.bundle).or_default() += 1;
    }
    let mut text: String = "flowchart TB\n  %% Too large to draw each object; --format html shows them all.\n".into();
    for (stage, bundles) in stages {
        let _ = writeln!(text, "  subgraph s{stage} [\"stage {stage}\"]");
        for (bundle, size) in bundles {
            let label = format!("{}, {}", stack.bundles[bundle].name, count(size, "object"));
            let _ = writeln!(text, "    s{stage}b{bundle}[{}]", mermaid_label(&label));
        }
        text += "  end\n";
    }
    // Only the edges that decide a stage: the others follow from them, or leave slack.
    let deciding = graph.edges().filter(|edge| graph.stage(edge.from) + 1 == graph.stage(edge.to));
    let edges: BTreeSet<(usize, usize, usize)> = deciding
        .map(|edge| (graph.stage(edge.from), stack.objects[edge.from].bundle, stack.objects[edge.to].bundle))
        .collect();
    for (stage, from, to) in edges {
        let _ = writeln!(text, "  s{stage}b{from} --> s{}b{to}", stage + 1);
    }
    text
}
