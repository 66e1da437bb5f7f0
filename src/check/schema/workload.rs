//! What the server demands of a workload, and its schema does not say.

use serde_json::Value;

use super::walk::{Fault, Problem};
use crate::manifest::pod::Pod;
use crate::manifest::{Json, Object};

pub fn problems(object: &Object) -> Vec<Problem> {
    let Some(pod) = Pod::of(object) else { return Vec::new() };
    let mut problems = Vec::new();
    let mut report = |fault: Fault, pointer: String, what: &str, hint: &str| {
        let step = |step: &str| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
        let path: String = pointer.split('/').skip(1).map(step).collect();
        let message = format!("`{}` {what}", path.trim_start_matches('.'));
        problems.push(Problem { fault, pointer, message, hint: hint.into() });
    };
    if object.id.group == "apps" && object.spec()["selector"].is_null() {
        report(Fault::Missing, "/spec/selector".into(), "is required", "add `matchLabels` with the template's labels");
    }
    let volumes: Vec<&Value> = pod.spec["volumes"].items().iter().map(|volume| &volume["name"]).collect();
    for list in ["initContainers", "containers"] {
        for (position, container) in pod.spec[list].items().iter().enumerate() {
            let at = format!("{}/spec/{list}/{position}", pod.pointer);
            if container["name"].is_null() {
                report(Fault::Missing, format!("{at}/name"), "is required", "add it");
            }
            if !["", "Always", "IfNotPresent", "Never"].contains(&container["imagePullPolicy"].text()) {
                let hint = "write Always, IfNotPresent or Never";
                report(Fault::Invalid, format!("{at}/imagePullPolicy"), "is no pull policy", hint);
            }
            // The server does not look at the mounts of a StatefulSet.
            let mounts = container["volumeMounts"].items().iter().filter(|_| object.id.kind != "StatefulSet");
            for (position, _) in mounts.enumerate().filter(|(_, mount)| !volumes.contains(&&mount["name"])) {
                let hint = "correct the name, or add it under `volumes`";
                report(
                    Fault::Invalid,
                    format!("{at}/volumeMounts/{position}/name"),
                    "names no volume of the pod",
                    hint,
                );
            }
        }
    }
    problems
}
