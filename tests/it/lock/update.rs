//! `lock`, `lock --check` and `lock update`: which version is taken, and what is said about it.

use serde_json::{Value, json};

use super::{empty_the_cache, note, operator, pin, run, stack, stack_with, upstream, wrapped};
use crate::support::git::Repository;
use crate::support::registry::{REVISION, Registry};
use crate::support::{Workspace, objects};

fn bundle(name: &str, repository: &Repository<'_>, range: &str, requires: Value) -> Value {
    json!({"name": name, "git": repository.url(), "version": range, "manifests": "all.yaml", "requires": requires})
}

#[test]
fn a_version_that_needs_a_missing_api_is_held_back_until_the_api_is_assumed() {
    let work = Workspace::new();
    let repository = upstream(&work, "hub", &["1.4.1", "1.4.2", "1.5.0", "2.0.0"]);
    let api = "apps.openshift.io/v1/DeploymentConfig";
    let bundles = json!([bundle("hub", &repository, "^1.4", json!([{"api": api, "when": ">=1.5"}]))]);
    stack(&work, bundles.clone());
    for command in ["lock", "lock update"] {
        run(&work, command)
            .succeeds()
            .stdout_has("held back hub 1.5.0")
            .stdout_has("requires apps.openshift.io/v1 DeploymentConfig");
        assert_eq!(pin(&work, "hub")["version"], "1.4.2");
    }
    stack_with(&work, json!({"assumes": [api]}), bundles);
    run(&work, "lock").succeeds().stdout_has("unchanged");
    run(&work, "lock update").succeeds().stdout_has("updated hub 1.4.2").never_says("held back");
    assert_eq!(pin(&work, "hub")["version"], "1.5.0");
}

#[test]
fn a_requirement_is_for_a_kind_and_all_that_are_missing_are_listed() {
    let work = Workspace::new();
    let repository = upstream(&work, "collector", &["1.0.0"]);
    let requires: Value = ["ServiceMonitor", "PodMonitor", "Probe"]
        .map(|kind| json!({"api": format!("watch.example.com/v1/{kind}")}))
        .into();
    let define = |kinds: &[&str]| {
        work.write(
            "crds.yaml",
            objects::stream(&kinds.iter().map(|kind| objects::crd("watch.example.com", kind)).collect::<Vec<_>>()),
        )
    };
    stack(&work, json!([bundle("collector", &repository, "^1", requires), {"name": "crds", "manifests": "crds.yaml"}]));
    define(&["ServiceMonitor"]);
    run(&work, "lock").exits(3).stderr_has("v1 PodMonitor").stderr_has("v1 Probe").never_says("v1 ServiceMonitor");
    define(&["ServiceMonitor", "PodMonitor", "Probe"]);
    run(&work, "lock").succeeds();
    define(&["ServiceMonitor"]);
    run(&work, "check").exits(3).stderr_has("v1 PodMonitor").stderr_has("v1 Probe").never_says("v1 ServiceMonitor");
}

#[test]
fn an_unmet_range_says_who_asked_for_what() {
    let work = Workspace::new();
    let (base, app) =
        (upstream(&work, "base", &["1.0.0", "2.0.0"]), upstream(&work, "app", &["1.0.0", "1.1.0", "1.2.0"]));
    let requires = json!([{"bundle": "base", "version": "<2"}, {"kubernetes": ">=1.35", "when": ">=1.2"}]);
    let both =
        |range: &str| json!([bundle("app", &app, "^1", requires.clone()), bundle("base", &base, range, json!([]))]);
    stack_with(&work, json!({"kubernetes": "1.34"}), both("^2"));
    run(&work, "lock").exits(3).stderr_has("app 1.1.0 requires base <2, but the stack has base 2.0.0");
    stack_with(&work, json!({"kubernetes": "1.34"}), both("*"));
    run(&work, "lock")
        .succeeds()
        .stdout_has("held back base 2.0.0\n  app 1.1.0 requires base <2")
        .stdout_has("app 1.2.0 requires Kubernetes >=1.35");
    assert_eq!([&pin(&work, "app")["version"], &pin(&work, "base")["version"]], ["1.1.0", "1.0.0"]);
}

#[test]
fn a_version_that_drops_an_api_that_another_bundle_requires_is_held_back() {
    let work = Workspace::new();
    let (base, app) = (Repository::new(&work, "base"), upstream(&work, "app", &["1.0.0"]));
    base.write("all.yaml", objects::stream(&[objects::crd("old.example.com", "Widget")])).release("v1.0.0");
    stack(
        &work,
        json!([
            bundle("app", &app, "^1", json!([{"api": "old.example.com/v1/Widget"}])),
            bundle("base", &base, "^1", json!([]))
        ]),
    );
    run(&work, "lock").succeeds();
    base.write("all.yaml", objects::stream(&[objects::crd("new.example.com", "Widget")])).release("v1.1.0");
    run(&work, "lock update").succeeds().stdout_has("which base 1.1.0 no longer defines").stdout_has("unchanged");
}

#[test]
fn only_the_named_bundle_moves_and_a_failure_leaves_the_lock_whole() {
    let work = Workspace::new();
    let (one, two) = (upstream(&work, "one", &["1.9.0"]), upstream(&work, "two", &["1.0.0"]));
    stack(&work, json!([bundle("one", &one, "^1", json!([])), bundle("two", &two, "^1", json!([]))]));
    run(&work, "lock").succeeds();
    let before = work.read("lockstep.lock");
    one.release("v1.10.0");
    one.release("v1.11.0-rc.1");
    let away = two.path.with_extension("away");
    std::fs::rename(&two.path, &away).unwrap();
    run(&work, "lock update").exits(2).stderr_has("cannot read the repository");
    std::fs::rename(&away, &two.path).unwrap();
    two.release("v1.1.0");
    run(&work, "lock update tow").exits(2).stderr_has("did you mean `two`?");
    assert_eq!(work.read("lockstep.lock"), before);
    let result = run(&work, "lock update one -o json").succeeds().json();
    assert_eq!(result["changes"][0]["after"]["version"], "1.10.0");
    assert_eq!(pin(&work, "two")["version"], "1.0.0");
}

#[test]
fn with_nothing_new_an_update_changes_no_byte_and_fetches_nothing() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    repository.write("kustomization.yaml", "resources: [all.yaml]").release("v1.1.0");
    stack(&work, json!([{"name": "app", "git": repository.url(), "kustomize": "."}]));
    run(&work, "lock").succeeds();
    let before = work.read("lockstep.lock").replace('\n', "\r\n");
    work.write("lockstep.lock", &before);
    empty_the_cache(&work);
    wrapped(&work, "kustomize", "echo kustomize >>\"$HOME/calls\"; exec \"$REAL\" \"$@\"");
    let path = wrapped(&work, "git", "echo \"$@\" >>\"$HOME/calls\"; exec \"$REAL\" \"$@\"");
    work.lockstep("lock update").env("PATH", path).run().succeeds().stdout_has("unchanged");
    assert_eq!(work.read("lockstep.lock"), before);
    let calls = std::fs::read_to_string(work.home().join("calls")).unwrap();
    assert!(calls.lines().count() == 1 && calls.contains("ls-remote"), "{calls}");
}

#[test]
fn a_moved_git_tag_changes_nothing_until_an_update_reports_it() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    stack(&work, json!([bundle("app", &repository, "^1", json!([]))]));
    run(&work, "lock").succeeds();
    let moved = repository.write("all.yaml", note("app", "replaced")).release("v1.0.0");
    empty_the_cache(&work);
    run(&work, "render").succeeds().never_says("replaced");
    run(&work, "lock update")
        .succeeds()
        .stderr_has("[moved-tag]")
        .stdout_has("held back app 1.0.0")
        .stdout_has("unchanged");
    run(&work, "lock update app").succeeds().stderr_has("the tag v1.0.0 of bundle app has moved");
    assert_eq!(pin(&work, "app")["commit"], moved);
}

#[test]
fn a_missing_or_stale_lock_is_refused_with_its_reason() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0", "2.0.0"]);
    repository.write("other.yaml", note("other", "red")).release("v2.1.0");
    let app = |keys: Value| objects::with(bundle("app", &repository, "^2", json!([])), keys);
    let is_stale = |bundles: Value, reason: &str| {
        stack(&work, bundles);
        run(&work, "render").exits(3).stderr_has(reason).stderr_has("run: lockstep lock");
        run(&work, "lock --check").exits(4).stderr_has(reason);
    };
    is_stale(json!([app(json!({}))]), "there is no lockstep.lock");
    run(&work, "lock").succeeds();
    is_stale(json!([app(json!({"version": "^1"}))]), "it has 2.1.0 for bundle app, and the stack asks for ^1");
    is_stale(json!([app(json!({"version": null, "ref": "main"}))]), "the stack asks for main");
    is_stale(json!([app(json!({"git": "file:///elsewhere"}))]), "the stack asks for file:///elsewhere");
    is_stale(json!([app(json!({"manifests": "*.yaml"}))]), "its paths, values or namespace have changed");
    is_stale(json!([app(json!({})), app(json!({"name": "twin"}))]), "it lacks bundle twin");
    is_stale(json!([app(json!({"name": "twin"}))]), "it has bundle app, and the stack does not");

    let before = work.read("lockstep.lock");
    let patches = json!([{"target": {"kind": "ConfigMap"}, "merge": {"data": {"more": "yes"}}}]);
    stack(&work, json!([app(json!({"version": ">=2", "patches": patches}))]));
    run(&work, "lock --check").succeeds();
    run(&work, "lock").succeeds();
    assert_eq!(work.read("lockstep.lock"), before);
}

#[test]
fn the_summary_tells_a_reviewer_what_changes_and_keeps_upstream_text_as_text() {
    let work = Workspace::new();
    let (registry, repository) = (Registry::new(&work), Repository::new(&work, "operator"));
    let image = format!("{}/operator", registry.host);
    let role = |name: &str, verbs: &[&str]| {
        let rules = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": verbs}]});
        objects::stream(&[objects::with(
            objects::object("rbac.authorization.k8s.io/v1", "Role", "default", name),
            rules,
        )])
    };
    repository.write("a.yaml", operator("example.com", &image)).write("b.yaml", role("reader", &["get"]));
    let first = repository.write("c.yaml", note("old", "red")).release("v1.0.0");
    let old_digest = registry.push("operator:1.0.0", json!({}));
    stack(
        &work,
        json!([{"name": "op", "git": repository.url(), "manifests": ".", "images": [{"name": image, "tag": "{version}"}]}]),
    );
    run(&work, "lock").succeeds();

    repository
        .write(
            "a.yaml",
            operator("example.com", &image).replace("\"x-kubernetes-preserve-unknown-fields\"", "\"nullable\""),
        )
        .write("b.yaml", role("reader", &["get", "delete"]));
    let second = repository.write("c.yaml", role("x`\n# @team <img>", &[])).release("v1.1.0");
    let new_digest = registry.push("operator:1.1.0", json!({REVISION: second}));
    run(&work, "lock update --summary summary.md").succeeds();
    let summary = work.read("summary.md");
    for expected in [
        &format!("| `op` | `1.0.0` `{first}` | `1.1.0` `{second}` |"),
        &format!("| `{image}` | `1.0.0` `{old_digest}` | `1.1.0` `{new_digest}` | matched |"),
        "Objects: 1 added, 3 changed, 1 removed.",
        "- CRDs accept less: `op: 1 risk`\n- More access: `op: 1 new permission`",
        "`in v1, the object no longer keeps all unknown fields`",
        "`in v1, the object now has nullable true; no longer has x-kubernetes-preserve-unknown-fields true`",
        "/default/reader`: `delete on secrets`",
        "- `` Role.rbac.authorization.k8s.io/default/x` # @team <img> ``\n",
        "**Removed**\n\n- `ConfigMap/default/old`",
    ] {
        assert!(summary.contains(expected), "{expected}\n{summary}");
    }
}

#[test]
fn an_older_lock_is_compared_even_if_the_stack_no_longer_allows_it() {
    let work = Workspace::new();
    let (app, added) = (upstream(&work, "app", &["1.0.0", "2.0.0"]), upstream(&work, "added", &["1.0.0"]));
    stack(&work, json!([bundle("app", &app, "^1", json!([]))]));
    run(&work, "lock").succeeds();
    work.write("old.lock", work.read("lockstep.lock"));
    stack(&work, json!([bundle("app", &app, "^2", json!([])), bundle("added", &added, "^1", json!([]))]));
    run(&work, "lock").succeeds();
    empty_the_cache(&work);
    run(&work, "diff --from-lock old.lock")
        .succeeds()
        .stdout_has("-  colour: \"1.0.0\"")
        .stdout_has("+  colour: \"2.0.0\"")
        .stdout_has("ConfigMap/default/added");
}

#[test]
fn an_update_takes_the_tenth_build_and_goes_back_when_it_is_withdrawn() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.3.2+site9"]);
    stack(&work, json!([bundle("app", &repository, "^1", json!([]))]));
    run(&work, "lock").succeeds();
    repository.write("all.yaml", note("app", "tenth")).release("v1.3.2+site10");
    run(&work, "lock update").succeeds();
    assert_eq!(pin(&work, "app")["version"], "1.3.2+site10");

    let withdraw = |tag: &str| work.command("git").dir(&repository.path).args(["tag", "-d", tag]).run().succeeds();
    withdraw("v1.3.2+site10");
    run(&work, "lock").succeeds().stdout_has("unchanged");
    run(&work, "lock update").succeeds().stderr_has("1.3.2+site10 has been withdrawn");
    assert_eq!(pin(&work, "app")["version"], "1.3.2+site9");
    withdraw("v1.3.2+site9");
    run(&work, "lock update").exits(2).stderr_has("1.3.2+site9 has been withdrawn");
}

#[test]
fn updates_that_overlap_keep_each_others_pins() {
    let work = Workspace::new();
    let repositories = ["a", "b"].map(|name| (name, upstream(&work, name, &["1.0.0"])));
    stack(&work, repositories.iter().map(|(name, repository)| bundle(name, repository, "^1", json!([]))).collect());
    run(&work, "lock").succeeds();
    for (name, repository) in &repositories {
        repository.write("all.yaml", note(name, "new")).release("v1.1.0");
    }
    let script = "touch \"$HOME/began\"; until [ -e \"$HOME/go\" ] || [ ! -d \"$HOME\" ]; do sleep 0.05; done; exec \"$REAL\" \"$@\"";
    let first = work.lockstep("lock update a").env("PATH", wrapped(&work, "git", script)).spawn();
    crate::support::eventually("the first has read the lock", || work.home().join("began").exists());
    let second = work.lockstep("lock update b").spawn();
    crate::support::eventually("the second waits", || second.stderr().contains("Waiting for another run"));
    work.write("../home/go", "");
    for update in [first, second] {
        update.wait().succeeds();
    }
    assert_eq!(["a", "b"].map(|name| pin(&work, name)["version"].clone()), ["1.1.0", "1.1.0"]);
}
