//! Helm charts: where they come from, what they see, and what they generate.

use serde_json::{Value, json};

use super::{empty_the_cache, note, pin, rendered, run, stack, stack_with};
use crate::support::git::Repository;
use crate::support::registry::{Registry, digest};
use crate::support::web::{Message, Web};
use crate::support::{Cluster, Workspace, objects, programs, unique};

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";

/// A repository with a chart at v1.0.0, and the bundle for it.
fn chart<'a>(work: &'a Workspace, files: &[(&str, &str)]) -> (Repository<'a>, Value) {
    let repository = Repository::new(work, "web");
    for (name, text) in files {
        repository.write(&format!("chart/{name}"), text);
    }
    repository.write("chart/Chart.yaml", CHART).release("v1.0.0");
    let bundle = json!({"name": "web", "git": repository.url(), "namespace": "web", "helm": {"chart": "chart"}});
    (repository, bundle)
}

fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  {data}\n")
}

fn if_served(api: &str, name: &str) -> String {
    format!("{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}\n{}{{{{ end }}}}\n", config_map(name, "a: b"))
}

/// Packages a chart whose ConfigMap holds `text`.
fn package(work: &Workspace, version: &str, text: &str) -> Vec<u8> {
    work.write("source/Chart.yaml", CHART);
    work.write("source/templates/a.yaml", note("web", text));
    work.command(programs::path("helm")).args(["package", "source", "--version", version]).run().succeeds();
    std::fs::read(work.path(&format!("web-{version}.tgz"))).unwrap()
}

#[test]
fn a_chart_repository_is_pinned_by_the_archive_and_uses_helms_credentials() {
    let work = Workspace::new();
    let web = Web::answering(|request| {
        (request.header("authorization") != "Basic bWU6aHVudGVyMg==").then(|| Message::response(401, ""))
    });
    let publish = |version: &str, text: &str| {
        let archive = package(&work, version, text);
        web.put(&format!("/charts/web-{version}.tgz"), archive.clone());
        work.command(programs::path("helm")).args(["repo", "index", "."]).run().succeeds();
        web.put("/charts/index.yaml", work.read("index.yaml"));
        digest(&archive)
    };
    let first = publish("1.2.0", "first");
    publish("2.0.0", "second");
    stack(&work, json!([{"name": "web", "version": "^1", "helm": {"repo": web.url("/charts"), "chart": "web"}}]));
    run(&work, "lock").exits(2).stderr_has("401");
    let helm = work.command(programs::path("helm")).args([
        "repo",
        "add",
        "ours",
        &web.url("/charts"),
        "--username=me",
        "--password=hunter2",
    ]);
    helm.run().succeeds();
    run(&work, "lock").succeeds().never_says("hunter2");
    assert_eq!(pin(&work, "web")["sha256"], first["sha256:".len()..]);

    publish("1.2.0", "replaced");
    run(&work, "render --offline").succeeds().stdout_has("first");
    empty_the_cache(&work);
    run(&work, "render").exits(3).stderr_has("[source-changed]");
    run(&work, "lock update web").succeeds().stderr_has("[moved-tag]");
    stack(&work, json!([{"name": "web", "helm": {"repo": web.url("/charts"), "chart": "wbe"}}]));
    run(&work, "lock").exits(2).stderr_has("did you mean `web`?");
}

#[test]
fn a_chart_in_a_registry_is_found_on_a_later_page_of_tags() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    for version in ["1.0.0", "1.1.0+build"] {
        package(&work, version, version);
        let push = work.command(programs::path("helm")).args(["push", "--plain-http", &format!("web-{version}.tgz")]);
        push.arg(format!("oci://{}/charts", registry.host)).run().succeeds();
    }
    let behind = registry.host.clone();
    let paging = Web::answering(move |request| {
        let is_first_page = request.target().contains("tags/list") && !request.target().contains("last=");
        let page = || Message::request("GET", "/v2/charts/web/tags/list?n=1", "").send(&behind);
        Some(if is_first_page {
            page().with("link", "</v2/charts/web/tags/list?n=1&last=1.0.0>; rel=\"next\"")
        } else {
            request.send(&behind)
        })
    });
    stack(&work, json!([{"name": "web", "helm": {"chart": format!("oci://{}/charts/web", paging.address)}}]));
    run(&work, "lock").succeeds();
    empty_the_cache(&work);
    assert_eq!(rendered(&work, "ConfigMap", "web")["data"]["colour"], "1.1.0+build");
}

#[test]
fn crds_are_rendered_for_every_version_and_come_first() {
    let work = Workspace::new();
    let crd = objects::crd("example.com", "Widget");
    let deployment = objects::stream(&[objects::deployment("web", "web")]);
    let (repository, bundle) = chart(&work, &[("crds/crd.yaml", &crd.to_string()), ("templates/a.yaml", &deployment)]);
    stack(&work, json!([bundle]));
    run(&work, "lock --skip-images").succeeds();
    repository
        .write(
            "chart/crds/crd.yaml",
            objects::with(crd, json!({"spec": {"names": {"shortNames": ["wg"]}}})).to_string(),
        )
        .release("v1.1.0");
    run(&work, "lock update --skip-images").succeeds();
    let output = run(&work, "render").succeeds().stdout;
    assert!(output.find("- wg").unwrap() < output.find("kind: Deployment").unwrap());
}

#[test]
fn a_chart_sees_the_apis_of_the_finished_stack_and_its_kubernetes() {
    let work = Workspace::new();
    let apis = [
        ("local.example.com/v1", "local"),
        ("charted.example.com/v1/Widget", "charted"),
        ("own.example.com/v1/Widget", "own"),
        ("assumed.example.com/v1/Widget", "assumed"),
        ("provided.example.com/v1", "provided"),
        ("policy/v1/PodDisruptionBudget", "built-in"),
        ("flowcontrol.apiserver.k8s.io/v1beta3", "beta"),
        ("absent.example.com/v1", "absent"),
        ("policy/v1beta1", "absent-removed"),
        ("resource.k8s.io/v1", "absent-later"),
    ];
    let crd = |group: &str| objects::crd(&format!("{group}.example.com"), "Widget").to_string();
    let template = apis.map(|(api, name)| if_served(api, name)).concat()
        + &config_map("release", "minor: v{{ .Capabilities.KubeVersion.Minor }}");
    let (_repository, bundle) = chart(&work, &[("templates/a.yaml", &template), ("crds/a.yaml", &crd("own"))]);
    work.write("local.yaml", crd("local"));
    work.write("other/Chart.yaml", CHART);
    work.write("other/templates/a.yaml", crd("charted"));
    let local = json!({"name": "local", "manifests": "local.yaml", "provides": ["provided.example.com/v1/Widget"]});
    let bundles = json!([bundle, local, {"name": "other", "helm": {"chart": "other"}}]);
    stack_with(&work, json!({"kubernetes": "1.31", "assumes": ["assumed.example.com/v1/Widget"]}), bundles);
    run(&work, "lock").succeeds();
    let output = run(&work, "render").succeeds().stdout_has("minor: v31").stdout;
    for (_, name) in apis {
        assert_eq!(output.contains(&format!("name: {name}\n")), !name.starts_with("absent"), "{name}");
    }

    work.write("local.yaml", crd("local") + &crd("unrelated"));
    run(&work, "lock --check").succeeds();
    work.write("local.yaml", crd("absent"));
    run(&work, "lock --check").exits(4).stderr_has("the APIs that the stack shows to a chart");
}

#[test]
fn what_only_the_cluster_has_is_seen_by_a_plan_and_leaves_the_lock_valid() {
    let (work, cluster) = (Workspace::new(), Cluster::shared());
    let group = format!("{}.example.com", unique("monitoring"));
    cluster.apply_objects(&[objects::crd(&group, "Widget")]);
    crate::support::eventually("the API is served", || {
        cluster.kubectl_command(&format!("get widgets.{group}")).run().code == 0
    });
    let template = if_served(&format!("{group}/v1"), "monitor") + &config_map("always", "a: b");
    let (repository, bundle) = chart(&work, &[("templates/a.yaml", &template)]);
    stack_with(&work, json!({"name": unique("chart")}), json!([bundle]));
    run(&work, "lock").succeeds();
    work.lockstep("plan -o json").on(&cluster).run().succeeds().stdout_has("ConfigMap/web/monitor");
    run(&work, "render").succeeds().never_says("name: monitor");
    work.lockstep("plan -o json -f")
        .arg(repository.path.join("chart"))
        .on(&cluster)
        .run()
        .succeeds()
        .stdout_has("ConfigMap/default/monitor");
}

#[test]
fn generated_values_are_neither_locked_nor_cached() {
    let work = Workspace::new();
    let data = "fixed: same\n  password: p{{ randAlphaNum 20 }}\n  stamp: t{{ now | unixEpoch }}\n  day: d{{ now | date \"2006\" }}";
    let (_repository, bundle) = chart(&work, &[("templates/a.yaml", &config_map("web", data))]);
    stack(&work, json!([bundle]));
    run(&work, "lock").succeeds();
    assert_eq!(
        pin(&work, "web")["generated"],
        json!({"ConfigMap/web": ["/data/day", "/data/password", "/data/stamp"]})
    );
    run(&work, "lock --check").succeeds();
    run(&work, "lock").succeeds().stdout_has("unchanged");
    assert_ne!(
        rendered(&work, "ConfigMap", "web")["data"]["password"],
        rendered(&work, "ConfigMap", "web")["data"]["password"]
    );
}

#[test]
fn only_hooks_of_an_install_are_rendered_and_their_names_hold_still() {
    let work = Workspace::new();
    let hook = |event: &str| {
        config_map(&format!("{event}-{{{{ randAlpha 8 | lower }}}}\n  annotations: {{helm.sh/hook: {event}}}"), "a: b")
    };
    let hooks = ["post-install", "pre-install", "pre-upgrade", "pre-delete", "test"].map(hook).concat();
    let (repository, bundle) = chart(&work, &[("templates/a.yaml", &(hooks + &config_map("plain", "a: b")))]);
    stack(&work, json!([bundle]));
    run(&work, "lock").succeeds();
    let all = run(&work, "render -o json").succeeds().json();
    let names: Vec<&Value> =
        all["objects"].as_array().unwrap().iter().map(|object| &object["metadata"]["name"]).collect();
    assert_eq!(names, ["web", "pre-install-hook", "plain", "post-install-hook"]);
    assert_eq!(all["objects"][2]["metadata"]["namespace"], "web");

    repository.write("chart/templates/a.yaml", config_map("x-{{ randAlpha 8 | lower }}", "a: b")).release("v1.1.0");
    run(&work, "lock update").succeeds().stdout_has("held back web 1.1.0").stdout_has("differently each time");
}

#[test]
fn values_are_read_as_helm_reads_them_and_secret_ones_stay_secret() {
    let work = Workspace::new();
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData:\n  key: {{ index .Values.auth \"api.key\" }}\n";
    let template = config_map("'{{ .Release.Name }}'", "all: '{{ .Values.all | toJson }}'") + secret;
    let (repository, _) =
        chart(&work, &[("templates/a.yaml", &template), ("values.yaml", "all: {dropped: 1, kept: 1}")]);
    work.write("more values.yaml", "all: {file: 1, both: file}");
    let helm = "{chart: chart, releaseName: shop, valuesFiles: [more values.yaml], valuesFromEnv: {'auth.api\\.key': KEY},\n      values: {all: {both: inline, flag: yes, mode: 0644, dropped: null}}}";
    work.write("lockstep.yaml", format!("bundles:\n  - name: web\n    git: {}\n    helm: {helm}\n", repository.url()));
    let with = |key: &str, words: &str| work.lockstep(words).env("KEY", key).run();
    with("hunter2", "lock").succeeds();
    with("other", "lock --check").succeeds();
    run(&work, "check").succeeds();
    run(&work, "render").exits(2).stderr_has("KEY is not set");
    with("hunter2", "render").succeeds().stdout_has("key: hunter2").stdout_has("name: shop");
    let all = with("hunter2", "render -o json").json()["objects"][0]["data"]["all"].clone();
    assert_eq!(all, r#"{"both":"inline","file":1,"flag":true,"kept":1,"mode":420}"#);
    with("*hunter2", "render -v").exits(2).stderr_has("with the values of KEY").never_says("hunter2");
    let search =
        work.command("grep").args(["-r", "hunter2"]).args([work.cache(), work.root(), work.tmp(), work.home()]);
    search.run().exits(1);
}

#[test]
fn the_images_of_an_upgrade_and_of_a_delete_hook_are_locked() {
    let work = Workspace::new();
    let job = |event: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "job", "image": format!("registry.example/{event}:1")}]});
        let hook = json!({"metadata": {"annotations": {"helm.sh/hook": event}}, "spec": {"template": {"spec": pod}}});
        format!("---\n{}\n", objects::with(objects::job("web", event), hook))
    };
    let template = format!(
        "{}{}{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}\n",
        job("pre-delete"),
        job("test"),
        job("pre-upgrade")
    );
    let (_repository, bundle) = chart(&work, &[("templates/a.yaml", &(template + &config_map("plain", "a: b")))]);
    stack(&work, json!([bundle]));
    run(&work, "lock --skip-images").succeeds();
    run(&work, "images --offline")
        .succeeds()
        .stdout_has("pre-upgrade:1")
        .stdout_has("pre-delete:1")
        .never_says("test:1");
    run(&work, "lock --check").succeeds();
}

#[test]
fn a_chart_that_refuses_its_values_is_named_with_the_place_and_the_cause() {
    let work = Workspace::new();
    work.write("chart/Chart.yaml", CHART);
    work.write("chart/templates/a.yaml", config_map("web", r#"host: {{ required "set a host" .Values.host }}"#));
    work.write("chart/values.schema.json", json!({"properties": {"port": {"type": "integer"}}}).to_string());
    for (values, place, cause) in
        [(json!({}), "web/templates/a.yaml:7", "set a host"), (json!({"host": "a", "port": "b"}), "port", "integer")]
    {
        stack(&work, json!([{"name": "shop", "helm": {"chart": "./chart", "values": values}}]));
        run(&work, "lock")
            .exits(2)
            .stderr_has("bundle shop")
            .stderr_has("lockstep.yaml:")
            .stderr_has(place)
            .stderr_has(cause);
    }
}

#[test]
fn a_lock_of_a_wrong_rendering_is_mended_by_one_command() {
    let work = Workspace::new();
    let (_repository, bundle) = chart(&work, &[("templates/a.yaml", &config_map("plain", "a: b"))]);
    stack(&work, json!([bundle]));
    run(&work, "lock").succeeds();
    let locked = pin(&work, "web")["rendered"].as_str().unwrap().to_owned();
    work.write("lockstep.lock", work.read("lockstep.lock").replace(&locked, &"ab".repeat(32)));
    run(&work, "check")
        .exits(3)
        .stderr_has("the corrected rendering of bundle web differs")
        .stderr_has("run: lockstep lock");
    run(&work, "lock").succeeds();
    run(&work, "check").succeeds();
}
