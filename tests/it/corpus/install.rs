//! Real operators install on the first try.

use super::check::with_entries;
use super::shared;
use crate::support::{Cluster, Workspace};

#[test]
#[ignore = "needs the corpus"]
fn kubeflow_installs_from_its_components_in_reverse_a_second_run_only_reads_and_an_upgrade_rolls_back() {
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

    let by_name = |words: &str| work.lockstep(&format!("{words} --name kubeflow")).rehearsing_on(&cluster).run();
    let images = || {
        let pods = cluster.list("deployments -A").into_iter().map(|mut one| one["spec"]["template"]["spec"].take());
        Vec::from_iter(pods.map(|mut pod| pod["containers"][0]["image"].take()))
    };
    let (before, changed) = (images(), work.path("changed"));
    let newer = |file: &std::path::PathBuf| {
        let text = std::fs::read_to_string(file).unwrap().replace("image: ghcr.io/", "image: mirror.example/");
        work.write(&changed.join(file.file_name().unwrap()).display().to_string(), text)
    };
    let upgrade = files
        .iter()
        .map(newer)
        .fold(work.lockstep("install --name kubeflow --yes"), |command, file| command.arg("-f").arg(file));
    upgrade.rehearsing_on(&cluster).run().succeeds();
    assert_ne!(images(), before);
    by_name("rollback --yes").succeeds();
    assert_eq!(images(), before);
    assert_eq!(by_name("history -o json").json()["revisions"][2]["rollbackTo"], 1);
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
