//! Real operators install on the first try.

use super::check::with_entries;
use super::shared;
use crate::support::{Cluster, Workspace};

#[test]
#[ignore = "needs the corpus"]
fn kubeflow_installs_from_its_components_in_reverse_and_a_second_run_only_reads() {
    let (cluster, work) = (Cluster::fresh("--pod-start 1s"), Workspace::new());
    let mut files: Vec<_> =
        shared("corpus/kubeflow/components").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort_by(|one, other| other.cmp(one));
    let install = || {
        files
            .iter()
            .fold(work.lockstep("install --name kubeflow"), |command, file| command.arg("-f").arg(file))
            .rehearsing_on(&cluster)
            .run()
    };
    install().succeeds().stdout_has("611 created");
    let first = cluster.audit();
    assert_eq!(first.rejected_writes(), []);

    install().succeeds().stdout_has("611 unchanged");
    let second = cluster.audit().since(&first);
    assert_eq!(second.writes().filter(|request| request.resource != "leases"), []);
    assert!(second.len() <= 100, "{:#?}", second.lines());
}

#[test]
#[ignore = "needs the corpus"]
fn an_operator_without_cert_manager_is_blocked_with_both_kinds_named() {
    let (cluster, work) = (Cluster::fresh(""), Workspace::new());
    let run = with_entries(work.lockstep("install --name ironic"), &["ironic-standalone-operator/manifests.yaml"])
        .on(&cluster)
        .run();
    run.exits(3).stderr_has("cert-manager.io/v1 Certificate").stderr_has("cert-manager.io/v1 Issuer");
    assert_eq!(cluster.audit().writes(), []);
}
