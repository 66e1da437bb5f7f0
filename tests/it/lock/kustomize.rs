//! What a kustomization takes from elsewhere.

use serde_json::json;

use super::{colours, empty_the_cache, note, pin, publish_chart, run, stack};
use crate::support::Workspace;
use crate::support::git::Repository;
use crate::support::web::Web;

#[test]
fn remote_bases_and_files_are_pinned_at_any_depth() {
    let (work, web) = (Workspace::new(), Web::new());
    let (file, setting) = (web.put("/main/a.yaml", note("file", "red")), web.put("/main/colour", "red"));
    let base = Repository::new(&work, "base");
    base.write("common/kustomization.yaml", format!("resources: [a.yaml, '{file}']"))
        .write("common/a.yaml", note("base", "red"));
    let commit = base.write("config/kustomization.yaml", "resources: [../common]").release("v1.0.0");
    let generator = json!([{"name": "made", "files": [setting], "options": {"disableNameSuffixHash": true}}]);
    let build_on = |name: &str| {
        let resources = [format!("{}//config?ref={name}", base.url())];
        work.write(
            "site/kustomization.yaml",
            json!({"resources": resources, "configMapGenerator": generator}).to_string(),
        );
    };
    build_on("v1.0.0");
    stack(&work, json!([{"name": "site", "kustomize": "site"}]));
    work.write("lockstep.lock", "{format: 1, bundles: {}}");
    run(&work, "check").succeeds().stderr_has("[floating-base]");
    run(&work, "lock").succeeds().never_says("floating-base");
    assert_eq!(pin(&work, "site")["dependencies"][0], json!({"git": base.url(), "ref": "v1.0.0", "commit": commit}));

    base.write("common/a.yaml", note("base", "tan")).release("v1.0.0");
    web.put("/main/a.yaml", note("file", "tan"));
    run(&work, "lock").succeeds().stdout_has("unchanged");
    run(&work, "lock update").succeeds().stdout_has("v1.0.0 of bundle site has moved");
    assert_eq!(colours(&work, "--offline"), json!({"base": "red", "file": "red", "made": "red"}));
    run(&work, "lock update site").succeeds().stderr_has("[moved-tag]");
    empty_the_cache(&work);
    assert_eq!(colours(&work, ""), json!({"base": "tan", "file": "tan", "made": "red"}));
    build_on("main");
    run(&work, "lock --check").exits(4).stderr_has("at main");
}

#[test]
fn helm_charts_are_pinned_and_inflated() {
    let (work, web) = (Workspace::new(), Web::new());
    publish_chart(&work, &web, "db", "1.0.0", "red");
    let repository = Repository::new(&work, "app");
    let charts = json!([
        {"name": "db", "repo": web.url("/charts"), "version": "^1", "releaseName": "db", "valuesFile": "values.yaml"},
        {"name": "own", "releaseName": "own"},
    ]);
    repository.write(
        "site/kustomization.yaml",
        json!({"helmCharts": charts, "helmGlobals": {"chartHome": "vendor"}}).to_string(),
    );
    repository.write("site/values.yaml", "more: dish").write("site/vendor/own/values.yaml", "{}");
    repository.write("site/vendor/own/Chart.yaml", "{apiVersion: v2, name: own, version: 1.0.0}");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: own}\nstringData:\n  word: a{{ randAlpha 16 }}";
    repository.write("site/vendor/own/templates/a.yaml", secret).release("v1.0.0");
    stack(&work, json!([{"name": "app", "git": repository.url(), "kustomize": "site"}]));
    run(&work, "lock").succeeds();
    assert_eq!(pin(&work, "app")["dependencies"][0]["version"], "1.0.0");
    publish_chart(&work, &web, "db", "1.1.0", "red");
    assert_eq!(colours(&work, "--offline")["db"], "1.0.0 reddish");
    run(&work, "lock update").succeeds().never_says("renderer-drift");
    assert_eq!(colours(&work, "--offline")["db"], "1.1.0 reddish");
}
