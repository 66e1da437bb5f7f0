use std::path::Path;

use serde_json::{Value, json};

use super::secrets::{self, Rendering};
use super::values::{self, Layer, Merged};
use super::{Candidate, Found, Input, Source, argocd, entry, flux, helm, helmfile};
use crate::diagnostic::Finding;
use crate::interop::engine;
use crate::manifest::{self, Object};

fn objects(text: &str) -> Vec<Object> {
    manifest::read("in.yaml", text.as_bytes()).unwrap().objects
}

fn inputs(text: &str) -> Vec<Input> {
    objects(text).into_iter().map(|object| Input { object, status: Value::Null }).collect()
}

fn values_of(candidate: &Candidate) -> Value {
    Merged::of(&candidate.content.chart.layers).values
}

fn said(found: &Found) -> Vec<String> {
    let all = found.candidates.iter().flat_map(|candidate| &candidate.warnings).chain(&found.failures);
    all.map(|Finding { place, message, .. }| format!("{}: {message}", place.as_ref().unwrap())).collect()
}

#[test]
fn an_application_has_its_values_in_argo_cds_order_and_names_what_is_left() {
    let mut inputs = inputs(
        "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  destination: {name: in-cluster, namespace: shop}
  syncPolicy: {automated: {prune: true}}
  ignoreDifferences:
  - {group: apps, kind: Deployment, jsonPointers: [/spec/replicas], jqPathExpressions: [.spec.x]}
  sources:
  - {repoURL: 'https://git.example/values.git', ref: own}
  - repoURL: registry.example/charts
    chart: web
    targetRevision: 1.*
    helm:
      skipCrds: true
      valueFiles: [$own/prod.yaml]
      values: 'unused: 1'
      valuesObject: {a: 1, b: {c: 1}}
      parameters:
      - {name: b.c, value: '2', forceString: true}
      - {name: b.c, value: '3'}
      - {name: list, value: '{true,010}'}
",
    );
    inputs[0].status = json!({"sync": {"revisions": ["abc", "1.4.0"]}});
    let found = argocd::read(&inputs);
    let [web] = &found.candidates[..] else { panic!("one source installs") };
    assert_eq!(web.source, Source::repository("oci://registry.example/charts", "web", "1.4.0"));
    assert_eq!(values_of(web), json!({"a": 1, "b": {"c": "2"}, "list": [true, "010"]}));
    let Layer::File(file) = &web.content.chart.layers[0] else { panic!("files are first") };
    let values = Source::git("https://git.example/values.git", ("ref", "HEAD"), "");
    assert_eq!((&file.source, file.path.as_str()), (&Some(values), "/prod.yaml"));
    assert_eq!(web.ignore, [json!({"target": {"group": "apps", "kind": "Deployment"}, "fields": ["/spec/replicas"]})]);
    assert_eq!(
        said(&found),
        [
            "in.yaml:8: Application argocd/web: spec.ignoreDifferences[0].jqPathExpressions is not carried over",
            "in.yaml:15: Application argocd/web: spec.sources[1].helm.skipCrds is not carried over",
        ]
    );
    assert_eq!(found.tool_settings, ["automated".to_owned()].into());
}

#[test]
fn applications_follow_their_waves_and_those_for_another_cluster_or_a_plugin_are_refused() {
    let application = |name: &str, wave: u8, cluster: &str, source: &str| {
        format!(
            "--- \napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, annotations: {{argocd.argoproj.io/sync-wave: '{wave}'}}}}
spec: {{destination: {{name: {cluster}}}, source: {{repoURL: 'https://git.example/a.git', path: ./{name}/, {source}}}}}\n"
        )
    };
    let kustomize = "kustomize: {images: ['a=b.example/a:2'], commonLabels: {team: x}, components: [../c]}";
    let all = [
        ("db", 1, "in-cluster", ""),
        ("web", 2, "in-cluster", kustomize),
        ("far", 0, "edge", ""),
        ("odd", 0, "in-cluster", "plugin: {}"),
    ];
    let found = argocd::read(&inputs(
        &all.map(|(name, wave, cluster, source)| application(name, wave, cluster, source)).concat(),
    ));
    let [db, web] = &found.candidates[..] else { panic!("two can be imported") };
    assert_eq!((&db.needs[..], &web.needs[..]), (&[][..], &["Application db".to_owned()][..]));
    assert_eq!(found.failures.len(), 2);
    let overlay = entry::overlay(&web.content, "https://git.example/a.git", "v1+a", "web");
    assert_eq!(overlay["resources"], json!(["https://git.example/a.git//web?ref=v1%2Ba"]));
    assert_eq!(overlay["components"], json!(["https://git.example/a.git//c?ref=v1%2Ba"]));
    assert_eq!(overlay["images"], json!([{"name": "a", "newName": "b.example/a", "newTag": "2"}]));
    assert_eq!(overlay["labels"][0]["includeSelectors"], true);
    let files = ["a.yaml", "b.yml", "old/c.yaml"].map(String::from);
    assert_eq!(entry::manifests(&db.content, "db", Some(&files), &[]), json!(["db/*.yaml", "db/*.yml"]));
    assert_eq!(entry::manifests(&db.content, "db", Some(&files[..2]), &[]), "db");
    assert_eq!(
        entry::manifests(&db.content, "db", Some(&files[..2]), &files[..1]),
        json!([format!("db/{}", files[1])])
    );
}

#[test]
fn a_helm_release_has_fluxs_name_and_order_of_values() {
    let found = flux::read(
        &inputs(
            "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: flux}
spec:
  targetNamespace: shop
  interval: 5m
  dependsOn: [{name: db}]
  chart: {spec: {chart: web, version: 1.2.3, sourceRef: {kind: HelmRepository, name: charts}}}
  install: {createNamespace: true, disableHooks: true}
  valuesFrom:
  - {kind: Secret, name: keys, valuesKey: pin, targetPath: pin}
  - {kind: ConfigMap, name: base}
  - {kind: Secret, name: absent, valuesKey: token, targetPath: auth.token}
  values: {pin: 1, size: 2}
  postRenderers:
  - kustomize:
      patches:
      - {target: {kind: Service}, patch: '[{op: remove, path: /spec/type}]'}
      - {patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}'}
      - {target: {labelSelector: a=b}, patch: '[]'}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, namespace: flux}, spec: {url: 'https://charts.example/'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: flux}, stringData: {pin: '\"4711\"'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: flux}, data: {values.yaml: '{size: 1, colour: red}'}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: site, namespace: flux}, spec: {sourceRef: {kind: GitRepository, name: gone}}}
",
        ),
        |_| true,
    );
    let [web] = &found.candidates[..] else { panic!("the Kustomization has no source") };
    assert_eq!((web.content.chart.release.as_str(), web.namespace.as_deref()), ("shop-web", Some("shop")));
    assert_eq!(web.source, Source::repository("https://charts.example", "web", "1.2.3"));
    assert_eq!(web.needs, ["HelmRelease flux/db"]);
    let merged = Merged::of(&web.content.chart.layers);
    assert_eq!(merged.values, json!({"pin": "4711", "size": 2, "colour": "red"}));
    assert_eq!(
        (merged.secrets, Vec::from_iter(merged.unknown.into_keys())),
        (["4711".to_owned()].into(), vec!["auth.token".to_owned()])
    );
    let scaled =
        json!({"target": {"group": "apps", "kind": "Deployment", "name": "web"}, "merge": {"spec": {"replicas": 2}}});
    assert_eq!(
        web.patches,
        [json!({"target": {"kind": "Service"}, "json": [{"op": "remove", "path": "/spec/type"}]}), scaled]
    );
    assert_eq!(
        said(&found),
        [
            "in.yaml:20: HelmRelease flux/web: the patch at /spec/postRenderers/0/kustomize/patches/2 is not carried over",
            "in.yaml:9: HelmRelease flux/web: spec.install.disableHooks is not carried over",
            "in.yaml:28: Kustomization flux/site is not imported: its source GitRepository.source.toolkit.fluxcd.io/flux/gone was not found",
        ]
    );
    let long = json!({"metadata": {"name": "b".repeat(30)}, "spec": {"targetNamespace": "a".repeat(30)}});
    assert_eq!(engine::release_name(&long), format!("{}-{}-0d5805a5e727", "a".repeat(30), "b".repeat(9)));
}

#[test]
fn a_helmfile_has_its_conditions_its_needs_and_its_vault_references() {
    let state = |values: &str| {
        format!(
            "---\n#  Source: /site/helmfile.yaml\n
repositories: [{{name: r, url: registry.example/charts, oci: true}}]
helmDefaults: {{wait: true, verify: false, postRenderer: edit}}
renderedvalues: {{web: {{enabled: false}}}}
releases:
- {{name: db, namespace: a, chart: r/db, version: 1.0.0, values: [{values}], set: [{{name: pin, value: 'ref+vault://a'}}]}}
- {{name: web, namespace: b, chart: 'git::https://git.example/a.git@charts/web?ref=v1', condition: web.enabled, needs: [prod/a/db, other]}}
"
        )
    };
    let states = helmfile::states(&state("v.yaml.gotmpl"), &state("{host: h, login: sesame}")).unwrap();
    let read = |path: &Path| (path == "/site/v.yaml.gotmpl").then(|| "host: {{ .x }}\nlogin: ref+vault://b#c\n".into());
    let found = helmfile::read(&states, &helmfile::Surroundings { read: &read, exists: &|_| false, repositories: &[] });
    let [db, web] = &found.candidates[..] else { panic!("there are two releases") };
    assert_eq!(db.source, Source::repository("oci://registry.example/charts", "db", "1.0.0"));
    assert_eq!(web.source, Source::git("https://git.example/a.git", ("ref", "v1"), "charts/web"));
    assert_eq!((db.is_enabled, web.is_enabled), (true, false));
    assert_eq!(web.needs, ["release a/db", "release b/other"]);
    let merged = Merged::of(&db.content.chart.layers);
    assert_eq!(
        (merged.secrets, Vec::from_iter(merged.unknown.into_keys())),
        (["sesame".to_owned()].into(), vec!["pin".to_owned()])
    );
    assert_eq!(said(&found), ["/site/helmfile.yaml: the helmfile: helmDefaults.postRenderer is not carried over"]);
}

#[test]
fn a_release_is_taken_as_it_last_succeeded() {
    let current = |statuses: &[&str]| {
        let record = |(number, status)| json!({"metadata": {"labels": {"status": status, "version": number}}});
        let history = Vec::from_iter(statuses.iter().enumerate().map(record));
        helm::current(&Vec::from_iter(&history)).map(|record| record["metadata"]["labels"]["version"].as_u64().unwrap())
    };
    assert_eq!(current(&["superseded", "deployed", "failed"]), Some(1));
    assert_eq!(current(&["superseded", "superseded", "failed"]), Some(1));
    assert_eq!(current(&["failed", "pending-upgrade"]), Some(1));
    assert_eq!(current(&["superseded", "uninstalled"]), None);
}

#[test]
fn a_value_is_secret_if_it_ends_up_in_a_secret_or_is_named_so_but_a_name_is_not() {
    let texts = Rendering::of(&objects(
        "apiVersion: v1
kind: Secret
metadata: {name: shop-db}
stringData: {url: 'pg://reader:opensesame@shop-db:5432/x?size=3', port: '5432', pin: '4711', pem: \"a:\\n  line one\\n  line two\"}
---
{apiVersion: v1, kind: Service, metadata: {name: shop-db}, spec: {ports: [{port: 5432}]}}
",
    ));
    let mut values = json!({
        "host": "shop-db", "port": 5432, "size": 3, "existingSecret": "mine", "auth": {"secret": "shop-db", "password": ""},
        "db": {"phrase": "opensesame"}, "pin": 4711, "pem": "line one\nline two\n", "hashed": {"adminPassword": "shop"},
        "env": [{"name": "MODE", "value": "fast"}, {"name": "API_TOKEN", "value": "t"}], "a.b": "redis://:pw@cache",
    });
    let (found, _) = secrets::find(&Merged { values: values.clone(), ..Merged::default() }, &texts);
    let paths = Vec::from_iter(found.iter().map(|secret| secret.path.as_str()));
    assert_eq!(paths, [r"a\.b", "db.phrase", "env[1].value", "hashed.adminPassword", "pem", "pin"]);
    let (whole, mut rest) = (values.clone(), values.clone());
    secrets::blank(&mut values, &found);
    assert_eq!((&values["env"][1], values.get("db")), (&json!({"name": "API_TOKEN"}), None));
    let private = secrets::split_off(&mut rest, &found);
    assert_eq!((rest.get("env"), &private["env"]), (None, &whole["env"]));
    crate::stack::values::merge(&mut rest, &private);
    assert_eq!(rest, whole);
}

#[test]
fn a_large_number_is_spelt_as_go_prints_a_float() {
    let spelt = [999_999, 1_000_000, -12_345_678].map(values::as_float);
    assert_eq!(spelt, [None, Some("1e+06".into()), Some("-1.2345678e+07".into())]);
}
