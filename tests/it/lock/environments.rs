//! Stacks that extend another, and promotion from one to the next.

use serde_json::{Value, json};

use super::{colours, note, publish_chart, run, running, upstream, wrapped};
use crate::support::registry::Registry;
use crate::support::web::Web;
use crate::support::workspace::in_repository;
use crate::support::{Cluster, Workspace, objects};

fn write(work: &Workspace, file: &str, stack: Value) {
    work.write(file, serde_yaml::to_string(&stack).unwrap());
}

fn pin(work: &Workspace, folder: &str, bundle: &str) -> Value {
    serde_yaml::from_str::<Value>(&work.read(&format!("{folder}/lockstep.lock"))).unwrap()["bundles"][bundle].take()
}

/// Its ConfigMap has the values `a`, `b` and `c`.
fn write_chart(work: &Workspace, folder: &str) {
    work.write(&format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}");
    work.write(&format!("{folder}/templates/a.yaml"), note("web", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}"));
}

#[test]
fn an_environment_inherits_and_overrides_and_has_its_own_lock_and_context() {
    let work = Workspace::new();
    write_chart(&work, "base/chart");
    work.write("base/values.yaml", "{a: base, b: base, c: base}");
    work.write("prod/values.yaml", "{b: prod}");
    ["base/debug", "base/spare", "prod/own"]
        .iter()
        .for_each(|file| drop(work.write(&format!("{file}.yaml"), note(&file[5..], file))));
    let base = "name: shop\ncontext: laptop\nlockfile: shared.lock\nkubernetes: 1.30\nbundles:\n\
        - {name: web, helm: {chart: chart, valuesFiles: [values.yaml], values: {c: inline, password: sesame, token: 48151623}}}\n\
        - {name: debug, manifests: debug.yaml}\n- {name: spare, manifests: spare.yaml, enabled: false}\n";
    work.write("base/lockstep.yaml", base);
    let bundles = json!([
        {"name": "web", "helm": {"valuesFiles": ["values.yaml"]}}, {"name": "debug", "enabled": false},
        {"name": "spare", "enabled": true}, {"name": "own", "manifests": "own.yaml"},
    ]);
    write(&work, "prod/lockstep.yaml", json!({"extends": "../base", "bundles": bundles}));
    write(&work, "base/canary.yaml", json!({"extends": "lockstep.yaml"}));
    run(&work, "lock --stack prod").succeeds().stdout_has("prod/lockstep.lock");
    run(&work, "lock --stack base/canary.yaml").succeeds().stdout_has("base/canary.lock");
    assert_eq!(
        colours(&work, "--stack prod"),
        json!({"web": "base prod inline", "spare": "base/spare", "own": "prod/own"})
    );

    let config =
        run(&work, "config --stack prod -o json").succeeds().never_says("sesame").never_says("48151623").json();
    let (stack, files) = (&config["stack"], &config["files"]);
    assert_eq!(
        json!([stack["name"], stack["kubernetes"], stack["context"], stack["lockfile"]]),
        json!(["shop", "1.30", null, null])
    );
    assert_eq!(files["bundles"][0]["helm"]["valuesFiles"], json!(["base/lockstep.yaml", "prod/lockstep.yaml"]));
    assert_eq!(serde_yaml::from_str::<Value>(&run(&work, "config --stack prod").succeeds().stdout).unwrap(), *stack);
}

#[test]
fn a_circle_or_a_bundle_that_matches_none_names_both_places() {
    let work = Workspace::new();
    work.write("base/lockstep.yaml", "bundles:\n- {name: operator, manifests: a.yaml}\n");
    work.write("prod/lockstep.yaml", "extends: ../base\nbundles:\n- {name: operater, enabled: false}\n");
    let places = ["prod/lockstep.yaml:3", "base/lockstep.yaml:1", "did you mean `operator`?"];
    places.iter().fold(run(&work, "config --stack prod").exits(2), |run, text| run.stderr_has(text));
    work.write("base/lockstep.yaml", "name: shop\nextends: ../prod/lockstep.yaml\n");
    let places = ["circle", "prod/lockstep.yaml:1", "base/lockstep.yaml:2"];
    places.iter().fold(run(&work, "lock --stack prod").exits(2), |run, text| run.stderr_has(text));
    work.write("prod/lockstep.yaml", "extends: ../gone\n");
    run(&work, "check --stack prod").exits(2).stderr_has("gone/lockstep.yaml").stderr_has("prod/lockstep.yaml:1");
}

#[test]
fn to_use_a_bundle_again_keeps_what_the_base_has_set() {
    let work = Workspace::new();
    write(&work, "base.yaml", json!({"bundles": [{"use": "cert-manager", "version": "~1.18"}]}));
    write(
        &work,
        "lockstep.yaml",
        json!({"extends": "base.yaml", "bundles": [{"use": "cert-manager", "namespace": "certs"}]}),
    );
    let bundles = run(&work, "config -o json").succeeds().json()["stack"]["bundles"].take();
    assert_eq!(json!([bundles[0]["version"], bundles[0]["namespace"], bundles[1]]), json!(["~1.18", "certs", null]));
}

#[test]
fn a_promotion_takes_what_was_tested_and_nothing_newer() {
    let (work, web) = (Workspace::new(), Web::new());
    let (registry, repository) = (Registry::new(&work), upstream(&work, "app", &[]));
    let release = |version: &str| {
        let image = format!("{}/app:{version}", registry.host);
        repository.write("all.yaml", objects::stream(&[running("app", &image)])).release(&format!("v{version}"));
        publish_chart(&work, &web, "web", version, "");
        registry.push(&format!("app:{version}"), Value::Null)
    };
    let bundles = json!([
        {"name": "app", "git": repository.url(), "version": "^1", "manifests": "all.yaml"},
        {"name": "web", "helm": {"repo": web.url("/charts"), "chart": "web"}},
    ]);
    write(&work, "base/lockstep.yaml", json!({"name": "shop", "bundles": bundles}));
    write(&work, "dev/lockstep.yaml", json!({"extends": "../base"}));
    let prod = |version: &str| {
        let bundles =
            json!([{"name": "app", "version": version}, {"name": "web", "helm": {"values": {"more": "prod"}}}]);
        write(&work, "prod/lockstep.yaml", json!({"extends": "../base", "bundles": bundles}));
    };
    prod("^1");
    let tested = release("1.0.0");
    run(&work, "lock --stack prod --from dev").exits(3).stderr_has("dev/lockstep.lock");
    run(&work, "lock --stack dev").succeeds();
    repository.write("moved", "the tag moves");
    assert_ne!(release("1.0.0"), tested);
    release("1.1.0");

    run(&work, "lock --stack prod --from dev --check").exits(4).stdout_has("locked app 1.0.0");
    assert!(!work.path("prod/lockstep.lock").exists());
    run(&work, "lock --stack prod --from dev app").succeeds();
    assert_eq!(pin(&work, "prod", "app"), pin(&work, "dev", "app"));
    assert_eq!(pin(&work, "prod", "app")["images"][0]["digest"], tested);
    assert_eq!(colours(&work, "--stack prod"), json!({"web": "1.0.0 prod"}));
    run(&work, "lock --stack prod --from dev --check").succeeds();

    run(&work, "lock update --stack dev").succeeds();
    run(&work, "lock --stack prod --check").succeeds();
    release("1.2.0");
    prod("~1.0");
    run(&work, "lock --stack prod --from dev")
        .exits(3)
        .stderr_has("has app 1.1.0, and this stack asks for ~1.0 [not-promoted]");
    run(&work, "lock --stack prod --from dev web").succeeds();
    assert_eq!(["app", "web"].map(|name| pin(&work, "prod", name)["version"].take()), ["1.0.0", "1.1.0"]);
    prod("^1");
    run(&work, "lock --stack prod --from dev --summary body.md").succeeds();
    assert_eq!(pin(&work, "prod", "app"), pin(&work, "dev", "app"));
    assert!(work.read("body.md").starts_with("## Promotion from `dev/lockstep.yaml`"));
}

#[test]
fn a_promotion_moves_nothing_that_only_its_own_stack_has_and_takes_no_stale_lock() {
    let work = Workspace::new();
    let (registry, base) = (Registry::new(&work), upstream(&work, "base", &[]));
    base.write("kustomization.yaml", "resources: [a.yaml]").write("a.yaml", note("base", "tested")).commit();
    let run_image =
        |tag: &str| work.write("dev/site/a.yaml", running("app", &format!("{}/app:{tag}", registry.host)).to_string());
    let digests = ["1", "2"].map(|tag| registry.push(&format!("app:{tag}"), Value::Null));
    run_image("1");
    work.write("dev/site/kustomization.yaml", "resources: [a.yaml]");
    work.write("prod/site/kustomization.yaml", format!("resources: [../../dev/site, '{}?ref=main']", base.url()));
    write(&work, "dev/lockstep.yaml", json!({"bundles": [{"name": "app", "kustomize": "site"}]}));
    write(&work, "prod/lockstep.yaml", json!({"extends": "../dev", "bundles": [{"name": "app", "kustomize": "site"}]}));
    run(&work, "lock --stack dev").succeeds();
    run(&work, "lock --stack dev --from dev").exits(2).stderr_has("both stacks have the lock");
    run(&work, "lock --stack prod --from dev").succeeds().stderr_has("that the other stack has not locked: file://");
    base.write("a.yaml", note("base", "newer")).commit();
    std::fs::remove_file(work.path("dev/lockstep.lock")).unwrap();
    run(&work, "lock --stack dev --skip-images").succeeds();
    run(&work, "lock --stack prod --from dev --skip-images --check").succeeds();
    run_image("2");
    run(&work, "lock --stack prod --from dev").exits(3).stderr_has("lockstep lock --stack dev");
    assert_eq!(pin(&work, "prod", "app")["images"][0]["digest"], digests[0]);
}

#[test]
fn a_promotion_is_held_to_the_requirements_and_steps_of_its_own_stack() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    let requires = json!([{"kubernetes": ">=1.33", "when": ">=1.2"}]);
    let app = json!({"name": "app", "git": repository.url(), "manifests": "all.yaml", "requires": requires});
    write(&work, "dev/lockstep.yaml", json!({"kubernetes": "1.34", "bundles": [app]}));
    write(&work, "prod/lockstep.yaml", json!({"extends": "../dev", "kubernetes": "1.31"}));
    run(&work, "lock --stack dev").succeeds();
    run(&work, "lock --stack prod --from dev").succeeds();
    upstream(&work, "app", &["1.1.0", "1.2.0"]);
    run(&work, "lock update --stack dev").succeeds();
    run(&work, "lock --stack prod --from dev").exits(3).stderr_has("app 1.2.0 requires Kubernetes >=1.33");
    write(&work, "prod/lockstep.yaml", json!({"extends": "../dev", "bundles": [{"name": "app", "upgrade": "minor"}]}));
    run(&work, "lock --stack prod --from dev").exits(3).stderr_has("[skipped-minor]");
    assert_eq!(pin(&work, "prod", "app")["version"], "1.0.0");
}

#[test]
fn one_check_of_many_stacks_fetches_and_renders_nothing_twice() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    write_chart(&work, "base/chart");
    work.write("base/site/kustomization.yaml", "configMapGenerator: [{name: site, namespace: default}]");
    let bundles = json!([
        {"name": "app", "git": repository.url(), "manifests": "all.yaml"},
        {"name": "web", "helm": {"chart": "chart"}}, {"name": "site", "kustomize": "site"},
    ]);
    write(&work, "base/lockstep.yaml", json!({"bundles": bundles}));
    run(&work, "lock --stack base").succeeds();
    let mut words = "check --stack base".to_owned();
    for number in 0..10 {
        let web =
            json!({"name": "web", "helm": {"values": if number == 9 { json!({"a": "other"}) } else { json!({}) }}});
        write(&work, &format!("env-{number}/lockstep.yaml"), json!({"extends": "../base", "bundles": [web]}));
        work.write(&format!("env-{number}/lockstep.lock"), work.read("base/lockstep.lock"));
        words += &format!(" --stack env-{number}");
    }
    super::empty_the_cache(&work);
    let script = format!("echo \"$@\" >> '{}'; exec \"$REAL\" \"$@\"", work.path("calls").display());
    let [_, _, path] = ["git", "helm", "kustomize"].map(|program| wrapped(&work, program, &script));
    let checked = work.lockstep(&format!("{words} -o json")).env("PATH", path).run().succeeds().json();
    assert_eq!(checked["stacks"].as_array().unwrap().len(), 11);
    // A chart is rendered twice, to find what it makes at random.
    assert_eq!(
        [" fetch ", "template --include-crds", "build ."].map(|call| work.read("calls").matches(call).count()),
        [1, 4, 1]
    );

    std::fs::remove_file(work.path("env-3/lockstep.lock")).unwrap();
    std::fs::remove_file(work.path("env-7/lockstep.lock")).unwrap();
    run(&work, &words).exits(3).stderr_has("in the stack env-3").stderr_has("in the stack env-7");
    run(&work, "render --stack base --stack env-1").exits(2);
}

#[test]
fn the_example_works_as_its_readme_says() {
    let (work, cluster) = (Workspace::new(), Cluster::shared());
    work.command("cp").arg("-R").arg(in_repository("examples/environments/.")).arg(".").run().succeeds();
    let readme = work.read("README.md");
    let parts = Vec::from_iter(readme.split("$ lockstep ").skip(1));
    assert!(parts.len() >= 4);
    for part in parts {
        let mut lines = part.lines().take_while(|line| *line != "```");
        let words = lines.next().unwrap().replace("--sandbox", "");
        let run = work.lockstep(&words).rehearsing_on(&cluster).env("SHOP_PASSWORD", "sesame").run().succeeds();
        lines.filter(|line| *line != "...").fold(run, |run, line| run.stdout_has(line));
    }
    assert_eq!(cluster.get("deployment web -n shop-prod")["spec"]["replicas"], 3);
}
