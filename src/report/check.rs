//! The result of a `check` that nothing blocks.

use serde_json::{Value, json};

use super::printable;
use crate::diagnostic::count;
use crate::workflow::check::Checked;

pub fn json(all: &[Checked]) -> Value {
    let objects = all.iter().map(|one| one.objects).sum::<usize>();
    let findings = Vec::from_iter(all.iter().flat_map(|one| &one.findings));
    let mut document = json!({"result": "passed", "objects": objects, "findings": findings});
    if all.len() > 1 {
        document["stacks"] = json!(all);
    }
    document
}

pub fn text(all: &[Checked]) -> String {
    let line = |Checked { stack, objects, bundles, findings }: &Checked| {
        let outcome = match findings.len() {
            0 => "no findings".into(),
            warnings => format!("nothing blocks, {}", count(warnings, "warning")),
        };
        let whose = if all.len() > 1 { format!(" of {stack}") } else { String::new() };
        format!("Checked {} in {}{whose}: {outcome}.\n", count(*objects, "object"), count(*bundles, "bundle"))
    };
    printable(&String::from_iter(all.iter().map(line)))
}
