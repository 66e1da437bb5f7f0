//! Running a program and judging how it ended.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use super::PATIENCE;

/// Anything that a command can be pointed at: a cluster, or a proxy in front of one.
pub trait Target {
    fn kubeconfig(&self) -> &Path;
    fn server(&self) -> &str;
}

/// A command that has not started. Its environment starts empty.
pub struct Invocation {
    command: Command,
    /// Absent when stdin is to stay open.
    stdin: Option<Vec<u8>>,
}

impl Invocation {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, stdin: Some(Vec::new()) }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(input.into());
        self
    }

    /// Stdin ends only when the command is waited for, or when the test process dies.
    pub fn stdin_held_open(mut self) -> Self {
        self.stdin = None;
        self
    }

    /// Makes it the leader of a new process group, for `Running::signal_group`.
    pub fn own_group(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// Sets KUBECONFIG only, so lockstep takes the cluster for a real one and skips no wait.
    pub fn on(self, target: &impl Target) -> Self {
        self.env("KUBECONFIG", target.kubeconfig())
    }

    /// As under `lockstep sandbox`: lockstep knows that no operator runs.
    pub fn rehearsing_on(self, target: &impl Target) -> Self {
        self.on(target).env("LOCKSTEP_SANDBOX", target.server())
    }

    /// For what this type lacks, such as a closed stdout.
    pub fn into_command(self) -> Command {
        self.command
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("{line}: {error}"));
        if let Some(input) = self.stdin {
            let mut pipe = child.stdin.take().unwrap();
            // The program is free to end without reading it all.
            thread::spawn(move || pipe.write_all(&input));
        }
        let stdout = Capture::start(child.stdout.take().unwrap());
        let stderr = Capture::start(child.stderr.take().unwrap());
        Running { line, child, stdout, stderr }
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes: Arc<Mutex<Vec<u8>>> = Arc::default();
        let sink = bytes.clone();
        let reader: JoinHandle<()> = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(size @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..size]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A command that has started. It is killed if it is dropped.
pub struct Running {
    line: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).unwrap();
    }

    pub fn signal_group(&self, signal: Signal) {
        rustix::process::kill_process_group(self.pid(), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    #[track_caller]
    pub fn until_stdout_has(&mut self, text: &str) {
        self.until_printed(Self::stdout, text);
    }

    #[track_caller]
    pub fn until_stderr_has(&mut self, text: &str) {
        self.until_printed(Self::stderr, text);
    }

    #[track_caller]
    fn until_printed(&mut self, stream: fn(&Self) -> String, text: &str) {
        self.poll(|running| stream(running).contains(text) || running.is_over());
        assert!(stream(self).contains(text), "{} ended without saying `{text}`:\n{}", self.line, self.stderr());
    }

    /// Closes its stdin and waits until it has ended, and until all that held its output has too.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        drop(self.child.stdin.take());
        self.poll(Self::is_over);
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        Run { line: self.line.clone(), code, stdout: self.stdout(), stderr: self.stderr() }
    }

    fn is_over(&mut self) -> bool {
        self.has_ended() && self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    #[track_caller]
    fn poll(&mut self, done: impl Fn(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self) {
            assert!(Instant::now() < deadline, "{} hangs:\n{}", self.line, self.stderr());
            thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A command that has ended. Its assertions show everything that it printed, and can be chained.
pub struct Run {
    line: String,
    /// 128 plus the signal, if one ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected `{text}` on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected `{text}` on stderr\n{self}");
        self
    }

    /// Neither stream holds `text`.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect `{text}`\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is no JSON: {error}\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "$ {}\nexit {}\n--- stdout\n{}--- stderr\n{}", self.line, self.code, self.stdout, self.stderr)
    }
}
