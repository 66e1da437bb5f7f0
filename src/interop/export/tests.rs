use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::index::{Engine, Index, Subject};
use super::waves::LAST;
use super::{Folder, Location, content, run_upgrade_hooks_always};
use crate::diagnostic::Place;
use crate::graph::{Graph, Wait};
use crate::manifest::{self, Id, Json, Object};
use crate::stack::{self, AssembleContext, Bundle, Rendered, Stack};

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "app"}});
    json_patch::merge(&mut object, &rest);
    object
}

fn workload(kind: &str, name: &str, pod: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    object(if kind == "Job" { "batch/v1" } else { "apps/v1" }, kind, name, json!({"spec": {"template": template}}))
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object.set(&["metadata", "annotations", key], value.into());
    object
}

fn after(object: Value, deployment: &str) -> Value {
    annotated(object, "config.kubernetes.io/depends-on", &format!("apps/namespaces/app/Deployment/{deployment}"))
}

fn deployment(name: &str) -> Value {
    workload("Deployment", name, json!({}))
}

fn stack_of(objects: &[Value]) -> Stack {
    let objects = objects.iter().map(|value| Object::new(value.clone(), Place::file("in.yaml")).unwrap()).collect();
    let bundle = Bundle { name: "site".into(), ..Bundle::default() };
    let mut rendered = Rendered { bundles: vec![(bundle, objects)], ..Rendered::default() };
    run_upgrade_hooks_always(&mut rendered);
    stack::assemble(rendered, &AssembleContext::offline())
}

fn export_stack(stack: &Stack, engine: Engine, earlier: &Index) -> Folder {
    let subject = Subject { name: Some("demo".into()), engine: Some(engine), only: Vec::new() };
    let location = Location { repository: None, is_named: false, branch: None, path: "out".into() };
    Folder::new(stack, &Graph::build(stack).unwrap(), subject, &location, earlier)
}

fn export(objects: &[Value], engine: Engine, earlier: &Index) -> Folder {
    export_stack(&stack_of(objects), engine, earlier)
}

/// By `Kind/name`.
fn waves(folder: &Folder) -> BTreeMap<String, i32> {
    let wave = |id: &Id, wave| (format!("{}/{}", id.kind, id.name), wave);
    folder.index.files.values().filter_map(|record| Some(wave(record.object.as_ref()?, record.wave?))).collect()
}

fn file(folder: &Folder, ending: &str) -> Value {
    let (path, text) = folder.files.iter().find(|(path, _)| path.ends_with(ending)).unwrap();
    manifest::read_values(path, text.as_bytes()).unwrap().remove(0)
}

#[test]
fn what_only_an_engine_waits_for_goes_with_its_user_or_last() {
    let mounts = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let publishes = json!({"containers": [{"name": "main", "args": ["--publish-service=app/entry"]}]});
    let balancer = |name| object("v1", "Service", name, json!({"spec": {"type": "LoadBalancer"}}));
    let objects = [
        object("v1", "ConfigMap", "settings", json!({})),
        object("v1", "PersistentVolumeClaim", "data", json!({})),
        object("v1", "PersistentVolumeClaim", "spare", json!({})),
        workload("Deployment", "db", mounts),
        after(workload("Deployment", "ingress", publishes), "db"),
        deployment("loner"),
        balancer("entry"),
        balancer("other"),
        object("autoscaling/v2", "HorizontalPodAutoscaler", "db", json!({"spec": {"scaleTargetRef": {"name": "db"}}})),
        object("networking.k8s.io/v1", "Ingress", "web", json!({})),
    ];
    let expected = [
        ("ConfigMap/settings", 98),
        ("Deployment/db", 98),
        ("PersistentVolumeClaim/data", 98),
        ("Deployment/ingress", 99),
        ("Service/entry", 99),
        ("Deployment/loner", 99),
        ("HorizontalPodAutoscaler/db", LAST),
        ("Ingress/web", LAST),
        ("PersistentVolumeClaim/spare", LAST),
        ("Service/other", LAST),
    ];
    let found = waves(&export(&objects, Engine::Flux, &Index::default()));
    assert_eq!(found, expected.map(|(key, wave)| (key.to_owned(), wave)).into());
}

#[test]
fn a_webhook_shares_the_wave_of_its_backend_and_a_migration_that_of_its_pods() {
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "operations": ["CREATE"]});
    let hook =
        json!({"name": "a", "clientConfig": {"service": {"namespace": "app", "name": "judge"}}, "rules": [rule]});
    let objects = [
        object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "judge",
            json!({"webhooks": [hook]}),
        ),
        object("v1", "Service", "judge", json!({"spec": {"selector": {"app": "judge"}}})),
        deployment("judge"),
        object("v1", "ConfigMap", "judged", json!({})),
    ];
    let found = waves(&export(&objects, Engine::Argocd, &Index::default()));
    assert_eq!(found["ValidatingWebhookConfiguration/judge"], found["Deployment/judge"]);
    assert_eq!(found["ConfigMap/judged"], found["Deployment/judge"] + 1);

    let migration = annotated(workload("Job", "migrate", json!({})), "helm.sh/hook", "post-install,post-upgrade");
    let found = waves(&export(&[deployment("web"), migration], Engine::Argocd, &Index::default()));
    assert_eq!(found["Job/migrate"], found["Deployment/web"]);
}

#[test]
fn only_a_task_for_each_release_is_a_hook_and_data_is_never_pruned() {
    let hook = |object, events| annotated(object, "helm.sh/hook", events);
    let job = |name| workload("Job", name, json!({}));
    let mut each = annotated(hook(job("each"), "pre-upgrade"), "helm.sh/hook-delete-policy", "hook-succeeded");
    each["spec"]["ttlSecondsAfterFinished"] = 0.into();
    let objects = [
        each,
        hook(job("once"), "pre-install"),
        hook(job("bye"), "pre-delete"),
        annotated(
            hook(object("v1", "PersistentVolumeClaim", "data", json!({})), "pre-install"),
            "argocd.argoproj.io/sync-options",
            "Prune=true, Validate=false",
        ),
    ];
    let annotations = |folder: &Folder, name: &str| {
        let mut annotations = file(folder, &format!("_{name}.yaml"))["metadata"]["annotations"].take();
        annotations.remove_at("/argocd.argoproj.io~1sync-wave");
        Vec::from_iter(
            annotations.entries().map(|(key, value)| format!("{}: {}", key.rsplit('/').next().unwrap(), value.text())),
        )
    };
    let argo = export(&objects, Engine::Argocd, &Index::default());
    let policy = "hook-delete-policy: BeforeHookCreation,HookSucceeded";
    assert_eq!(annotations(&argo, "each"), ["hook: Sync", policy, "sync-options: ServerSideApply=true"]);
    assert_eq!(annotations(&argo, "once"), ["sync-options: ServerSideApply=true"]);
    assert_eq!(
        annotations(&argo, "data"),
        ["sync-options: Validate=false,ServerSideApply=true,Prune=false,Delete=false"]
    );
    assert_eq!(argo.left_out.iter().map(|one| one.id.name.as_str()).collect::<Vec<_>>(), ["bye"]);
    let flux = export(&objects, Engine::Flux, &Index::default());
    let found = ["each", "once", "data"].map(|name| annotations(&flux, name).pop().unwrap());
    assert_eq!(found, ["force: enabled", "ssa: IfNotPresent", "prune: disabled"]);
    assert_eq!(file(&flux, "_each.yaml")["spec"].get("ttlSecondsAfterFinished"), None);
}

#[test]
fn secret_and_random_values_are_left_out_and_listed() {
    let container = json!({"name": "main", "args": ["-a", "sesame", "-b"], "env": [{"name": "PIN", "value": "sesame"}],
            "envFrom": [{"secretRef": {"name": "keys"}}]});
    let web = workload("Deployment", "web", json!({"hostname": "sesame", "containers": [container]}));
    let other = object("example.com/v1", "Gate", "gate", json!({"spec": {"words": ["sesame", "second"]}}));
    let secret = object("v1", "Secret", "keys", json!({"stringData": {"password": "sesame"}}));
    let mut objects =
        Vec::from_iter([web, secret, other].map(|value| Object::new(value, Place::file("in.yaml")).unwrap()));
    let at = |field: &str| format!("/spec/template/spec/containers/0/{field}");
    objects[0].secret_fields = vec![at("args/1"), at("envFrom/0/secretRef/name")];
    objects[0].generated = vec![at("env/0/value"), "/spec/template/spec/hostname".into()];
    objects[2].secret_fields = vec!["/spec/words/0".into()];
    let rendered = Rendered { bundles: vec![(Bundle::default(), objects)], ..Rendered::default() };
    let folder =
        export_stack(&stack::assemble(rendered, &AssembleContext::offline()), Engine::Argocd, &Index::default());
    let supplied = |name: &str| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "web-supplied", "key": format!("main.{name}")}}});
    let container = json!({"name": "main", "args": ["-a", "$(SUPPLIED_ARGS_1)", "-b"], "env": [supplied("PIN"), supplied("SUPPLIED_ARGS_1")], "envFrom": [{"secretRef": {"name": "keys"}}]});
    assert_eq!(file(&folder, "_web.yaml")["spec"]["template"]["spec"]["containers"][0], container);
    assert!(folder.files.values().all(|text| !text.contains("sesame") && !text.contains("kind: Secret")));
    let listed = Vec::from_iter(folder.left_out.iter().map(|one| (one.id.name.as_str(), one.fields.clone())));
    let hostname = vec!["/spec/template/spec/hostname".to_owned()];
    assert_eq!(listed, [("web", hostname), ("web-supplied", vec![]), ("gate", vec![]), ("keys", vec![])]);
    assert!(!folder.files.keys().any(|path| path.contains("gate")));
}

#[test]
fn flux_prunes_only_once_something_has_left_and_an_empty_wave_stays() {
    let first = export(&[deployment("db"), after(deployment("web"), "db")], Engine::Flux, &Index::default());
    assert_eq!(file(&first, "flux/wave-098.yaml")["spec"]["prune"], false);
    assert_eq!(file(&first, "flux/wave-098.yaml")["spec"]["dependsOn"], json!([{"name": "demo"}]));
    let second = export(&[deployment("web")], Engine::Flux, &first.index);
    assert_eq!(file(&second, "flux/wave-098.yaml")["spec"]["prune"], true);
    assert_eq!(file(&second, "wave-098/kustomization.yaml")["resources"], json!([]));
    assert_eq!(export(&[deployment("web")], Engine::Flux, &second.index).files, second.files);
}

#[test]
fn a_name_that_a_file_system_could_mistake_gets_a_hash() {
    let name = |name: &str| content::file_name(&Id::new("rbac.authorization.k8s.io", "ClusterRole", "", name));
    assert_eq!(name("view"), "_cluster/clusterrole.rbac.authorization.k8s.io_view.yaml");
    let long = "a".repeat(250);
    let names = ["a:b", "a-b", "A-b", &long, &format!("{long}b")].map(|one| name(one).to_lowercase());
    assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), 5);
    assert!(names.iter().all(|name| name.len() < 160 && !name.contains(':')));
}

#[test]
fn the_first_format_of_the_index_is_read_and_written_as_it_was() {
    let text = include_str!("../../../tests/formats/export-1");
    assert_eq!(Index::parse("index", text).unwrap().text(), text);
    assert!(Index::parse("index", &text.replace("wave-098/", "../")).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each round has other dependencies, in any direction.
    #[test]
    fn each_export_has_the_order_and_moves_nothing_to_a_later_wave(
        rounds in prop::collection::vec((Just(vec![0, 1, 2, 3, 4, 5]).prop_shuffle(), prop::collection::vec(0..8_usize, 6)), 1..5),
    ) {
        let mut earlier = export(&[], Engine::Flux, &Index::default());
        for (order, needs) in rounds {
            let one = |(position, name): (usize, &usize)| match order[..position].get(needs[position]) {
                Some(needed) => after(deployment(&format!("d{name}")), &format!("d{needed}")),
                None => deployment(&format!("d{name}")),
            };
            let stack = stack_of(&Vec::from_iter(order.iter().enumerate().map(one)));
            let folder = export_stack(&stack, Engine::Flux, &earlier.index);
            let (old, new) = (waves(&earlier), waves(&folder));
            let wave = |index: usize| new[&format!("Deployment/{}", stack.objects[index].id.name)];
            prop_assert!(Graph::build(&stack).unwrap().edges().all(|edge| edge.wait == Wait::Ready && wave(edge.from) < wave(edge.to)));
            prop_assert!(old.iter().all(|(key, wave)| new[key] <= *wave));
            earlier = folder;
        }
    }
}
