//! What really changes between two states of an object, with nothing secret in it.

pub mod grants;
mod mask;
mod outline;
mod places;
mod restarts;
mod review;
pub mod schemas;
mod stacks;

use serde_json::Value;
use similar::{ChangeTag, DiffOp, TextDiff};

use crate::manifest::write;
use crate::redact::Redactor;
use crate::ssa;
use outline::Outline;
pub use places::SecretFields;
pub use restarts::restarts;
pub use review::Review;
pub use stacks::{Pair, pairs};

const CONTEXT_LINES: usize = 3;

/// An object before and after a run. It holds Secrets in the clear, so it is shown only through these methods.
#[derive(Clone, Default)]
pub struct Change {
    /// None if it is created.
    pub before: Option<Value>,
    /// None if it is deleted.
    pub after: Option<Value>,
}

/// The two sides of a change, with nothing secret in them.
pub struct Masked {
    /// Without a CRD's schemas.
    sides: [Option<Value>; 2],
    /// One line for each field of those schemas that differs.
    schemas: Vec<String>,
}

impl Change {
    fn comparable(&self) -> [Option<Value>; 2] {
        [&self.before, &self.after].map(|side| side.as_ref().map(ssa::comparable))
    }

    /// A Secret's values are masked, and so are `fields`, and each of `secrets` wherever it appears.
    pub fn masked(&self, secrets: &Redactor, fields: &SecretFields) -> Masked {
        let (mut sides, mut schemas) = (self.comparable(), Vec::new());
        mask::mask(&mut sides, secrets, fields);
        if sides.iter().flatten().all(schemas::is_crd) {
            let [before, after] = sides.each_ref().map(|side| side.as_ref().unwrap_or(&Value::Null));
            schemas = schemas::compare(before, after).iter().map(ToString::to_string).collect();
            sides.iter_mut().flatten().for_each(schemas::strip);
        }
        Masked { sides, schemas }
    }
}

impl Masked {
    /// The hunks of a unified diff of the YAML, each headed by the field that it starts in. Empty if nothing changes.
    /// A CRD's schemas come last, as one line for each field that differs.
    pub fn unified(&self) -> String {
        let [before, after] = self.sides.each_ref().map(|side| side.as_ref().map(write::yaml).unwrap_or_default());
        let outlines = [Outline::of(&before), Outline::of(&after)];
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
        if !self.schemas.is_empty() {
            text += "@@ schemas, by meaning @@\n";
            text.extend(self.schemas.iter().map(|line| format!("{line}\n")));
        }
        text
    }
}

fn header(hunk: &[DiffOp], [before, after]: &[Outline<'_>; 2]) -> String {
    let field = hunk.iter().find_map(|operation| match operation {
        DiffOp::Equal { .. } => None,
        DiffOp::Delete { old_index, .. } | DiffOp::Replace { old_index, .. } => Some(before.above(*old_index)),
        DiffOp::Insert { new_index, .. } => Some(after.above(*new_index)),
    });
    let line = format!("{} {}", similar::udiff::UnifiedHunkHeader::new(hunk), field.unwrap_or_default());
    format!("{}\n", line.trim_end())
}

#[cfg(test)]
mod tests;
