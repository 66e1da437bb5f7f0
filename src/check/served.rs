//! Whether an API will be served once the run has done its work.

use semver::Version;

use super::live::Live;
use super::versions::{self, Removal};
use crate::manifest::crd::Crd;
use crate::manifest::{Gvk, Json, builtin};
use crate::stack::Stack;

pub enum Served {
    /// By Kubernetes itself, or by something that the stack defines or declares.
    Yes,
    /// By the cluster, though nothing in the stack says so.
    Undeclared,
    /// It cannot be told, for this reason.
    Unknown(String),
    Removed(&'static Removal),
    /// With what is known that explains it.
    No(Option<String>),
}

/// The release of Kubernetes that the stack goes to, if it is known.
pub fn kubernetes(stack: &Stack, live: Option<&Live>) -> Option<Version> {
    // A provider's suffix, as in 1.34.1-gke.100, would read as a prerelease and meet no range.
    let version = live.map(|live| &live.snapshot.version).or(stack.settings.kubernetes.as_ref())?;
    Some(Version::new(version.major, version.minor, version.patch))
}

pub fn served(stack: &Stack, live: Option<&Live>, api: &Gvk) -> Served {
    let kind = api.group_kind();
    if let Some(index) = stack.objects.crd_of(&kind) {
        let versions: Vec<&str> = Crd(stack.objects[index].value()).served().collect();
        if versions.contains(&api.version.as_str()) {
            return Served::Yes;
        }
        let versions = if versions.is_empty() { "no version".into() } else { versions.join(", ") };
        return Served::No(Some(format!("its CRD, at {}, serves {versions}", stack.objects[index].place)));
    }
    let is_aggregated = (stack.objects.api_service_of(&api.group, &api.version))
        .is_some_and(|index| !stack.objects[index].spec()["service"]["name"].text().is_empty());
    if is_aggregated || stack.provider_of(&kind).is_some() {
        return Served::Yes;
    }
    let is_assumed = stack.settings.assumes.contains(api);
    match live {
        Some(live) => by_cluster(live, api, is_assumed),
        None if is_assumed => Served::Yes,
        None => by_kubernetes(api, stack.settings.kubernetes.as_ref().map(|version| version.minor)),
    }
}

fn by_cluster(live: &Live, api: &Gvk, is_assumed: bool) -> Served {
    if live.snapshot.apis.serves(api) {
        let is_built_in = builtin::find(&api.group, &api.kind).is_some() || versions::removal(api).is_some();
        return if is_assumed || is_built_in { Served::Yes } else { Served::Undeclared };
    }
    if live.snapshot.apis.stale.contains(&api.group) {
        return Served::Unknown(format!("the cluster's discovery of {} failed; see its APIService", api.group));
    }
    if let Some(removal) = versions::removal(api).filter(|removal| removal.minor <= live.snapshot.version.minor) {
        return Served::Removed(removal);
    }
    let others: Vec<&str> =
        live.snapshot.apis.versions(&api.group_kind()).iter().map(|other| &*other.api.version).collect();
    Served::No(match (others.is_empty(), is_assumed) {
        (false, _) => Some(format!("the cluster serves {} as {}", api.kind, others.join(", "))),
        (true, true) => Some("the stack file lists it under `assumes`, which does not hold for this cluster".into()),
        (true, false) => None,
    })
}

/// With no release given, a current one is assumed.
fn by_kubernetes(api: &Gvk, minor: Option<u64>) -> Served {
    if let Some(removal) = versions::removal(api) {
        return if minor.is_some_and(|minor| minor < removal.minor) { Served::Yes } else { Served::Removed(removal) };
    }
    match (versions::stable_since(api), minor) {
        (Some(since), Some(minor)) if minor < since => {
            Served::No(Some(format!("it came with Kubernetes 1.{since}, and the stack file says 1.{minor}")))
        }
        (Some(_), _) => Served::Yes,
        _ if builtin::find(&api.group, &api.kind).is_none() => Served::No(None),
        _ if api.version.contains("alpha") || api.version.contains("beta") => {
            Served::Unknown("Kubernetes serves alpha and beta APIs only where they are switched on".into())
        }
        _ => Served::No(Some(format!("Kubernetes serves {} as v1", api.kind))),
    }
}
