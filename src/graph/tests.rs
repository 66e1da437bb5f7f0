use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::apply::Schedule;
use crate::diagnostic::Place;
use crate::manifest::{Index, Object};
use crate::stack::{self, AssembleContext, Bundle, Need, Rendered, Requirement, Stack};

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "app"}});
    json_patch::merge(&mut object, &rest);
    object
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn plain(kind: &str, name: &str) -> Value {
    object("v1", kind, name, json!({}))
}

fn crd(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({"group": "x.io", "names": {"kind": kind, "plural": plural}, "versions": [{"name": "v1", "served": true}]});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.x.io"), json!({"spec": spec}))
}

fn workload(kind: &str, name: &str, pod: Value) -> Value {
    let mut template = json!({"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name}});
    json_patch::merge(&mut template["spec"], &pod);
    object(if kind == "Job" { "batch/v1" } else { "apps/v1" }, kind, name, json!({"spec": {"template": template}}))
}

fn deployment(name: &str) -> Value {
    workload("Deployment", name, json!({}))
}

fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"spec": {"selector": {"app": name}}}))
}

fn webhook(name: &str, group: &str, resource: &str) -> Value {
    let rule = json!({"apiGroups": [group], "resources": [resource], "operations": ["CREATE"]});
    let hook = json!({"name": name, "clientConfig": {"service": {"namespace": "app", "name": name}}, "rules": [rule]});
    object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, json!({"webhooks": [hook]}))
}

/// A ClusterRole and its binding, both named after the account.
fn grant(account: &str, group: &str, resource: &str, verb: &str) -> [Value; 2] {
    let rules = json!({"rules": [{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]});
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": account},
        "subjects": [{"kind": "ServiceAccount", "namespace": "app", "name": account}],
    });
    let rbac = |kind, rest| object("rbac.authorization.k8s.io/v1", kind, account, rest);
    [rbac("ClusterRole", rules), rbac("ClusterRoleBinding", binding)]
}

fn bundle(name: &str) -> Bundle {
    Bundle { name: name.into(), ..Bundle::default() }
}

fn stack_of(bundles: Vec<(Bundle, Vec<Value>)>) -> Stack {
    let read = |value| Object::new(value, Place::file("in.yaml")).unwrap();
    let bundles =
        bundles.into_iter().map(|(bundle, values)| (bundle, values.into_iter().map(read).collect())).collect();
    stack::assemble(Rendered { bundles, ..Rendered::default() }, &AssembleContext::offline())
}

fn short(stack: &Stack, index: Index) -> String {
    let id = &stack.objects[index].id;
    let kind = id.kind.replace("CustomResourceDefinition", "CRD").replace("MutatingWebhookConfiguration", "Webhook");
    format!("{kind}/{}", id.name)
}

/// Each edge as `waiter < prerequisite moment`.
fn edges(bundles: Vec<(Bundle, Vec<Value>)>) -> BTreeSet<String> {
    let stack = stack_of(bundles);
    let graph = Graph::build(&stack).unwrap();
    graph
        .edges()
        .map(|edge| format!("{} < {} {}", short(&stack, edge.to), short(&stack, edge.from), edge.wait))
        .collect()
}

fn edges_of(objects: Vec<Value>) -> BTreeSet<String> {
    edges(vec![(bundle("one"), objects)])
}

fn set<const N: usize>(lines: [&str; N]) -> BTreeSet<String> {
    lines.map(String::from).into()
}

#[test]
fn a_workload_waits_for_what_its_pods_use_only_to_exist() {
    let volumes = json!([{"persistentVolumeClaim": {"claimName": "data"}}, {"secret": {"secretName": "tls"}}]);
    let containers = json!([{"envFrom": [{"configMapRef": {"name": "settings"}}]}]);
    let found = edges_of(vec![
        workload(
            "Deployment",
            "web",
            json!({"volumes": volumes, "containers": containers, "priorityClassName": "high"}),
        ),
        plain("ServiceAccount", "web"),
        plain("ConfigMap", "settings"),
        plain("ConfigMap", "unused"),
        plain("PersistentVolumeClaim", "data"),
        object("scheduling.k8s.io/v1", "PriorityClass", "high", json!({})),
        object("cert-manager.io/v1", "Certificate", "web", json!({"spec": {"secretName": "tls"}})),
    ]);
    let expected = set([
        "Deployment/web < Certificate/web applied",
        "Deployment/web < ConfigMap/settings applied",
        "Deployment/web < PersistentVolumeClaim/data applied",
        "Deployment/web < PriorityClass/high applied",
        "Deployment/web < ServiceAccount/web applied",
    ]);
    assert_eq!(found, expected);
}

#[test]
fn a_workload_waits_for_its_own_crds_and_for_those_that_an_aggregated_role_lets_it_watch() {
    let [mut role, binding] = grant("operator", "", "pods", "get");
    role["aggregationRule"] = json!({"clusterRoleSelectors": [{"matchLabels": {"into": "operator"}}]});
    let [mut part, _] = grant("part", "x.io", "watcheds", "watch");
    part["metadata"]["labels"] = json!({"into": "operator"});
    let found = edges(vec![
        (bundle("operator"), vec![deployment("operator"), crd("Own"), role, binding]),
        (bundle("other"), vec![crd("Watched"), crd("Unrelated"), part]),
    ]);
    let on_crds: BTreeSet<String> = found.into_iter().filter(|edge| edge.contains("CRD")).collect();
    assert_eq!(
        on_crds,
        set(["Deployment/operator < CRD/owns.x.io ready", "Deployment/operator < CRD/watcheds.x.io ready"])
    );
}

#[test]
fn two_webhooks_may_match_each_others_backends() {
    let parts = |name| [deployment(name), service(name), webhook(name, "", "pods")];
    let found = edges_of([parts("a"), parts("b")].concat());
    let expected = set([
        "Webhook/a < Deployment/a ready",
        "Webhook/a < Service/a applied",
        "Deployment/b < Webhook/a ready",
        "Webhook/b < Deployment/a ready",
        "Webhook/b < Deployment/b ready",
        "Webhook/b < Service/b applied",
    ]);
    assert_eq!(found, expected);
}

#[test]
fn selectors_decide_which_pods_a_webhook_holds_up() {
    let mut injector = webhook("mesh", "", "pods");
    injector["webhooks"][0]["namespaceSelector"] = json!({"matchLabels": {"mesh": "on"}});
    injector["webhooks"][0]["objectSelector"] =
        json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["exempt"]}]});
    let mut outside = deployment("outside");
    outside["metadata"]["namespace"] = "elsewhere".into();
    let namespace = object("v1", "Namespace", "app", json!({"metadata": {"labels": {"mesh": "on"}}}));
    let found = edges_of(vec![injector, namespace, deployment("inside"), deployment("exempt"), outside]);
    let held: BTreeSet<String> = found.into_iter().filter(|edge| edge.contains("Webhook")).collect();
    assert_eq!(held, set(["Deployment/inside < Webhook/mesh ready"]));
}

#[test]
fn an_issuing_controller_does_not_wait_for_a_webhook_whose_certificate_it_must_issue() {
    let mut certificates = crd("Certificate");
    certificates["metadata"]["name"] = "certificates.cert-manager.io".into();
    certificates["spec"]["group"] = "cert-manager.io".into();
    let backend = workload("Deployment", "policy", json!({"volumes": [{"secret": {"secretName": "tls"}}]}));
    let certificate = object("cert-manager.io/v1", "Certificate", "tls", json!({"spec": {"secretName": "tls"}}));
    let issuer = [
        &[certificates, deployment("issuer")][..],
        &grant("issuer", "cert-manager.io", "certificates/status", "update"),
    ];
    let found = edges(vec![
        (bundle("issuer"), issuer.concat()),
        (bundle("policy"), vec![backend, certificate, service("policy"), webhook("policy", "", "pods")]),
    ]);
    assert!(found.contains("Webhook/policy < Deployment/issuer ready"), "{found:#?}");
}

#[test]
fn jobs_that_set_up_a_webhook_do_not_wait_for_it_to_answer() {
    let job = |name, argument: &str| workload("Job", name, json!({"containers": [{"args": [argument]}]}));
    let backend = workload("Deployment", "guard", json!({"volumes": [{"secret": {"secretName": "tls"}}]}));
    let mut objects = vec![backend, service("guard"), webhook("guard", "", "pods")];
    objects.extend([job("create", "--secret-name=tls"), job("patch", "--webhook-name=guard")]);
    objects.extend(grant("create", "", "secrets", "create"));
    objects.extend(grant("patch", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", "update"));
    let found = edges_of(objects);
    assert!(found.contains("Webhook/guard < Job/create ready"), "{found:#?}");
    assert!(found.contains("Job/patch < Webhook/guard applied"), "{found:#?}");
}

#[test]
fn hooks_run_in_their_phases_and_a_post_hook_does_not_wait_for_a_ca() {
    let hook = |name, events| annotated(workload("Job", name, json!({})), "helm.sh/hook", events);
    let found = edges_of(vec![
        hook("both", "post-install,pre-install"),
        annotated(hook("first", "pre-install"), "helm.sh/hook-weight", "-5"),
        hook("after", "post-install"),
        hook("upgrade", "pre-upgrade"),
        hook("test", "test"),
        webhook("guard", "batch", "jobs"),
    ]);
    let expected = set([
        "Job/both < Job/first ready",
        "Webhook/guard < Job/both ready",
        "Webhook/guard < Job/first ready",
        "Job/after < Job/both ready",
        "Job/after < Job/first ready",
        "Job/after < Webhook/guard applied",
        "Job/both-post < Job/after ready",
        "Job/both-post < Job/both ready",
        "Job/both-post < Job/first ready",
        "Job/both-post < Webhook/guard applied",
    ]);
    assert_eq!(found, expected);
}

#[test]
fn a_helm_post_hook_needs_pods_to_exist_and_an_argo_one_needs_them_ready() {
    let job = |name, key, events| annotated(workload("Job", name, json!({})), key, events);
    let web = || workload("Deployment", "web", json!({}));
    assert_eq!(
        edges_of(vec![web(), job("a", "helm.sh/hook", "Post-Install")]),
        set(["Job/a < Deployment/web applied"])
    );
    let argo = ["PreSync", "Sync", "PostSync", "SyncFail", "Skip", "PreDelete", "PostDelete"]
        .map(|event| annotated(workload("Job", &event.to_lowercase(), json!({})), "argocd.argoproj.io/hook", event));
    let expected = set([
        "Deployment/web < Job/presync ready",
        "Job/sync < Job/presync ready",
        "Job/postsync < Job/presync ready",
        "Job/postsync < Job/sync ready",
        "Job/postsync < Deployment/web ready",
    ]);
    assert_eq!(edges_of([web()].into_iter().chain(argo).collect()), expected);
}

#[test]
fn an_object_goes_when_the_hook_of_its_name_would_and_a_job_gets_a_name_of_its_own() {
    let hook = |object| annotated(object, "helm.sh/hook", "pre-install");
    let (settings, job) = (|| plain("ConfigMap", "app"), || workload("Job", "app", json!({})));
    let expected =
        set(["Job/app-pre < ConfigMap/app ready", "Job/app < ConfigMap/app ready", "Job/app < Job/app-pre ready"]);
    assert_eq!(edges_of(vec![settings(), hook(settings()), job(), hook(job())]), expected);
}

#[test]
fn edges_grow_with_hooks_plus_objects() {
    let of_phase = |events: &'static str| {
        (0..200).map(move |at| annotated(plain("ConfigMap", &format!("{events}{at}")), "helm.sh/hook", events))
    };
    let found = edges_of(["pre-install", "", "post-install"].into_iter().flat_map(of_phase).collect());
    assert_eq!(found.len(), 199 + 200 + 200 + 199 + 1);
}

#[test]
fn sync_waves_hold_within_a_bundle_only() {
    let wave = |name, wave| annotated(plain("ConfigMap", name), "argocd.argoproj.io/sync-wave", wave);
    let found = edges(vec![
        (bundle("one"), vec![wave("early", "-1"), plain("ConfigMap", "usual"), wave("late", "10")]),
        (bundle("two"), vec![wave("apart", "5")]),
    ]);
    assert_eq!(found, set(["ConfigMap/usual < ConfigMap/early ready", "ConfigMap/late < ConfigMap/usual ready"]));
}

#[test]
fn a_custom_resource_waits_for_the_kinds_and_the_services_that_it_names() {
    let spec =
        json!({"spec": {"parent": {"apiVersion": "x.io/v1", "resource": "parents"}, "hook": "http://sync.app:80/run"}});
    let found = edges_of(vec![object("y.io/v1", "Controller", "c", spec), crd("Parent"), service("sync")]);
    assert_eq!(found, set(["Controller/c < CRD/parents.x.io ready", "Controller/c < Service/sync applied"]));
}

#[test]
fn requires_provides_and_bootstrap_order_whole_bundles() {
    let need = Requirement { need: Need::Bundle { name: "operator".into(), version: None }, place: None };
    let found = edges(vec![
        (Bundle { bootstrap: true, ..bundle("network") }, vec![workload("DaemonSet", "cni", json!({}))]),
        (
            Bundle { provides: vec!["y.io/v1/Late".parse().unwrap()], ..bundle("operator") },
            vec![deployment("op"), webhook("op", "apps", "daemonsets")],
        ),
        (Bundle { requires: vec![need], ..bundle("site") }, vec![deployment("web"), plain("ConfigMap", "free")]),
        (bundle("rules"), vec![object("y.io/v1", "Late", "rule", json!({}))]),
    ]);
    let expected = set([
        "Deployment/op < DaemonSet/cni ready",
        "Deployment/web < DaemonSet/cni ready",
        "Webhook/op < DaemonSet/cni applied",
        "Deployment/web < Deployment/op ready",
        "Deployment/web < Webhook/op ready",
        "Late/rule < Deployment/op ready",
    ]);
    assert_eq!(found, expected);
}

#[test]
fn a_declared_cycle_is_printed_as_a_path_with_its_reasons() {
    let after = |name, other: &str| {
        annotated(
            plain("ConfigMap", name),
            "config.kubernetes.io/depends-on",
            &format!("/namespaces/app/ConfigMap/{other}"),
        )
    };
    let failure =
        Graph::build(&stack_of(vec![(bundle("one"), vec![after("a", "b"), after("b", "c"), after("c", "a")])]))
            .err()
            .unwrap();
    let link = |one, other| {
        format!("ConfigMap/app/{one} (in.yaml) waits for ConfigMap/app/{other}: its depends-on annotation names this")
    };
    assert_eq!(failure.findings[0].notes, [link("b", "c"), link("c", "a"), link("a", "b")]);
}

#[test]
fn the_longest_remaining_chain_starts_first() {
    let stack = stack_of(vec![(
        bundle("one"),
        vec![plain("ConfigMap", "idle"), plain("ServiceAccount", "web"), deployment("web")],
    )]);
    let graph = Graph::build(&stack).unwrap();
    let first: Vec<String> = Schedule::new(&graph, 3).1.into_iter().map(|index| short(&stack, index)).collect();
    assert_eq!(first, ["ServiceAccount/web", "ConfigMap/idle"]);
}

#[test]
fn a_chain_counts_each_start_of_a_pod_that_follows_another() {
    let mut certificates = crd("Certificate");
    certificates["metadata"]["name"] = "certificates.cert-manager.io".into();
    certificates["spec"]["group"] = "cert-manager.io".into();
    let issuer = [
        &[certificates, deployment("issuer")][..],
        &grant("issuer", "cert-manager.io", "certificates/status", "update"),
    ];
    let user = workload("Deployment", "user", json!({"volumes": [{"secret": {"secretName": "tls"}}]}));
    let certificate = object("cert-manager.io/v1", "Certificate", "tls", json!({"spec": {"secretName": "tls"}}));
    let hook = annotated(workload("Job", "hook", json!({})), "helm.sh/hook", "post-install");
    let mut store = workload("StatefulSet", "store", json!({}));
    store["spec"]["replicas"] = 4.into();
    let stack = stack_of(vec![
        (bundle("issuer"), issuer.concat()),
        (bundle("user"), vec![user, certificate]),
        (bundle("hooked"), vec![deployment("hooked"), hook]),
        (bundle("store"), vec![store]),
    ]);
    let graph = Graph::build(&stack).unwrap();
    let starts = |name: &str| {
        let (index, _) = stack.objects.workloads().find(|(index, _)| stack.objects[*index].id.name == name).unwrap();
        graph.remaining(index) / 5000
    };
    assert_eq!(["issuer", "hooked", "user", "store"].map(starts), [2, 2, 1, 4]);
}

/// Objects with few names, so that they refer to each other often, each in one of three bundles.
fn objects() -> impl Strategy<Value = Vec<(usize, Value)>> {
    let one = (0..3usize, 0..9usize, 0..3usize, 0..3usize).prop_map(|(bundle, shape, name, other)| {
        let (name, other, kind) = (["a", "b", "c"][name], ["a", "b", "c"][other], ["A", "B", "C"][other]);
        let targets = [("", "pods"), ("*", "*"), ("x.io", "*")][(bundle + shape) % 3];
        let made = match shape {
            0 => vec![crd(kind)],
            1 => vec![object("x.io/v1", kind, name, json!({}))],
            2 | 3 => {
                vec![workload("Deployment", name, json!({"volumes": [{"configMap": {"name": other}}]})), service(name)]
            }
            4 | 5 => vec![webhook(name, targets.0, targets.1)],
            6 => grant(name, "x.io", &format!("{other}s"), "watch").into(),
            7 => vec![plain("ConfigMap", name), plain("ServiceAccount", other)],
            _ => vec![plain("Namespace", "app")],
        };
        made.into_iter().map(|object| (bundle, object)).collect::<Vec<_>>()
    });
    prop::collection::vec(one, 1..25).prop_map(|groups| {
        let mut seen = BTreeSet::new();
        groups
            .concat()
            .into_iter()
            .filter(|(_, object)| seen.insert(format!("{} {}", object["kind"], object["metadata"]["name"])))
            .collect()
    })
}

fn bundled(objects: &[(usize, Value)], order: [usize; 3]) -> Vec<(Bundle, Vec<Value>)> {
    let members =
        |position| objects.iter().filter(move |(bundle, _)| *bundle == position).map(|(_, object)| object.clone());
    order.map(|position| (bundle(&format!("b{position}")), members(position).collect())).into()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_graph_does_not_depend_on_the_order_of_the_input(
        (objects, shuffled) in objects().prop_flat_map(|objects| (Just(objects.clone()), Just(objects).prop_shuffle())),
    ) {
        prop_assert_eq!(edges(bundled(&objects, [0, 1, 2])), edges(bundled(&shuffled, [2, 0, 1])));
    }

    #[test]
    fn everything_starts_and_nothing_before_its_prerequisites(objects in objects(), picks in prop::collection::vec(any::<usize>(), 50)) {
        let stack = stack_of(bundled(&objects, [0, 1, 2]));
        let graph = Graph::build(&stack).unwrap();
        let (mut schedule, first) = Schedule::new(&graph, stack.objects.len());
        let mut pending: Vec<(Index, Wait)> = first.into_iter().map(|index| (index, Wait::Applied)).collect();
        let mut reached = BTreeSet::new();
        let mut picks = picks.into_iter().cycle();
        loop {
            // An object becomes ready only after its backend has, so a deadlock leaves objects unfinished.
            let can_happen = |(index, moment): (Index, Wait)| moment == Wait::Applied || graph.relies_on(index).iter().all(|other| reached.contains(&(*other, Wait::Ready)));
            let possible: Vec<usize> = (0..pending.len()).filter(|at| can_happen(pending[*at])).collect();
            let Some(at) = picks.next().unwrap().checked_rem(possible.len()) else { break };
            let (index, moment) = pending.swap_remove(possible[at]);
            if moment == Wait::Applied {
                let object = &stack.objects[index];
                prop_assert!(graph.prerequisites(index).all(|edge| reached.contains(&(edge.from, edge.wait))));
                prop_assert!(stack.objects.crd_of(&object.id.group_kind()).is_none_or(|crd| reached.contains(&(crd, Wait::Ready))));
                let home = stack.objects.find(&crate::manifest::Id::namespace(&object.id.namespace));
                prop_assert!(home.is_none_or(|home| reached.contains(&(home, Wait::Applied))));
                pending.push((index, Wait::Ready));
            }
            prop_assert!(reached.insert((index, moment)));
            pending.extend(schedule.reached(index, moment).into_iter().map(|next| (next, Wait::Applied)));
        }
        prop_assert_eq!(reached.len(), 2 * stack.objects.len());
    }
}

#[test]
fn only_a_declared_edge_waits_for_readiness_that_is_inferred() {
    let wait = |group: &str, kind: &str, key: &str, value: &str| {
        let first = object(&format!("{group}/v1"), kind, "first", json!({}));
        let stack = stack_of(vec![(bundle("one"), vec![annotated(first, key, value), deployment("second")])]);
        Vec::from_iter(Graph::build(&stack).unwrap().edges().map(|edge| edge.wait))
    };
    assert_eq!(wait("x.io", "Database", "argocd.argoproj.io/sync-wave", "-1"), [Wait::Ready]);
    assert_eq!(wait("x.io", "Database", "helm.sh/hook", "pre-install"), [Wait::Applied]);
    assert_eq!(wait("cert-manager.io", "Issuer", "helm.sh/hook", "pre-install"), [Wait::Ready]);
}
