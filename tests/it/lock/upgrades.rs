//! `lock update` proposes only what will work, and `outdated` says how far that is.

use serde_json::{Value, json};

use super::{note, operator, pin, run, stack, upstream};
use crate::support::git::Repository;
use crate::support::registry::{REVISION, Registry};
use crate::support::web::{Message, Web};
use crate::support::{Cluster, Workspace, objects, unique};

fn bundle(name: &str, repository: &Repository<'_>, keys: Value) -> Value {
    objects::with(json!({"name": name, "git": repository.url(), "manifests": "all.yaml"}), keys)
}

/// A CRD that serves these versions, and stores the last.
fn serving(versions: &[&str]) -> String {
    let mut crd = objects::crd("example.com", "Widget");
    let first = crd["spec"]["versions"][0].clone();
    let version =
        |name: &&str| objects::with(first.clone(), json!({"name": name, "storage": versions.last() == Some(name)}));
    crd["spec"]["versions"] = versions.iter().map(version).collect();
    objects::stream(&[crd])
}

#[test]
fn an_update_stops_at_the_release_that_serves_both_versions_and_at_one_that_the_stack_still_fits() {
    let work = Workspace::new();
    let (repository, other) = (Repository::new(&work, "op"), upstream(&work, "other", &["1.0.0"]));
    let site = |version: &str| {
        work.write(
            "site.yaml",
            objects::stream(&[objects::object(&format!("example.com/{version}"), "Widget", "default", "mine")]),
        );
    };
    site("v1beta1");
    // What blocks already is no reason to stay.
    work.write("lost.yaml", objects::stream(&[objects::object("lost.example.com/v1", "Gadget", "default", "lost")]));
    repository.write("all.yaml", serving(&["v1beta1"])).release("v1.0.0");
    let files = json!({"name": "site", "manifests": ["site.yaml", "lost.yaml"]});
    stack(
        &work,
        json!([bundle("other", &other, json!({})), bundle("op", &repository, json!({"version": "^1"})), files]),
    );
    run(&work, "lock").succeeds();
    repository.write("all.yaml", serving(&["v1beta1", "v1"])).release("v1.1.0");
    repository.write("all.yaml", serving(&["v1"])).release("v1.2.0");
    repository.release("v2.0.0");

    let before = work.read("lockstep.lock");
    run(&work, "outdated")
        .succeeds()
        .stdout_has("op      1.0.0   1.1.0     2.0.0")
        .stdout_has("serves only v1, and in 1.0.0 only v1beta1");
    assert_eq!(work.read("lockstep.lock"), before);
    run(&work, "lock update --summary summary.md")
        .succeeds()
        .stdout_has("op 2.0.0 is out, and `version: ^1` excludes it");
    assert_eq!(pin(&work, "op")["version"], "1.1.0");
    let verdict = String::from_iter(work.read("summary.md").lines().take(10));
    for expected in [
        "This needs a person",
        "the storage version of widgets.example.com moves from v1beta1 to v1",
        "op 1.2.0",
        "op 2.0.0",
    ] {
        assert!(verdict.contains(expected), "{expected}\n{verdict}");
    }

    other.release("v1.1.0");
    run(&work, "lock update --summary summary.md")
        .succeeds()
        .stdout_has("held back op 1.2.0")
        .stdout_has("Widget.example.com/default/mine");
    assert!(work.read("summary.md").contains("This needs a person"));
    assert_eq!([&pin(&work, "op")["version"], &pin(&work, "other")["version"]], ["1.1.0", "1.1.0"]);
    site("v1");
    run(&work, "lock update").succeeds();
    assert_eq!(pin(&work, "op")["version"], "1.2.0");
}

#[test]
fn a_fault_of_one_version_holds_back_its_bundle_and_an_outage_fails_the_run() {
    let work = Workspace::new();
    let web = Web::answering(|request| request.target().contains("1.2.0").then(|| Message::response(403, "")));
    let [patched, broken, sound] = ["patched", "broken", "sound"].map(|name| upstream(&work, name, &["1.0.0"]));
    let patches = json!([{"target": {"name": "patched"}, "merge": {"data": {"more": "yes"}}}]);
    for version in ["1.0.0", "1.1.0"] {
        web.put(&format!("/{version}.yaml"), note("sound", version));
    }
    let released = json!({"manifests": web.url("/{version}.yaml")});
    stack(
        &work,
        json!([
            bundle("patched", &patched, json!({"patches": patches})),
            bundle("broken", &broken, json!({})),
            bundle("sound", &sound, released)
        ]),
    );
    run(&work, "lock").succeeds();
    patched.write("all.yaml", note("renamed", "red")).release("v1.1.0");
    broken.release("v1.1.0");
    broken.write("all.yaml", "kind: [").release("v1.2.0");
    sound.release("v1.1.0");
    run(&work, "lock update")
        .succeeds()
        .stdout_has("held back patched 1.1.0")
        .stdout_has("held back broken 1.2.0")
        .stdout_has("all.yaml:1");
    assert_eq!(
        ["patched", "broken", "sound"].map(|name| pin(&work, name)["version"].clone()),
        ["1.0.0", "1.1.0", "1.1.0"]
    );
    sound.release("v1.2.0");
    run(&work, "lock update").exits(2).stderr_has("403");
}

#[test]
fn a_bundle_moves_one_minor_release_at_a_time_and_install_refuses_to_skip_one() {
    let (work, cluster, name) = (Workspace::new(), Cluster::shared(), unique("minor"));
    let repository = Repository::new(&work, "op");
    for version in ["0.1.0", "0.2.0", "0.2.1", "0.4.0", "1.0.0"] {
        repository.write("all.yaml", note(&name, version)).release(&format!("v{version}"));
    }
    let allow =
        |range: &str| stack(&work, json!([bundle("op", &repository, json!({"version": range, "upgrade": "minor"}))]));
    let install = || work.lockstep(&format!("install --name {name}")).on(&cluster).run();
    allow("0.1.0");
    run(&work, "lock").succeeds();
    install().succeeds();
    let first = work.read("lockstep.lock");
    allow("1.0.0");
    run(&work, "lock").succeeds().stderr_has("[skipped-minor]");
    install().exits(3).stderr_has("would skip a minor release, from 0.1.0 to 1.0.0");

    work.write("lockstep.lock", first);
    allow("*");
    for expected in ["0.2.1", "0.4.0", "1.0.0"] {
        run(&work, "lock update").succeeds();
        assert_eq!(pin(&work, "op")["version"], expected);
        install().succeeds();
    }
}

#[test]
fn a_release_that_names_a_moving_tag_is_paired_as_if_the_image_were_listed() {
    let work = Workspace::new();
    let (registry, repository) = (Registry::new(&work), Repository::new(&work, "op"));
    let image = format!("{}/op", registry.host);
    let commit = |group: &str| repository.write("all.yaml", operator(group, &format!("{image}:main")));
    let first = commit("example.com").release("v1.0.0");
    registry.push("op:1.0.0", json!({REVISION: first}));
    registry.push("op:main", json!({REVISION: commit("later.example.com").commit()}));
    stack(&work, json!([bundle("op", &repository, json!({}))]));
    let line = format!("{{name: {image}, tag: \"{{version}}\"}}");
    run(&work, "lock").exits(3).stderr_has("[image-pairing]").stderr_has(&line);
    stack(
        &work,
        json!([bundle("op", &repository, json!({"images": [serde_yaml::from_str::<Value>(&line).unwrap()]}))]),
    );
    run(&work, "lock").succeeds().stdout_has("pairing matched");

    stack(&work, json!([bundle("op", &repository, json!({}))]));
    registry.push("op:main", json!({REVISION: first}));
    run(&work, "lock").succeeds().never_says("image-pairing");
    registry.push("op:main", json!({}));
    run(&work, "lock update --summary summary.md").succeeds();
    assert!(work.read("summary.md").contains(&format!("op 1.0.0 names {image}:main, a tag that moves")));
}

#[test]
fn the_reason_for_holding_back_quotes_no_secret() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "op");
    let release = |users: Value| {
        let mut crd = objects::crd("example.com", "Widget");
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({"users": users});
        repository.write("all.yaml", objects::stream(&[crd]))
    };
    let secret = objects::with(
        objects::object("v1", "Secret", "default", "login"),
        json!({"stringData": {"word": "hunter2hunter2"}}),
    );
    let widget = objects::with(
        objects::object("example.com/v1", "Widget", "default", "mine"),
        json!({"users": {"hunter2hunter2": "me"}}),
    );
    work.write("site.yaml", objects::stream(&[secret, widget]));
    release(json!({"type": "object", "additionalProperties": {"type": "string"}})).release("v1.0.0");
    stack(&work, json!([bundle("op", &repository, json!({})), {"name": "site", "manifests": "site.yaml"}]));
    run(&work, "lock").succeeds();
    release(json!({"type": "object", "additionalProperties": {"type": "integer"}})).release("v1.1.0");
    for command in ["lock update --summary summary.md", "lock update -o json", "outdated"] {
        run(&work, command).succeeds().stdout_has("(hidden)").never_says("hunter2");
    }
    assert!(!work.read("summary.md").contains("hunter2"));
}
