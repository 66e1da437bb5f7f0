//! The manifest reader and writers, and what parses the objects further: annotations, selectors, field sets, diffs.

use serde_json::Value;

use crate::diagnostic::{Exit, Failure};
use crate::diff;
use crate::graph::Graph;
use crate::manifest::{self, Id, Json, Object, write};
use crate::ssa::fields;
use crate::stack::{self, AssembleContext, Bundle, Rendered};

pub fn fuzz(bytes: &[u8]) {
    match manifest::read_values("input", bytes) {
        Ok(values) => values.iter().for_each(reads_back),
        Err(failure) => return is_explained(&failure),
    }
    match manifest::read("input", bytes) {
        Ok(manifests) => {
            manifests.objects.iter().for_each(examine);
            order(manifests.objects);
        }
        Err(failure) => is_explained(&failure),
    }
}

/// A refusal has the exit code for bad input, a place and a next step.
pub fn is_explained(failure: &Failure) {
    assert_eq!(failure.exit, Exit::BadInput);
    assert!(!failure.findings.is_empty());
    for finding in &failure.findings {
        assert!(finding.place.is_some() && finding.hint.is_some(), "{finding:?}");
    }
}

fn reads_back(value: &Value) {
    let yaml = write::yaml(value);
    assert_eq!(manifest::read_values("yaml", yaml.as_bytes()).unwrap(), std::slice::from_ref(value), "{yaml}");
    assert_eq!(&serde_json::from_str::<Value>(&write::json(value)).unwrap(), value);
}

fn examine(object: &Object) {
    assert_eq!(object.id.to_string().parse::<Id>().as_ref(), Ok(&object.id));
    assert_eq!(serde_json::from_str::<Value>(&object.json_of(object.value())).unwrap(), object.full());
    assert!(object.place_of("/metadata/name").line >= object.place.line);
    // Reading drops `managedFields`, so the three sides of an apply stand under keys of their own.
    let [live, desired, owned] = ["live", "spec", "owned"].map(|key| &object.value()[key]);
    for field in fields::leaves(owned) {
        assert!(field.within(owned).is_some(), "{field}");
        let text = field.to_string();
        assert!(field.pointer_in(live).is_none_or(|pointer| live.pointer(&pointer).is_some()), "{text}");
    }
    if live.entries().next().is_some() {
        let after = crate::ssa::predict(live, desired, owned);
        let fields = diff::SecretFields { before: None, after: Vec::new() };
        diff::Change { before: Some(live.clone()), after: Some(after) }.masked(&Default::default(), &fields).unified();
    }
}

fn order(objects: Vec<Object>) {
    let rendered = Rendered { bundles: vec![(Bundle::default(), objects)], ..Rendered::default() };
    let stack = stack::assemble(rendered, &AssembleContext::offline());
    if let Ok(graph) = Graph::build(&stack) {
        assert!(graph.edges().all(|edge| graph.stage(edge.from) < graph.stage(edge.to)));
    }
}
