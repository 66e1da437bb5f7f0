//! The dependencies of a chart in git or in a folder.

use serde_json::{Value, json};

use super::{colours, empty_the_cache, note, pin, publish_chart, run, stack};
use crate::support::git::Repository;
use crate::support::registry::{Registry, digest};
use crate::support::web::Web;
use crate::support::{Workspace, objects, programs};

fn metadata(name: &str, dependencies: Value) -> String {
    serde_yaml::to_string(&json!({"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies}))
        .unwrap()
}

#[test]
fn dependencies_are_those_of_helm_dependency_build_and_then_work_offline() {
    let (work, web) = (Workspace::new(), Web::new());
    let (registry, repo) = (Registry::new(&work), web.url("/charts"));
    let helm = |words: String| work.command(programs::path("helm")).args(words.split(' ')).run().succeeds();
    let first = publish_chart(&work, &web, "db", "1.0.0", "red");
    let queue = publish_chart(&work, &web, "queue", "2.0.0", "red");
    helm(format!("push --plain-http {} oci://{}/charts", queue.display(), registry.host));
    helm(format!("repo add ours {repo}"));
    let repository = Repository::new(&work, "app");
    let dependencies = json!([
        {"name": "db", "version": "1.x.x", "repository": repo, "alias": "main"},
        {"name": "db", "version": "1.x.x", "repository": "@ours", "alias": "spare", "condition": "spare.enabled"},
        {"name": "sibling", "version": "^1", "repository": "file://../sibling"},
    ]);
    let from_registry =
        json!([{"name": "queue", "version": "^2", "repository": format!("oci://{}/charts", registry.host)}]);
    repository
        .write("app/Chart.yaml", metadata("app", dependencies))
        .write("app/values.yaml", "spare: {enabled: false}");
    repository.write(
        "app/Chart.lock",
        json!({"dependencies": [{"name": "db", "repository": repo, "version": "1.0.0"}]}).to_string(),
    );
    repository
        .write("sibling/Chart.yaml", metadata("sibling", from_registry))
        .write("sibling/.helmignore", "draft.yaml");
    repository
        .write("sibling/templates/a.yaml", note("sibling", "red"))
        .write("sibling/templates/draft.yaml", note("draft", "red"));
    repository.release("v1.0.0");
    publish_chart(&work, &web, "db", "1.1.0", "red");
    stack(&work, json!([{"name": "app", "git": repository.url(), "helm": {"chart": "app"}}]));
    run(&work, "lock").succeeds().stdout_has(&format!("{repo}/db 1.0.0"));

    let sha256 = &digest(&std::fs::read(first).unwrap())["sha256:".len()..];
    assert_eq!(
        pin(&work, "app")["dependencies"][0],
        json!({"chart": format!("{repo}/db"), "version": "1.0.0", "sha256": sha256})
    );
    let expected = json!({"main": "1.0.0 red", "queue": "2.0.0 red", "sibling": "red"});
    empty_the_cache(&work);
    assert_eq!(colours(&work, ""), expected);
    let helm = json!({"chart": "app", "values": {"spare": {"enabled": true}}});
    stack(&work, json!([{"name": "app", "git": repository.url(), "helm": helm}]));
    run(&work, "lock --offline").succeeds();
    assert_eq!(colours(&work, "--offline"), objects::with(expected, json!({"spare": "1.0.0 red"})));
    assert_eq!(work.tmp().read_dir().unwrap().count(), 0);
}

#[test]
fn a_local_charts_dependency_moves_only_with_the_lock() {
    let (work, web) = (Workspace::new(), Web::new());
    let depend = |version: &str| {
        work.write("app/Chart.yaml", "{apiVersion: v1, name: app, version: 1.0.0}");
        let dependencies =
            json!({"dependencies": [{"name": "db", "version": version, "repository": web.url("/charts")}]});
        work.write("app/requirements.yaml", dependencies.to_string());
    };
    depend("^1");
    publish_chart(&work, &web, "db", "1.0.0", "red");
    stack(&work, json!([{"name": "app", "helm": {"chart": "app"}}]));
    run(&work, "lock").succeeds();
    publish_chart(&work, &web, "db", "1.1.0", "red");
    run(&work, "lock").succeeds().stdout_has("unchanged");
    assert_eq!(colours(&work, "")["db"], "1.0.0 red");
    assert_eq!(colours(&work, "-f app")["db"], "1.1.0 red");
    assert!(!work.path("app/charts").exists());

    depend("^1.1");
    run(&work, "lock --check").exits(4).stderr_has("/charts/db ^1.1 for bundle app");
    run(&work, "lock").succeeds();
    publish_chart(&work, &web, "db", "1.1.0", "tan");
    run(&work, "lock update").succeeds().stdout_has("/charts/db 1.1.0 of bundle app has moved");
    empty_the_cache(&work);
    run(&work, "render").exits(3).stderr_has("[source-changed]");
    run(&work, "lock update app").succeeds();
    assert_eq!(colours(&work, "")["db"], "1.1.0 tan");
}

#[test]
fn a_dependency_that_is_missing_is_reported_with_its_bundle_its_line_and_the_cause() {
    let (work, web) = (Workspace::new(), Web::new());
    publish_chart(&work, &web, "db", "1.0.0", "red");
    let repository = Repository::new(&work, "app");
    repository.write("other/Chart.yaml", metadata("db", json!([])));
    stack(&work, json!([{"name": "shop", "git": repository.url(), "ref": "main", "helm": {"chart": "app"}}]));
    let lock = |name: &str, version: &str, from: &str| {
        let dependency = json!([{"name": name, "version": version, "repository": from}]);
        repository.write("app/Chart.yaml", metadata("app", dependency)).commit();
        run(&work, "lock")
            .exits(2)
            .stderr_has(&format!("bundle shop cannot get its dependency {name}"))
            .stderr_has(":app/Chart.yaml:3")
    };
    let repo = web.url("/charts");
    lock("bd", "1.0.0", &repo).stderr_has("did you mean `db`?");
    lock("db", "^2", &repo).stderr_has("has no version that meets `^2`");
    lock("db", "1.0.0", &web.url("/none")).stderr_has("404");
    lock("db", "1.0.0", "").stderr_has("is not in charts/");
    lock("db", "1.0.0", "@ours").stderr_has("helm repo add ours");
    lock("db", "1.0.0", "file://../none").stderr_has("holds no chart of that name");
    lock("db", "^2", "file://../other").stderr_has("has version 1.0.0");
    lock("db", "1.0.0", &format!("file://{}", work.home().join("source").display()))
        .stderr_has("outside its repository");
    lock("app", "1.0.0", "file://.").stderr_has("depends on itself");
    repository.write("app/Chart.lock", "dependencies: []");
    lock("db", "1.0.0", &repo).stderr_has("Chart.lock is out of step");
}

#[test]
fn an_index_may_keep_its_archives_in_a_registry() {
    let (work, web) = (Workspace::new(), Web::new());
    let (registry, archive) = (Registry::new(&work), publish_chart(&work, &web, "db", "1.0.0", "red"));
    let push = work.command(programs::path("helm")).args(["push", "--plain-http"]).arg(archive);
    push.arg(format!("oci://{}/charts", registry.host)).run().succeeds();
    let listing = json!({"version": "1.0.0", "urls": [format!("oci://{}/charts/db:1.0.0", registry.host)]});
    web.put("/charts/index.yaml", json!({"entries": {"db": [listing]}}).to_string());
    stack(&work, json!([{"name": "db", "helm": {"repo": web.url("/charts"), "chart": "db"}}]));
    run(&work, "lock").succeeds();
    empty_the_cache(&work);
    assert_eq!(colours(&work, "")["db"], "1.0.0 red");
}
