//! What really changes between two states of an object, with nothing secret in it.

mod defaults;
pub mod grants;
mod mask;
mod outline;
mod predict;
mod quantity;
mod stacks;

use serde_json::Value;
use similar::{ChangeTag, DiffOp, TextDiff};

use crate::manifest::{Json, write};
use crate::redact::Redactor;
use outline::Outline;
pub use predict::predict;
pub use stacks::{Pair, pairs};

const CONTEXT_LINES: usize = 3;

/// What the server, a controller or lockstep's own bookkeeping writes.
const NOISE: &[&str] = &[
    "/status",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/uid",
    "/metadata/selfLink",
    "/metadata/creationTimestamp",
    "/metadata/labels/applyset.kubernetes.io~1part-of",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/deprecated.daemonset.template.generation",
    // It repeats the whole object, a Secret's values included.
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// The object without what changes by itself. Two states that are equal in this form need no write.
pub fn comparable(object: &Value) -> Value {
    let mut object: Value = object.clone();
    for pointer in NOISE {
        object.remove_at(pointer);
    }
    for key in ["labels", "annotations"] {
        if object["metadata"][key].entries().next().is_none() {
            object.remove_at(&format!("/metadata/{key}"));
        }
    }
    mask::fold_string_data(&mut object);
    object
}

/// An object before and after a run. It holds Secrets in the clear, so only [`Change::unified`] may show it.
#[derive(Clone, Default)]
pub struct Change {
    /// None if it is created.
    pub before: Option<Value>,
    /// None if it is deleted.
    pub after: Option<Value>,
}

impl Change {
    /// The hunks of a unified diff of the YAML, each headed by the field that it starts in. Empty if nothing changes.
    /// A Secret's values are masked, and so is each of `secrets` wherever it appears.
    pub fn unified(&self, secrets: &Redactor) -> String {
        let mut sides: [Option<Value>; 2] = [&self.before, &self.after].map(|side| side.as_ref().map(comparable));
        mask::mask(&mut sides, secrets);
        let [before, after]: [String; 2] = sides.map(|side| side.as_ref().map(write::yaml).unwrap_or_default());
        let outlines: [Outline<'_>; 2] = [Outline::of(&before), Outline::of(&after)];
        let diff = TextDiff::from_lines(&before, &after);
        let mut text = String::new();
        for hunk in diff.grouped_ops(CONTEXT_LINES) {
            text += &header(&hunk, &outlines);
            for line in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
                text.push(match line.tag() {
                    ChangeTag::Equal => ' ',
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                });
                text += line.value();
            }
        }
        text
    }
}

fn header(hunk: &[DiffOp], [before, after]: &[Outline<'_>; 2]) -> String {
    let field: Option<String> = hunk.iter().find_map(|operation| match operation {
        DiffOp::Equal { .. } => None,
        DiffOp::Delete { old_index, .. } | DiffOp::Replace { old_index, .. } => Some(before.above(*old_index)),
        DiffOp::Insert { new_index, .. } => Some(after.above(*new_index)),
    });
    let line: String = format!("{} {}", similar::udiff::UnifiedHunkHeader::new(hunk), field.unwrap_or_default());
    format!("{}\n", line.trim_end())
}

#[cfg(test)]
mod tests;
