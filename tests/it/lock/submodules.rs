//! What a commit has and its archive lacks: submodules, files in Git LFS, and links.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{colours, note, run, stack};
use crate::support::git::Repository;
use crate::support::{Run, Workspace, objects};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 12345\n";
const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";

fn lock(work: &Workspace, repository: &Repository<'_>, keys: Value) -> Run {
    stack(work, json!([objects::with(json!({"name": "app", "git": repository.url()}), keys)]));
    run(work, "lock")
}

#[test]
fn the_submodules_that_a_bundle_reads_are_fetched_at_their_recorded_commit() {
    let work = Workspace::new();
    let [app, shared, inner, private] = ["app", "shared", "inner", "private"].map(|name| Repository::new(&work, name));
    let add =
        |to: &Repository<'_>, words: &str| to.git(&format!("-c protocol.file.allow=always submodule add {words}"));
    inner.write("a.yaml", note("inner", "red")).commit();
    private.write("a.yaml", note("private", "red")).commit();
    add(&shared, "../inner all/inner");
    shared
        .write("all/a.yaml", note("shared", "red"))
        .write("kustomization.yaml", "resources: [all/inner/a.yaml]")
        .commit();
    add(&app, &format!("{} vendor/shared", shared.url()));
    add(&app, "../private vendor/private");
    app.write("overlay/kustomization.yaml", "resources: [../vendor/shared]")
        .write("linked/own.yaml", note("own", "red"));
    symlink("../vendor/shared/all/a.yaml", app.path.join("linked/a.yaml")).unwrap();
    app.release("v1.0.0");
    shared.write("all/a.yaml", note("shared", "tan")).commit();
    std::fs::remove_dir_all(&private.path).unwrap();
    for (keys, expected) in [
        (json!({"manifests": "vendor/shared/all"}), json!({"inner": "red", "shared": "red"})),
        (json!({"kustomize": "overlay"}), json!({"inner": "red"})),
        (json!({"manifests": "linked"}), json!({"own": "red", "shared": "red"})),
    ] {
        lock(&work, &app, keys).succeeds();
        assert_eq!(colours(&work, "--offline"), expected);
    }
    // An older lockstep cached trees with no word of what they lack.
    std::fs::remove_dir_all(work.cache().join("sources/gaps")).unwrap();
    assert_eq!(colours(&work, "")["shared"], "red");
    lock(&work, &app, json!({"manifests": "vendor"})).exits(2).stderr_has("the submodule vendor/private");
}

#[test]
fn a_pointer_or_a_broken_link_is_refused_if_the_bundle_reads_it() {
    let work = Workspace::new();
    let app = Repository::new(&work, "app");
    for folder in ["pointed", "linked", "sound", "reads/templates", "shows/templates"] {
        app.write(&format!("{folder}/a.yaml"), note("app", "red"));
    }
    app.write("pointed/b.yaml", POINTER).write("sound/logo.png", POINTER).write("made/big.json", POINTER);
    app.write("made/kustomization.yaml", "configMapGenerator: [{name: a, files: [key=big.json]}]");
    app.write("reads/Chart.yaml", CHART).write("reads/files/big.json", POINTER);
    app.write("reads/templates/b.yaml", "# {{ .Files.Get \"files/big.json\" | sha256sum }}");
    app.write("shows/Chart.yaml", CHART).write("shows/logo.png", POINTER);
    for link in ["linked/b.yaml", "sound/notes.txt"] {
        symlink("../gone", app.path.join(link)).unwrap();
    }
    app.release("v1.0.0");
    for (keys, file) in [
        (json!({"manifests": "pointed"}), "pointed/b.yaml"),
        (json!({"kustomize": "made"}), "made/big.json"),
        (json!({"helm": {"chart": "reads"}}), "files/big.json"),
    ] {
        lock(&work, &app, keys).exits(2).stderr_has("is a Git LFS pointer").stderr_has(file);
    }
    lock(&work, &app, json!({"manifests": "linked"})).exits(2).stderr_has("is a link to ../gone");
    for keys in
        [json!({"manifests": "sound"}), json!({"manifests": "linked/a*.yaml"}), json!({"helm": {"chart": "shows"}})]
    {
        lock(&work, &app, keys).succeeds();
    }
}
