//! `init`, `add`, `catalog` and `schema`, and the built-in bundles.

use serde_json::{Value, json};

use super::{note, run, stack, upstream};
use crate::support::git::Repository;
use crate::support::{Workspace, objects};

fn bundles(work: &Workspace) -> Value {
    serde_yaml::from_str::<Value>(&work.read("lockstep.yaml")).unwrap()["bundles"].clone()
}

#[test]
fn init_links_a_schema_and_overwrites_nothing() {
    let work = Workspace::new();
    run(&work, "init").succeeds();
    assert!(
        work.read("lockstep.yaml").starts_with("# yaml-language-server: $schema=lockstep.schema.json\nname: work\n")
    );
    let schema = run(&work, "schema").succeeds();
    assert_eq!(work.read("lockstep.schema.json"), schema.stdout);
    let entry = schema.json()["definitions"]["Entry"].clone();
    assert!(
        entry["additionalProperties"] == false
            && entry["properties"]["use"].is_object()
            && entry["properties"]["place"].is_null()
    );
    run(&work, "init").exits(2).stderr_has("exists already");
    run(&work, "check").exits(2).stderr_has("lockstep add");
}

#[test]
fn add_keeps_comments_and_offers_what_a_bundle_requires() {
    let work = Workspace::new();
    let before = "# ours\nbundles:\n    # first\n    - use: gateway-api # keep\n";
    work.write("lockstep.yaml", format!("{before}\n# last\nname: test\n"));
    run(&work, "add baremetal-operator --version ^0.13")
        .succeeds()
        .stdout_has("requires cert-manager: lockstep add cert-manager");
    assert_eq!(
        work.read("lockstep.yaml"),
        format!("{before}    - use: baremetal-operator\n      version: \"^0.13\"\n\n# last\nname: test\n")
    );
    let added = run(&work, "add ironic-standalone-operator --yes -o json").succeeds().json();
    assert_eq!(added["added"], json!(["ironic-standalone-operator", "cert-manager"]));

    let before = work.read("lockstep.yaml");
    run(&work, "add cert-manager").exits(2).stderr_has("two bundles are named cert-manager");
    run(&work, "add metacontroler").exits(2).stderr_has("did you mean `metacontroller`?");
    run(&work, "add argo-cd --version soon").exits(2).stderr_has("is no version range");
    assert_eq!(work.read("lockstep.yaml"), before);
}

#[test]
fn add_takes_repositories_charts_and_paths() {
    let work = Workspace::new();
    let repository = upstream(&work, "shop", &["1.0.0"]);
    repository
        .write("config/default/kustomization.yaml", "resources: [a.yaml]")
        .write("config/default/a.yaml", note("shop", "red"))
        .release("v1.4.2");
    work.write("site/a.yaml", note("site", "red"));
    run(&work, "init").succeeds();
    run(&work, &format!("add {}", repository.url())).succeeds();
    run(&work, "add site -n web").succeeds();
    run(&work, "lock").succeeds();
    run(&work, "check").succeeds().stdout_has("3 objects in 2 bundles");
    run(&work, "add --offline https://charts.example.com --chart web --version 1.10").succeeds();
    run(&work, "add --offline oci://registry.example/charts/cache").succeeds();
    run(&work, "add --offline git@example.com:team/op.git --manifests deploy --image registry.example/op:v{version}")
        .succeeds();
    assert_eq!(
        bundles(&work),
        json!([
            {"name": "shop", "git": repository.url(), "version": "^1.4", "kustomize": "config/default"},
            {"name": "site", "manifests": "site", "namespace": "web"},
            {"name": "web", "version": "1.10", "helm": {"repo": "https://charts.example.com", "chart": "web"}},
            {"name": "cache", "helm": {"chart": "oci://registry.example/charts/cache"}},
            {"name": "op", "git": "git@example.com:team/op.git", "manifests": "deploy", "images": [{"name": "registry.example/op", "tag": "v{version}"}]},
        ])
    );
}

#[test]
fn the_catalog_lists_and_prints_its_bundles() {
    let work = Workspace::new();
    let listed = run(&work, "catalog -o json").succeeds().json();
    assert_eq!(run(&work, "catalog").succeeds().stdout.lines().count(), listed["bundles"].as_array().unwrap().len());
    run(&work, "catalog cert-manager").succeeds().stdout_has("git: https://github.com/cert-manager/cert-manager");
    run(&work, "catalog nothing").exits(2).stderr_has("no built-in bundle");
}

#[test]
fn a_missing_api_names_its_built_in_bundle_and_stays_missing_in_a_version_without_it() {
    let work = Workspace::new();
    work.write("route.yaml", objects::object("gateway.networking.k8s.io/v1", "GRPCRoute", "default", "a").to_string());
    let site = json!({"name": "site", "manifests": "route.yaml"});
    stack(&work, json!([site]));
    run(&work, "lock").succeeds();
    run(&work, "check").exits(3).stderr_has("the built-in bundle `gateway-api` provides it: lockstep add gateway-api");

    let repository = Repository::new(&work, "gateway-api");
    repository
        .write("config/crd/standard/a.yaml", objects::crd("example.com", "Gateway").to_string())
        .release("v1.0.0");
    stack(&work, json!([site, {"use": "gateway-api", "git": repository.url()}]));
    run(&work, "lock").succeeds();
    run(&work, "check").exits(3).stderr_has("[missing-api]").stderr_has("lockstep lock update gateway-api");
}

#[test]
fn add_looks_into_a_commit_and_names_a_ref_that_is_missing() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "shop");
    let commit = repository.write("deploy/a.yaml", note("shop", "red")).commit();
    run(&work, "init").succeeds();
    run(&work, &format!("add {} --ref mian", repository.url())).exits(2).stderr_has("did you mean `main`?");
    run(&work, &format!("add {} --ref {commit}", repository.url())).succeeds();
    assert_eq!(
        bundles(&work),
        json!([{"name": "shop", "git": repository.url(), "ref": commit, "manifests": "deploy"}])
    );
}

#[test]
fn a_required_bundle_that_is_built_in_is_offered_by_check() {
    let work = Workspace::new();
    work.write("a.yaml", note("site", "red"));
    stack(&work, json!([{"name": "site", "manifests": "a.yaml", "requires": [{"bundle": "cert-manager"}]}]));
    run(&work, "lock").succeeds();
    run(&work, "check").exits(3).stderr_has("lockstep add cert-manager");
}
