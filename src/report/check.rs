//! The result of a `check` that nothing blocks.

use serde_json::{Value, json};

use crate::diagnostic::{Finding, count};
use crate::stack::Stack;

pub fn json(stack: &Stack, warnings: &[Finding]) -> Value {
    json!({"result": "passed", "objects": stack.objects.len(), "findings": warnings})
}

pub fn text(stack: &Stack, warnings: &[Finding]) -> String {
    let outcome = if warnings.is_empty() {
        "no findings".into()
    } else {
        format!("nothing blocks, {}", count(warnings.len(), "warning"))
    };
    format!(
        "Checked {} in {}: {outcome}.\n",
        count(stack.objects.len(), "object"),
        count(stack.bundles.len(), "bundle")
    )
}
