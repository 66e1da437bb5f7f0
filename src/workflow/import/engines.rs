//! `lockstep import argocd` and `lockstep import flux`: the engine's objects, from files or from the cluster.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::api::{Projection, Selector};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Place, Result};
use crate::interop::engine::{APPLICATION, HELM_RELEASE, KUSTOMIZATION};
use crate::interop::import::{Found, Input, argocd, flux};
use crate::manifest::discovery::Resource;
use crate::manifest::{self, GroupKind, Id, Json, Object};
use crate::source::blocking;
use crate::source::files::{self, Text};

pub struct EngineRequest {
    /// With none, the cluster is read.
    pub files: Vec<String>,
    pub namespace: Option<String>,
    /// Names. All if it is empty.
    pub only: Vec<String>,
}

impl EngineRequest {
    fn takes(&self, id: &Id) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace)
            && (self.only.is_empty() || self.only.contains(&id.name))
    }

    fn check_names(&self, inputs: &[Input]) -> Result<()> {
        let unknown = self
            .only
            .iter()
            .find(|name| !inputs.iter().any(|input| input.object.id.name == **name && self.takes(&input.object.id)));
        unknown.map_or(Ok(()), |name| {
            Err(Finding::error(format!("nothing is named {name}")).hint("check --only and -n").bad_input())
        })
    }
}

pub async fn argocd(request: &EngineRequest, connect: impl AsyncFnOnce() -> Result<Cluster>) -> Result<Found> {
    let mut inputs = match request.files.is_empty() {
        true => list(&connect().await?, &APPLICATION.group_kind(), request).await?,
        false => from_files(request.files.clone(), |id| id.group == APPLICATION.group).await?,
    };
    request.check_names(&inputs)?;
    inputs.retain(|input| request.takes(&input.object.id));
    Ok(argocd::read(&inputs))
}

pub async fn flux(request: &EngineRequest, connect: impl AsyncFnOnce() -> Result<Cluster>) -> Result<Found> {
    let is_used = |id: &Id| id.group.ends_with(".toolkit.fluxcd.io") || id.is_secret() || id.is("", "ConfigMap");
    let inputs = match request.files.is_empty() {
        true => flux_objects(&connect().await?, request).await?,
        false => from_files(request.files.clone(), is_used).await?,
    };
    request.check_names(&inputs)?;
    Ok(flux::read(&inputs, |id| request.takes(id)))
}

async fn flux_objects(cluster: &Cluster, request: &EngineRequest) -> Result<Vec<Input>> {
    let sources = ["GitRepository", "HelmRepository", "OCIRepository", "HelmChart", "Bucket"];
    let sources = sources.map(|kind| GroupKind::new(flux::SOURCE_GROUP, kind));
    let mut inputs = Vec::new();
    for kind in [HELM_RELEASE.group_kind(), KUSTOMIZATION.group_kind()].iter().chain(&sources) {
        inputs.extend(list(cluster, kind, request).await?);
    }
    let chosen = inputs.iter().map(|input| &input.object).filter(|object| request.takes(&object.id));
    for id in BTreeSet::from_iter(chosen.flat_map(flux::values_from)) {
        let Some(resource) = cluster.apis().preferred(&id.group_kind()).cloned() else { continue };
        let live = cluster.get(&resource, &id.namespace, &id.name, Projection::Full).await;
        let live = live.map_err(|error| error.finding(&format!("cannot read {id}")).failed())?;
        inputs.extend(live.and_then(|live| input_of(&resource, live)));
    }
    Ok(inputs)
}

/// In all namespaces, since a source may be in another; or for a tenant, in the one that is named.
async fn list(cluster: &Cluster, kind: &GroupKind, request: &EngineRequest) -> Result<Vec<Input>> {
    let Some(resource) = cluster.apis().preferred(kind).cloned() else { return Ok(Vec::new()) };
    let within = async |namespace: &str| cluster.list(&resource, &Selector::within(namespace), Projection::Full).await;
    let listed = match (within("").await, &request.namespace) {
        (Err(error), Some(namespace)) if error.is(403) => within(namespace).await,
        (listed, _) => listed,
    };
    let listed = listed.map_err(|error| error.finding(&format!("cannot list {kind}")).failed())?;
    Ok(listed.into_iter().filter_map(|live| input_of(&resource, live)).collect())
}

fn input_of(resource: &Resource, mut live: Value) -> Option<Input> {
    live.set(&["apiVersion"], resource.api.api_version().into());
    live.set(&["kind"], resource.api.kind.as_str().into());
    let status = live.remove_at("/status").unwrap_or_default();
    Some(Input { object: Object::new(live, Place::file("the cluster")).ok()?, status })
}

/// A folder of such objects also holds kustomizations, values and templates, which are passed over.
async fn from_files(given: Vec<String>, is_used: fn(&Id) -> bool) -> Result<Vec<Input>> {
    blocking(move || {
        let mut inputs = Vec::<Input>::new();
        for argument in &given {
            let texts = match argument.as_str() {
                "-" => {
                    let bytes = files::read_bounded(std::io::stdin()).map_err(|error| files::unreadable("stdin", &error))?;
                    vec![Text { name: "stdin".into(), bytes }]
                }
                path => files::texts(&files::list(Path::new(path))?, |file| file.display().to_string())?,
            };
            for Text { name, bytes } in texts {
                let is_about_engine = ["argoproj.io/", ".toolkit.fluxcd.io/"].iter().any(|group| {
                    String::from_utf8_lossy(&bytes).lines().any(|line| line.starts_with("apiVersion") && line.contains(group))
                });
                let objects = match manifest::read(&name, &bytes) {
                    Err(_) if name != *argument && name != "stdin" && !is_about_engine => continue,
                    read => read?.objects,
                };
                for object in objects.into_iter().filter(|object| is_used(&object.id)) {
                    match inputs.iter().find(|known| known.object.id == object.id) {
                        Some(Input { object: first, .. }) if first.same_content(&object) => {}
                        Some(Input { object: first, .. }) => {
                            let finding = Finding::error(format!("{} is defined twice", object.id)).note(format!("the first is at {}", first.place));
                            let hint = "name the files of one cluster; for an overlay, pipe in what `kustomize build` prints, with -";
                            return Err(object.blame(finding).hint(hint).bad_input());
                        }
                        None => inputs.push(Input { object, status: Value::Null }),
                    }
                }
            }
        }
        Ok(inputs)
    })
    .await
}
