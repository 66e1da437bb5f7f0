//! From Argo CD and Flux. Neither runs here: their objects are written as they write them.

use serde_json::{Value, json};

use super::write_chart;
use crate::install::{Scene, annotated};
use crate::support::git::Repository;
use crate::support::objects::{self, with};
use crate::support::{Cluster, Workspace};

#[test]
fn adoption_blocks_until_its_commands_are_run_and_then_takes_the_fields_and_the_marks() {
    let cluster = Cluster::fresh("");
    let scene = Scene::named(cluster.namespace("stack"), cluster);
    let (argo, flux) = ("argoproj.io", "kustomize.toolkit.fluxcd.io");
    for (group, kind) in [(argo, "Application"), (argo, "ApplicationSet"), (flux, "Kustomization")] {
        let mut crd = objects::crd(group, kind);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        scene.define(crd);
    }
    let repository = Repository::new(&scene.work, "site");
    let wanted = [scene.config_map("a"), scene.config_map("b")];
    repository.write("a/map.yaml", wanted[0].to_string()).write("b/map.yaml", wanted[1].to_string()).commit();
    let engine = |group: &str, kind, name, rest: Value| {
        with(objects::object(&format!("{group}/v1"), kind, &scene.name, name), rest)
    };
    scene.cluster.apply_objects(&[engine(argo, "ApplicationSet", "all", json!({}))]);
    let owner = json!({"apiVersion": "argoproj.io/v1", "kind": "ApplicationSet", "name": "all", "uid": scene.uid("applicationset all")});
    let metadata = json!({"ownerReferences": [owner], "finalizers": ["resources-finalizer.argocd.argoproj.io"]});
    let spec = json!({"destination": {"name": "in-cluster"}, "source": {"repoURL": repository.url(), "path": "a"}});
    let listing = |id: String| json!({"status": {"inventory": {"entries": [{"id": id}]}}});
    scene.cluster.apply_objects(&[
        engine(argo, "Application", "a", json!({"metadata": metadata, "spec": spec})),
        engine(flux, "Kustomization", "b", listing(format!("{}_b__ConfigMap", scene.name))),
        engine(flux, "Kustomization", "root", listing(format!("{}_b_{flux}_Kustomization", scene.name))),
    ]);
    let marked = [
        ("argocd-controller", annotated(wanted[0].clone(), "argocd.argoproj.io/tracking-id", "a:/ConfigMap:x/a")),
        ("kustomize-controller", wanted[1].clone()),
    ];
    for (manager, object) in marked {
        let apply = scene.cluster.kubectl_command(&format!("apply --server-side --field-manager {manager} -f -"));
        apply.stdin(with(object, json!({"data": {"debug": "1"}})).to_string()).run().succeeds();
    }
    scene.cluster.kubectl(&scene.at(&format!("label configmap b {flux}/name=b"))).succeeds();

    scene.run(&format!("init --name {}", scene.name)).succeeds();
    scene.run("import argocd").succeeds().stdout_has("a: Application");
    scene.run(&format!("add {} --ref main --manifests b", repository.url())).succeeds();
    scene.run("lock").succeeds();
    let blocked = scene.run("install --adopt").exits(3).stderr_has("[still-managed]");
    let commands = Vec::from_iter(blocked.stderr.lines().map(str::trim).filter(|line| line.starts_with("kubectl ")));
    assert!(commands[0].contains("applicationset") && commands[4].contains(" root "), "{commands:#?}");
    scene.work.command("sh").args(["-ec", &commands.join("\n")]).on(&scene.cluster).run().succeeds();
    scene.run("diff --adopt").succeeds().stdout_has("-  debug").stdout_has(&format!("-    {flux}/name"));
    scene.run("install --adopt").succeeds().never_says("[still-managed]");
    let live = scene.cluster.kubectl(&scene.at("get configmap a b -o yaml --show-managed-fields")).succeeds();
    live.never_says("debug").never_says("tracking-id").never_says("fluxcd").never_says("-controller");
}

#[test]
fn files_are_imported_with_what_their_sources_hold() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "site");
    let map = |name| objects::config_map("old", name).to_string();
    write_chart(&work, "shop", "registry.invalid/db:1");
    repository.copy(&work.path("shop"), "shop").write("shop/prod.yaml", "size: 7\nauth: {phrase: opensesame}\n");
    repository.write("flat/a.yml", map("flat")).write("flat/old/b.yaml", map("unused"));
    repository.write("base/a.yaml", map("base")).write("base/kustomization.yaml", "resources: [a.yaml]\n");
    let nested = objects::object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "flux", "nested");
    repository.write("apps/release.yaml", nested.to_string()).commit();
    let application = |name: &str, source: Value| {
        let source = with(json!({"repoURL": repository.url(), "path": name}), source);
        let spec = json!({"destination": {"name": "in-cluster", "namespace": "sales"}, "source": source});
        with(objects::object("argoproj.io/v1alpha1", "Application", "argocd", name), json!({"spec": spec}))
    };
    let applications = [
        application("shop", json!({"helm": {"valueFiles": ["values.yaml", "prod.yaml"]}})),
        application("flat", json!({})),
        application("odd", json!({"plugin": {"name": "own"}})),
    ];
    let kustomization = |name: &str, spec: Value| {
        let spec =
            with(json!({"path": format!("./{name}"), "sourceRef": {"kind": "GitRepository", "name": "site"}}), spec);
        with(objects::object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux", name), json!({"spec": spec}))
    };
    let source = json!({"spec": {"url": repository.url(), "ref": {"branch": "main"}}});
    let of_flux = [
        with(objects::object("source.toolkit.fluxcd.io/v1", "GitRepository", "flux", "site"), source),
        kustomization("base", json!({"targetNamespace": "moved", "namePrefix": "my-"})),
        kustomization("apps", json!({})),
    ];
    work.write("argo.yaml", objects::stream(&applications));
    work.write("flux/all.yaml", objects::stream(&of_flux));
    work.write("flux/kustomization.yaml", "resources: [all.yaml]\n");

    work.lockstep("init").run().succeeds();
    work.lockstep("import argocd argo.yaml").run().exits(1).stderr_has("Application argocd/odd is not imported");
    work.lockstep("import flux flux").run().succeeds().stderr_has("it only holds HelmReleases, so it gets no bundle");
    assert!(!work.read("lockstep.yaml").contains("opensesame"));
    work.lockstep("lock --skip-images").run().succeeds();
    let rendered = work.lockstep("render").env("SHOP__AUTH_PHRASE", "opensesame").run().succeeds();
    let rendered = rendered.stdout_has("--size=7").stdout_has("password: opensesame").stdout_has("name: flat");
    rendered.stdout_has("name: my-base\n  namespace: moved").never_says("unused").never_says("HelmRelease");
}
