//! A stack that release 0.1.0 locked and installed must be unchanged for every later one.
//!
//! `tests/formats/installed-1` holds the stack and what that release left: the lock, the inventory, and the fields
//! that it applied. If a hash differs from the sample, fix the code: a new hash runs every user's Jobs and hooks again.

use std::collections::BTreeMap;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::Scene;
use crate::lock::pin;
use crate::support::git::Repository;
use crate::support::objects::{self, has_condition, with};
use crate::support::workspace::in_repository;
use crate::support::{Cluster, Workspace, eventually};

const SAMPLE: &str = "tests/formats/installed-1";
const INVENTORY_KEY: &str = "inventory.json.gz";

/// Puts the stack and its lock in the workspace, and its upstream where git finds it.
fn check_out(work: &Workspace) {
    let sample = in_repository(SAMPLE);
    for file in ["lockstep.yaml", "lockstep.lock", "values.yaml", "site.yaml"] {
        std::fs::copy(sample.join(file), work.path(file)).unwrap();
    }
    let repository = Repository::new(work, "stored");
    repository.copy(&sample.join("upstream/."), ".").publish_as("file:///example/stored").git("tag v1.0.0");
}

fn recorded(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(in_repository(SAMPLE).join(file)).unwrap()).unwrap()
}

pub fn live_inventory(cluster: &Cluster, name: &str) -> Value {
    let parent = cluster.get(&format!("configmap lockstep-{name} -n kube-system"));
    let packed = BASE64_STANDARD.decode(parent["binaryData"][INVENTORY_KEY].as_str().unwrap()).unwrap();
    serde_json::from_reader(GzDecoder::new(&packed[..])).unwrap()
}

/// The hash of each bundle and of each object.
fn hashes(inventory: &Value) -> BTreeMap<String, String> {
    let entries = ["bundles", "objects"].into_iter().flat_map(|part| inventory[part].as_object().unwrap());
    entries.map(|(name, entry)| (name.clone(), entry["hash"].as_str().unwrap_or_default().into())).collect()
}

/// Brings the cluster to where the release left it, without running lockstep.
fn restore(scene: &Scene) {
    let cluster = &scene.cluster;
    let mut inventory = recorded("inventory.json");
    for object in recorded("applied.json").as_array().unwrap() {
        let apply = cluster.kubectl_command("apply --server-side --field-manager lockstep -o json -f -");
        let live = apply.stdin(objects::stream(std::slice::from_ref(object))).run().succeeds().json();
        let [kind, name] = [&live["kind"], &live["metadata"]["name"]].map(|text| text.as_str().unwrap());
        let mut entries = inventory["objects"].as_object_mut().unwrap().iter_mut();
        let (_, entry) = entries.find(|(id, _)| id.starts_with(kind) && id.ends_with(&format!("/{name}"))).unwrap();
        entry["uid"] = live["metadata"]["uid"].clone();
        match kind {
            "Namespace" => eventually("the namespace has its account", || scene.has("serviceaccount default")),
            "CustomResourceDefinition" => cluster.wait_for_crd(name),
            "Job" => drop(cluster.wait_for(&scene.at(&format!("job {name}")), |job| has_condition(job, "Complete"))),
            "Deployment" => drop(cluster.kubectl(&scene.at(&format!("rollout status deployment {name}")))),
            _ => {}
        }
    }
    cluster.wait_for("validatingwebhookconfiguration stored-guard", |configuration| {
        configuration["webhooks"][0]["clientConfig"]["caBundle"].is_string()
    });
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(inventory.to_string().as_bytes()).unwrap();
    let packed = BASE64_STANDARD.encode(packer.finish().unwrap());
    cluster.apply_objects(&[with(recorded("parent.json"), json!({"binaryData": {INVENTORY_KEY: packed}}))]);
}

#[test]
fn a_new_lock_has_the_hashes_of_the_released_one() {
    let work = Workspace::new();
    check_out(&work);
    let locked = || {
        ["shop", "guard", "plain"].map(|bundle| pin(&work, bundle)).map(|pin| {
            let [inputs, rendered] = ["inputs", "rendered"].map(|key| pin[key].as_str().unwrap().to_owned());
            (inputs, rendered, pin["generated"].clone())
        })
    };
    let released = locked();
    std::fs::remove_file(work.path("lockstep.lock")).unwrap();
    work.lockstep("lock --skip-images").run().succeeds();
    assert_eq!(locked(), released);
}

#[test]
fn a_new_install_stores_the_hashes_of_the_released_one() {
    let scene = Scene::named("stored".into(), Cluster::shared());
    check_out(&scene.work);
    scene.run("install").succeeds();
    assert_eq!(hashes(&live_inventory(&scene.cluster, "stored")), hashes(&recorded("inventory.json")));
}

#[test]
fn what_the_release_installed_is_left_as_it_is() {
    let scene = Scene::named("stored".into(), Cluster::fresh(""));
    check_out(&scene.work);
    restore(&scene);
    let state = || {
        let all = scene.cluster.list(&scene.at("jobs,pods,deployments,secrets"));
        Vec::from_iter(
            all.iter().map(|live| json!([live["metadata"]["uid"], live["metadata"]["generation"], live["data"]])),
        )
    };
    let before = state();

    for words in ["lock --check", "plan --check", "status", "install", "plan --check"] {
        scene.run(words).succeeds();
    }
    assert_eq!(scene.history(), ["1 install succeeded"]);
    assert_eq!(scene.cluster.audit().writes().filter(|request| !request.name.starts_with("lockstep-stored")), []);
    assert_eq!(state(), before);
    assert_eq!(hashes(&live_inventory(&scene.cluster, "stored")), hashes(&recorded("inventory.json")));
}
