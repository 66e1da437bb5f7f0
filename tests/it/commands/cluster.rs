//! The commands that use a cluster. Each test has a stack of its own name on the shared one.

use serde_json::json;

use super::transcript::Transcript;
use super::{change_stack, edit, write_stack};
use crate::install::Scene;
use crate::support::Cluster;
use crate::support::objects::{self, with};

fn scene(name: &str) -> Scene {
    let scene = Scene::named(name.into(), Cluster::shared());
    write_stack(&scene.work, name);
    scene
}

#[test]
fn plan() {
    let scene = scene("planned");
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    transcript.run_both("plan");
    scene.run("install").succeeds();
    transcript.run_both("plan --check");
    change_stack(&scene.work);
    transcript.run_both("plan --check");
    transcript.run("plan -o markdown");
    transcript.assert_matches("plan");

    transcript.run_both("plan --name unserved -f unserved.yaml");
    transcript.run("plan --name unserved -f unserved.yaml -o markdown");
    transcript.run_both("plan --name broken -f broken.yaml");
    transcript.run("plan --context elsewhere");
    transcript.assert_matches("plan_refused");
}

#[test]
fn diff() {
    let scene = scene("compared");
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    scene.run("install").succeeds();
    transcript.run("diff --check");
    change_stack(&scene.work);
    transcript.run_both("diff");
    transcript.run("diff --check -o markdown");
    transcript.assert_matches("diff");

    transcript.run_both("diff --name unserved -f unserved.yaml");
    transcript.run_both("diff --name broken -f broken.yaml");
    transcript.assert_matches("diff_refused");
}

#[test]
fn install() {
    let scene = scene("installed");
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    transcript.run("install");
    transcript.run_both("install");
    change_stack(&scene.work);
    transcript.run_both("install");
    transcript.run("install --yes");
    edit(&scene.work, "operator.yaml", "green", "red");
    transcript.run("install -o json");
    transcript.assert_matches("install");

    transcript.run_both("install --name unserved -f unserved.yaml");
    transcript.run("install --name rival -f operator.yaml");
    transcript.run_both("install --name broken -f broken.yaml");
    transcript.run("install -f site.yaml");
    transcript.assert_matches("install_refused");
}

#[test]
fn install_that_fails() {
    let scene = Scene::named("failing".into(), Cluster::shared());
    scene.define(with(scene.crd("Apple"), json!({"spec": {"names": {"shortNames": ["fruit"]}}})));
    let crd = with(scene.crd("Berry"), json!({"spec": {"names": {"shortNames": ["fruit"]}}}));
    let berry = objects::object("failing.example.com/v1", "Berry", "default", "held-back");
    scene.work.write("site.yaml", objects::stream(&[crd, berry]));
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    transcript.run_both("install --name failing -f site.yaml");
    transcript.assert_matches("install_failed");
}

#[test]
fn status() {
    let scene = scene("watched");
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    // In the usual namespace, the hint would list the stacks of other tests.
    transcript.run_both("status --state-namespace watched");
    scene.run("install").succeeds();
    transcript.run_both("status");
    scene.cluster.patch(&scene.at("configmap settings"), json!({"data": {"colour": "red"}}));
    scene.cluster.delete(&scene.at("secret login"));
    transcript.run_both("status");
    transcript.run_both("status --name Not_A_Name");
    transcript.assert_matches("status");
}

#[test]
fn uninstall() {
    let scene = scene("removed");
    // A Namespace that was there before is never deleted. Deleting one would involve every other test's kinds.
    scene.cluster.kubectl("create namespace removed");
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    scene.run("install").succeeds();
    transcript.run_both("uninstall");
    transcript.run_both("uninstall -f site.yaml");
    transcript.run("uninstall --only operator --yes");
    transcript.assert_matches("uninstall_refused");

    transcript.run("uninstall --yes");
    transcript.run("status");
    transcript.run("uninstall --delete-data --yes -o json");
    transcript.run_both("uninstall --yes");
    transcript.assert_matches("uninstall");
}

#[test]
fn history_and_rollback() {
    let scene = scene("undone");
    let mut transcript = Transcript::on(&scene.work, &scene.cluster);
    transcript.mask(r"\d{4}-\d\d-\d\dT[\d:]+Z", "[date]");
    transcript.mask(r"tester-\d+", "[user]");
    scene.run("install").succeeds();
    transcript.run_both("rollback --yes");
    change_stack(&scene.work);
    scene.run("install --yes").succeeds();
    transcript.run_both("rollback");
    transcript.run("rollback 7");
    transcript.run("rollback --only nothing");
    transcript.assert_matches("rollback_refused");

    transcript.run("diff --revision 1");
    transcript.run("rollback --yes");
    transcript.assert_matches("rollback");

    transcript.run_both("history");
    transcript.run_both("list -n undone");
    transcript.assert_matches("history");
}
