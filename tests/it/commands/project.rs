//! The commands that make a stack file and its lock.

use serde_json::json;

use super::edit;
use super::transcript::Transcript;
use crate::lock::{note, operator};
use crate::support::git::Repository;
use crate::support::registry::Registry;
use crate::support::{Workspace, programs};

#[test]
fn init() {
    let work = Workspace::new();
    let mut transcript = Transcript::new(&work);
    transcript.run_both("init --name Not_A_Name");
    transcript.run("init --name platform");
    transcript.show_file("lockstep.yaml");
    transcript.run_both("init");
    transcript.run("init --stack other -o json");
    transcript.assert_matches("init");
}

#[test]
fn add() {
    let work = Workspace::new();
    let mut transcript = Transcript::new(&work);
    transcript.run("add cert-manager");
    work.write("lockstep.yaml", "name: platform\n# A comment.\nbundles: []\n");
    work.write("site/note.yaml", note("site", "blue"));
    transcript.run("add ironic-standalone-operator");
    transcript.run("add baremetal-operator --yes -o json");
    transcript.run("add ./site -n shop");
    transcript.run_both("add ./site");
    transcript.run_both("add cert-manger");
    transcript.show_file("lockstep.yaml");
    transcript.assert_matches("add");
}

#[test]
fn remove() {
    let work = Workspace::new();
    let mut transcript = Transcript::new(&work);
    let before = "name: platform\n# A comment.\nbundles: []\n";
    work.write("lockstep.yaml", before);
    transcript.run("add ironic-standalone-operator --yes -q");
    work.write(
        "prod/lockstep.yaml",
        "extends: ..\nbundles:\n- {use: cert-manager, namespace: kept}\n- use: gateway-api\n",
    );
    transcript.run("remove ironic-standalone-operator gateway-api --stack prod");
    transcript.show_file("prod/lockstep.yaml");
    transcript.run_both("remove cert-manger");
    transcript.run("remove cert-manager");
    transcript.run("remove cert-manager ironic-standalone-operator -o json");
    assert_eq!(work.read("lockstep.yaml"), before);
    transcript.assert_matches("remove");
}

#[test]
fn catalog() {
    let work = Workspace::new();
    let mut transcript = Transcript::new(&work);
    transcript.run("catalog");
    transcript.run_both("catalog metacontroller");
    transcript.run_both("catalog cert-manger");
    transcript.assert_matches("catalog");
}

#[test]
fn schema() {
    let work = Workspace::new();
    let mut transcript = Transcript::new(&work);
    // The definitions run to hundreds of lines, and only restate the types of the stack file.
    transcript.mask(r#"(?ms)^  "(\$defs|definitions)": \{$.*?^  \}"#, r#"  "$1": [definitions]"#);
    transcript.run("schema");
    transcript.run("schema -o markdown");
    transcript.assert_matches("schema");
}

#[test]
fn tools() {
    let work = Workspace::new();
    let mut transcript = Transcript::new(&work);
    for name in ["helm", "kustomize"] {
        transcript.mask(&regex::escape(programs::path(name).to_str().unwrap()), &format!("[folder]/{name}"));
    }
    transcript.run_both("tools helm kustomize");
    transcript.run_with("tools helm --offline", |command| command.env("PATH", ""));
    transcript.run_with("tools helm --offline -o json", |command| command.env("PATH", ""));
    transcript.run("tools hammer");
    transcript.assert_matches("tools");
}

#[test]
fn lock() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "operator");
    let release = |version: &str| {
        repository.write("all.yaml", operator("example.com", &format!("registry.example/operator:{version}")));
        repository.publish_as("file:///example/operator").git(&format!("tag v{version}"));
    };
    release("1.0.0");
    let bundle = "  - name: operator\n    git: file:///example/operator\n    version: ^1\n    manifests: all.yaml\n";
    let requires = "    requires: [{kubernetes: '>=1.99', when: '>=1.3'}]\n";
    work.write("lockstep.yaml", format!("name: platform\nkubernetes: '1.34'\nbundles:\n{bundle}{requires}"));
    let mut transcript = Transcript::new(&work);
    transcript.run_both("lock --check");
    transcript.run_both("lock --skip-images");
    transcript.show_file("lockstep.lock");
    transcript.run_both("lock --check");
    transcript.assert_matches("lock");

    release("1.1.0");
    transcript.run("lock update --skip-images --summary update.md");
    transcript.show_file("update.md");
    release("1.2.0");
    release("1.3.0");
    release("2.0.0");
    transcript.run_both("outdated --skip-images");
    transcript.run("lock update operator --skip-images -o json");
    transcript.run("lock update --skip-images");
    transcript.assert_matches("lock_update");

    transcript.run_both("lock update nothing --skip-images");
    edit(&work, "lockstep.yaml", "^1", "^1.3");
    transcript.run("lock --check");
    transcript.run_both("lock --skip-images");
    edit(&work, "lockstep.yaml", "manifests", "manifest");
    transcript.run_both("lock --skip-images");
    transcript.assert_matches("lock_refused");
}

#[test]
fn images() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let digest = registry.push("operator:1.0", json!({}));
    work.write("operator.yaml", operator("example.com", &format!("{}/operator:1.0", registry.host)));
    work.write("lockstep.yaml", "name: platform\nbundles: [{name: operator, manifests: operator.yaml}]\n");
    let mut transcript = Transcript::new(&work);
    transcript.mask("sha256:[0-9a-f]+", "sha256:[digest]");
    transcript.run("images");
    transcript.run("lock");
    transcript.run_both("images");
    transcript.run("images --check");
    registry.delete("operator", "1.0");
    registry.delete("operator", &digest);
    transcript.run_both("images --check");
    transcript.run_both("images --only nothing");
    transcript.assert_matches("images");
}
