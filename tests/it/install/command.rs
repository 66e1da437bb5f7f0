//! Input, output and signals of `install`.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::Scene;
use crate::support::objects::{self, controlled, with};

#[test]
fn it_names_the_cluster_and_writes_plain_lines_when_there_is_no_terminal() {
    let scene = Scene::bare();
    let homeless = with(scene.deployment("web"), json!({"metadata": {"namespace": null}}));
    let run = scene.install(&[homeless], &format!("-n {} --report run.html", scene.name)).succeeds();
    assert!(run.stderr.starts_with(&format!(
        "Installing {} in context sandbox ({})",
        scene.name,
        scene.cluster.server()
    )));
    assert!(
        run.stdout.contains("2 done (2 created), 0 failed, 0 not started") && run.stdout.contains("Critical path: ")
    );
    run.stderr_has("site: 2 created in ").never_says("web created").never_says("\x1b");
    assert!(scene.work.read("run.html").contains("created"));
}

#[test]
fn a_quiet_run_says_only_what_fails() {
    let scene = Scene::new();
    let quiet = scene.install(&[scene.deployment("web"), scene.config_map("old")], "-q").succeeds();
    assert_eq!((quiet.stdout.as_str(), quiet.stderr.as_str()), ("", ""));
    scene.install(&[scene.deployment("web")], "-q").exits(3).stderr_has("[needs-confirmation]");
    let quiet = scene.install(&[scene.deployment("web")], "-q --yes").succeeds();
    assert_eq!((quiet.stdout.as_str(), quiet.stderr.as_str()), ("", ""));
}

#[test]
fn missing_kinds_namespaces_and_conflicts_block_together_before_any_write() {
    let scene = Scene::bare();
    let other = with(scene.config_map("twice"), json!({"data": {"colour": "red"}}));
    let stack = [scene.custom("Apple", "a"), scene.custom("Berry", "b"), scene.config_map("twice"), other];
    let run = scene
        .install(&stack, "")
        .exits(3)
        .stderr_has("/v1 Apple")
        .stderr_has("/v1 Berry")
        .stderr_has("[missing-namespace]");
    run.stderr_has("two different definitions").stderr_has("Nothing was changed.");
    assert_eq!(scene.cluster.audit().writes(), []);
}

#[test]
fn identical_copies_merge_and_stdin_is_read() {
    let scene = Scene::new();
    let manifest = objects::stream(&[scene.config_map("twice")]);
    scene.work.write("copy.yaml", &manifest);
    scene
        .command(&format!("install --name {} -f - -f copy.yaml", scene.name))
        .stdin(manifest)
        .run()
        .succeeds()
        .stdout_has("1 created");
}

#[test]
fn bad_input_is_exit_2_even_with_no_cluster() {
    let scene = Scene::bare();
    scene.work.write("bad.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: [\n");
    scene.work.lockstep("install --name demo -f bad.yaml").run().exits(2).stderr_has("bad.yaml:");
    scene.run("install -f bad.yaml").exits(2).stderr_has("--name");
    scene.run("install --name Not_A_Name -f bad.yaml").exits(2).stderr_has("lower-case");
}

#[test]
fn what_only_the_server_can_refuse_blocks_before_any_write() {
    let scene = Scene::new();
    let mismatched = super::with_pod(scene.deployment("web"), json!({"dnsPolicy": "None"}));
    scene
        .install(&[scene.config_map("fine"), mismatched], "")
        .exits(3)
        .stderr_has("dnsConfig")
        .stderr_has("[rejected]");
    assert_eq!(scene.cluster.audit().writes(), []);
}

#[test]
fn text_that_the_servers_yaml_parser_would_damage_arrives_whole() {
    let scene = Scene::new();
    let text = "next\u{85}line\u{2028}del\u{7f} smile \u{1f600} nul\u{1}";
    scene.work.write("odd.json", with(scene.config_map("odd"), json!({"data": {"text": text}})).to_string());
    scene.by_name("install -f odd.json").succeeds();
    assert_eq!(scene.get("configmap odd")["data"]["text"], text);
}

#[test]
fn an_object_saved_from_another_cluster_installs() {
    let (source, scene) = (Scene::new(), Scene::new());
    source.cluster.apply_objects(&[
        source.service("web"),
        source.deployment("web"),
        objects::job(&source.name, "once"),
    ]);
    let saved = source
        .cluster
        .kubectl(&source.at("get service,deployment,job -o yaml"))
        .stdout
        .replace(&source.name, &scene.name);
    scene.work.write("saved.yaml", saved);
    scene.by_name("install -f saved.yaml").succeeds().stdout_has("3 created");
}

#[test]
fn the_servers_warnings_are_shown() {
    let scene = Scene::new();
    let pod = json!({"spec": {"nodeSelector": {"beta.kubernetes.io/os": "linux"}}});
    let web = with(scene.deployment("web"), json!({"spec": {"replicas": 0, "template": pod}}));
    scene.install(&[web], "").succeeds().stderr_has("deprecated since v1.14");
}

#[test]
fn ctrl_c_ends_with_a_summary_and_gives_up_the_lease() {
    let scene = Scene::new();
    let mut running = scene.installing(&[controlled(scene.deployment("web"), "start", "never")], "").spawn();
    running.until_stderr_has("0 of 1 pods ready");
    running.signal(Signal::INT);
    running.wait().exits(130).stderr_has("interrupted").stdout_has("0 done, 1 failed");
    assert!(!scene.cluster.exists(&format!("lease lockstep-{} -n kube-system", scene.name)));
}

#[test]
fn a_timeout_says_what_was_being_waited_for() {
    let scene = Scene::new();
    let run = scene.install(&[controlled(scene.deployment("web"), "start", "never")], "--timeout 15s").exits(1);
    run.stderr_has("timed out after 15s").stderr_has("it did not become ready");
}

#[test]
fn closed_pipes_do_not_stop_an_install() {
    let scene = Scene::new();
    let mut command = scene.installing(&[scene.deployment("web")], "").into_command();
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(0));
    scene.by_name("status").succeeds();
}

#[test]
fn the_stacks_context_guards_against_another_cluster() {
    let scene = Scene::new();
    scene.work.write("site.yaml", objects::stream(&[scene.config_map("settings")]));
    let stack =
        json!({"name": scene.name, "context": "production", "bundles": [{"name": "site", "manifests": "site.yaml"}]});
    scene.work.write("lockstep.yaml", stack.to_string());
    scene.run("lock").succeeds();
    scene.run("install").exits(2).stderr_has("no context `production`");
    scene.run("install --context sandbox").exits(2).stderr_has("the stack is for the context `production`");
    scene.run(&format!("uninstall --name {}", scene.name)).exits(2).stderr_has("no context `production`");
    assert_eq!(scene.cluster.audit().writes(), []);
    scene.work.lockstep("install").rehearsing_on(&scene.cluster).run().succeeds();
}

#[test]
fn a_secrets_values_reach_no_output_and_no_inventory() {
    let scene = Scene::new();
    let stack = |value: &str| [scene.secret("keys", json!({"password": value}))];
    scene.install(&stack("hunter2-first"), "-v -o json").succeeds().never_says("hunter2");
    // The name of a stored rendering is salted.
    let inventory = || {
        let all = super::compatibility::live_inventory(&scene.cluster, &scene.name);
        json!([
            all["objects"],
            all["bundles"],
            all["revisions"].as_array().unwrap().last().unwrap()["bundles"]["site"]["hash"].as_str().unwrap()
        ])
    };
    let before = inventory();
    scene.install(&stack("hunter2-second"), "-v").succeeds().stdout_has("1 updated").never_says("hunter2");
    assert_eq!(inventory(), before, "not even a hash may depend on the value");
}

#[test]
fn a_trace_has_each_request_and_decision_and_no_body() {
    let scene = Scene::new();
    let stack = |password| [scene.secret("keys", json!({"password": password})), scene.config_map("settings")];
    scene.install(&stack("hunter2-first"), "-v").succeeds().never_says("trace:");
    let before = scene.cluster.audit();
    let run = scene.install(&stack("hunter2-second"), "-vv").succeeds();
    let run = run.stderr_has(&format!("trace: decided: update Secret/{}/keys", scene.name));
    let run = run.stderr_has(&format!("trace: decided: unchanged ConfigMap/{}/settings", scene.name));
    let requests = scene.cluster.audit().since(&before);
    assert!(!requests.writes().is_empty());
    for request in requests.iter() {
        assert!(run.stderr.contains(&format!(" {}: {} in ", request.uri, request.code)), "{request:?}\n{run}");
    }
    run.never_says("hunter2").never_says("aHVudGVyMi").never_says("blue");
}
