//! `plan` and `diff` on real manifests: right on an empty cluster, and right on an installed one.

use serde_json::json;

use super::check::{HEALTHY, HOOKS, with_entries};
use super::shared;
use crate::preview::changed_lines;
use crate::support::{Cluster, Workspace};

#[test]
#[ignore = "needs the corpus"]
fn incident_1_is_blocked_before_any_write() {
    let cluster = Cluster::shared();
    let install = Workspace::new().lockstep("install --name dispatcher -n kubeflow").dir("/").on(&cluster);
    with_entries(install, &[&format!("{HOOKS}/resource-dispatcher")])
        .run()
        .exits(3)
        .stderr_has("the cluster does not serve metacontroller.k8s.io/v1alpha1 DecoratorController");
    assert_eq!(cluster.audit().writes(), []);
}

#[test]
#[ignore = "needs the corpus"]
fn kubeflow_is_all_creates_then_no_change_then_one_line() {
    let (cluster, workspace) = (Cluster::fresh(""), Workspace::new());
    let manifests = std::fs::read_to_string(shared("corpus/kubeflow/manifests.yaml")).unwrap();
    workspace.write("kubeflow.yaml", &manifests);
    let run = |user: &Cluster, words: &str| {
        workspace.lockstep(&format!("{words} --name kubeflow -f kubeflow.yaml")).rehearsing_on(user).run().succeeds()
    };
    assert_eq!(run(&cluster, "plan -o json").json()["counts"]["create"], 611);
    assert_eq!(cluster.audit().writes(), []);
    run(&cluster, "install");
    run(&cluster, "plan --check");

    let line = manifests
        .lines()
        .map(str::trim)
        .find(|line| line.starts_with("image: ") && line.contains("dashboard"))
        .unwrap();
    workspace.write("kubeflow.yaml", manifests.replacen(line, &format!("{line}-next"), 1));
    let reader = cluster.as_account(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    for user in [&cluster, &reader] {
        let diff = run(user, "diff").stdout_has("1 to update, 610 unchanged.");
        assert_eq!(changed_lines(&diff), [format!("-{line}"), format!("+{line}-next")]);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_other_entry_is_up_to_date_once_it_is_installed() {
    let others = HEALTHY.iter().filter(|(entries, _)| !entries[0].starts_with("kubeflow/"));
    // metrics-server and kube-prometheus both define the metrics API, so one cluster cannot hold both.
    let (apart, together): (Vec<_>, Vec<_>) =
        others.partition(|(entries, _)| entries[0].starts_with("metrics-server/"));
    for stacks in [apart, together] {
        let (cluster, workspace) = (Cluster::fresh(""), Workspace::new());
        for (number, (entries, flags)) in stacks.into_iter().enumerate() {
            for command in ["install", "plan --check"] {
                let command = workspace.lockstep(&format!("{command} --name entry-{number} {flags}"));
                with_entries(command.rehearsing_on(&cluster), entries).run().succeeds();
            }
        }
    }
}
