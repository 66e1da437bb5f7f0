//! What a bundle `requires` must be there.

use semver::{Version, VersionReq};

use super::apis::how_to_provide;
use super::live::Live;
use super::served::{Served, kubernetes, served};
use crate::diagnostic::{Check, Finding, nearest};
use crate::manifest::Gvk;
use crate::stack::range::meets;
use crate::stack::{Need, Stack, catalog};

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for bundle in &stack.bundles {
        let who = match &bundle.version {
            Some(version) => format!("bundle {} {version}", bundle.name),
            None => format!("bundle {}", bundle.name),
        };
        for requirement in &bundle.requires {
            let unmet = match &requirement.need {
                Need::Bundle { name, version } => of_bundle(stack, &who, name, version.as_ref()),
                Need::Api(api) => of_api(stack, live, &who, api),
                Need::Kubernetes(range) => of_kubernetes(stack, live, &who, range),
            };
            let place = || requirement.place.clone().or_else(|| bundle.place.clone());
            findings.extend(unmet.map(|finding| Finding { place: place(), ..finding }));
        }
    }
    findings
}

fn of_bundle(stack: &Stack, who: &str, name: &str, range: Option<&VersionReq>) -> Option<Finding> {
    let Some(position) = stack.bundle_named(name) else {
        let hint = match nearest(name, stack.bundles.iter().map(|bundle| bundle.name.as_str())) {
            Some(other) => format!("did you mean `{other}`? If not, add a bundle named {name}"),
            None if catalog::text(name).is_some() => format!("run: lockstep add {name}"),
            None => format!("add a bundle named {name} to the stack"),
        };
        return Some(
            Finding::blocked(Check::Requires, format!("{who} requires bundle {name}, which the stack lacks"))
                .hint(hint),
        );
    };
    let (bundle, range) = (&stack.bundles[position], range?);
    let asks = format!("{who} requires {name} {range}");
    match &bundle.version {
        Some(version) if meets(version, range) => None,
        Some(version) => Some(
            Finding::blocked(Check::Requires, format!("{asks}, but the stack has {version}"))
                .hint(format!("change the `version` of {name}, then run: lockstep lock update {name}")),
        ),
        None => Some(
            Finding::warning(Check::Requires, format!("{asks}, which has no version to compare"))
                .hint(format!("pin {name} by `version`, or drop the range")),
        ),
    }
}

fn of_api(stack: &Stack, live: Option<&Live>, who: &str, api: &Gvk) -> Option<Finding> {
    let lacks = if live.is_some() { "the cluster does not serve" } else { "the stack does not provide" };
    let reason = match served(stack, live, api) {
        Served::Yes | Served::Undeclared => return None,
        Served::Unknown(reason) => {
            let finding = Finding::warning(Check::Requires, format!("{who} requires {api}, which may not be served"));
            return Some(finding.note(reason).hint("make sure that the cluster serves it"));
        }
        Served::Removed(removal) => Some(format!("it was removed in Kubernetes 1.{}", removal.minor)),
        Served::No(reason) => reason,
    };
    let finding = Finding::blocked(Check::Requires, format!("{who} requires {api}, which {lacks}"));
    Some(Finding { notes: reason.into_iter().collect(), ..finding }.hint(how_to_provide(stack, live, api)))
}

fn of_kubernetes(stack: &Stack, live: Option<&Live>, who: &str, range: &VersionReq) -> Option<Finding> {
    let version = kubernetes(stack, live)?;
    // `kubernetes: "1.34"` stands for any patch release of it.
    let latest_patch = Version::new(version.major, version.minor, u64::MAX);
    if range.matches(&version) || (live.is_none() && version.patch == 0 && range.matches(&latest_patch)) {
        return None;
    }
    let has = if live.is_some() { "the cluster runs" } else { "the stack file says" };
    let finding = Finding::blocked(Check::Requires, format!("{who} requires Kubernetes {range}, but {has} {version}"));
    Some(finding.hint("choose a version of the bundle that supports this cluster, or upgrade the cluster"))
}
