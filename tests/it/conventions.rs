//! What people expect of a command-line tool for Kubernetes: a kubectl plugin, and completions.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::workspace::in_repository;
use crate::support::{Invocation, Workspace, programs};

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-lockstep");

/// `kubectl lockstep WORDS`, with a link to `plugin` on PATH.
fn through_kubectl(work: &Workspace, plugin: &str, words: &str) -> Invocation {
    let _ = symlink(plugin, work.path("kubectl-lockstep"));
    let mut path: std::ffi::OsString = format!("{}:", work.root().display()).into();
    path.push(programs::search_path());
    work.command(programs::path("kubectl")).env("PATH", path).arg("lockstep").args(words.split(' '))
}

#[test]
fn kubectl_runs_the_plugin_or_a_link_to_lockstep_itself() {
    for plugin in [PLUGIN, programs::LOCKSTEP] {
        let work = Workspace::new();
        through_kubectl(&work, plugin, "graph --help").run().succeeds().stdout_has("Usage: kubectl lockstep graph");
        let graph = through_kubectl(&work, plugin, "graph -f");
        graph.arg(in_repository("examples/quickstart/manifests")).run().succeeds().stdout_has("greeter-system/greeter");
        through_kubectl(&work, plugin, "check -f -").stdin("a: [").run().exits(2).stderr_has("invalid YAML");
    }
    Workspace::new().lockstep("graph --help").run().succeeds().stdout_has("Usage: lockstep graph");
}

#[test]
fn the_plugin_says_when_lockstep_is_missing() {
    // A link, since a copy that another thread's fork holds open for writing cannot be run.
    let alone = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let plugin = &alone.path().join("kubectl-lockstep");
    fs::hard_link(PLUGIN, plugin).unwrap();
    Invocation::new(plugin).env("PATH", alone.path()).run().exits(1).stderr_has("keep lockstep in the same folder");
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let work = Workspace::new();
    work.write("completions", work.lockstep("completions bash").run().succeeds().stdout);
    let complete = |words: &str| -> String {
        let script = r#"source ./completions; COMP_WORDS=(lockstep "$@"); COMP_CWORD=$#
            _lockstep lockstep "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[*]}""#;
        let run = work.command("bash").args(["-c", script, "bash"]).args(words.split(' ')).run().succeeds();
        run.stdout.trim().into()
    };
    assert_eq!(complete("gra"), "graph");
    assert_eq!(complete("sandbox --pod"), "--pod-start");
    assert_eq!(complete("graph --format m"), "mermaid");
}

#[test]
fn other_shells_have_completions_and_an_unknown_one_is_refused() {
    let work = Workspace::new();
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        work.lockstep("completions").arg(shell).run().succeeds().stdout_has("pod-start");
    }
    work.lockstep("completions csh").run().exits(2).stderr_has("bash");
}
