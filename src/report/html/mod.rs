//! The graph as one self-contained page, with the timeline of a run if there was one.
//!
//! Names reach the page only as JSON, which its script shows as text. Its policy allows no other script, and no request.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::sink;
use crate::diagnostic::Result;
use crate::graph::timeline::Timeline;
use crate::graph::{Edge, Graph, Wait};
use crate::manifest::{Index, Object};
use crate::stack::Stack;

const BODY: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Only the page's data is redacted: its policy holds the hashes of the rest.
pub fn print(stack: &Stack, graph: &Graph) -> Result<()> {
    sink::print_verbatim(&page(stack, graph, None))
}

pub(super) fn page(stack: &Stack, graph: &Graph, timeline: Option<&Timeline>) -> String {
    // A browser turns CRLF into LF before it hashes, and a checkout on Windows may have either.
    let [style, script] = [STYLE, SCRIPT].map(|text| text.replace('\r', ""));
    let hash = |text: &str| STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'", hash(&style), hash(&script));
    let data = data(stack, graph, timeline).to_string().replace('<', "\\u003c");
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>lockstep</title>\n<style>{style}</style>\n{BODY}\
         <script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"module\">{script}</script>\n</html>\n"
    )
}

/// The `Data` of page.js.
fn data(stack: &Stack, graph: &Graph, timeline: Option<&Timeline>) -> Value {
    let object = |(index, object): (Index, &Object)| {
        let span = timeline.and_then(|timeline| timeline.spans.get(index));
        json!({
            "id": object.id,
            "kind": object.id.kind,
            "namespace": object.id.namespace,
            "name": object.id.name,
            "bundle": stack.bundle_of(index).name,
            "stage": graph.stage(index),
            "place": object.place.to_string(),
            "span": span.map(|span| json!({
                "started": span.started,
                "applied": span.applied,
                "ended": span.ended(),
                "failed": span.failed.is_some(),
                "outcome": sink::with_redactor(|redactor| redactor.message(&span.outcome)),
            })),
        })
    };
    let mut reasons = Vec::new();
    let mut numbers = BTreeMap::new();
    let mut compact = |edge: &Edge| {
        let reason = *numbers.entry(edge.reason).or_insert_with(|| {
            reasons.push(edge.reason);
            reasons.len() - 1
        });
        json!([edge.from, edge.to, u8::from(edge.wait == Wait::Ready), reason])
    };
    let edges: Vec<Value> = graph.edges().map(&mut compact).collect();
    let dropped: Vec<Value> = graph.dropped.iter().map(|dropped| compact(&dropped.edge)).collect();
    json!({
        "name": stack.settings.name,
        "objects": stack.objects.iter().map(object).collect::<Vec<Value>>(),
        "edges": edges,
        "dropped": dropped,
        "reasons": reasons,
        "chain": timeline.map_or_else(|| graph.longest_chain(), |timeline| timeline.critical_path(graph)),
    })
}
