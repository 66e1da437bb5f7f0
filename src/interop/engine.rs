//! The objects by which Argo CD and Flux manage others.

use serde_json::Value;

use crate::manifest::{GroupKind, Id, Json};
use crate::ssa::tracking::{ARGO_CD, FLUX};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub group: &'static str,
    pub name: &'static str,
    pub tool: &'static str,
}

pub const KUSTOMIZATION: Kind = Kind { group: "kustomize.toolkit.fluxcd.io", name: "Kustomization", tool: FLUX };
pub const HELM_RELEASE: Kind = Kind { group: "helm.toolkit.fluxcd.io", name: "HelmRelease", tool: FLUX };
pub const APPLICATION: Kind = Kind { group: "argoproj.io", name: "Application", tool: ARGO_CD };
pub const APPLICATION_SET: Kind = Kind { group: "argoproj.io", name: "ApplicationSet", tool: ARGO_CD };

/// How Argo CD names the cluster that it runs in.
pub const OWN_CLUSTER: &str = "https://kubernetes.default.svc";

const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";

impl Kind {
    pub fn group_kind(self) -> GroupKind {
        GroupKind::new(self.group, self.name)
    }

    pub fn is_of(self, id: &Id) -> bool {
        id.is(self.group, self.name)
    }
}

/// An Application, an ApplicationSet, a Kustomization or a HelmRelease.
pub struct Manager<'a> {
    pub kind: Kind,
    pub id: Id,
    pub live: &'a Value,
}

impl<'a> Manager<'a> {
    pub fn new(kind: Kind, live: &'a Value) -> Self {
        Self { kind, id: Id::of(&kind.group_kind(), live), live }
    }

    /// The objects in this cluster that its status lists.
    pub fn members(&self) -> Vec<Id> {
        let (spec, status) = (&self.live["spec"], &self.live["status"]);
        let of_flux = |entry: &Value| {
            let (namespace, rest) = entry["id"].text().split_once('_')?;
            let (rest, kind) = rest.rsplit_once('_')?;
            let (name, group) = rest.rsplit_once('_')?;
            Some(Id::new(group, kind, namespace, &name.replace("__", ":")))
        };
        let of_argo =
            |one: &Value| Id::new(one["group"].text(), one["kind"].text(), one["namespace"].text(), one["name"].text());
        match self.kind {
            APPLICATION if is_own_cluster(&spec["destination"]) => {
                status["resources"].items().iter().map(of_argo).collect()
            }
            _ if spec["kubeConfig"].is_null() => {
                status["inventory"]["entries"].items().iter().filter_map(of_flux).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn manages(&self, id: &Id, live: &Value) -> bool {
        let (Id { namespace, name, .. }, metadata) = (&self.id, &live["metadata"]);
        let says = |place: &str, prefix: &str, [name, namespace]: [&str; 2]| {
            metadata[place][format!("{prefix}name")] == name
                && metadata[place][format!("{prefix}namespace")] == namespace
        };
        let is_labelled = || says("labels", &format!("{}/", self.kind.group), [name, namespace]);
        match self.kind {
            _ if !self.live["spec"]["kubeConfig"].is_null() => false,
            // What has left its source keeps its labels.
            KUSTOMIZATION if self.live["status"]["inventory"].is_null() => is_labelled(),
            KUSTOMIZATION => self.members().contains(id),
            HELM_RELEASE => {
                let release = [&release_name(self.live), self.live["spec"]["targetNamespace"].text_or(namespace)];
                is_labelled() || says("annotations", "meta.helm.sh/release-", release)
            }
            APPLICATION => {
                let tracked_by = metadata["annotations"]["argocd.argoproj.io/tracking-id"].text().split(':').next();
                [name, &format!("{namespace}_{name}")].iter().any(|own| tracked_by == Some(own))
                    || self.members().contains(id)
            }
            _ => metadata["ownerReferences"].items().iter().any(|owner| owner["uid"] == self.live["metadata"]["uid"]),
        }
    }

    /// Whether it acts with nobody asking it to.
    pub fn is_active(&self) -> bool {
        let (spec, annotations) = (&self.live["spec"], &self.live["metadata"]["annotations"]);
        let automated = &spec["syncPolicy"]["automated"];
        match self.kind {
            APPLICATION => {
                automated.is_object() && automated["enabled"] != false && annotations[SKIP_RECONCILE] != "true"
            }
            _ => spec["suspend"] != true,
        }
    }

    /// Commands after which it is gone, and its objects are not. `parents` would make it again, the topmost first. They
    /// are stopped; an ApplicationSet cannot be, so it goes, without its Applications. Nothing is deleted until all
    /// are harmless.
    pub fn commands_to_release(&self, parents: &[&Self]) -> Vec<String> {
        let stop = |manager: &Self| match manager.kind {
            // Argo CD would put back the finalizers of delete hooks.
            APPLICATION if manager.id == self.id => {
                format!(r#"{{"metadata":{{"annotations":{{"{SKIP_RECONCILE}":"true"}},"finalizers":null}}}}"#)
            }
            APPLICATION => r#"{"spec":{"syncPolicy":{"automated":null}}}"#.into(),
            APPLICATION_SET => r#"{"spec":{"syncPolicy":{"preserveResourcesOnDeletion":true}}}"#.into(),
            _ => r#"{"spec":{"suspend":true}}"#.into(),
        };
        let all = || parents.iter().copied().chain([self]);
        let patches = all().map(|one| format!("{} --type merge -p '{}'", one.kubectl("patch"), stop(one)));
        let deletions = all().filter_map(|one| match one.kind {
            APPLICATION_SET => Some(one.kubectl("delete") + " --cascade=orphan"),
            _ => (one.id == self.id).then(|| one.kubectl("delete") + " --ignore-not-found"),
        });
        patches.chain(deletions).collect()
    }

    /// The server takes only DNS names for these kinds, so they need no quotes.
    fn kubectl(&self, verb: &str) -> String {
        let Id { kind, group, namespace, name } = &self.id;
        format!("kubectl {verb} {}.{group} {name} -n {namespace}", kind.to_lowercase())
    }
}

pub fn is_own_cluster(destination: &Value) -> bool {
    destination["server"].text().trim_end_matches('/') == OWN_CLUSTER || destination["name"] == "in-cluster"
}

/// The name of the Helm release that a HelmRelease makes.
pub fn release_name(helm_release: &Value) -> String {
    const LONGEST: usize = 53;
    let (spec, own) = (&helm_release["spec"], helm_release["metadata"]["name"].text());
    let name = match (spec["releaseName"].text(), spec["targetNamespace"].text()) {
        ("", "") => own.into(),
        ("", target) => format!("{target}-{own}"),
        (given, _) => given.to_owned(),
    };
    let hash = hex::encode(&ring::digest::digest(&ring::digest::SHA256, name.as_bytes()).as_ref()[..6]);
    if name.len() <= LONGEST { name } else { format!("{}-{hash}", String::from_iter(name.chars().take(40))) }
}
