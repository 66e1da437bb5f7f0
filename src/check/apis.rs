//! Every object's kind must be served, in the version that it uses.

use std::collections::BTreeMap;

use super::live::Live;
use super::served::{Served, served};
use super::verdict::is_waived;
use crate::diagnostic::{Check, Finding, count, nearest};
use crate::manifest::{Gvk, Index, builtin};
use crate::stack::{Stack, catalog};

const MOST_USERS_SHOWN: usize = 3;

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let mut users: BTreeMap<Gvk, Vec<Index>> = BTreeMap::new();
    for (index, object) in stack.objects.iter() {
        users.entry(object.api()).or_default().push(index);
    }
    let judge = |(api, users): (&Gvk, &Vec<Index>)| needed_by(stack, finding(stack, live, api)?, users);
    users.iter().filter_map(judge).collect()
}

fn finding(stack: &Stack, live: Option<&Live>, api: &Gvk) -> Option<Finding> {
    Some(match served(stack, live, api) {
        Served::Yes => return None,
        // With -f there is nowhere to declare it.
        Served::Undeclared if !stack.settings.has_file => return None,
        Served::Undeclared => Finding::warning(Check::UndeclaredApi, format!("only this cluster provides {api}"))
            .hint(format!("the stack could not be built from nothing: add a bundle, or `assumes: [{}]`", api.path())),
        Served::Unknown(reason) => Finding::warning(Check::UncertainApi, format!("{api} may not be served"))
            .note(reason)
            .hint("make sure that the cluster serves it, or these objects will fail"),
        Served::Removed(removal) => {
            Finding::blocked(Check::RemovedApi, format!("{api} was removed in Kubernetes 1.{}", removal.minor)).hint(
                match removal.successor {
                    Some(successor) => format!("use {successor}, or a newer version of the bundle"),
                    None => "nothing took its place: drop it, or use a newer version of the bundle".into(),
                },
            )
        }
        Served::No(reason) => {
            let message = match live {
                Some(_) => format!("the cluster does not serve {api}"),
                None => format!("neither Kubernetes nor the input defines {api}"),
            };
            let finding = Finding::blocked(Check::MissingApi, message);
            match reason {
                Some(reason) => finding.note(reason).hint("use a version that is served, or add what defines this one"),
                None => finding.hint(how_to_provide(stack, live, api)),
            }
        }
    })
}

/// What to do about an API that nothing provides.
pub fn how_to_provide(stack: &Stack, live: Option<&Live>, api: &Gvk) -> String {
    if builtin::find(&api.group, &api.kind).is_some() {
        return "it is part of Kubernetes: use a release that has it switched on".into();
    }
    if let Some(meant) = misspelt(stack, live, api) {
        return format!("did you mean {meant}?");
    }
    match (catalog::provider_of(api), stack.settings.has_file) {
        (Some(name), _) if stack.settings.has_file && stack.bundle_named(name).is_some() => {
            return format!("other versions of bundle {name} provide it: lockstep lock update {name}");
        }
        (Some(name), true) => return format!("the built-in bundle `{name}` provides it: lockstep add {name}"),
        (Some(name), false) => {
            return format!(
                "the built-in bundle `{name}` provides it: add its manifests with another -f, or in a stack: lockstep add {name}"
            );
        }
        (None, _) => {}
    }
    match (stack.settings.has_file, live) {
        (false, _) => "add the manifests that define it, with another -f".into(),
        (true, Some(_)) => {
            "add the bundle that defines it; if one makes it at run time, list it under `provides`".into()
        }
        (true, None) => format!("add the bundle that defines it; if the cluster has it, `assumes: [{}]`", api.path()),
    }
}

fn misspelt(stack: &Stack, live: Option<&Live>, api: &Gvk) -> Option<String> {
    let known: Vec<(&str, &str)> = (builtin::KINDS.iter().map(|builtin| (builtin.group, builtin.kind)))
        .chain(stack.objects.crds().map(|(_, crd)| (crd.group(), crd.kind())))
        .chain(
            live.into_iter()
                .flat_map(|live| live.snapshot.apis.all())
                .map(|known| (&*known.api.group, &*known.api.kind)),
        )
        .collect();
    let kinds = known.iter().filter(|(group, _)| *group == api.group).map(|(_, kind)| *kind);
    // Sibling kinds such as Issuer and ClusterIssuer are close, so only a slip of a letter or two counts.
    let is_slip = |one: &str, other: &str| strsim::damerau_levenshtein(&one.to_lowercase(), &other.to_lowercase()) <= 2;
    if let Some(kind) = nearest(&api.kind, kinds).filter(|kind| is_slip(kind, &api.kind)) {
        return Some(format!("`kind: {kind}`"));
    }
    let (group, _) = known.iter().find(|(group, kind)| {
        *kind == api.kind && (is_slip(group, &api.group) || (api.group.is_empty() && !group.is_empty()))
    })?;
    Some(format!("`apiVersion: {}`", Gvk { group: (*group).into(), ..api.clone() }.api_version()))
}

/// Places a finding at the first object that it concerns, and lists them. None if it is waived for them all.
pub fn needed_by(stack: &Stack, finding: Finding, users: &[Index]) -> Option<Finding> {
    let check = finding.check?;
    let can_waive = finding.is_warning() || !check.is_firm();
    let mut users = users.to_vec();
    users.retain(|user| !(can_waive && is_waived(stack, check, &stack.objects[*user].id)));
    let mut finding = stack.objects[*users.first()?].blame(finding);
    for user in users.iter().take(MOST_USERS_SHOWN) {
        finding =
            finding.note(format!("needed by {} (bundle {})", stack.objects[*user].id, stack.bundle_of(*user).name));
    }
    if users.len() > MOST_USERS_SHOWN {
        finding = finding.note(format!("and by {}", count(users.len() - MOST_USERS_SHOWN, "more object")));
    }
    Some(finding)
}
