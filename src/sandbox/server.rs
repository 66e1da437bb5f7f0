//! One process of the control plane, with `NAME.log` and `NAME.pid` in the sandbox's folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

use super::reaper::Reaper;
use crate::diagnostic::{Finding, Result};
use crate::event::Events;
use crate::tools::Tool;

const POLL: Duration = Duration::from_millis(25);
const LONGEST_START: Duration = Duration::from_secs(180);
const RESTART_PAUSE: Duration = Duration::from_millis(200);
/// A server that ends this often in a row, each time within `SHORT_LIFE`, is left down.
const MOST_SHORT_LIVES: u32 = 10;
const SHORT_LIFE: Duration = Duration::from_secs(2);

pub struct Server {
    launch: Launch,
    child: Child,
}

struct Launch {
    tool: Tool,
    program: PathBuf,
    flags: Vec<String>,
    home: PathBuf,
    group: i32,
}

impl Server {
    pub fn start(tool: Tool, program: PathBuf, flags: Vec<String>, reaper: &Reaper) -> Result<Self> {
        let launch = Launch { tool, program, flags, home: reaper.home().to_owned(), group: reaper.group() };
        match launch.spawn() {
            Ok(child) => Ok(Self { launch, child }),
            Err(error) => Err(launch.finding(&format!("cannot be run: {error}")).failed()),
        }
    }

    /// Polls until `done`, and fails as soon as the server ends. `goal` follows "without".
    pub async fn until(&mut self, goal: &str, done: impl AsyncFn() -> bool) -> Result<()> {
        let polling = timeout(LONGEST_START, async {
            while !done().await {
                sleep(POLL).await;
            }
        });
        let failure = tokio::select! {
            reached = polling => match reached {
                Ok(()) => return Ok(()),
                Err(_) => self.launch.finding(&format!("ran for {} s without {goal}", LONGEST_START.as_secs())),
            },
            ended = self.ended() => ended,
        };
        Err(failure.failed())
    }

    /// Waits until the process ends, and says how it did.
    pub async fn ended(&mut self) -> Finding {
        let how = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        self.launch.finding(&format!("ended ({how})"))
    }

    /// Starts the server again whenever it ends.
    pub async fn supervise(mut self, events: Events) {
        let mut short_lives: u32 = 0;
        loop {
            let born = Instant::now();
            let ended = self.ended().await;
            short_lives = if born.elapsed() < SHORT_LIFE { short_lives + 1 } else { 0 };
            sleep(RESTART_PAUSE).await;
            match (short_lives < MOST_SHORT_LIVES).then(|| self.launch.spawn()) {
                Some(Ok(child)) => self.child = child,
                _ => return events.warn(ended),
            }
            events.notice(format!("{}, and was started again", ended.message));
        }
    }
}

impl Launch {
    fn spawn(&self) -> io::Result<Child> {
        let log = File::options().create(true).append(true).open(self.file("log"))?;
        let mut command = Command::new(&self.program);
        command.args(&self.flags).current_dir(&self.home).process_group(self.group).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // etcd takes settings from its variables, and a proxy would be asked for every webhook.
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("ETCD_") || upper.ends_with("_PROXY") {
                command.env_remove(name);
            }
        }
        // Fewer garbage collections: memory is cheaper than time in a cluster that lives for minutes.
        command.env("GOGC", "300").env("TMPDIR", &self.home);
        let child = command.spawn()?;
        // Renamed into place, so that a reader never sees half a number.
        fs::write(self.file("pid.new"), format!("{}\n", child.id().unwrap_or_default()))?;
        fs::rename(self.file("pid.new"), self.file("pid"))?;
        Ok(child)
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.home.join(format!("{}.{extension}", self.tool.name()))
    }

    /// The log goes with the sandbox, so its last lines are quoted.
    fn finding(&self, what: &str) -> Finding {
        let finding = Finding::error(format!("the sandbox's {} {what}", self.tool.name()))
            .note(format!("the program is {}", self.program.display()))
            .hint("if that is your own copy, take it off PATH, and lockstep fetches a version that it knows");
        last_lines(&self.file("log")).into_iter().fold(finding, |finding, line| finding.note(format!("| {line}")))
    }
}

fn last_lines(log: &Path) -> Vec<String> {
    let text = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
    let mut lines: Vec<String> = text.lines().rev().take(8).map(|line| line.chars().take(300).collect()).collect();
    lines.reverse();
    lines
}
