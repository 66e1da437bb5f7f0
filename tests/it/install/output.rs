//! What every way out has in common: waivers hold, JSON is one document, and names stay whole.

use rustix::process::Signal;
use serde_json::json;

use super::Scene;
use crate::support::objects::with;

#[test]
fn the_stack_file_s_waivers_hold_for_uninstall() {
    let scene = Scene::new();
    let allow = |checks: &[&str]| {
        let mut stack: serde_json::Value = serde_json::from_str(&scene.work.read("lockstep.yaml")).unwrap();
        stack["allow"] = checks.iter().map(|check| json!({"check": check})).collect();
        scene.work.write("lockstep.yaml", stack.to_string());
    };
    let user = scene.after(scene.config_map("user"), "/ConfigMap/base");
    scene.bundles(&[("base", &[scene.config_map("base")], json!({})), ("user", &[user], json!({}))]);
    scene.run("uninstall -o json").succeeds().stdout_has("not-installed");
    scene.run("uninstall -o json --allow not-installed").succeeds().never_says("not-installed");
    allow(&["not-installed"]);
    scene.by_name("uninstall -o json").succeeds().never_says("not-installed");
    scene.run("install").succeeds();
    scene.run("uninstall --yes --only base").exits(3).stderr_has("[still-needed]");
    allow(&["still-needed"]);
    scene.run("uninstall --yes --only base").succeeds();
}

#[test]
fn a_report_that_cannot_be_written_is_a_finding_of_the_one_summary() {
    let scene = Scene::new();
    scene.work.write("report/taken", "");
    let summary = scene.install(&[scene.config_map("settings")], "-o json --report report").exits(1).json();
    assert_eq!((&summary["result"], &summary["counts"]["done"]), (&json!("failed"), &json!(1)));
    assert!(summary["findings"][0]["message"].as_str().unwrap().starts_with("cannot write the report"));
}

#[test]
fn a_signal_before_the_plan_is_an_interruption() {
    let scene = Scene::new();
    let mut running = scene.command(&format!("install --name {} -f - -o json", scene.name)).stdin_held_open().spawn();
    running.until_stderr_has("Installing");
    running.signal(Signal::TERM);
    running.until_stdout_has("result");
    assert_eq!(running.wait().exits(143).json()["result"], "interrupted");
}

#[test]
fn ordinary_words_in_a_secret_garble_no_name_and_no_count() {
    let scene = Scene::new();
    let values = json!({"user": "postgres", "namespace": scene.name, "count": "2", "verb": "create", "on": "true"});
    let settings = with(scene.config_map("postgres-settings"), json!({"data": {"user": "postgres", "on": "true"}}));
    let objects = [scene.secret("login", values), settings];
    let id = format!("ConfigMap/{}/postgres-settings", scene.name);
    scene.work.write("site.yaml", crate::support::objects::stream(&objects));
    let plan = scene.by_name("diff -f site.yaml -o json").succeeds().stdout_has("user: postgres").json();
    assert_eq!((&plan["objects"][0]["id"], &plan["objects"][0]["action"]), (&json!(id), &json!("create")));
    assert_eq!(plan["counts"]["create"], 2);
    scene.install(&objects, "-v").succeeds().stderr_has(&id).stdout_has(": 2 done");
}
