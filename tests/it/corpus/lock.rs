//! Locking real operators, from repositories that are built from their manifests.

use std::fs::read_to_string;

use serde_json::{Value, json};

use super::shared;
use crate::lock::{pin, run, stack, stack_with};
use crate::support::git::Repository;
use crate::support::registry::{REVISION, Registry};
use crate::support::web::Web;
use crate::support::workspace::in_repository;
use crate::support::{Cluster, Workspace};

fn corpus(path: &str) -> String {
    read_to_string(shared(&format!("corpus/{path}"))).unwrap()
}

/// A repository whose kustomization at `folder` builds these manifests.
fn kustomized<'a>(work: &'a Workspace, name: &str, folder: &str, manifests: &str) -> Repository<'a> {
    let repository = Repository::new(work, name);
    repository
        .write(&format!("{folder}/kustomization.yaml"), "resources: [all.yaml]")
        .write(&format!("{folder}/all.yaml"), corpus(manifests));
    repository
}

#[test]
#[ignore = "needs the shared corpus"]
fn incident_4_the_ironic_operator() {
    let work = Workspace::new();
    let (registry, repository) = (Registry::new(&work), Repository::new(&work, "ironic-standalone-operator"));
    let first = repository.write("all.yaml", corpus("incidents/irso-1479/image-commit/manifests.yaml")).commit();
    registry.push("operator:main", json!({REVISION: first}));
    repository.write("README.md", "words").release("documented");
    repository.write("all.yaml", corpus("incidents/irso-1479/main-2024-12-06/manifests.yaml")).commit();
    let images = json!([
        {"name": format!("{}/operator", registry.host), "tag": "main", "replaces": "quay.io/metal3-io/ironic-standalone-operator"},
        {"name": "gcr.io/kubebuilder/kube-rbac-proxy", "pin": false},
    ]);
    let lock = |key: &str, value: &str| {
        stack(
            &work,
            json!([{"name": "ironic", "git": repository.url(), key: value, "manifests": "all.yaml", "images": images}]),
        );
        run(&work, "lock")
    };
    lock("ref", "main").exits(3).stderr_has("/ironics.metal3.io").stderr_has("/ironics.ironic.metal3.io");
    lock("commit", "from-image").succeeds().stdout_has("pairing matched");
    assert_eq!(pin(&work, "ironic")["commit"], first);
    lock("ref", "documented").succeeds().stdout_has("pairing compatible");
}

#[test]
#[ignore = "needs the shared corpus"]
fn three_charts_and_a_kustomization_install_with_no_rejected_write() {
    let (work, cluster) = (Workspace::new(), Cluster::fresh(""));
    let chart = |name: &str, values: Value| json!({"name": name, "namespace": name, "helm": {"chart": shared(&format!("corpus/helm-{name}/chart")), "values": values}});
    stack(
        &work,
        json!([
            {"name": "ironic", "kustomize": shared("corpus/kustomize-ironic-standalone-operator/config/default")},
            chart("ingress-nginx", json!({})),
            chart("metacontroller", json!({})),
            chart("cert-manager", json!({"crds": {"enabled": true}})),
        ]),
    );
    run(&work, "lock --skip-images").succeeds();

    // The Job is what writes the CA, so it must not wait until the webhook can be called.
    let graph = run(&work, "graph --format json").succeeds().json();
    let is_it = |edge: &&Value| {
        edge["to"] == "Job.batch/ingress-nginx/ingress-nginx-admission-patch"
            && edge["from"]
                .as_str()
                .unwrap()
                .ends_with("Configuration.admissionregistration.k8s.io/ingress-nginx-admission")
    };
    let waits: Vec<&Value> =
        graph["edges"].as_array().unwrap().iter().filter(is_it).map(|edge| &edge["wait"]).collect();
    assert_eq!(waits, ["applied"]);

    work.lockstep("install").rehearsing_on(&cluster).run().succeeds();
    assert_eq!(cluster.audit().rejected_writes().lines(), [""; 0]);
}

#[test]
#[ignore = "needs the shared corpus"]
fn the_metal3_example_renders_what_its_lock_says() {
    let (work, web) = (Workspace::new(), Web::new());
    let (certificates, ironic) = (Repository::new(&work, "cert-manager"), Repository::new(&work, "ironic"));
    certificates.release("v1.19.4");
    ironic.copy(&shared("corpus/kustomize-ironic-standalone-operator/config"), "config").release("v0.11.0");
    let hosts = kustomized(&work, "hosts", "config", "baremetal-operator/manifests.yaml");
    hosts.release("v0.13.2");
    let mut example: Value =
        serde_yaml::from_str(&read_to_string(in_repository("examples/metal3/lockstep.yaml")).unwrap()).unwrap();
    let mut bundles = example["bundles"].take();
    for (position, repository) in [&hosts, &ironic, &certificates].into_iter().enumerate() {
        bundles[position]["git"] = repository.url().into();
    }
    bundles[2]["manifests"] = web.put("/cert-manager.yaml", corpus("cert-manager/manifests.yaml")).into();
    stack_with(&work, json!({"kubernetes": example["kubernetes"]}), bundles);
    run(&work, "lock --skip-images").succeeds();

    let locked: Value = serde_yaml::from_str(&read_to_string(in_repository("lockfiles/metal3.lock")).unwrap()).unwrap();
    for (name, expected) in locked["bundles"].as_object().unwrap() {
        assert_eq!(
            ["version", "rendered", "images"].map(|key| pin(&work, name)[key].clone()),
            ["version", "rendered", "images"].map(|key| expected[key].clone())
        );
    }
    run(&work, "install --sandbox").succeeds().stderr_has("[unpinned-image]");
}

#[test]
#[ignore = "needs the shared corpus"]
fn the_other_built_in_bundles_fit_their_upstreams() {
    let (work, web) = (Workspace::new(), Web::new());
    let plain = |name: &str, path: &str, from: &str| {
        let repository = Repository::new(&work, name);
        repository.copy(&shared(&format!("corpus/{name}/{from}")), path);
        repository
    };
    let knative = web.put("/serving-core.yaml", corpus("knative-serving/manifests.yaml"));
    for (repository, tag) in [
        (plain("argo-cd", "manifests/install.yaml", "manifests.yaml"), "v3.5.1"),
        (plain("gateway-api", "config/crd/standard/all.yaml", "manifests.yaml"), "v1.6.1"),
        (plain("ingress-nginx", "deploy/static/provider/cloud/deploy.yaml", "manifests.yaml"), "controller-v1.15.1"),
        (Repository::new(&work, "knative-serving"), "knative-v1.21.1"),
        (plain("kube-prometheus", "manifests", "manifests"), "v0.18.0"),
        (kustomized(&work, "metacontroller", "manifests/production", "metacontroller/manifests.yaml"), "v4.17.2"),
        (kustomized(&work, "metrics-server", "manifests/overlays/release", "metrics-server/manifests.yaml"), "v0.9.0"),
        (
            kustomized(&work, "opendatahub-operator", "config/default", "incidents/opendatahub/v1.5.0/manifests.yaml"),
            "v1.5.0",
        ),
    ] {
        repository.release(tag);
        let name = repository.path.file_name().unwrap().to_str().unwrap();
        let bundles = json!([{"use": name, "git": repository.url(), "manifests": (name == "knative-serving").then_some(&knative)}]);
        let openshift = [
            "apps.openshift.io/v1/DeploymentConfig",
            "build.openshift.io/v1/BuildConfig",
            "image.openshift.io/v1/ImageStream",
            "operators.coreos.com/v1alpha1/Subscription",
        ];
        stack_with(&work, json!({"assumes": openshift}), bundles);
        run(&work, "lock --skip-images").succeeds().never_says("warning");
        run(&work, "check").succeeds();
        let defined: Vec<String> = serde_json::from_value(pin(&work, name)["apis"].clone()).unwrap_or_default();
        for api in run(&work, &format!("catalog {name} -o json")).json()["bundles"][0]["provides"].as_array().unwrap() {
            assert!(defined.iter().any(|known| api.as_str().unwrap().starts_with(known)), "{name} lacks {api}");
        }
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn the_built_in_open_data_hub_stays_on_1_4_and_its_crd_installs() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "opendatahub-operator");
    // The corpus has the CRDs of this release, and none of the files in deploy/.
    let (rbac, name) = ("rbac.authorization.k8s.io", json!({"name": "kubeflow-operator"}));
    let role = json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": name});
    let binding = json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": name,
        "subjects": [{"kind": "ServiceAccount", "name": "kubeflow-operator", "namespace": "$(namespace)"}],
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "kubeflow-operator"},
    });
    let mut operator = crate::lock::running("kubeflow-operator", "aipipeline/kubeflow-operator:v1.1.0");
    operator["metadata"] = name.clone();
    operator["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["kfctl"]);
    repository
        .copy(&shared("corpus/incidents/opendatahub/v1.4.2/bundle"), "deploy/olm-catalog/opendatahub/1.4.2")
        .write(
            "deploy/service_account.yaml",
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": name}).to_string(),
        )
        .write("deploy/role.yaml", role.to_string())
        .write("deploy/cluster_role_binding.yaml", binding.to_string())
        .write("deploy/operator.yaml", operator.to_string())
        .release("v1.4.2");
    repository.release("v1.5.0");
    stack_with(&work, json!({}), json!([{"use": "opendatahub-operator", "git": repository.url()}]));
    run(&work, "lock --skip-images").succeeds().stdout_has("held back opendatahub-operator 1.5.0");
    assert_eq!(pin(&work, "opendatahub-operator")["version"], "1.4.2");
    run(&work, "install --sandbox").succeeds();
}
