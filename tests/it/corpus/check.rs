//! `check` on real manifests: it finds the incidents, and raises no false alarm.

use super::shared;
use crate::check::findings;
use crate::support::{Invocation, Run, Workspace};

pub const HOOKS: &str = "incidents/metacontroller-hooks";

/// Every healthy entry with what it needs, and the flags that it needs.
pub const HEALTHY: &[(&[&str], &str)] = &[
    (&["kubeflow/manifests.yaml"], ""),
    (&["argo-cd/manifests.yaml"], "-n argocd"),
    (
        &[
            "cert-manager/manifests.yaml",
            "baremetal-operator/manifests.yaml",
            "ironic-standalone-operator/manifests.yaml",
        ],
        "",
    ),
    (&["gateway-api/manifests.yaml"], ""),
    (&["ingress-nginx/manifests.yaml"], ""),
    (&["knative-serving/manifests.yaml"], ""),
    (&["kube-prometheus/manifests"], ""),
    (&["metacontroller/manifests.yaml"], ""),
    (&["metrics-server/manifests.yaml"], ""),
];

pub fn with_entries(command: Invocation, entries: &[&str]) -> Invocation {
    entries.iter().fold(command, |command, entry| command.arg("-f").arg(shared(&format!("corpus/{entry}"))))
}

fn check(flags: &str, entries: &[&str]) -> Run {
    with_entries(Workspace::new().lockstep(&format!("check -o json {flags}")).dir("/"), entries).run()
}

#[test]
#[ignore = "needs the corpus"]
fn healthy_entries_pass_with_few_warnings() {
    for (entries, flags) in HEALTHY {
        let run = check(flags, entries).succeeds();
        assert!(findings(&run).len() <= 3, "{run}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn incident_3_is_blocked_until_the_service_has_the_port() {
    let with_service = |file: &str| {
        let [controller, service] =
            ["controller", file].map(|file| format!("{HOOKS}/kfp-profile-controller/{file}.yaml"));
        check("-n kubeflow", &["metacontroller/manifests.yaml", &controller, &service])
    };
    with_service("service-broken")
        .exits(3)
        .stderr_has("calls port 80 of Service/kubeflow/kfp-profile-controller, which has only port 65535");
    with_service("service-fixed").succeeds().never_says("service-port").stderr_has("kubeflow.org/v1alpha1 poddefaults");
}

#[test]
#[ignore = "needs the corpus"]
fn a_variable_that_the_renderer_left_in_a_name_is_found() {
    let rendered_by = |version: &str| check("", &[&format!("incidents/renderer-drift/kustomize-{version}.yaml")]);
    rendered_by("5.8.1").stderr_has("its name is not valid");
    rendered_by("5.7.1").never_says("its name is not valid");
}
