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

use crate::manifest::{Id, write};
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

impl Change {
    fn masked(&self, secrets: &Redactor, fields: &SecretFields) -> [Option<Value>; 2] {
        let mut sides = [&self.before, &self.after].map(|side| side.as_ref().map(ssa::comparable));
        mask::mask(&mut sides, secrets, fields);
        sides
    }

    pub fn review(&self, id: &Id, secrets: &Redactor, fields: &SecretFields) -> Review {
        let is_bump = match [&self.before, &self.after].map(|side| side.as_ref().map(ssa::comparable)) {
            [Some(before), Some(after)] => !id.is_namespace() && review::is_bump(before, &after),
            _ => false,
        };
        Review { is_bump, ..Review::of(id, self.masked(secrets, fields)) }
    }

    /// The hunks of a unified diff of the YAML, each headed by the field that it starts in. Empty if nothing changes.
    /// A CRD's schemas come last, as one line for each field that differs.
    /// A Secret's values are masked, and so are `fields`, and each of `secrets` wherever it appears.
    pub fn unified(&self, secrets: &Redactor, fields: &SecretFields) -> String {
        let mut sides = self.masked(secrets, fields);
        let mut meaning = Vec::new();
        if sides.iter().flatten().all(schemas::is_crd) {
            let [before, after] = sides.each_ref().map(|side| side.as_ref().unwrap_or(&Value::Null));
            meaning = schemas::compare(before, after);
            sides.iter_mut().flatten().for_each(schemas::strip);
        }
        let [before, after] = sides.map(|side| side.as_ref().map(write::yaml).unwrap_or_default());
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
        if !meaning.is_empty() {
            text += "@@ schemas, by meaning @@\n";
            text.extend(meaning.iter().map(|line| format!("{line}\n")));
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
