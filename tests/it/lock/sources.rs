//! Git, URLs, kustomize and the cache.

use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{empty_the_cache, note, pin, rendered, run, stack, upstream, wrapped};
use crate::support::git::Repository;
use crate::support::registry::digest;
use crate::support::web::{Message, Web};
use crate::support::{Running, Workspace, eventually, objects};

#[test]
fn tags_branches_and_commits_lead_to_the_same_kind_of_pin() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "app");
    let first = repository
        .write("deploy/a.yaml", note("app", "one"))
        .write("deploy/notes.txt", "no YAML: [")
        .release("app-1.0.0");
    let second = repository.write("deploy/a.yaml", note("app", "two")).release("v3.0.0");
    for (keys, commit, version) in [
        (json!({"version": "*", "tag": "app-{version}"}), &first, json!("1.0.0")),
        (json!({}), &second, json!("3.0.0")),
        (json!({"ref": "main", "manifests": ["deploy/*.yaml"]}), &second, Value::Null),
        (json!({"ref": "v3.0.0"}), &second, json!("3.0.0")),
        (json!({"ref": &first[..9]}), &first, Value::Null),
        (json!({"commit": second, "git": "../home/upstream/app"}), &second, Value::Null),
    ] {
        stack(
            &work,
            json!([objects::with(json!({"name": "app", "git": repository.url(), "manifests": "deploy"}), keys)]),
        );
        run(&work, "lock").succeeds();
        assert_eq!((&pin(&work, "app")["commit"], &pin(&work, "app")["version"]), (&json!(commit), &version));
        assert_eq!(rendered(&work, "ConfigMap", "app")["data"]["colour"], if *commit == first { "one" } else { "two" });
    }
}

#[test]
fn what_a_repository_lacks_is_named_with_what_it_has() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0", "1.1.0"]);
    for (keys, said) in [
        (json!({"version": "^2"}), "it has 1.1.0, 1.0.0"),
        (json!({"tag": "app-{version}"}), "none of its tags spells a version"),
        (json!({"ref": "mian"}), "did you mean `main`?"),
        (json!({"commit": "ab".repeat(20)}), "has no commit abab"),
        (json!({"manifests": "deploy"}), ":deploy does not exist"),
        (json!({"git": work.path("nowhere")}), "cannot read the repository"),
    ] {
        stack(
            &work,
            json!([objects::with(json!({"name": "app", "git": repository.url(), "manifests": "all.yaml"}), keys)]),
        );
        run(&work, "lock").exits(2).stderr_has(said).stderr_has("lockstep.yaml:").stderr_has("hint:");
    }
}

#[test]
fn a_release_file_is_pinned_by_its_content_and_retried() {
    let work = Workspace::new();
    let (repository, calls) = (upstream(&work, "app", &["1.0.0", "1.1.0"]), AtomicUsize::new(0));
    let web = Web::answering(move |_| (calls.fetch_add(1, Ordering::SeqCst) == 0).then(|| Message::response(503, "")));
    web.put("/1.0.0/all.yaml", note("app", "released"));
    stack(&work, json!([{"name": "app", "git": repository.url(), "manifests": web.url("/{version}/all.yaml")}]));
    run(&work, "lock").succeeds().stdout_has("held back app 1.1.0").stdout_has("there is no file at");

    web.put("/1.0.0/all.yaml", note("app", "replaced"));
    run(&work, "lock update").succeeds().stdout_has("to follow it, run: lockstep lock update app");
    run(&work, "render --offline").succeeds().stdout_has("released");
    empty_the_cache(&work);
    run(&work, "render").exits(3).stderr_has("[source-changed]");
    run(&work, "lock update app").succeeds().stderr_has("[moved-tag]");
    run(&work, "render").succeeds().stdout_has("replaced");
}

#[test]
fn credentials_in_a_url_reach_no_lockfile_and_no_message() {
    let work = Workspace::new();
    let web = Web::answering(|request| {
        (request.header("authorization") != "Basic bWU6aHVudGVyMg==").then(|| Message::response(403, ""))
    });
    web.put("/all.yaml", note("app", "private"));
    // Git's dumb protocol is plain files, and has no shallow fetch.
    let repository = upstream(&work, "repo", &["1.0.0"]);
    repository.git("update-server-info");
    for file in
        glob::glob(&format!("{}/.git/**/*", repository.path.display())).unwrap().flatten().filter(|file| file.is_file())
    {
        web.put(
            &format!("/repo/{}", file.strip_prefix(repository.path.join(".git")).unwrap().display()),
            std::fs::read(&file).unwrap(),
        );
    }
    work.write("../home/.gitconfig", "[http]\nextraHeader = Authorization: Basic bWU6aHVudGVyMg==\n");
    let at = |path: &str| format!("http://me:hunter2@{}{path}", web.address);
    stack(
        &work,
        json!([{"name": "file", "manifests": at("/all.yaml?token=hunter2")}, {"name": "repo", "git": at("/repo"), "manifests": "all.yaml"}]),
    );
    run(&work, "lock -v --summary summary.md").succeeds().never_says("hunter2");
    assert!(!(work.read("lockstep.lock") + &work.read("summary.md")).contains("hunter2"));
    empty_the_cache(&work);
    run(&work, "render -v").succeeds().stdout_has("private").never_says("hunter2");

    let refusing = Web::answering(|_| Some(Message::response(403, "")));
    let at = |path: &str| format!("http://me:hunter2@{}{path}", refusing.address);
    for keys in [
        json!({"manifests": at("/a.yaml")}),
        json!({"git": at("/a"), "manifests": "."}),
        json!({"helm": {"repo": at(""), "chart": "a"}}),
    ] {
        stack(&work, json!([objects::with(json!({"name": "app"}), keys)]));
        run(&work, "lock -v").exits(2).stderr_has("403").stderr_has("credentials").never_says("hunter2");
    }
}

#[test]
fn a_host_that_does_not_answer_ends_at_the_timeout() {
    let work = Workspace::new();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    stack(&work, json!([{"name": "app", "manifests": format!("http://{}/a.yaml", silent.local_addr().unwrap())}]));
    run(&work, "lock --timeout 1s").exits(1).stderr_has("raise --timeout");
}

#[test]
fn a_fetched_source_cannot_read_outside_itself() {
    let work = Workspace::new();
    let secret = work.write("private/all.yaml", note("private", "hunter2"));
    let folder = work.write("private/kustomization.yaml", "resources: [all.yaml]").parent().unwrap().to_owned();
    let climb = format!("{}{}", "../".repeat(20), folder.display());
    let repository = upstream(&work, "app", &["1.0.0"]);
    symlink(&secret, repository.path.join("absolute.yaml")).unwrap();
    symlink(format!("{climb}/all.yaml"), repository.path.join("relative.yaml")).unwrap();
    symlink("all.yaml", repository.path.join("inside.yaml")).unwrap();
    repository.write("climbs/kustomization.yaml", format!("resources: [{climb}]"));
    repository.write("clones/kustomization.yaml", format!("Bases: ['file://{}']", folder.display())).release("v1.1.0");
    let lock = |keys: Value| {
        stack(&work, json!([objects::with(json!({"name": "app", "git": repository.url()}), keys)]));
        run(&work, "lock")
    };
    lock(json!({"manifests": "absolute.yaml"})).exits(2).stderr_has("is not in that repository");
    lock(json!({"manifests": "relative.yaml"})).exits(2).stderr_has("is not in that repository");
    for keys in [
        json!({"manifests": "../all.yaml"}),
        json!({"manifests": secret}),
        json!({"kustomize": "climbs"}),
        json!({"kustomize": "clones"}),
    ] {
        lock(keys).exits(2).stderr_has("outside its repository");
    }
    lock(json!({"manifests": "inside.yaml"})).succeeds();
}

#[test]
fn no_value_becomes_an_option_of_a_program() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    for keys in [
        json!({"git": "--version", "manifests": "."}),
        json!({"ref": "--all", "manifests": "."}),
        json!({"helm": {"chart": ".", "releaseName": "--help"}}),
        json!({"helm": {"chart": "."}, "namespace": "--help"}),
    ] {
        stack(&work, json!([objects::with(json!({"name": "app", "git": repository.url()}), keys)]));
        run(&work, "lock").exits(2).stderr_has("is no valid");
    }
    work.write(
        "--help/kustomization.yaml",
        "configMapGenerator: [{name: built, options: {disableNameSuffixHash: true}}]",
    );
    work.write("--debug/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    work.write("--debug/templates/a.yaml", note("templated", "red"));
    run(&work, "render --filename=--help --filename=--debug")
        .succeeds()
        .stdout_has("name: built")
        .stdout_has("name: templated");
}

#[test]
fn the_cache_serves_offline_and_survives_a_kill_and_concurrent_runs() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    stack(&work, json!([{"name": "app", "git": repository.url(), "manifests": "all.yaml"}]));
    run(&work, "lock").succeeds();
    let expected = run(&work, "render").succeeds().stdout;
    empty_the_cache(&work);
    run(&work, "render --offline").exits(2).stderr_has("--offline forbids fetching");

    let path =
        wrapped(&work, "git", "\"$REAL\" \"$@\"; case \"$*\" in *archive*) touch \"$HOME/stalled\"; sleep 60; esac");
    let killed = work.lockstep("render").env("PATH", path).own_group().spawn();
    eventually("the fetch is nearly done", || work.home().join("stalled").exists());
    killed.signal_group(Signal::KILL);
    let runs: Vec<Running> = (0..4).map(|_| work.lockstep("render").spawn()).collect();
    for running in runs {
        assert_eq!(running.wait().succeeds().stdout, expected);
    }
    std::fs::remove_dir_all(&repository.path).unwrap();
    assert_eq!(run(&work, "render --offline").succeeds().stdout, expected);
}

#[test]
fn without_the_locked_renderer_another_is_blocked_only_if_it_renders_differently() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &[]);
    repository
        .write("all.yaml", note("app", "blue"))
        .write("kustomization.yaml", "resources: [all.yaml]")
        .release("v1.0.0");
    stack(&work, json!([{"name": "app", "git": repository.url(), "kustomize": "."}]));
    run(&work, "lock").succeeds();
    let locked: String = pin(&work, "app")["renderer"]["version"].as_str().unwrap().into();
    let with = |filter: &str, words: &str| {
        let script = format!("if [ \"$1\" = version ]; then echo v9.9.9; else \"$REAL\" \"$@\" | {filter}; fi");
        work.lockstep(words).arg("--offline").env("PATH", wrapped(&work, "kustomize", &script)).run()
    };
    with("cat", "lock").succeeds().stdout_has("unchanged");
    with("sed s/blue/green/", "render")
        .exits(3)
        .stderr_has(&format!("locked with kustomize {locked}, and is now rendered with kustomize v9.9.9"));
    with("sed s/blue/green/", "lock").succeeds().stderr_has("[renderer-drift]");
    with("sed s/blue/green/", "render").succeeds().stdout_has("green");
}

#[test]
fn a_urls_query_is_pinned_without_its_credentials() {
    let work = Workspace::new();
    let web = Web::answering(|request| {
        Some(Message::response(200, note("app", if request.target().contains("=one") { "one" } else { "two" })))
    });
    let ask = |query: &str| stack(&work, json!([{"name": "app", "manifests": web.url(&format!("/a.yaml?{query}"))}]));
    ask("release=one&token=a");
    run(&work, "lock").succeeds();
    ask("token=b&release=one");
    run(&work, "lock --check").succeeds();
    ask("release=two&token=b");
    run(&work, "lock --check").exits(4);
    run(&work, "lock").succeeds().never_says("moved-tag");
    assert_eq!(rendered(&work, "ConfigMap", "app")["data"]["colour"], "two");

    work.write("lockstep.lock", work.read("lockstep.lock").replace("format: 2", "format: 1").replace("query:", "#"));
    ask("release=one");
    run(&work, "check").succeeds().stderr_has("the lock does not pin the query");
    run(&work, "lock").succeeds();
    assert_eq!(rendered(&work, "ConfigMap", "app")["data"]["colour"], "one");
}

#[test]
fn each_dash_f_is_one_bundle_whatever_its_form_and_place() {
    let (work, web) = (Workspace::new(), Web::new());
    work.write("site/deep/a.yml", note("a", "red"));
    work.write("site/.hidden/b.yaml", "no manifest");
    work.write("shop/manifests.yaml", note("c", "red"));
    let url = web.put("/remote.yaml", note("d", "red"));
    let render = |words: String| work.lockstep(&words).stdin(note("e", "red")).run().succeeds().stdout;
    let forward = render(format!("render -f site -f shop/manifests.yaml -f {url} -f -"));
    assert_eq!(
        forward.lines().filter_map(|line| line.strip_prefix("# bundle: ")).collect::<Vec<_>>(),
        ["site", "shop", "remote", "stdin"]
    );
    assert_eq!(render(format!("render -f - -f {url} -f ./shop/manifests.yaml -f site/")), forward);
    run(&work, "render -f site -f -").exits(2).stderr_has("stdin holds no object");
    run(&work, "render -f nowhere").exits(2).stderr_has("cannot read nowhere");
}

#[test]
fn a_pre_release_meets_a_requirement_as_its_release_would() {
    let work = Workspace::new();
    let (base, app) = (upstream(&work, "base", &["1.20.0-rc.1"]), upstream(&work, "app", &["1.0.0"]));
    let requiring = |range: &str| {
        let requires = json!([{"bundle": "base", "version": range}]);
        stack(
            &work,
            json!([
                {"name": "base", "git": base.url(), "version": "1.20.0-rc.1", "manifests": "all.yaml"},
                {"name": "app", "git": app.url(), "manifests": "all.yaml", "requires": requires},
            ]),
        );
    };
    requiring(">=1.14");
    run(&work, "lock").succeeds();
    run(&work, "check").succeeds();
    requiring("<1.20");
    run(&work, "check").exits(3).stderr_has("but the stack has 1.20.0-rc.1");
}

#[test]
fn a_repository_that_is_gone_is_reported_once_for_all_its_paths() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &[]);
    repository.write("a.yaml", note("a", "red")).write("b.yaml", note("b", "red")).release("v1.0.0");
    stack(&work, json!([{"name": "app", "git": repository.url(), "manifests": ["a.yaml", "b.yaml"]}]));
    run(&work, "lock").succeeds();
    empty_the_cache(&work);
    std::fs::remove_dir_all(&repository.path).unwrap();
    assert_eq!(run(&work, "render").exits(2).stderr.matches("cannot read the repository").count(), 1);
}

#[test]
fn git_fetches_with_the_settings_of_the_repository_that_it_runs_in() {
    let work = Workspace::new();
    let (repository, private) =
        (upstream(&work, "app", &["1.0.0"]), format!("file://{}/private", work.home().display()));
    work.command("git").args(["init", "--quiet"]).run().succeeds();
    work.command("git").args(["config", &format!("url.{}.insteadOf", repository.url()), &private]).run().succeeds();
    stack(&work, json!([{"name": "app", "git": private, "manifests": "all.yaml"}]));
    run(&work, "lock").succeeds();
}

#[test]
fn a_full_disk_is_called_that_and_holds_no_version_back() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    stack(&work, json!([{"name": "app", "git": repository.url(), "manifests": "all.yaml"}]));
    run(&work, "lock").succeeds();
    let noise = Vec::from_iter((0..20_000_u32).map(|number| digest(&number.to_be_bytes())));
    repository.write("noise", noise.concat()).release("v1.1.0");
    let limited = work.command("sh").args(["-c", "trap '' XFSZ; ulimit -f 200; exec \"$0\" lock update"]);
    limited.arg(crate::support::programs::LOCKSTEP).run().exits(1).stderr_has("free some space").never_says("network");
}
