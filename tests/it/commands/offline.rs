//! The commands that read a stack and need no cluster.

use super::transcript::Transcript;
use super::{change_stack, edit, write_stack};
use crate::support::Workspace;

fn workspace() -> Workspace {
    let work = Workspace::new();
    write_stack(&work, "shop");
    work
}

#[test]
fn render() {
    let work = workspace();
    let mut transcript = Transcript::new(&work);
    transcript.run("render");
    transcript.run("render -f unserved.yaml -o json");
    transcript.run_both("render -f conflict.yaml");
    transcript.run_both("render -f broken.yaml");
    transcript.assert_matches("render");
}

#[test]
fn graph() {
    let work = workspace();
    let mut transcript = Transcript::new(&work);
    transcript.run_both("graph");
    transcript.run("graph --format dot");
    transcript.run("graph --format mermaid");
    transcript.assert_matches("graph");

    transcript.run_both("graph -f conflict.yaml");
    transcript.run_both("graph -f missing.yaml");
    transcript.assert_matches("graph_refused");
}

#[test]
fn why() {
    let work = workspace();
    let mut transcript = Transcript::new(&work);
    transcript.run_both("why Deployment/shop/operator");
    transcript.run_both("why setings");
    transcript.run("why twice -f conflict.yaml");
    transcript.assert_matches("why");
}

#[test]
fn check() {
    let work = workspace();
    let mut transcript = Transcript::new(&work);
    transcript.run_both("check");
    edit(&work, "operator.yaml", r#""configMapRef":{"name":"settings"}"#, r#""configMapRef":{"name":"absent"}"#);
    transcript.run_both("check");
    transcript.run_both("check -f unserved.yaml");
    transcript.run("check -f unserved.yaml --allow missing-api");
    transcript.run_both("check -f broken.yaml");
    transcript.run("check --allow no-such-check");
    transcript.assert_matches("check");
}

#[test]
fn diff_from_another_stack() {
    let (work, earlier) = (workspace(), workspace());
    std::fs::rename(earlier.root(), work.path("earlier")).unwrap();
    let mut transcript = Transcript::new(&work);
    transcript.run("diff --from-stack earlier --check");
    change_stack(&work);
    transcript.run_both("diff --from-stack earlier --check");
    transcript.run("diff --from-lock missing.lock");
    transcript.assert_matches("diff_offline");
}

#[test]
fn environments() {
    let work = workspace();
    let bundles =
        "  - {name: site, enabled: false}\n  - name: operator\n    ready: [{target: {kind: Secret}, wait: false}]\n";
    work.write("prod/lockstep.yaml", format!("extends: ..\ncontext: prod\nbundles:\n{bundles}"));
    let mut transcript = Transcript::new(&work);
    transcript.run_both("config --stack prod");
    transcript.run("check --stack . --stack prod");
    transcript.run("lock --stack prod --from . --check");
    transcript.run("lock --stack prod --from .");
    transcript.run("lock --stack prod --from . nothing");
    transcript.run_both("check --stack . --stack prod");
    transcript.run_both("vendor sources");
    transcript.run("images --copy");
    transcript.assert_matches("environments");
}
