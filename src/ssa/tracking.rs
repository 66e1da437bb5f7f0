//! The marks by which other tools know an object as theirs.

use serde_json::Value;

use super::fields::{self, Field};
use crate::api::MANAGER;
use crate::manifest::Json;

pub const HELM: &str = "Helm";
pub const FLUX: &str = "Flux";
pub const ARGO_CD: &str = "Argo CD";

/// Each with its place in the metadata, and its tool. A HelmRelease's objects have Helm's marks too, so Flux is first.
const MARKS: [(&str, &str, &str); 10] = [
    ("labels", "helm.toolkit.fluxcd.io/name", FLUX),
    ("labels", "helm.toolkit.fluxcd.io/namespace", FLUX),
    ("labels", "kustomize.toolkit.fluxcd.io/name", FLUX),
    ("labels", "kustomize.toolkit.fluxcd.io/namespace", FLUX),
    ("annotations", "argocd.argoproj.io/tracking-id", ARGO_CD),
    ("annotations", "argocd.argoproj.io/installation-id", ARGO_CD),
    ("labels", "argocd.argoproj.io/instance", ARGO_CD),
    ("annotations", "meta.helm.sh/release-name", HELM),
    ("annotations", "meta.helm.sh/release-namespace", HELM),
    ("labels", "kapp.k14s.io/app", "kapp"),
];

const ENGINES: [(&str, &str); 3] =
    [("kustomize-controller", FLUX), ("argocd-controller", ARGO_CD), ("argocd-application-controller", ARGO_CD)];

fn field(place: &str, key: &str) -> Field {
    Field(vec!["f:metadata".into(), format!("f:{place}"), format!("f:{key}")])
}

/// The marks that a live object has, each with its tool.
pub fn marks(live: &Value) -> impl Iterator<Item = (Field, &'static str)> {
    let present = MARKS.into_iter().filter(|(place, key, _)| live["metadata"][place][key].is_string());
    present.map(|(place, key, tool)| (field(place, key), tool))
}

/// Whether an entry of `managedFields` holds a mark.
pub fn sets_mark(entry: &Value) -> bool {
    MARKS.iter().any(|(place, key, _)| field(place, key).within(&entry["fieldsV1"]).is_some())
}

pub fn is_engine(manager: &str) -> bool {
    ENGINES.iter().any(|(name, _)| *name == manager)
}

/// The engine whose sync an entry records. Under the same names they also update their own kinds, which is no sync.
pub fn synced_by(entry: &Value) -> Option<&'static str> {
    let last_applied = field("annotations", "kubectl.kubernetes.io/last-applied-configuration");
    let is_sync = entry["subresource"].is_null()
        && (entry["operation"] == "Apply" || last_applied.within(&entry["fieldsV1"]).is_some());
    ENGINES.into_iter().find(|(name, _)| is_sync && entry["manager"].text() == *name).map(|(_, tool)| tool)
}

/// The other tool that counts the object as its own. A mark that is only in the stack's own manifest shows none. Argo
/// CD sets none on a CRD, and in label mode one that charts set too, so its field manager has to tell.
pub fn other_tool(live: &Value) -> Option<&'static str> {
    let marked = marks(live).find(|(mark, _)| mark.managers(live) != [MANAGER]).map(|(_, tool)| tool);
    marked.or_else(|| fields::entries(live).iter().find_map(synced_by))
}
