//! Each chart in `tests/charts` is installed, upgraded, tested and removed by Helm and by lockstep, and the live objects
//! and the order of hooks must agree.
//!
//! To add one, add a folder. `steps/` has the values of the install and then of each upgrade, in the order of their names.
//! `before.yaml`, if there is one, is applied first. The order of hooks is taken from the creation of Jobs and Pods, and
//! from writes to a ConfigMap named `settings`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Scene;
use crate::support::workspace::in_repository;
use crate::support::{Invocation, programs};

const KINDS: &str = "configmaps,secrets,serviceaccounts,services,deployments,jobs,pods";

#[derive(Clone, Copy)]
enum Action<'a> {
    Install(&'a Path),
    Test,
    Uninstall,
}

/// A namespace of its own, in which one of the two tools works.
struct Side {
    scene: Scene,
    kinds: String,
}

impl Side {
    fn new(chart: &Path, helm: &Path) -> Self {
        let scene = Scene::new();
        fs::create_dir(scene.work.path("bin")).unwrap();
        std::os::unix::fs::symlink(helm, scene.work.path("bin/helm")).unwrap();
        // `helm dependency build` writes into the chart.
        scene.work.command("cp").arg("-R").arg(chart).arg("chart").run().succeeds();
        let mut kinds = KINDS.to_owned();
        if let Ok(before) = fs::read_to_string(chart.join("before.yaml")) {
            let apply = scene.cluster.kubectl_command(&scene.at("apply --server-side -o name -f -"));
            let applied = apply.stdin(before).run().succeeds().stdout;
            for crd in
                applied.lines().filter_map(|name| name.strip_prefix("customresourcedefinition.apiextensions.k8s.io/"))
            {
                scene.cluster.wait_for_crd(crd);
                kinds += &format!(",{crd}");
            }
        }
        Self { scene, kinds }
    }

    fn run(&self, command: Invocation) {
        let path = [self.scene.work.path("bin")]
            .into_iter()
            .chain(Vec::from_iter(std::env::split_paths(&programs::search_path())));
        command.env("PATH", std::env::join_paths(path).unwrap()).on(&self.scene.cluster).run().succeeds();
    }

    fn helm(&self, action: Action<'_>, flags: &str) {
        let helm =
            |words: &str| self.scene.work.command(self.scene.work.path("bin/helm")).args(words.split_whitespace());
        if matches!(action, Action::Install(_)) && self.scene.work.read("chart/Chart.yaml").contains("dependencies") {
            self.run(helm("dependency build chart"));
        }
        self.run(match action {
            Action::Install(values) => {
                helm(&self.scene.at(&format!("upgrade --install app ./chart {flags}"))).arg("-f").arg(values)
            }
            Action::Test => helm(&self.scene.at("test app")),
            Action::Uninstall => helm(&self.scene.at("uninstall app")),
        });
    }

    fn lockstep(&self, action: Action<'_>) {
        let Scene { work, name, .. } = &self.scene;
        if let Action::Install(values) = action {
            work.write("values.yaml", fs::read(values).unwrap());
            let bundle =
                json!({"name": "app", "namespace": name, "helm": {"chart": "chart", "valuesFiles": ["values.yaml"]}});
            work.write("lockstep.yaml", json!({"name": name, "bundles": [bundle]}).to_string());
            self.run(work.lockstep("lock --skip-images"));
        }
        self.run(work.lockstep(match action {
            Action::Install(_) => "install --yes",
            Action::Test => "test",
            Action::Uninstall => "uninstall --yes",
        }));
    }

    /// The order of what `work` wrote, and the objects afterwards.
    fn outcome(&self, action: Action<'_>, work: impl FnOnce()) -> (Vec<String>, BTreeSet<String>) {
        let writes = self.scene.writes_of(work).in_namespace(&self.scene.name).filter(|request| {
            let starts_task = ["jobs", "pods"].contains(&request.resource.as_str()) && request.verb != "delete";
            starts_task || request.name == "settings"
        });
        let mut order = Vec::from_iter(writes.lines().iter().map(|line| line.split(' ').nth(1).unwrap().to_owned()));
        order.dedup();
        let is_compared = |object: &Value| {
            let metadata = &object["metadata"];
            // Helm leaves the hooks that have no delete policy, and lockstep removes them with their bundle.
            let is_left_hook =
                matches!(action, Action::Uninstall) && metadata["annotations"]["helm.sh/hook"].is_string();
            let is_made_by_cluster = ["default", "kube-root-ca.crt"].iter().any(|name| metadata["name"] == *name)
                || object["kind"] == "Pod" && metadata["generateName"].is_string();
            !is_left_hook
                && !is_made_by_cluster
                && metadata["labels"]["owner"] != "helm"
                && metadata["deletionTimestamp"].is_null()
        };
        let objects = self.scene.cluster.list(&self.scene.at(&self.kinds)).into_iter().filter(is_compared);
        (order, objects.map(|object| self.content(object)).collect())
    }

    fn content(&self, mut object: Value) -> String {
        strip(&mut object);
        object.to_string().replace(&self.scene.name, "NAMESPACE")
    }
}

/// Takes out what the server or either tool adds.
fn strip(value: &mut Value) {
    const FIELDS: &str = "uid resourceVersion generation creationTimestamp managedFields status clusterIP clusterIPs";
    const MARKS: &str =
        "helm.sh/release managed-by applyset lockstep.dev controller-uid job-name /revision last-applied";
    match value {
        Value::Array(items) => {
            items.retain(|item| !item["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access-")));
            items.iter_mut().for_each(strip);
        }
        Value::Object(map) => map.retain(|key, value| {
            strip(value);
            let is_empty = ["labels", "annotations"].contains(&key.as_str()) && *value == json!({});
            !is_empty
                && !FIELDS.split(' ').any(|field| field == key)
                && !MARKS.split(' ').any(|mark| key.contains(mark))
        }),
        _ => {}
    }
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    entries.sort();
    entries
}

fn compare(chart: &Path, helm: &Path, flags: &str) {
    let (theirs, ours) = (Side::new(chart, helm), Side::new(chart, helm));
    let steps = sorted_entries(&chart.join("steps"));
    let has_tests = chart.join("templates/test.yaml").exists();
    let actions = steps.iter().map(|values| Action::Install(values)).chain(has_tests.then_some(Action::Test));
    for (position, action) in actions.chain([Action::Uninstall]).enumerate() {
        let expected = theirs.outcome(action, || theirs.helm(action, flags));
        let found = ours.outcome(action, || ours.lockstep(action));
        let step = format!("{}, step {}, lockstep on the left", chart.display(), position + 1);
        assert!(position > 0 || !expected.1.is_empty(), "{step}: nothing is compared");
        assert_eq!(found.0, expected.0, "{step}");
        assert_eq!(&found.1 - &expected.1, &expected.1 - &found.1, "{step}");
    }
}

fn compare_all(helm: &Path, flags: &str) {
    std::thread::scope(|scope| {
        for chart in sorted_entries(&in_repository("tests/charts")) {
            scope.spawn(move || compare(&chart, helm, flags));
        }
    });
}

#[test]
fn charts_mean_what_they_mean_to_helm_3() {
    compare_all(programs::helm_3(), "");
}

/// With server-side apply, Helm 4 refuses some of these charts.
#[test]
fn charts_mean_what_they_mean_to_helm_4() {
    compare_all(programs::path("helm"), "--server-side=false");
}
