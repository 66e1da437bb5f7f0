//! `lockstep completions`

use clap::{Args, Command};
use clap_complete::Shell;

use crate::diagnostic::{Exit, Result};
use crate::report;

/// Print the script with which a shell completes lockstep's commands and flags
#[derive(Args)]
#[command(after_help = "Examples:\n  source <(lockstep completions bash)\n  \
    lockstep completions fish > ~/.config/fish/completions/lockstep.fish")]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

pub fn run(arguments: &Arguments, mut lockstep: Command) -> Result<Exit> {
    // The generator panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut lockstep, "lockstep", &mut script);
    report::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
}
