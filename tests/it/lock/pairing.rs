//! An image and a commit are locked as one pair.

use serde_json::{Value, json};

use super::{empty_the_cache, operator, pin, rendered, run, stack, stack_with};
use crate::support::git::Repository;
use crate::support::registry::{REVISION, Registry, SOURCE};
use crate::support::web::Web;
use crate::support::{Workspace, objects};

/// Returns the repository, the image's name and the first commit.
fn project<'a>(work: &'a Workspace, registry: &Registry) -> (Repository<'a>, String, String) {
    let (repository, image) = (Repository::new(work, "operator"), format!("{}/operator", registry.host));
    let first = repository.write("all.yaml", operator("old.example.com", &format!("{image}:latest"))).commit();
    (repository, image, first)
}

fn follow(work: &Workspace, repository: &Repository<'_>, (key, value): (&str, &str), image: &str, tag: &str) {
    stack(
        work,
        json!([{"name": "op", "git": repository.url(), key: value, "manifests": "all.yaml", "images": [{"name": image, "tag": tag}]}]),
    );
}

fn image_of(work: &Workspace) -> Value {
    rendered(work, "Deployment", "operator")["spec"]["template"]["spec"]["containers"][0]["image"].clone()
}

#[test]
fn a_branch_whose_crds_have_left_the_image_behind_is_blocked_and_from_image_mends_it() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (repository, image, first) = project(&work, &registry);
    let digest = registry.push("operator:main", json!({REVISION: first}));
    repository.write("all.yaml", operator("new.example.com", &image)).commit();

    follow(&work, &repository, ("ref", "main"), &image, "main");
    run(&work, "lock")
        .exits(3)
        .stderr_has("[image-pairing]")
        .stderr_has("only at the image's commit: CustomResourceDefinition.apiextensions.k8s.io/widgets.old.example.com")
        .stderr_has("only at the pinned commit: CustomResourceDefinition.apiextensions.k8s.io/widgets.new.example.com");
    assert!(!work.path("lockstep.lock").exists());

    follow(&work, &repository, ("commit", "from-image"), &image, "main");
    run(&work, "lock").succeeds();
    assert_eq!(pin(&work, "op")["commit"], first);
    assert_eq!(pin(&work, "op")["images"][0]["pairing"], "matched");
    assert_eq!(image_of(&work), format!("{image}:main@{digest}"));
}

#[test]
fn an_update_of_a_branch_waits_for_an_image_that_fits() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (repository, image, first) = project(&work, &registry);
    registry.push("operator:main", json!({REVISION: first}));
    follow(&work, &repository, ("ref", "main"), &image, "main");
    run(&work, "lock").succeeds();

    repository.write("README.md", "words").commit();
    run(&work, "lock update").succeeds();
    assert_eq!(pin(&work, "op")["images"][0]["pairing"], "compatible");
    assert_eq!(pin(&work, "op")["images"][0]["revision"], first);

    let before = work.read("lockstep.lock");
    let third = repository.write("all.yaml", operator("new.example.com", &image)).commit();
    run(&work, "lock update").succeeds().stdout_has("held back op main at").stdout_has("widgets.new.example.com");
    assert_eq!(work.read("lockstep.lock"), before);

    let digest = registry.push("operator:main", json!({REVISION: third}));
    run(&work, "lock update").succeeds().never_says("moved-tag");
    assert_eq!(
        (&pin(&work, "op")["commit"], &pin(&work, "op")["images"][0]["digest"]),
        (&json!(third), &json!(digest))
    );
}

#[test]
fn nothing_moves_until_the_lock_moves() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (repository, image, first) = project(&work, &registry);
    registry.push("operator:main", json!({REVISION: first}));
    follow(&work, &repository, ("ref", "main"), &image, "main");
    run(&work, "lock").succeeds();
    let (lock, before) = (work.read("lockstep.lock"), run(&work, "render").succeeds().stdout);

    let second = repository.write("all.yaml", operator("new.example.com", &image)).commit();
    registry.push("operator:main", json!({REVISION: second}));
    assert_eq!(run(&work, "render").succeeds().stdout, before);
    empty_the_cache(&work);
    assert_eq!(run(&work, "render").succeeds().stdout, before);
    run(&work, "lock --check").succeeds();
    run(&work, "lock").succeeds();
    assert_eq!(work.read("lockstep.lock"), lock);
}

#[test]
fn the_image_comes_from_the_version_whatever_the_manifests_name() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (repository, image, _) = project(&work, &registry);
    registry.push("operator:latest", json!({}));
    let first = registry.push("operator:v1.0.0", json!({REVISION: repository.release("v1.0.0")}));
    follow(&work, &repository, ("version", "^1"), &image, "v{version}");
    run(&work, "lock").succeeds().stdout_has("pairing matched");
    assert_eq!(image_of(&work), format!("{image}:v1.0.0@{first}"));

    repository.write("all.yaml", operator("old.example.com", &format!("{image}:v1.0.0"))).release("v1.1.0");
    run(&work, "lock update")
        .succeeds()
        .stdout_has("held back op 1.1.0")
        .stdout_has(&format!("has no image {image}:v1.1.0"));
    let second = registry.push("operator:v1.1.0", json!({}));
    run(&work, "lock update").succeeds().stdout_has("pairing unknown");
    assert_eq!(image_of(&work), format!("{image}:v1.1.0@{second}"));
}

#[test]
fn each_kind_of_evidence_counts_unless_it_is_about_another_repository() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (repository, image, first) = project(&work, &registry);
    let head = repository.write("all.yaml", operator("new.example.com", &image)).commit();
    let in_tag = format!("v1-{}", &head[..8]);
    let provenance = json!({"invocation": {"configSource": {"uri": repository.url(), "digest": {"sha1": head}}}});
    registry.push(&format!("operator:{in_tag}"), json!({}));
    registry.push_attested("operator:attested", json!({}), Some(provenance));
    registry.push("operator:inherited", json!({REVISION: first, SOURCE: "https://example.com/library/base"}));
    registry.push("operator:stranger", json!({REVISION: "ab".repeat(20)}));
    for (tag, pairing) in
        [(&*in_tag, "matched"), ("attested", "matched"), ("inherited", "unknown"), ("stranger", "unknown")]
    {
        follow(&work, &repository, ("ref", "main"), &image, tag);
        run(&work, "lock").succeeds();
        assert_eq!(pin(&work, "op")["images"][0]["pairing"], pairing, "{tag}");
    }
    let path = super::wrapped(&work, "git", "echo \"$@\" >>\"$HOME/calls\"; exec \"$REAL\" \"$@\"");
    std::fs::remove_file(work.path("lockstep.lock")).unwrap();
    work.lockstep("lock").env("PATH", path).run().succeeds();
    let calls = work.read("../home/calls");
    assert!(calls.contains(&"ab".repeat(20)) && !calls.contains("refs/heads/*"), "{calls}");

    registry.push("operator:short", json!({REVISION: &first[..10]}));
    follow(&work, &repository, ("ref", "main"), &image, "short");
    run(&work, "lock").exits(3).stderr_has("widgets.old.example.com");
    follow(&work, &repository, ("commit", "from-image"), &image, "stranger");
    run(&work, "lock").exits(2).stderr_has("does not say which commit");
}

#[test]
fn a_digest_that_upstream_wrote_is_paired_once_its_registry_is_asked() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (repository, image, first) = project(&work, &registry);
    let digest = registry.push("operator:v1.0.0", json!({REVISION: first}));
    repository.write("all.yaml", operator("old.example.com", &format!("{image}:v1.0.0@{digest}"))).release("v1.0.0");
    follow(&work, &repository, ("version", "^1"), &image, "v{version}");
    run(&work, "lock --skip-images").succeeds().stdout_has("pairing unchecked");
    assert_eq!(pin(&work, "op")["images"][0]["digest"], digest);
    run(&work, "lock").succeeds().stdout_has("pairing compatible");
}

#[test]
fn a_commit_in_the_cache_is_not_taken_for_one_of_another_repository() {
    let work = Workspace::new();
    let (registry, base) = (Registry::new(&work), Repository::new(&work, "base"));
    let foreign = base.write("all.yaml", super::note("base", "red")).commit();
    stack(&work, json!([{"name": "base", "git": base.url(), "ref": "main", "manifests": "all.yaml"}]));
    run(&work, "lock").succeeds();

    let (repository, image, _) = project(&work, &registry);
    registry.push("operator:main", json!({REVISION: foreign}));
    follow(&work, &repository, ("commit", "from-image"), &image, "main");
    run(&work, "lock").exits(2).stderr_has("which is not of that repository");
    follow(&work, &repository, ("commit", &foreign), &image, "main");
    run(&work, "lock").exits(2).stderr_has("has no commit");
    follow(&work, &repository, ("ref", "main"), &image, "main");
    run(&work, "lock").succeeds();
    assert_eq!(pin(&work, "op")["images"][0]["pairing"], "unknown");
}

#[test]
fn a_tag_for_an_image_that_nothing_names_blocks() {
    let work = Workspace::new();
    work.write("all.yaml", operator("example.com", "controller:latest"));
    let lock = |allow: Value, image: Value| {
        stack_with(&work, json!({"allow": allow}), json!([{"name": "op", "manifests": "all.yaml", "images": [image]}]));
        run(&work, "lock --skip-images")
    };
    let name = "registry.example/operator";
    lock(json!([]), json!({"name": name, "tag": "v1"})).exits(3).stderr_has("[image-unused]");
    lock(json!([]), json!({"name": name})).succeeds().stderr_has("[image-unused]");
    lock(json!([{"check": "image-unused"}]), json!({"name": name, "tag": "v1"})).succeeds();
    lock(json!([]), json!({"name": name, "tag": "v1", "replaces": "controller"})).succeeds().never_says("image-unused");
}

#[test]
fn a_release_file_is_paired_by_the_crds_in_its_repository() {
    let work = Workspace::new();
    let (registry, web) = (Registry::new(&work), Web::new());
    let (repository, image, first) = project(&work, &registry);
    let others = objects::stream(&[objects::crd("other.example.com", "Fixture")]);
    for (version, group) in [("1.0.0", "old.example.com"), ("1.1.0", "new.example.com")] {
        let manifests = operator(group, &image);
        repository.write("all.yaml", &manifests).write("copy.yaml", &manifests).write("tests/crd.yaml", &others);
        repository.release(&format!("v{version}"));
        web.put(&format!("/{version}/all.yaml"), manifests);
        registry.push(&format!("operator:v{version}"), json!({REVISION: first}));
    }
    let (url, images) = (web.url("/{version}/all.yaml"), json!([{"name": image, "tag": "v{version}"}]));
    stack(&work, json!([{"name": "op", "git": repository.url(), "manifests": url, "images": images}]));
    run(&work, "lock").succeeds().stdout_has("held back op 1.1.0").stdout_has("widgets.new.example.com");
    assert_eq!(pin(&work, "op")["images"][0]["pairing"], "compatible");
}
