//! The graph and `why`, as text and as JSON.

use std::fmt::Write;

use serde_json::{Value, json};

use super::printable;
use super::status::rule_words;
use crate::diagnostic::count;
use crate::graph::{Dropped, Edge, Graph};
use crate::manifest::Index;
use crate::readiness::{self, Basis, Expectation, Prospect};
use crate::stack::{ReadyWhen, Stack};

pub fn graph_text(stack: &Stack, graph: &Graph) -> String {
    let mut order = graph.order();
    order.sort_by_key(|index| (graph.stage(*index), &stack.bundle_of(*index).name));
    let mut text = String::new();
    let stages = order.chunk_by(|one, other| graph.stage(*one) == graph.stage(*other));
    for (number, stage) in stages.clone().enumerate() {
        let _ = writeln!(text, "stage {}", number + 1);
        for members in stage.chunk_by(|one, other| stack.objects[*one].bundle == stack.objects[*other].bundle) {
            let _ = writeln!(text, "  {}", stack.bundle_of(members[0]).name);
            members.iter().for_each(|index| text += &format!("    {}\n", stack.objects[*index].id));
        }
    }
    let sizes = [count(order.len(), "object"), count(stages.count(), "stage"), count(graph.edges().count(), "edge")];
    printable(&format!("{text}\n{}\n", sizes.join(", ")))
}

pub fn graph_json(stack: &Stack, graph: &Graph) -> Value {
    json!({
        "objects": graph.order().into_iter().map(|index| object_json(stack, graph, index)).collect::<Vec<Value>>(),
        "edges": graph.edges().map(|edge| edge_json(stack, edge)).collect::<Vec<Value>>(),
        "dropped": graph.dropped.iter().map(|dropped| dropped_json(stack, dropped)).collect::<Vec<Value>>(),
    })
}

fn object_json(stack: &Stack, graph: &Graph, index: Index) -> Value {
    let object = &stack.objects[index];
    json!({"id": object.id, "bundle": stack.bundle_of(index).name, "stage": graph.stage(index), "place": object.place})
}

fn edge_json(stack: &Stack, edge: &Edge) -> Value {
    json!({"from": stack.objects[edge.from].id, "to": stack.objects[edge.to].id, "wait": edge.wait, "reason": edge.reason})
}

fn dropped_json(stack: &Stack, dropped: &Dropped) -> Value {
    let mut edge = edge_json(stack, &dropped.edge);
    edge["reversed"] = dropped.reversed.into();
    edge
}

fn in_order<'a>(edges: impl Iterator<Item = &'a Edge>) -> Vec<&'a Edge> {
    let mut edges: Vec<&Edge> = edges.collect();
    edges.sort_by_key(|edge| (edge.from, edge.to));
    edges
}

fn dropped_at(graph: &Graph, index: Index) -> impl Iterator<Item = &Dropped> {
    graph.dropped.iter().filter(move |dropped| dropped.edge.from == index || dropped.edge.to == index)
}

fn readiness_text(stack: &Stack, index: Index) -> String {
    let (object, rule) = (&stack.objects[index], stack.ready_when(index));
    let Some(basis) = readiness::basis(&object.id, rule) else { return "ready once it is applied".into() };
    let crd = stack.objects.crd_of(&object.id.group_kind()).filter(|_| basis == Basis::Inferred);
    let detail = match (rule, crd.map(|crd| Expectation::in_stack(&stack.objects[crd], &object.version))) {
        (Some(ReadyWhen::Condition(name)), _) => format!(": the condition {name}"),
        (Some(ReadyWhen::Field { pointer, .. }), _) => format!(": the field {pointer}"),
        (Some(ReadyWhen::Applied), _) => ": it is not waited for".into(),
        (None, Some(Expectation { condition: Some(name), .. })) => format!(": its CRD shows the condition {name}"),
        (None, Some(Expectation { prospect: Prospect::None, .. })) => ": its CRD announces none that tells".into(),
        (None, _) => String::new(),
    };
    format!("readiness is judged by {}{detail}", rule_words(basis))
}

pub fn why_text(stack: &Stack, graph: &Graph, index: Index) -> String {
    let object = &stack.objects[index];
    let mut text = format!(
        "{}\n  --> {}\n  bundle {}, stage {}\n  {}\n",
        object.id,
        object.place,
        stack.bundle_of(index).name,
        graph.stage(index),
        readiness_text(stack, index)
    );
    let before = in_order(graph.prerequisites(index));
    text += if before.is_empty() { "\nIt waits for nothing.\n" } else { "\nIt waits for:\n" };
    for edge in before {
        let _ = writeln!(text, "  {} to be {}: {}", stack.objects[edge.from].id, edge.wait, edge.reason);
    }
    let after = in_order(graph.dependents(index));
    text += if after.is_empty() { "\nNothing waits for it.\n" } else { "\nThese wait for it:\n" };
    for edge in after {
        let _ = writeln!(text, "  {}, until this is {}: {}", stack.objects[edge.to].id, edge.wait, edge.reason);
    }
    for (position, Dropped { edge, reversed }) in dropped_at(graph, index).enumerate() {
        text += if position == 0 { "\nDropped, as they would close a cycle:\n" } else { "" };
        let (waiting, awaited) = (&stack.objects[edge.to], &stack.objects[edge.from]);
        let fate = if *reversed { " (reversed)" } else { "" };
        let _ = writeln!(text, "  {} would wait for {}: {}{fate}", waiting.id, awaited.id, edge.reason);
    }
    printable(&text)
}

pub fn why_json(stack: &Stack, graph: &Graph, index: Index) -> Value {
    let edges = |edges: Vec<&Edge>| -> Vec<Value> { edges.into_iter().map(|edge| edge_json(stack, edge)).collect() };
    json!({
        "object": object_json(stack, graph, index),
        "rule": readiness::basis(&stack.objects[index].id, stack.ready_when(index)),
        "prerequisites": edges(in_order(graph.prerequisites(index))),
        "dependents": edges(in_order(graph.dependents(index))),
        "dropped": dropped_at(graph, index).map(|dropped| dropped_json(stack, dropped)).collect::<Vec<Value>>(),
    })
}
