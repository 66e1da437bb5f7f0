//! Taking over what kubectl or Helm installed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ownership;
use super::step::Step;
use crate::diagnostic::{Finding, abridge};
use crate::manifest::Id;
use crate::ssa;

/// Says what adoption does to an object. A Secret's values may exist nowhere else, so losing one needs consent.
pub fn explain(step: &mut Step, id: &Id, live: &Value, after: &Value) {
    step.notes.push(format!("it is adopted, having been {}", ownership::made_by(live)));
    if id.is_secret() {
        let lost = ssa::adoption::lost_keys(live, after);
        step.is_lossy |= !lost.is_empty();
        step.notes.extend((!lost.is_empty()).then(|| format!("it loses its present values of {}", abridge(lost, 10))));
        return;
    }
    let dropped = ssa::adoption::dropped_fields(live, after);
    if !dropped.is_empty() {
        step.notes.push(format!("it loses what the manifest lacks: {}", abridge(dropped, 5)));
    }
}

/// Helm's record of a release outlives the adoption, and `helm uninstall` would still delete all that it lists.
pub fn helm_records(steps: &[Step]) -> Vec<Finding> {
    let release = |step: &Step| {
        let annotations: &Value = &step.found.live()?["metadata"]["annotations"];
        let [name, namespace] =
            ["name", "namespace"].map(|part| annotations[format!("meta.helm.sh/release-{part}")].as_str());
        // These come from the cluster, and go into a command that people will paste.
        let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        Some((name.filter(is_plain)?.to_owned(), namespace.filter(is_plain)?.to_owned()))
    };
    let releases: BTreeSet<(String, String)> = steps.iter().filter(|step| step.adopts()).filter_map(release).collect();
    let warning = |(name, namespace): (String, String)| {
        let message: String =
            format!("Helm still has the release {name}: `helm uninstall` would delete what is adopted");
        let command: String = format!("kubectl delete secret -n {namespace} -l owner=helm,name={name}");
        Finding::warning("helm-release", message).hint(format!("afterwards, make Helm forget it: {command}"))
    };
    releases.into_iter().map(warning).collect()
}
