//! Whatever interrupts a run, the next one ends in the state of an undisturbed run.
//!
//! The whole set, 20 moments of each operation for each kind of trouble: `cargo test -- --ignored chaos`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::migration::{crd_with, in_version};
use super::{Scene, annotated, with_image};
use crate::support::objects::{self, webhook, with};
use crate::support::{Cluster, Invocation, Moment, Proxy, eventually, unique};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Install,
    Upgrade,
    Migration,
    Rollback,
    Uninstall,
}

const OPERATIONS: [Operation; 5] =
    [Operation::Install, Operation::Upgrade, Operation::Migration, Operation::Rollback, Operation::Uninstall];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Kill,
    Restart,
    Network,
}

/// The second version changes, adds, replaces and drops something.
fn version(scene: &Scene, second: bool) -> Vec<Value> {
    let release = if second { "two" } else { "one" };
    let image = format!("registry.example/app:{release}");
    let hook = annotated(objects::job(&scene.name, "hook"), "helm.sh/hook", "post-install,post-upgrade,post-rollback");
    let labels = json!({"release": release});
    let mut stack = vec![
        objects::namespace(&scene.name),
        scene.crd("Widget"),
        with_image(scene.deployment("operator"), &image),
        scene.service("operator"),
        webhook(&scene.name, "operator", &scene.group, "widgets"),
        with(scene.custom("Widget", "first"), json!({"spec": {"release": release}})),
        with(
            scene.deployment("web"),
            json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}}),
        ),
        with_image(objects::job(&scene.name, "migrate"), &image),
        annotated(hook, "helm.sh/hook-delete-policy", "hook-succeeded"),
        scene.secret("keys", json!({release: "value"})),
    ];
    stack.extend((0..5).map(|number| scene.config_map(&format!("{release}-{number}"))));
    stack.extend(
        (0..4).map(|number| with(scene.config_map(&format!("both-{number}")), json!({"data": {"release": release}}))),
    );
    stack
}

/// Brings the cluster to where the operation starts, and returns its command.
fn prepare(scene: &Scene, operation: Operation) -> impl Fn() -> Invocation {
    let versions = |versions: &[&str]| {
        let versions = Vec::from_iter(versions.iter().map(|name| (*name, &["size"][..])));
        [objects::namespace(&scene.name), crd_with(scene, "Widget", &versions)]
    };
    let migrated = versions(&["v1"]);
    if operation == Operation::Migration {
        scene.install(&versions(&["v1beta1", "v1"]), "").succeeds();
        let theirs = |number| in_version(scene, "v1beta1", scene.custom("Widget", &format!("theirs-{number}")));
        scene.cluster.apply_objects(&Vec::from_iter((0..6).map(theirs)));
    } else if operation != Operation::Install {
        scene.install(&version(scene, false), "").succeeds();
    }
    if operation == Operation::Rollback {
        scene.install(&version(scene, true), "--yes").succeeds();
    }
    move || match operation {
        Operation::Rollback => scene.command(&format!("rollback 1 --yes --name {}", scene.name)),
        Operation::Uninstall => scene.command(&format!("uninstall --yes --delete-data --name {}", scene.name)),
        Operation::Migration => scene.installing(&migrated, ""),
        _ => scene.installing(&version(scene, operation == Operation::Upgrade), "--yes"),
    }
}

/// Everything of the stack that is in the cluster, read with kubectl, without what differs from run to run.
fn state(scene: &Scene) -> BTreeMap<String, String> {
    let mut objects = scene.cluster.list(&scene.at("configmaps,secrets,services,deployments,jobs"));
    let (crd, inventory) =
        (format!("crd widgets.{}", scene.group), format!("configmap lockstep-{} -n kube-system", scene.name));
    if scene.cluster.exists(&crd) {
        objects.extend(scene.cluster.list(&scene.at(&format!("widgets.v1.{} --show-managed-fields", scene.group))));
    }
    let lease = inventory.replace("configmap", "lease");
    let others = [
        crd,
        inventory,
        lease,
        format!("namespace {}", scene.name),
        format!("validatingwebhookconfiguration {}-operator", scene.name),
    ];
    let mut state: BTreeMap<String, String> =
        others.iter().map(|what| (what.replace(&scene.name, "NAME"), scene.cluster.exists(what).to_string())).collect();
    for object in objects.iter().filter(|object| object["metadata"]["name"] != "kube-root-ca.crt") {
        let spec = &object["spec"];
        let content = json!([
            object["data"],
            spec["release"],
            spec["size"],
            object["metadata"]["managedFields"].to_string().contains("v1beta1"),
            spec["selector"]["matchLabels"]["release"],
            spec["template"]["spec"]
        ]);
        state.insert(format!("{} {}", object["kind"], object["metadata"]["name"]), content.to_string());
    }
    let stored = scene.cluster.stored_versions(&scene.group, "widgets");
    state.insert("stored".into(), stored.concat().replace(&scene.name, "NAME"));
    if state.values().any(|value| value == "true") {
        let listed = scene.by_name("status -o json").succeeds().json()["objects"].to_string();
        state.insert("inventory".into(), listed.replace(&scene.name, "NAME"));
        state.insert("history".into(), scene.history().join(", "));
    }
    state
}

/// The state that an undisturbed run leaves, and the writes that it takes.
fn undisturbed(cluster: &Cluster, operation: Operation) -> (BTreeMap<String, String>, usize) {
    let scene = Scene::named(unique("calm"), cluster.as_another_user());
    let command = prepare(&scene, operation);
    let writes = scene.writes_of(|| drop(command().run().succeeds())).len();
    (state(&scene), writes + 2)
}

fn disturbed(
    cluster: &Cluster,
    operation: Operation,
    trouble: Trouble,
    seed: usize,
    writes: usize,
) -> BTreeMap<String, String> {
    let scene = Scene::named(unique("chaos"), cluster.as_another_user());
    let command = prepare(&scene, operation);
    // The seeds 0 to 19 spread over all the writes, on both sides of each.
    let (write, moment) = (1 + (seed * 7 % 20) * writes / 20, [Moment::Before, Moment::After][seed % 2]);
    match trouble {
        Trouble::Kill => {
            let proxy = Proxy::start(&scene.cluster);
            proxy.kill_at_write(write, moment, command()).exits(137);
        }
        Trouble::Restart => {
            let (proxy, handle) = (Proxy::start(&scene.cluster), cluster.as_another_user());
            proxy.on_write(write, moment, move || handle.kill_api_server());
            command().on(&proxy).run().succeeds();
            assert!(proxy.writes() >= write);
            eventually("the API server's return", || {
                scene.cluster.kubectl_command("get --raw /readyz").run().code == 0
            });
        }
        Trouble::Network => {
            let proxy = Proxy::flaky(&scene.cluster, seed as u64, 20);
            command().on(&proxy).run().succeeds();
            assert!(!proxy.faults().is_empty());
        }
    }
    if trouble == Trouble::Kill {
        command().run().succeeds();
    }
    state(&scene)
}

fn converges(cluster: &Cluster, trouble: Trouble, operations: &[Operation], seeds: &[usize]) {
    for operation in operations.iter().copied() {
        let (expected, writes) = undisturbed(cluster, operation);
        let check = |seed: usize| {
            assert_eq!(
                disturbed(cluster, operation, trouble, seed, writes),
                expected,
                "{operation:?}, {trouble:?}, seed {seed}"
            )
        };
        // Most of a case is waiting for a Lease to expire, but a restart would disturb the other cases.
        for batch in seeds.chunks(if trouble == Trouble::Restart { 1 } else { 10 }) {
            std::thread::scope(|scope| batch.iter().for_each(|seed| drop(scope.spawn(|| check(*seed)))));
        }
    }
}

#[test]
fn a_few_kills() {
    // Most of a case is waiting for a Lease to expire.
    let some = |operation| converges(&Cluster::shared(), Trouble::Kill, &[operation], &[1, 4]);
    std::thread::scope(|scope| OPERATIONS.into_iter().for_each(|one| drop(scope.spawn(move || some(one)))));
}

#[test]
#[ignore = "takes minutes, so CI runs it by itself"]
fn a_few_network_faults() {
    converges(&Cluster::shared(), Trouble::Network, &OPERATIONS, &[1]);
}

#[test]
fn an_api_server_restart() {
    converges(&Cluster::fresh(""), Trouble::Restart, &[Operation::Upgrade], &[1]);
}

fn whole_set(trouble: Trouble) {
    let all = |operation| converges(&Cluster::fresh(""), trouble, &[operation], &(0..20).collect::<Vec<_>>());
    match trouble {
        // Most of a case is waiting for the controllers to come back.
        Trouble::Restart => {
            std::thread::scope(|scope| OPERATIONS.into_iter().for_each(|one| drop(scope.spawn(move || all(one)))))
        }
        _ => OPERATIONS.into_iter().for_each(all),
    }
}

#[test]
#[ignore = "takes minutes"]
fn all_kills() {
    whole_set(Trouble::Kill);
}

#[test]
#[ignore = "takes minutes"]
fn all_network_faults() {
    whole_set(Trouble::Network);
}

#[test]
#[ignore = "takes minutes"]
fn all_restarts() {
    whole_set(Trouble::Restart);
}
