//! Argo CD's Applications.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::candidate::{Candidate, Chart, Content, Found};
use super::patches;
use super::reader::{Input, Reader};
use super::source::Source;
use super::values::{self, File, Layer};
use crate::diagnostic::Finding;
use crate::interop::engine::{self, APPLICATION, APPLICATION_SET};
use crate::manifest::{self, Json};

const TOOL_SETTINGS: [&str; 12] = [
    "automated",
    "info",
    "managedFieldsManagers",
    "passCredentials",
    "project",
    "retry",
    "revisionHistoryLimit",
    "skipSchemaValidation",
    "skipTests",
    "syncOptions",
    "forceCommonAnnotations",
    "forceCommonLabels",
];

pub fn read(inputs: &[Input]) -> Found {
    let mut found = Found::default();
    let applications = Vec::from_iter(inputs.iter().filter(|input| APPLICATION.is_of(&input.object.id)));
    let cluster = |input: &Input| {
        let destination = &input.object.spec()["destination"];
        let name = destination["server"].text_or(destination["name"].text());
        (!engine::is_own_cluster(destination)).then(|| name.to_owned())
    };
    let clusters = BTreeSet::from_iter(applications.iter().map(|input| cluster(input)));
    let mut waves = BTreeMap::<_, Vec<_>>::new();
    for input in applications {
        let (reader, before) = (Reader::of(&input.object), found.candidates.len());
        let result = match cluster(input) {
            Some(other) if clusters.len() > 1 => {
                let hint = "a stack is for one cluster: import it into another, with --only";
                Err(reader.refuse("/spec/destination", format!("it is for the cluster {other}"), hint))
            }
            Some(other) => {
                reader.warn(
                    "/spec/destination",
                    format!("it is for the cluster {other}"),
                    "set the stack's `context` to that one",
                );
                application(&reader, input)
            }
            None => application(&reader, input),
        };
        reader.finish(result, &TOOL_SETTINGS, &mut found);
        let wave =
            input.object.annotation("argocd.argoproj.io/sync-wave").and_then(|wave| wave.trim().parse::<i64>().ok());
        waves.entry(wave.unwrap_or(0)).or_default().extend(before..found.candidates.len());
    }
    waves.retain(|_, members| !members.is_empty());
    for (earlier, later) in waves.values().zip(waves.values().skip(1)) {
        let labels = Vec::from_iter(earlier.iter().map(|position| found.candidates[*position].label.clone()));
        later.iter().for_each(|position| found.candidates[*position].needs.clone_from(&labels));
    }
    for set in inputs.iter().filter(|input| APPLICATION_SET.is_of(&input.object.id)) {
        let hint = "import its Applications from the cluster, or from what `argocd appset generate -o yaml` prints";
        found.failures.push(Reader::of(&set.object).refuse("", "only Argo CD can run its generators", hint));
    }
    found
}

/// One candidate for each source that is more than a `ref` for values.
fn application(reader: &Reader<'_>, Input { object, status }: &Input) -> Result<Vec<Candidate>, Finding> {
    let several = reader.items("/spec/sources");
    let sources = if several.is_empty() { vec!["/spec/source".into()] } else { several };
    let namespace = reader.text("/spec/destination/namespace");
    reader.skip("/spec/destination", &["server", "name"]);
    reader.skip("/spec/syncPolicy", &[""]);
    let synced = |position: usize| status["sync"]["revisions"][position].text_or(status["sync"]["revision"].text());
    let mut references = BTreeMap::new();
    for at in sources.iter().filter(|at| !reader.text(&format!("{at}/ref")).is_empty()) {
        references.insert(format!("${}", reader.text(&format!("{at}/ref"))), source(reader, at, ""));
    }
    let installs = |at: &&String| {
        reader.peek(at)["ref"].is_null() || ["path", "chart"].iter().any(|key| !reader.peek(at)[key].is_null())
    };
    let (mut candidates, ignore) = (Vec::new(), ignore(reader));
    for (position, at) in sources.iter().enumerate().filter(|(_, at)| installs(at)) {
        let own = reader.peek(at);
        if own["repoURL"].text().is_empty() {
            return Err(reader.refuse("/spec", "it has no source", "add its bundle with `lockstep add`"));
        }
        if own["plugin"].is_object() || own["directory"]["jsonnet"].entries().next().is_some() {
            let hint = "commit what that renders, and add those manifests with `lockstep add`";
            return Err(reader.refuse(at, "it is rendered by a plugin or by Jsonnet", hint));
        }
        let source = source(reader, at, synced(position));
        let named = [("helm", "helm"), ("chart", "helm"), ("kustomize", "kustomize"), ("directory", "manifests")];
        let named = named.into_iter().find(|(key, _)| !own[key].is_null()).map(|(_, renderer)| renderer);
        let named = named.or(matches!(source, Source::Repository { .. }).then_some("helm"));
        let content = Content {
            chart: chart(reader, &format!("{at}/helm"), &object.id.name, &references),
            likeliest: named.unwrap_or("manifests"),
            is_certain: named.is_some(),
            builds_nested: false,
            synced: synced(position).into(),
            overlay: overlay(reader, &format!("{at}/kustomize")),
            is_flat: reader.take(&format!("{at}/directory/recurse")) != true,
            include: reader.text(&format!("{at}/directory/include")).into(),
            exclude: reader.text(&format!("{at}/directory/exclude")).into(),
        };
        reader.skip(at, &["name", "directory/jsonnet"]);
        let (label, name) = match candidates.len() {
            0 => (reader.label.clone(), object.id.name.clone()),
            _ => (format!("{}, source {}", reader.label, position + 1), format!("{}-{}", object.id.name, position + 1)),
        };
        let ignore = if candidates.is_empty() { ignore.clone() } else { Vec::new() };
        candidates.push(Candidate { ignore, ..Candidate::new(label, &name, namespace, source, content) });
    }
    Some(candidates)
        .filter(|all| !all.is_empty())
        .ok_or_else(|| reader.refuse("/spec", "it installs nothing", "check its sources"))
}

/// `synced` is the revision that runs, if that is known. For a chart it takes the place of a range.
fn source(reader: &Reader<'_>, at: &str, synced: &str) -> Source {
    let [url, chart, path] = ["repoURL", "chart", "path"].map(|key| reader.text(&format!("{at}/{key}")));
    let revision = values::text_of(reader.take(&format!("{at}/targetRevision"))).unwrap_or_default();
    let is_range = revision.contains(['*', '^', '~', '<', '>', '=']) || revision.ends_with(".x");
    let version = if synced.is_empty() || synced.starts_with("sha256:") { &revision } else { synced };
    match (url.split_once("://"), chart) {
        (Some(("oci", _)), "") => Source::in_registry(url, version),
        (_, "") if is_range => Source::git(url, ("version", &revision), path),
        (_, "") => Source::git(url, ("ref", if revision.is_empty() { "HEAD" } else { &revision }), path),
        (Some(_), _) => Source::repository(url, chart, version),
        (None, _) => Source::repository(&format!("oci://{url}"), chart, version),
    }
}

fn chart(reader: &Reader<'_>, at: &str, application: &str, references: &BTreeMap<String, Source>) -> Chart {
    let is_optional = reader.take(&format!("{at}/ignoreMissingValueFiles")) == true;
    let file = |pointer: &str, target: Option<&str>| {
        let written = reader.text(pointer);
        let (source, path) =
            match written.split_once('/').and_then(|(first, rest)| Some((references.get(first)?, rest))) {
                Some((source, rest)) => (Some(source.clone()), format!("/{rest}")),
                None => (None, written.into()),
            };
        Layer::File(File { source, path, is_optional, target: target.map(String::from) })
    };
    let mut layers = Vec::from_iter(reader.items(&format!("{at}/valueFiles")).iter().map(|item| file(item, None)));
    let (object, text) = (reader.take(&format!("{at}/valuesObject")), reader.text(&format!("{at}/values")));
    match manifest::read_values("values", text.as_bytes()) {
        _ if object.is_object() => layers.push(Layer::Values(object.clone())),
        Ok(documents) => layers.extend(documents.into_iter().map(Layer::Values)),
        Err(_) => reader.warn(
            &format!("{at}/values"),
            "its `values` are no YAML, and are not carried over",
            "correct them, and import again",
        ),
    }
    // helm applies each --set before any --set-string.
    let mut parameters = reader.items(&format!("{at}/parameters"));
    parameters.sort_by_key(|item| reader.peek(item)["forceString"] == true);
    for item in parameters {
        let parameter = reader.take(&item);
        let text = values::text_of(&parameter["value"])
            .unwrap_or_else(|| parameter["value"].as_bool().map(|flag| flag.to_string()).unwrap_or_default());
        if text.contains("$ARGOCD_") || text.contains("${ARGOCD_") {
            reader.warn(
                &item,
                format!("the variable in {} is not replaced", parameter["name"]),
                "write its value into the stack file",
            );
        }
        layers.push(Layer::Set {
            path: parameter["name"].text().into(),
            value: values::parameter(&text, parameter["forceString"] == true),
        });
    }
    for item in reader.items(&format!("{at}/fileParameters")) {
        layers.push(file(&format!("{item}/path"), Some(reader.text(&format!("{item}/name")))));
    }
    reader.skip(at, &["version"]);
    Chart { release: reader.take(&format!("{at}/releaseName")).text_or(application).into(), layers, ..Chart::default() }
}

/// The options, as Argo CD edits them into the kustomization.
fn overlay(reader: &Reader<'_>, at: &str) -> Map<String, Value> {
    let take = |key: &str| reader.take(&format!("{at}/{key}"));
    let same = ["namePrefix", "nameSuffix", "namespace", "commonAnnotations", "patches", "components"];
    let mut overlay = Map::from_iter(same.map(|key| (key.to_owned(), take(key).clone())));
    let (in_selectors, in_templates) = (take("labelWithoutSelector") != true, take("labelIncludeTemplates") == true);
    if take("commonLabels").is_object() {
        let labels =
            json!({"pairs": take("commonLabels"), "includeSelectors": in_selectors, "includeTemplates": in_templates});
        overlay.insert("labels".into(), json!([labels]));
    }
    let count = |one: &Value| json!({"name": one["name"], "count": typed_count(&one["count"])});
    overlay.insert("replicas".into(), take("replicas").items().iter().map(count).collect());
    overlay.insert("images".into(), take("images").texts().map(image).collect());
    overlay.retain(|_, value| !value.is_null() && *value != "" && *value != json!([]));
    overlay
}

fn typed_count(count: &Value) -> Value {
    count.as_str().map_or_else(|| count.clone(), values::typed)
}

/// From `[OLD=]NAME[:TAG][@DIGEST]`.
fn image(written: &str) -> Value {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (rest, digest) = new.split_once('@').map_or((new, None), |(rest, digest)| (rest, Some(digest)));
    let (name, tag) = rest
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .map_or((rest, None), |(name, tag)| (name, Some(tag)));
    let parts = [("name", old.or(Some(name))), ("newName", old.and(Some(name))), ("newTag", tag), ("digest", digest)];
    parts.into_iter().filter_map(|(key, part)| Some((key, part?))).collect()
}

fn ignore(reader: &Reader<'_>) -> Vec<Value> {
    let rule = |at: String| {
        let theirs = Value::from_iter(
            ["group", "kind", "namespace", "name"].map(|key| (key, reader.text(&format!("{at}/{key}")))),
        );
        let target = patches::target(&theirs)?;
        let fields = reader.take(&format!("{at}/jsonPointers"));
        (!fields.items().is_empty()).then(|| json!({"target": target, "fields": fields}))
    };
    reader.items("/spec/ignoreDifferences").into_iter().filter_map(rule).collect()
}
