//! Runs git, helm, kustomize and sops.

use std::ffi::OsStr;
use std::io;
use std::process::{Output, Stdio};
use std::sync::LazyLock;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::diagnostic::{Finding, Result};
use crate::redact;

const MOST_LINES: usize = 12;

/// A git hook sets these, and they would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

/// The program's stdout, or what it said when it failed.
pub type Completed = std::result::Result<Vec<u8>, String>;

/// kustomize runs git too, so every program gets git's settings.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    // Prompts from concurrent fetches would be mixed up with each other and with progress.
    command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C").kill_on_drop(true);
    command
}

pub async fn output(command: &mut Command, input: &[u8]) -> Result<Output> {
    let name: String = command.as_std().get_program().to_string_lossy().into();
    let cannot_run = |error: io::Error| {
        Finding::error(format!("cannot run {name}: {error}")).hint("install it, and put it on PATH").failed()
    };
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?;
    let stdin = child.stdin.take();
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program that stops reading has failed, and says why.
            let _ = stdin.write_all(input).await;
        }
    };
    tokio::join!(feed, child.wait_with_output()).1.map_err(cannot_run)
}

pub async fn run(command: &mut Command, input: &[u8]) -> Result<Completed> {
    let output = output(command, input).await?;
    if output.status.success() {
        return Ok(Ok(output.stdout));
    }
    let said = redact::text(&String::from_utf8_lossy(&output.stderr));
    let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(MOST_LINES)..].join("\n");
    Ok(Err(if last.is_empty() { format!("it ended with {}", output.status) } else { last }))
}

/// A turn for work that keeps a processor busy.
pub async fn processor() -> Option<SemaphorePermit<'static>> {
    static PROCESSORS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| cores.get() + 1)));
    PROCESSORS.acquire().await.ok()
}
