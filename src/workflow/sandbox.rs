//! `lockstep sandbox`

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use semver::Version;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::context::Context;
use super::project;
use crate::diagnostic::{Exit, Finding, Result};
use crate::sandbox::{self, Instruments, Options, Sandbox};
use crate::source::files;
use crate::stack::config::Config;
use crate::tools::{self, Kubernetes, Tool};

pub struct SandboxRequest {
    pub pod_start: Duration,
    /// From `--kubernetes`.
    pub kubernetes: Option<Version>,
    pub round_trip: Duration,
    pub audit_log: Option<PathBuf>,
    /// The program and its arguments. With none, the user's shell.
    pub command: Vec<OsString>,
}

pub async fn run(request: SandboxRequest, context: &Context) -> Result<Exit> {
    let SandboxRequest { pod_start, kubernetes, round_trip, audit_log, command: words } = request;
    let of_stack = kubernetes.is_none().then(|| version_of_stack(context)).flatten();
    let kubernetes = Kubernetes::of(kubernetes.as_ref(), of_stack.as_ref());
    let options = Options { pod_start, kubernetes, offline: context.offline };
    let starting = async {
        let sandbox = Sandbox::start_with(options, Instruments { audit_log, round_trip }, &context.events);
        tokio::try_join!(sandbox, async { Ok(path_with_kubectl(&words, context).await) })
    };
    let (sandbox, path) = tokio::time::timeout(context.timeout, starting)
        .await
        .map_err(|_| Finding::error("the sandbox did not start in time").hint("raise --timeout").failed())??;

    let shell = || std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or_else(|| "/bin/sh".into());
    let program = words.first().cloned().unwrap_or_else(shell);
    if words.is_empty() {
        context
            .events
            .notice(format!("This shell's cluster is the sandbox at {}. Exit to remove it.", sandbox.server()));
    }
    let mut command = Command::new(&program);
    command.args(words.iter().skip(1)).envs(path.map(|path| ("PATH", path)));
    command.env("KUBECONFIG", sandbox.kubeconfig()).env(sandbox::VARIABLE, sandbox.server());
    // kubectl would otherwise keep this cluster's discovery in the user's home folder.
    command.env("KUBECACHEDIR", sandbox.home().join("kubectl-cache"));
    let ended = run_to_end(command, &sandbox).await;
    sandbox.stop().await;
    let status = ended.map_err(|error| {
        Finding::error(format!("cannot run {}: {error}", program.display()))
            .hint("name a program on PATH, then its arguments; for shell syntax, use: -- sh -c '...'")
            .bad_input()
    })?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(Exit::Passed(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)))
}

/// That of the stack file in the current folder. The command may have nothing to do with it, so a broken one is no error.
fn version_of_stack(context: &Context) -> Option<Version> {
    let path = Some(project::stack_file(None)).filter(|path| path.exists())?;
    let config = files::read(&path).and_then(|bytes| Config::parse(&path, &bytes, &files::read));
    let unreadable = format!("{} cannot be read, so it does not choose the sandbox's Kubernetes.", path.display());
    config.inspect_err(|_| context.events.notice(unreadable)).ok()?.settings.kubernetes
}

/// PATH with lockstep's own kubectl at the end, if the user has none. It is fetched only for a shell or for itself.
async fn path_with_kubectl(words: &[OsString], context: &Context) -> Option<OsString> {
    let wanted = words.first().is_none_or(|program| program == Tool::Kubectl.name());
    let kubectl = match tools::find(Tool::Kubectl, context.offline || !wanted, &context.events).await {
        Ok(kubectl) => kubectl,
        Err(failure) => {
            failure.findings.into_iter().filter(|_| wanted).for_each(|finding| context.events.warn(finding));
            return None;
        }
    };
    let folder = kubectl.parent()?;
    let mut folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    if !folders.iter().any(|known| known == folder) {
        folders.push(folder.to_owned());
    }
    std::env::join_paths(folders).ok()
}

/// A signal is the command's to act on: the cluster stays up until the command has ended.
async fn run_to_end(mut command: Command, sandbox: &Sandbox) -> io::Result<ExitStatus> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    // A terminal sends Ctrl-C to the command too, and many programs give up their clean-up on a second one.
    let has_terminal = std::fs::File::open("/dev/tty").is_ok();
    let mut child = command.spawn()?;
    sandbox.set_guest(child.id());
    loop {
        let received = tokio::select! {
            status = child.wait() => {
                sandbox.set_guest(None);
                return status;
            }
            _ = interrupt.recv(), if !has_terminal => Signal::INT,
            _ = terminate.recv() => Signal::TERM,
            _ = hang_up.recv() => Signal::HUP,
        };
        if let Some(pid) = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
            // It may have ended just now, which the next turn finds out.
            let _ = rustix::process::kill_process(pid, received);
        }
    }
}
