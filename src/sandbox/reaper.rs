//! The promise that a sandbox leaves nothing behind.
//!
//! No code of ours runs after `kill -9`, so the clean-up is another process that waits for a pipe to close. It
//! is a shell in a process group of its own: a signal to lockstep's group, or to every `lockstep`, misses it.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Reaper {
    home: PathBuf,
    reaper: Child,
    /// Idles as the leader of the servers' process group, so that the reaper knows the group before any server runs.
    anchor: Child,
}

impl Reaper {
    /// Makes the sandbox's private folder, once its removal is certain.
    pub fn start() -> io::Result<Self> {
        let home = std::path::absolute(std::env::temp_dir())?
            .join(format!("lockstep-sandbox-{}", super::random::random_hex::<8>()?));
        let anchor = shell("read -r _").spawn()?;
        let reaper = shell(include_str!("reaper.sh")).arg(anchor.id().to_string()).arg(&home).spawn()?;
        let started = Self { home, reaper, anchor };
        DirBuilder::new().mode(0o700).create(&started.home)?;
        Ok(started)
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Every process in this group ends with the sandbox.
    pub fn group(&self) -> i32 {
        self.anchor.id().cast_signed()
    }

    /// Names the one process outside the group that must not outlive the sandbox, or none.
    pub fn set_guest(&self, pid: Option<u32>) {
        if let Some(mut pipe) = self.reaper.stdin.as_ref() {
            // This fails only if someone has killed the reaper, and then `drop` does its work.
            let _ = pipe.write_all(format!("{}\n", pid.map(|pid| pid.to_string()).unwrap_or_default()).as_bytes());
        }
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.reaper.wait();
        // The anchor is not reaped yet, so the group's number cannot have passed to anyone else.
        let group = rustix::process::Pid::from_child(&self.anchor);
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        let _ = self.anchor.wait();
        let _ = std::fs::remove_dir_all(&self.home);
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}
