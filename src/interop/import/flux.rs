//! Flux's HelmReleases and Kustomizations.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::candidate::{Candidate, Chart, Content, Found};
pub use super::flux_source::GROUP as SOURCE_GROUP;
use super::flux_source::Sources;
use super::patches;
use super::reader::{Input, Reader};
use super::source::Source;
use super::values::{self, File, Layer};
use crate::diagnostic::Finding;
use crate::interop::engine::{self, HELM_RELEASE, KUSTOMIZATION};
use crate::manifest::{self, Id, Json, Object};
use crate::ssa::desired;

const TOOL_SETTINGS: [&str; 31] = [
    "cleanupOnFail",
    "crds",
    "createNamespace",
    "decryption",
    "deletionPolicy",
    "disableOpenAPIValidation",
    "disableTakeOwnership",
    "disableWait",
    "disableWaitForJobs",
    "force",
    "healthChecks",
    "interval",
    "maxHistory",
    "mode",
    "persistentClient",
    "prune",
    "reconcileStrategy",
    "remediation",
    "replace",
    "retryInterval",
    "rollback",
    "serverSideApply",
    "serviceAccountName",
    "storageNamespace",
    "strategy",
    "suspend",
    "test",
    "timeout",
    "uninstall",
    "wait",
    "waitStrategy",
];

/// The ConfigMaps and Secrets that an object takes values from.
pub fn values_from(object: &Object) -> impl Iterator<Item = Id> {
    let id = |one: &Value| Id::core(one["kind"].text(), &object.id.namespace, one["name"].text());
    object.spec()["valuesFrom"].items().iter().map(id).filter(|id| id.is_secret() || id.is("", "ConfigMap"))
}

/// `is_chosen` picks the HelmReleases and the Kustomizations. All other inputs are what those may refer to.
pub fn read(inputs: &[Input], is_chosen: impl Fn(&Id) -> bool) -> Found {
    let mut found = Found::default();
    let is_wanted = |id: &Id| (HELM_RELEASE.is_of(id) || KUSTOMIZATION.is_of(id)) && is_chosen(id);
    for input in inputs.iter().filter(|input| is_wanted(&input.object.id)) {
        let (id, reader) = (&input.object.id, Reader::of(&input.object));
        let sources = Sources { inputs, reader: &reader, namespace: &id.namespace };
        let result = match reader.peek("/spec/kubeConfig") {
            Value::Null if HELM_RELEASE.is_of(id) => helm_release(&sources, input),
            Value::Null => kustomization(&sources, id, &input.status),
            _ => Err(reader.refuse(
                "/spec/kubeConfig",
                "it is for another cluster",
                "add its bundle to that cluster's stack",
            )),
        };
        let need = |at: String| {
            let namespace = reader.take(&format!("{at}/namespace")).text_or(&id.namespace);
            format!("{} {}", id.kind, [namespace, reader.text(&format!("{at}/name"))].join("/").trim_start_matches('/'))
        };
        let needs = reader.items("/spec/dependsOn").into_iter().map(need).collect();
        reader.finish(result.map(|candidate| vec![Candidate { needs, ..candidate }]), &TOOL_SETTINGS, &mut found);
    }
    found
}

fn helm_release(sources: &Sources<'_>, Input { object, status }: &Input) -> Result<Candidate, Finding> {
    let reader = sources.reader;
    // What runs takes the place of a range. From a registry, Flux has added a digest to it.
    let running = status["history"]
        .items()
        .iter()
        .find(|one| one["status"] == "deployed")
        .map_or("", |one| one["chartVersion"].text());
    let (at, template) = match reader.take("/spec/chartRef") {
        Value::Null => ("/spec/chart/spec/sourceRef", None),
        reference => ("/spec/chartRef", Some(sources.find(reference, "/spec/chartRef")?)),
    };
    reader.skip("/spec/chart/spec", &["chart", "version", "sourceRef", "valuesFiles", "ignoreMissingValuesFiles"]);
    let (source, spec) = match template {
        Some(registry) if registry.id.kind != "HelmChart" => {
            (sources.resolve(registry, at, "", running.split('+').next().unwrap_or_default())?, &Value::Null)
        }
        _ => {
            let spec = template.map_or(reader.peek("/spec/chart/spec"), Object::spec);
            let namespace = template.map_or(sources.namespace, |chart| &chart.id.namespace);
            let repository = Sources { namespace, ..*sources }.find(&spec["sourceRef"], at)?;
            let version =
                Some(running.to_owned()).filter(|running| !running.is_empty()).or(values::text_of(&spec["version"]));
            (sources.resolve(repository, at, spec["chart"].text_or("."), &version.unwrap_or_default())?, spec)
        }
    };
    let is_optional = spec["ignoreMissingValuesFiles"] == true;
    let file = |path: &str| Layer::File(File { source: None, path: format!("/{path}"), is_optional, target: None });
    let mut layers = Vec::from_iter(spec["valuesFiles"].texts().map(file));
    if !layers.is_empty() && !spec["valuesFiles"].texts().any(|path| path.rsplit('/').next() == Some("values.yaml")) {
        let hint = "`lockstep diff --adopt` shows what the chart's defaults add; set those to null";
        reader.warn(at, "its `valuesFiles` replace the chart's values.yaml, and lockstep adds them to it", hint);
    }
    // A value with a path of its own overrides all others.
    let (single, whole) = reader
        .items("/spec/valuesFrom")
        .into_iter()
        .partition::<Vec<_>, _>(|at| reader.peek(at)["targetPath"].is_string());
    layers.extend(whole.iter().flat_map(|at| referred_values(sources, at)));
    layers.push(Layer::Values(reader.take("/spec/values").clone()));
    layers.extend(single.iter().flat_map(|at| referred_values(sources, at)));
    let chart = Chart { release: engine::release_name(object.value()), layers, ..Chart::default() };
    if reader.peek("/spec/install/crds") == "Skip" || reader.peek("/spec/install/skipCRDs") == true {
        let hint = "to leave them out, add a patch with `delete: true` for the kind CustomResourceDefinition";
        reader.warn("/spec/install", "it skips the chart's CRDs, and lockstep installs them", hint);
    }
    reader.skip("/spec", &["releaseName", "install/", "upgrade/", "driftDetection/"]);
    let namespace = reader.take("/spec/targetNamespace").text_or(&object.id.namespace);
    let mut candidate =
        Candidate::new(reader.label.clone(), &object.id.name, namespace, source, Content::of_chart(chart));
    for at in reader.items("/spec/postRenderers").iter().flat_map(|at| reader.items(&format!("{at}/kustomize/patches")))
    {
        let body = manifest::read_values("patch", reader.peek(&at)["patch"].text().as_bytes()).unwrap_or_default();
        let body = if let [only] = &body[..] { only } else { &Value::Null };
        candidate.patches.extend(patches::carry(reader, &at, &reader.peek(&at)["target"], body));
    }
    candidate.patches.extend(common_metadata(reader));
    Ok(Candidate { ignore: ignore(reader, "/spec/driftDetection/ignore"), ..candidate })
}

fn referred_values(sources: &Sources<'_>, at: &str) -> Vec<Layer> {
    let reference = sources.reader.take(at);
    let (id, key) = (
        Id::core(reference["kind"].text(), sources.namespace, reference["name"].text()),
        reference["valuesKey"].text_or("values.yaml"),
    );
    let holder = sources.inputs.iter().map(|input| &input.object).find(|object| object.id == id);
    let text = holder.filter(|holder| !holder.is_masked).and_then(|holder| {
        let text = desired::manifest(holder)["data"][key].as_str()?.to_owned();
        if id.is_secret() { String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok() } else { Some(text) }
    });
    let layers = match (text, reference["targetPath"].as_str()) {
        (Some(text), Some(path)) => {
            let quoted = ['\'', '"'].into_iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark));
            Some(vec![Layer::Set {
                path: path.into(),
                value: quoted.map_or_else(|| values::parameter(&text, false), Value::from),
            }])
        }
        (Some(text), None) => {
            manifest::read_values(key, text.as_bytes()).ok().map(|all| all.into_iter().map(Layer::Values).collect())
        }
        (None, Some(path)) if reference["optional"] != true || holder.is_some() => {
            return vec![Layer::Unknown { path: path.into(), origin: format!("the key {key} of {id}") }];
        }
        (None, _) => None,
    };
    if layers.is_none() {
        let hint =
            "import from the cluster, where it can be read; or put those values under the bundle's `valuesFiles`";
        sources.reader.warn(at, format!("the values in {key} of {id} cannot be read, and are not carried over"), hint);
    }
    layers
        .into_iter()
        .flatten()
        .map(|layer| if id.is_secret() { Layer::Secret(Box::new(layer)) } else { layer })
        .collect()
}

fn kustomization(sources: &Sources<'_>, id: &Id, status: &Value) -> Result<Candidate, Finding> {
    let (reader, at) = (sources.reader, "/spec/sourceRef");
    let source = sources.resolve(sources.find(reader.take(at), at)?, at, reader.take("/spec/path").text_or("."), "")?;
    if !matches!(source, Source::Git { .. }) {
        return Err(reader.refuse(at, "its source is no git repository", "add its bundle with `lockstep add`"));
    }
    let keys = [("targetNamespace", "namespace")].into_iter();
    let keys = keys.chain(["namePrefix", "nameSuffix", "patches", "images", "components"].map(|key| (key, key)));
    let mut overlay =
        Map::from_iter(keys.map(|(theirs, ours)| (ours.to_owned(), reader.take(&format!("/spec/{theirs}")).clone())));
    overlay.retain(|_, value| !value.is_null() && *value != "" && *value != json!([]));
    if reader.take("/spec/postBuild").is_object() {
        let hint = "lockstep has no variables: set those fields with `patches`, or in an overlay";
        reader.warn("/spec/postBuild", "spec.postBuild is not carried over, so each ${...} stays as it is", hint);
    }
    let synced = status["lastAppliedRevision"].text().rsplit([':', '/']).next().unwrap_or_default().into();
    let content = Content { likeliest: "kustomize", overlay, builds_nested: true, synced, ..Content::default() };
    let candidate =
        Candidate::new(reader.label.clone(), &id.name, reader.text("/spec/targetNamespace"), source, content);
    Ok(Candidate {
        patches: Vec::from_iter(common_metadata(reader)),
        ignore: ignore(reader, "/spec/ignore"),
        ..candidate
    })
}

fn common_metadata(reader: &Reader<'_>) -> Option<Value> {
    let metadata = reader.take("/spec/commonMetadata");
    metadata.entries().next().map(|_| json!({"target": {}, "merge": {"metadata": metadata}}))
}

/// A rule with a selector is not read, and so is named.
fn ignore(reader: &Reader<'_>, at: &str) -> Vec<Value> {
    let rule = |at: String| {
        let target = patches::target(&reader.peek(&at)["target"])?;
        Some(json!({"target": target, "fields": reader.take(&at)["paths"]}))
    };
    reader.items(at).into_iter().filter_map(rule).collect()
}
