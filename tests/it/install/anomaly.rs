//! Fails each request of a run in turn, on a real API server. Whichever fails, nothing protected is lost, exit 0 is
//! true, and the next run ends where an undisturbed one does.
//!
//! `cargo test` takes a seeded sample. Every request in every way: `cargo test -- --ignored anomaly --nocapture`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::Scene;
use super::data::{database, kept, owned};
use super::migration::crd_with;
use crate::support::objects::{self, with};
use crate::support::{Cluster, Fault, Moment, Proxy, Run, eventually, unique};

const FAULTS: [Fault; 3] = [Fault::Answer(403), Fault::Answer(500), Fault::Drop(Moment::After)];

/// Each way to lose something has its own, so that no guard stands in for another.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scenario {
    AllLeaves,
    Uninstall,
    Adoption,
    PasswordIsReplaced,
    Migration,
    Rollback,
    MigrationLosesField,
    ScaleDown,
    FieldIsDropped,
    PasswordIsDropped,
    KeptSecretIsReplaced,
    AdoptionOverwrites,
    AdoptionFromNeighbour,
}

use Scenario::*;

const SCENARIOS: [(Scenario, i32); 13] = [
    (AllLeaves, 0),
    (Uninstall, 0),
    (Adoption, 0),
    (PasswordIsReplaced, 0),
    (Migration, 0),
    (Rollback, 0),
    (MigrationLosesField, 3),
    (ScaleDown, 3),
    (FieldIsDropped, 3),
    (PasswordIsDropped, 3),
    (KeptSecretIsReplaced, 3),
    (AdoptionOverwrites, 3),
    (AdoptionFromNeighbour, 3),
];

/// Writes and locks the stack file of a scenario, or with None the one that is installed before it.
fn write_stack(scene: &Scene, folder: &str, scenario: Option<Scenario>) {
    let is = |one| scenario == Some(one);
    let crd = match scenario {
        Some(Migration) => crd_with(scene, "Widget", &[("v1", &["size"])]),
        Some(MigrationLosesField) => crd_with(scene, "Widget", &[("v2", &["depth"])]),
        Some(FieldIsDropped) => crd_with(scene, "Widget", &[("v1beta1", &["depth"]), ("v1", &["depth"])]),
        _ => crd_with(scene, "Widget", &[("v1beta1", &["size"]), ("v1", &["size"]), ("v2", &["depth"])]),
    };
    let policy = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    let kind = |changes| json!({"type": if changes { "example.com/other" } else { "Opaque" }});
    let mut site = vec![
        objects::namespace(&scene.name),
        crd,
        scene.claim("uploads"),
        with(database(scene, if is(ScaleDown) { 1 } else { 2 }), policy),
        with(kept(scene.secret("licence", json!({"key": "paid"}))), kind(is(KeptSecretIsReplaced))),
        scene.config_map("owner"),
        scene.config_map("plain"),
    ];
    site.extend(is(AdoptionOverwrites).then(|| scene.secret("theirs", json!({"password": "new"}))));
    site.extend(
        is(AdoptionFromNeighbour).then(|| with(scene.config_map("neighbour"), json!({"data": {"taken": "yes"}}))),
    );
    let random = "x{{ randAlphaNum 24 }}";
    let login = scene.secret("login", json!({if is(PasswordIsDropped) { "renamed" } else { "password" }: random}));
    let mut chart = vec![with(login, kind(is(PasswordIsReplaced)))];
    chart.extend(is(Adoption).then(|| scene.secret("theirs", json!({"password": random}))));
    if is(AllLeaves) || is(Rollback) {
        (site, chart) = (
            vec![with(scene.config_map("new"), json!({"metadata": {"namespace": "default", "name": scene.name}}))],
            Vec::new(),
        );
    }
    let mut bundles = vec![json!({"name": "site", "manifests": "site.yaml"})];
    bundles.extend(
        (!chart.is_empty()).then(|| json!({"name": "chart", "namespace": scene.name, "helm": {"chart": "chart"}})),
    );
    scene.work.write(&format!("{folder}/site.yaml"), objects::stream(&site));
    scene.work.write(&format!("{folder}/chart/Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}");
    scene.work.write(&format!("{folder}/chart/templates/all.yaml"), objects::stream(&chart));
    scene.work.write(&format!("{folder}/lockstep.yaml"), json!({"name": scene.name, "bundles": bundles}).to_string());
    scene.work.lockstep(&format!("lock --skip-images --stack {folder}")).run().succeeds();
}

type State = BTreeMap<String, Value>;

struct Trial {
    scene: Scene,
    scenario: Scenario,
    protected: State,
}

impl Trial {
    fn new(cluster: &Cluster, scenario: Scenario) -> Self {
        let scene = Scene::named(unique("anomaly"), cluster.as_another_user());
        write_stack(&scene, "before", None);
        write_stack(&scene, "after", Some(scenario));
        if scenario == Rollback {
            // It goes back to a revision that lacks nearly all.
            scene.run("install --stack after").succeeds();
        }
        scene.run("install --stack before --yes").succeeds();
        let neighbour = Scene::named(unique("neighbour"), cluster.as_another_user());
        neighbour.install(&[scene.config_map("neighbour")], "").succeeds();
        scene
            .cluster
            .apply_objects(&[scene.custom("Widget", "live"), owned(&scene, scene.claim("owned"), "configmap owner")]);
        let mut trial = Self { scene, scenario, protected: State::new() };
        trial.create_theirs();
        trial.protected = trial.state();
        trial.protected.retain(|name, _| !["ConfigMap/plain", "ConfigMap/kube-root-ca.crt"].contains(&name.as_str()));
        assert_eq!(trial.protected.len(), 11, "{:?}", trial.protected.keys());
        trial
    }

    fn create_theirs(&self) {
        let theirs = self.scene.secret("theirs", json!({"password": "old"}));
        self.scene.cluster.kubectl_command("create -f -").stdin(theirs.to_string()).run().succeeds();
    }

    /// What is in the namespace, as kubectl sees it. A Secret may be made again, so its uid is left out.
    fn state(&self) -> State {
        let kinds = format!("pvc,secrets,configmaps,statefulsets,widgets.v1.{}", self.scene.group);
        let listed = self.scene.cluster.list(&self.scene.at(&kinds));
        let is_there = |object: &&Value| object["metadata"]["deletionTimestamp"].is_null();
        let entry = |object: &Value| {
            let (kind, metadata) = (object["kind"].as_str().unwrap(), &object["metadata"]);
            let name = format!("{kind}/{}", metadata["name"].as_str().unwrap());
            let content = json!({
                "uid": (kind != "Secret" && name != "ConfigMap/plain").then_some(&metadata["uid"]),
                "stack": (name == "ConfigMap/neighbour").then_some(&metadata["labels"]),
                "values": [object["data"], object["spec"]["size"], object["spec"]["replicas"]],
                "settings": [object["type"], metadata["labels"]],
            });
            (name, content)
        };
        listed.iter().filter(is_there).map(entry).collect()
    }

    fn run(&self, proxy: &Proxy) -> Run {
        let words = match self.scenario {
            Rollback => format!("rollback 1 --name {}", self.scene.name),
            Uninstall => format!("uninstall --name {}", self.scene.name),
            Adoption | AdoptionOverwrites | AdoptionFromNeighbour => "install --stack after --adopt".into(),
            _ => "install --stack after".into(),
        };
        self.scene.command(&format!("{words} --yes --timeout 90s")).on(proxy).run()
    }

    fn reset(&self) {
        if self.scenario == Adoption {
            self.scene.cluster.delete(&self.scene.at("secret theirs"));
        }
        self.scene.run("install --stack before --yes --keep-revisions 1000").succeeds();
        if self.scenario == Adoption {
            self.create_theirs();
        } else if self.scenario == Migration {
            let widget = self.scene.at(&format!("widgets.v1beta1.{} live", self.scene.group));
            eventually("it is stored as before", || {
                self.scene.cluster.kubectl_command(&format!("patch {widget} --type merge -p {{}}")).run();
                self.scene.cluster.stored_versions(&self.scene.group, "widgets").concat().ends_with("beta1")
            });
        }
    }

    /// While a Secret is being replaced, its values may be in its backup alone.
    fn assert_nothing_is_lost(&self, state: &State, case: &str) {
        let has_backup = state.keys().any(|name| name.starts_with("Secret/lockstep-backup-"));
        for (name, before) in self.protected.iter().filter(|(name, _)| !has_backup || *name != "Secret/login") {
            let parts = |object: &Value| ["uid", "stack", "values"].map(|part| object[part].clone());
            assert_eq!(state.get(name).map(parts), Some(parts(before)), "{name}, {case}");
        }
    }

    /// Fails the requests that `choose` picks out of so many. Returns how many runs that took.
    fn fail_each(&self, exit: i32, choose: impl Fn(usize) -> Vec<(usize, Fault)>) -> usize {
        let calm = Proxy::start(&self.scene.cluster);
        self.run(&calm).exits(exit);
        let (expected, chosen) = (self.state(), choose(calm.calls().len()));
        self.assert_nothing_is_lost(&expected, &format!("{:?}, undisturbed", self.scenario));
        for (number, fault) in chosen.iter().copied() {
            if exit == 0 {
                self.reset();
            }
            let proxy = failing(&self.scene.cluster, number, fault);
            let run = self.run(&proxy);
            let case = format!("{:?}, {fault:?} for {:?}\n{}", self.scenario, proxy.calls().get(number), run.stderr);
            let state = self.state();
            self.assert_nothing_is_lost(&state, &case);
            assert!([0, 1, 3].contains(&run.code), "exit {}, {case}", run.code);
            assert!(run.code != 0 || (exit == 0 && state == expected), "exit 0 is not true, {case}");
            // A run that was blocked before its first write has left nothing to converge from.
            if exit == 0 || proxy.writes() > 0 {
                let next = self.run(&calm);
                assert_eq!(
                    (next.code, self.state()),
                    (exit, expected.clone()),
                    "the next run\n{}\n{case}",
                    next.stderr
                );
            }
        }
        chosen.len()
    }
}

/// Fails one request. A refused read is refused again when it is repeated, for longer than the client repeats it unasked.
fn failing(cluster: &Cluster, number: usize, fault: Fault) -> Proxy {
    let (proxy, seen) = (Proxy::start(cluster), Mutex::new(Vec::new()));
    proxy.script(move |call, moment| {
        let mut seen = seen.lock().unwrap();
        seen.extend((moment == Moment::Before).then(|| (call.method.clone(), call.uri.clone())));
        let repetitions = seen.get(number..)?.iter().filter(|request| *request == &seen[number]).count();
        let most = if call.method == "GET" && fault == Fault::Answer(500) { 7 } else { 1 };
        (moment == Moment::Before && seen.last() == seen.get(number) && repetitions <= most).then_some(fault)
    });
    proxy
}

#[test]
fn a_sample_of_failed_requests() {
    let cluster = Cluster::shared();
    let sample = |(position, (scenario, exit)): (usize, (Scenario, i32))| {
        let pick =
            |requests: usize, turn: usize| ((position * 37 + turn * 53 + 11) % requests, FAULTS[(position + turn) % 3]);
        Trial::new(&cluster, scenario).fail_each(exit, |requests| vec![pick(requests, 0), pick(requests, 1)]);
    };
    std::thread::scope(|scope| {
        SCENARIOS.into_iter().enumerate().for_each(|one| drop(scope.spawn(move || sample(one))))
    });
}

#[test]
#[ignore = "takes minutes"]
fn every_failed_request() {
    let cluster = Cluster::fresh("");
    let all = |(scenario, exit): (Scenario, i32), fault: Fault| {
        let each = |requests: usize| (0..requests).map(|number| (number, fault)).collect();
        println!("{scenario:?}, {fault:?}: {} runs", Trial::new(&cluster, scenario).fail_each(exit, each));
    };
    // Most of a run with a 500 is the pauses between its tries.
    for faults in [&FAULTS[..1], &FAULTS[1..]] {
        let cases = SCENARIOS.into_iter().flat_map(|one| faults.iter().map(move |fault| (one, *fault)));
        std::thread::scope(|scope| cases.for_each(|(one, fault)| drop(scope.spawn(move || all(one, fault)))));
    }
}
