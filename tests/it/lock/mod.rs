//! Stack files, sources and the lockfile, with real git, helm, kustomize and a real registry.

mod cache;
mod charts;
mod compatibility;
mod credentials;
mod dependencies;
mod environments;
mod examples;
mod images;
mod kustomize;
mod mirrors;
mod pairing;
mod registries;
mod releases;
mod repositories;
pub mod sops;
mod sources;
mod stack_file;
mod starting;
mod submodules;
mod update;
mod upgrades;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::git::Repository;
use crate::support::web::Web;
use crate::support::{Run, Workspace, objects, programs};

/// Writes lockstep.yaml with these bundles.
pub fn stack(work: &Workspace, bundles: Value) {
    stack_with(work, json!({}), bundles);
}

pub fn stack_with(work: &Workspace, keys: Value, bundles: Value) {
    let file = objects::with(json!({"name": "test", "bundles": bundles}), keys);
    work.write("lockstep.yaml", serde_yaml::to_string(&file).unwrap());
}

pub fn run(work: &Workspace, words: &str) -> Run {
    work.lockstep(words).run()
}

/// A bundle's entry in lockstep.lock.
pub fn pin(work: &Workspace, bundle: &str) -> Value {
    serde_yaml::from_str::<Value>(&work.read("lockstep.lock")).unwrap()["bundles"][bundle].clone()
}

/// The rendered object of this kind and name, or null.
#[track_caller]
pub fn rendered(work: &Workspace, kind: &str, name: &str) -> Value {
    let all = run(work, "render -o json").succeeds().json();
    let is_it = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
    all["objects"].as_array().unwrap().iter().find(is_it).cloned().unwrap_or_default()
}

/// What each ConfigMap holds as its `colour`, by name.
#[track_caller]
pub fn colours(work: &Workspace, flags: &str) -> Value {
    let all = run(work, &format!("render -o json {flags}")).succeeds().json();
    let maps = all["objects"].as_array().unwrap().iter().filter(|object| object["kind"] == "ConfigMap");
    maps.map(|map| (map["metadata"]["name"].as_str().unwrap(), map["data"]["colour"].clone())).collect()
}

pub fn running(name: &str, image: &str) -> Value {
    let mut deployment = objects::deployment("default", name);
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    deployment
}

/// An operator's manifests: a CRD of this group, and a Deployment.
pub fn operator(group: &str, image: &str) -> String {
    objects::stream(&[objects::reporting_crd(group, "Widget"), running("operator", image)])
}

/// A ConfigMap that holds `text`.
pub fn note(name: &str, text: &str) -> String {
    objects::stream(&[objects::with(objects::config_map("default", name), json!({"data": {"colour": text}}))])
}

/// A repository with a release of `all.yaml` for each version.
pub fn upstream<'a>(work: &'a Workspace, name: &str, versions: &[&str]) -> Repository<'a> {
    let repository = Repository::new(work, name);
    for version in versions {
        repository.write("all.yaml", note(name, version)).release(&format!("v{version}"));
    }
    repository
}

/// Publishes a version of a chart in the repository at /charts, and gives its archive's path. It has one ConfigMap,
/// named after the chart or its alias, which holds the version and `text`.
pub fn publish_chart(work: &Workspace, web: &Web, name: &str, version: &str, text: &str) -> PathBuf {
    work.write("../home/source/Chart.yaml", format!("{{apiVersion: v2, name: {name}, version: {version}}}"));
    let start = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}\ndata:\n  colour: ";
    work.write("../home/source/templates/a.yaml", format!("{start}{version} {text}{{{{ .Values.more }}}}\n"));
    let helm =
        |words: &str| work.command(programs::path("helm")).dir(work.home()).args(words.split(' ')).run().succeeds();
    helm("package source --destination charts");
    helm("repo index charts");
    let file = format!("charts/{name}-{version}.tgz");
    for file in [&file, "charts/index.yaml"] {
        web.put(&format!("/{file}"), std::fs::read(work.home().join(file)).unwrap());
    }
    work.home().join(file)
}

pub fn empty_the_cache(work: &Workspace) {
    std::fs::remove_dir_all(work.cache()).unwrap();
}

/// A value for PATH on which a shell script stands before a program. In it, `"$REAL"` is the program itself.
pub fn wrapped(work: &Workspace, program: &str, script: &str) -> String {
    let path = programs::search_path().into_string().unwrap();
    let real = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file()).unwrap();
    // Another thread's child could inherit a file that this process has open for writing, and then it cannot be run.
    let text =
        work.write(&format!("wrappers/{program}.txt"), format!("#!/bin/sh\nREAL='{}'\n{script}\n", real.display()));
    work.command("cp").arg(&text).arg(text.with_extension("")).run().succeeds();
    std::fs::set_permissions(text.with_extension(""), std::fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:{path}", work.path("wrappers").display())
}
