//! Runs git, and tells from its words what has gone wrong.

use std::path::Path;

use tokio::process::Command;

use super::cache;
use crate::diagnostic::{Failure, Finding, Result};
use crate::stack::definition::Remote;
use crate::tools::program;

/// What git says of a transient fault.
const TRANSIENT: [&str; 11] = [
    "connection refused",
    "connection reset",
    "could not resolve",
    "early eof",
    "empty reply",
    "error: 429",
    "error: 50",
    "failed to connect",
    "rpc failed",
    "timed out",
    "too slow",
];
const REFUSED: [&str; 5] =
    ["authentication failed", "could not read username", "could not read password", "error: 403", "permission denied"];
const NO_SPACE: [&str; 5] =
    ["no space left", "out of diskspace", "quota exceeded", "file too large", "read-only file system"];

pub fn git(repository: Option<&Path>) -> Command {
    let mut command = program::command("git");
    for setting in [
        "protocol.ext.allow=never",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=60",
        "gc.auto=0",
        "maintenance.auto=false",
        "fetch.unpackLimit=1",
    ] {
        command.args(["-c", setting]);
    }
    if let Some(repository) = repository {
        command.arg("--git-dir").arg(repository);
    }
    command
}

fn is_any(said: &str, signs: &[&str]) -> bool {
    let said = said.to_lowercase();
    signs.iter().any(|sign| said.contains(sign))
}

pub fn is_transient(said: &str) -> bool {
    is_any(said, &TRANSIENT) && !is_out_of_space(said)
}

/// Whether the disk of this machine is, and not the server's.
pub fn is_out_of_space(said: &str) -> bool {
    said.lines().any(|line| !line.starts_with("remote:") && is_any(line, &NO_SPACE))
}

pub fn unreachable(remote: &Remote, said: String) -> Failure {
    if is_out_of_space(&said) {
        return cache::unwritable(std::io::Error::other(said));
    }
    let hint = match is_any(&said, &REFUSED) {
        true => "check the address, and give git credentials that need no prompt: a credential helper or an SSH agent",
        false if is_any(&said, &["error: 429"]) => "the host limits requests: wait and run it again, or log in to it",
        false => "check the address and your network: `git ls-remote` must work on it",
    };
    Finding::error(format!("cannot read the repository {}", remote.shown)).note(said).hint(hint).outage()
}

/// For a command that touches only the cache.
pub async fn local(command: &mut Command) -> Result<Vec<u8>> {
    program::run(command, &[]).await?.map_err(|said| {
        if is_out_of_space(&said) || is_any(&said, &["permission denied"]) {
            return cache::unwritable(std::io::Error::other(said));
        }
        Finding::error("git failed in the cache").note(said).hint("check your git and its settings").failed()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_no_fault_of_the_network_unless_it_is_the_servers() {
        let own = "fatal: write error: No space left on device\nfatal: early EOF";
        assert!(is_out_of_space(own) && !is_transient(own));
        assert!(!is_out_of_space(&format!("remote: {own}")) && is_transient(&format!("remote: {own}")));
    }
}
