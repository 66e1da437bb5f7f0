//! `render --output-dir`

use serde_json::json;

use super::write_chart;
use crate::support::Workspace;
use crate::support::objects::{self, with};

#[test]
fn an_export_has_no_secret_and_touches_only_its_own_files_that_have_changed() {
    let work = Workspace::new();
    write_chart(&work, "shop", "registry.invalid/db:1");
    let stack = |more: &str| {
        let chart = "{name: db, namespace: sales, helm: {chart: shop, valuesFromEnv: {limit: LIMIT}}}";
        work.write("lockstep.yaml", format!("name: demo\nbundles: [{chart}, {more}]\n"));
        work.lockstep("lock --skip-images").run().succeeds();
    };
    let export =
        |flags: &str| work.lockstep(&format!("render --output-dir out {flags}")).env("LIMIT", "opensesame").run();
    work.write("site.yaml", objects::config_map("web", "settings").to_string());
    stack("{name: site, manifests: site.yaml}");
    work.write("out/web/configmap_settings.yaml", "mine");
    export("").exits(2).stderr_has("no export wrote: web/configmap_settings.yaml");
    std::fs::rename(work.path("out/web/configmap_settings.yaml"), work.path("out/mine.yaml")).unwrap();

    let first = export("").succeeds().never_says("opensesame").stdout_has("Secret/sales/db: its keys are password");
    first.stdout_has("Secret/sales/db-supplied: its key db.SUPPLIED_ARGS_1 is for").stdout_has("3 files written");
    work.command("grep").args(["-rE", "opensesame|placeholder|password", "out"]).run().exits(1);
    export("").succeeds().stdout_has("0 files written, 0 removed, 3 unchanged");
    export("--only site").exits(2).stderr_has("another name, --for or --only");
    stack("");
    assert_eq!(export("-o json").succeeds().json()["removed"], json!(["web/configmap_settings.yaml"]));
    assert!(!work.path("out/web").exists() && work.read("out/mine.yaml") == "mine");
}

#[test]
fn each_engine_finds_its_folder_and_kustomize_builds_it() {
    let work = Workspace::new();
    for words in ["init -q fleet", "-C fleet remote add origin https://me:opensesame@git.example/fleet.git"] {
        work.command("git").args(words.split(' ')).run().succeeds();
    }
    let policy = json!({"whenScaled": "Delete"});
    let set = |replicas| {
        let spec = json!({"replicas": replicas, "persistentVolumeClaimRetentionPolicy": policy, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
        with(objects::deployment("web", "db"), json!({"kind": "StatefulSet", "spec": spec}))
    };
    let export = |objects: &[serde_json::Value], engine: &str| {
        work.write("site.yaml", objects::stream(objects));
        work.lockstep(&format!("render --name demo -f site.yaml --output-dir fleet/prod/{engine} --for {engine}")).run()
    };
    let build =
        |folder: &str| work.command("kustomize").args(["build", &format!("fleet/prod/{folder}")]).run().succeeds();
    for engine in ["argocd", "flux"] {
        export(&[objects::namespace("web"), set(2)], engine).succeeds().never_says("[not-exported]");
    }
    let application = work.read("fleet/prod/argocd/application.yaml");
    assert!(
        application.contains("path: prod/argocd/manifests\n    repoURL: https://git.example/fleet.git\n"),
        "{application}"
    );
    build("argocd/manifests").stdout_has("argocd.argoproj.io/sync-wave: \"99\"");
    assert!(work.read("fleet/prod/flux/flux/wave-099.yaml").contains("./prod/flux/wave-099"));

    export(&[set(1)], "flux").exits(3).stderr_has("delete the claims data-db-1");
    export(&[set(2)], "flux").succeeds().stdout_has("the engine will not delete them:\n  Namespace/web");
    build("flux/wave-098");
}
