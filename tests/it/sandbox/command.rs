//! Running a command in a sandbox, and leaving nothing behind.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::support::{Cluster, Running, Workspace, eventually, programs};

/// The live processes that were given this workspace's folders, whether by their arguments or their environment.
fn processes_of(work: &Workspace) -> Vec<String> {
    let mark = work.tmp().display().to_string();
    let read = |file: PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).replace('\0', " ");
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes
        .map(|process| (read(process.join("cmdline")), read(process.join("environ"))))
        .filter(|(line, environment)| line.contains(&mark) || environment.contains(&mark))
        .map(|(line, _)| line)
        .collect()
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

fn nothing_is_left(work: &Workspace) {
    eventually("no process and no file is left", || processes_of(work).is_empty() && is_empty(&work.tmp()));
}

fn start_and_wait(work: &Workspace, script: &str) -> Running {
    let mut running = work.lockstep("sandbox -- sh -c").arg(script).own_group().stdin_held_open().spawn();
    running.until_stdout_has("running");
    assert!(processes_of(work).iter().any(|line| line.contains("kube-apiserver")));
    running
}

#[test]
fn runs_a_command_as_an_administrator_and_passes_on_its_exit_code() {
    let work = Workspace::new();
    let script = r#"
        test "$LOCKSTEP_SANDBOX" = "$(kubectl config view -o jsonpath='{.clusters[0].cluster.server}')" &&
        kubectl auth can-i '*' '*' && kubectl auth whoami && kubectl get nodes -o name && exit 7"#;
    let run = work.lockstep("sandbox -- sh -c").arg(script).run();
    run.exits(7).stdout_has("node/sandbox").stdout_has("system:authenticated").never_says("system:masters");
    assert!(is_empty(&work.tmp()));
    assert!(!work.home().join(".kube/cache/discovery").exists());
    nothing_is_left(&work);
}

#[test]
fn runs_a_shell_by_default_even_under_a_long_tmpdir() {
    let work = Workspace::new();
    let deep = work.tmp().join("a folder with a long name ".repeat(5));
    fs::create_dir(&deep).unwrap();
    let run = work.lockstep("sandbox").env("TMPDIR", &deep).stdin("kubectl get nodes -o name\n").run();
    run.succeeds().stdout_has("node/sandbox").stderr_has("Exit to remove it");
    assert!(is_empty(&deep));
}

#[test]
fn leaves_nothing_when_lockstep_is_killed() {
    let work = Workspace::new();
    let running = start_and_wait(&work, "trap '' HUP; echo running; exec sleep 600");
    running.signal(Signal::KILL);
    running.wait().exits(137);
    nothing_is_left(&work);
}

#[test]
fn leaves_nothing_when_the_process_group_is_killed_during_the_start() {
    let work = Workspace::new();
    let running = work.lockstep("sandbox -- sleep 600").own_group().spawn();
    eventually("the API server runs", || processes_of(&work).iter().any(|line| line.contains("kube-apiserver")));
    running.signal_group(Signal::KILL);
    running.wait().exits(137);
    nothing_is_left(&work);
}

#[test]
fn a_terminated_command_still_has_its_cluster() {
    let work = Workspace::new();
    let running = start_and_wait(
        &work,
        "trap 'kubectl get nodes -o name; exit 9' TERM; echo running; while sleep 0.1; do :; done",
    );
    running.signal(Signal::TERM);
    running.wait().exits(9).stdout_has("node/sandbox");
    nothing_is_left(&work);
}

#[test]
fn quotes_a_server_that_does_not_start() {
    let work = Workspace::new();
    let etcd = work.write("bin/etcd", "#!/bin/sh\necho 'no space left on device' >&2\nexit 3\n");
    fs::set_permissions(&etcd, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", work.path("bin").display(), programs::search_path().display());
    let run = work.lockstep("sandbox -- true").env("PATH", path).run();
    run.exits(1).stderr_has("the sandbox's etcd ended (exit status: 3)").stderr_has("| no space left on device");
    nothing_is_left(&work);
}

#[test]
fn names_bad_usage() {
    let work = Workspace::new();
    work.lockstep("sandbox --pod-start 3 -- true").run().exits(2).stderr_has("like 90s");
    work.lockstep("sandbox --audit-log missing/audit.log -- true").run().exits(2).stderr_has("missing/audit.log");
    work.lockstep("sandbox -- no-such-program").run().exits(2).stderr_has("cannot run no-such-program");
    nothing_is_left(&work);
}

#[test]
fn the_stack_chooses_the_kubernetes_version_and_the_flag_goes_before_it() {
    let version = Cluster::shared().kubectl("get --raw /version").json();
    let running = format!("1.{}", version["gitVersion"].as_str().unwrap().split('.').nth(1).unwrap());
    assert!(programs::kubernetes().is_none_or(|asked| asked.starts_with(&running)), "the tests run on {running}");
    let (work, other) = (Workspace::new(), if running == "1.31" { "1.32" } else { "1.31" });
    work.write("site.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    work.write("lockstep.yaml", format!("{{kubernetes: '{other}', bundles: [{{name: site, manifests: site.yaml}}]}}"));
    work.lockstep("lock").run().succeeds();
    for words in ["install --sandbox --offline", "sandbox --offline -- true"] {
        work.lockstep(words).run().exits(1).stderr_has(&format!("lockstep tools --kubernetes {other}"));
    }
    work.lockstep(&format!("install --sandbox --offline --kubernetes {running}")).run().succeeds();
}
